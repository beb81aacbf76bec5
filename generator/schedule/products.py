"""Finds the reductions that are matrix products: ⊕ₖ f(a[m, k], b[k, n]).

Each becomes a statement that a target runs a tile at a time. An operand that is a formula gets a statement
of its own, and so does whatever follows from the result; fusion keeps both in the product's strip.
"""

from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import reduce as fold
from itertools import combinations, permutations, takewhile

from ..ir.algebra import add, multiply
from ..ir.binding import load, rebuild, substitute
from ..ir.cost import is_large
from ..ir.linear import Linear
from ..ir.logic import TRUE, all_of, conjuncts
from ..ir.nodes import Argument, Array, Index, Load, Node, Table, in_order, walk
from .order import Ranks
from .places import Layout
from .recurrences import Recurrence
from .statements import Copy, Product, Statement, Temporary, rewritten
from .terms import Term, sum_of_products, two_operands

Operands = tuple[Node, Node]


@dataclass
class Products:
    """`loop_ranks` orders the loops, and `axis_ranks` the axes of arrays. Adds to `names`."""

    loop_ranks: Ranks
    axis_ranks: Ranks
    layout: Callable[[Array], Layout]
    arguments: Sequence[tuple[Index, ...]]
    names: dict[Node, str]
    times: frozenset[Index] = frozenset()
    made: dict[Hashable, Statement] = field(default_factory=dict)

    def extract(self, statements: Sequence[Statement], recurrences: Sequence[Recurrence]) -> list[Statement]:
        """A reduction must come before its readers. A product in a recurrence's step covers one step."""
        self.times = frozenset(each.time for each in recurrences)
        cycle_of = {statement: each for each in recurrences for statement in each.statements}
        kept: list[Statement] = []
        sums: dict[Node, Node] = {}

        def rule(node: Node, operands: list[Node]) -> Node:
            if isinstance(node, Load) and node.array in sums:
                return substitute(sums[node.array], dict(zip(node.array.indices, operands[1:], strict=True)))
            return rebuild(node, operands)

        for original in statements:
            (statement,) = rewritten([original], rule, self.names) if sums else [original]
            inner, outer_guard = _sum_inside(statement) if statement.is_scatter else (statement, TRUE)
            cycle = cycle_of.get(original)
            serial = inner.space if cycle and cycle.is_nested else frozenset([cycle.time] if cycle else [])
            found = next(self._as_products(inner, serial), None)
            if found is None:
                kept.append(statement)
            elif statement.is_scatter:
                kept.append(
                    replace(statement, value=found, guard=outer_guard, space=frozenset(inner.target.indices))
                )
            else:
                sums[statement.target] = found
        return [*self.made.values(), *kept]

    def _as_products(self, statement: Statement, serial: frozenset[Index]) -> Iterator[Node]:
        """The statement's result, in terms of those of products, which leave the `serial` indices out."""
        kept = statement.target.indices
        if statement.combine not in ("add", "max", "min") or statement.target.kind != "real":
            return
        if any(index.is_ragged for index in statement.space):
            return
        fastest_first = sorted(statement.space - serial, key=self.axis_ranks.__getitem__, reverse=True)
        for column, row in combinations((index for index in fastest_first if index in kept), 2):
            for depth in (index for index in fastest_first if index not in kept):
                terms = sum_of_products(statement, row, column, depth) or []
                pair = None if terms else two_operands(statement, row, column, depth)
                parts = [pair] if pair else [(term.left, term.right) for term in terms]
                arranged = [
                    self._arranged(statement, Product((row,), column, (depth,)), each) for each in parts
                ]
                if parts and all(
                    serial.isdisjoint(each[0].indices) and self._fit(statement, *each) for each in arranged
                ):
                    totals = [
                        self._part(statement, *each, statement.value if pair else None) for each in arranged
                    ]
                    yield totals[0] if pair else fold(add, map(Term.finished, terms, totals))

    def _arranged(
        self, statement: Statement, product: Product, operands: Operands
    ) -> tuple[Product, Operands]:
        """Takes in the indices that would be loops inside the strip. Columns can have only one."""
        first = min(map(self.loop_ranks.__getitem__, product.indices))
        left, right = (operand.free for operand in operands)
        kept = frozenset(statement.target.indices)

        def group(member: Index, alike: frozenset[Index]) -> tuple[Index, ...]:
            inside = [index for index in alike if self.loop_ranks[index] > first]
            return tuple(sorted(inside, key=self.axis_ranks.__getitem__)) if member in inside else (member,)

        rows, columns = (
            group(product.rows[0], kept & left - right),
            group(product.column, kept & right - left),
        )
        depths = group(product.depths[0], left & right - kept)
        if len(columns) > len(rows) == 1:
            return Product(columns, rows[0], depths), operands[::-1]
        return Product(rows, product.column, depths), operands

    def _fit(self, statement: Statement, product: Product, operands: Operands) -> bool:
        """Whether no copy of an operand would dwarf the arguments. One in the strip holds only that."""
        first = min(map(self.loop_ranks.__getitem__, product.indices))
        around = sorted(
            (i for i in statement.space if self.loop_ranks[i] <= first), key=self.loop_ranks.__getitem__
        )
        return all(
            self._is_strided(node, groups)
            or not is_large(node.free.difference(takewhile(node.free.__contains__, around)), self.arguments)
            for node, groups in zip(operands, (product.left_axes, product.right_axes), strict=True)
        )

    def _is_strided(
        self, node: Node, groups: Sequence[Sequence[Index]], consecutive: Index | None = None
    ) -> bool:
        """Whether it is a load with one step for each group, and a step of one along `consecutive`."""
        if not isinstance(node, Load) or any(len(group) > 1 for group in groups):
            return False
        layout = self.layout(node.array)
        slopes = (Linear.of(each).coefficient(group[0]) for each in node.subscripts for group in groups)
        if None in slopes or layout.valid(node.subscripts) is not TRUE:
            return False
        if isinstance(node.array, Argument):
            form = layout.locate(node.subscripts, consecutive)[0].form
            return form in ("uniform", "run") and node.array.default is None
        axes = dict(zip(node.array.indices, node.subscripts, strict=True))
        fastest = axes[max(axes, key=lambda index: self.axis_ranks.get(index, 0))]
        # A recurrence's steps lie in a ring, so that no product can go along them.
        is_whole = isinstance(node.array, Temporary) or self.times.isdisjoint(i for g in groups for i in g)
        return (
            is_whole
            and not isinstance(node.array, Table)
            and (consecutive is None or consecutive in fastest.free)
        )

    def _part(self, statement: Statement, product: Product, operands: Operands, step: Node | None) -> Node:
        left, right = operands
        new = {
            left: self._operand(left, product, None),
            right: self._operand(right, product, product.column),
        }
        for node in walk([step] if step else [], lambda node: node not in new):
            new[node] = node.with_operands(new[operand] for operand in node.operands)
        value = new[step] if step else multiply(new[left], new[right])
        indices = statement.target.indices
        key = (value, statement.combine, indices, statement.space)
        if key not in self.made:
            detail = (statement.target.name, indices, value.digest, (*product.rows, product.column))
            target = Temporary.make_distinct("real", detail)
            self.made[key] = replace(statement, target=target, value=value, guard=TRUE, product=product)
        return load(self.made[key].target, indices)

    def _operand(self, node: Node, product: Product, consecutive: Index | None) -> Node:
        groups: Sequence[Sequence[Index]] = product.right_axes if consecutive else product.left_axes
        if self._is_strided(node, groups, consecutive):
            return node
        # The left operand may lie either way, so it lies as a right one would, and one copy serves as both.
        if consecutive is None:
            groups = sorted(groups, key=lambda group: (len(group) == 1, self.axis_ranks[group[0]]))
        fastest = tuple(index for group in groups for index in group)
        renaming = self._usual_indices(node, product)
        node = substitute(node, dict(renaming))
        fastest = tuple(renaming.get(index, index) for index in fastest)
        if (node, fastest) not in self.made:
            name = node.array.name if isinstance(node, Load) else self.names.get(node, "operand")
            target = Copy.holding(node, f"{name}_packed", fastest)
            self.made[node, fastest] = Statement(target, target.indices, node, node.free)
        original = {new: old for old, new in renaming.items()}
        return load(
            self.made[node, fastest].target, [original.get(each, each) for each in in_order(node.free)]
        )

    def _usual_indices(self, node: Node, product: Product) -> dict[Index, Index]:
        """Inside a strip, the first index of each extent, so that z[k, m] and z[k, n] are one copy."""
        first = min(map(self.loop_ranks.__getitem__, product.indices))
        inner = [index for index in product.indices if self.loop_ranks[index] > first]
        return {
            index: usual
            for index, usual in permutations(inner, 2)
            if index.extent is usual.extent and index in node.free and usual not in node.free
            if index.detail[1] > usual.detail[1]
        }


def merge_sums(statements: Sequence[Statement]) -> list[Statement]:
    """A scatter of a sum that nothing else reads becomes one statement, whose product is then deeper."""
    readers = Counter(each.array for statement in statements for each in statement.loads)
    sums = {each.target: each for each in statements if each.combine == "add" and not each.is_scatter}
    merged: dict[Statement, Statement | None] = {}
    for scatter in (each for each in statements if each.is_scatter and each.combine == "add"):
        value = scatter.value
        inner = sums.get(value.array) if isinstance(value, Load) and readers[value.array] == 1 else None
        if inner and value.operands[1:] == inner.subscripts and not (inner.bounds or scatter.bounds):
            is_deeper = scatter.space - frozenset().union(*(each.free for each in scatter.subscripts))
            if is_deeper and scatter.space == frozenset(inner.target.indices):
                guard = all_of([scatter.guard, inner.guard])
                merged |= {
                    inner: None,
                    scatter: replace(scatter, value=inner.value, space=inner.space, guard=guard),
                }
    return [new for each in statements if (new := merged.get(each, each))]


def _sum_inside(scatter: Statement) -> tuple[Statement, Node]:
    """The reduction over the indices that do not say where a term goes, and the rest of the guard."""
    placing = in_order(frozenset().union(*(subscript.free for subscript in scatter.subscripts)))
    outside = [part for part in conjuncts(scatter.guard) if part.free.issubset(placing)]
    inside = all_of(part for part in conjuncts(scatter.guard) if part not in outside)
    target = Temporary.make_distinct(scatter.target.kind, (scatter.target.name, placing, 0, ()))
    return replace(scatter, target=target, subscripts=placing, guard=inside), all_of(outside)
