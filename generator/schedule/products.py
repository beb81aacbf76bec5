"""Finds the reductions that are matrix products: ⊕ₖ f(a[m, k], b[k, n]).

Each becomes a statement that a target runs a tile at a time. An operand that is a formula gets a statement
of its own, and so does whatever follows from the result; fusion keeps both in the product's strip.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Hashable, Iterator, Sequence
from dataclasses import replace
from functools import reduce as fold
from itertools import combinations, takewhile
from typing import NamedTuple

from ..ir.algebra import add, divide, multiply, negate, real, select
from ..ir.binding import load, rebuild, substitute
from ..ir.cost import is_large
from ..ir.linear import Linear
from ..ir.logic import TRUE, all_of, conjuncts, negation
from ..ir.nodes import Argument, Array, Call, Index, Load, Node, walk
from .order import Ranks
from .places import Layout
from .statements import Copy, Product, Statement, Temporary, rewritten

_MOST_TERMS = 6
_DEEPEST = 16
_STEP_OPERATIONS = ("add", "subtract", "multiply", "maximum", "minimum", "negate")
_LONGEST_STEP = 4
_ONE = real(1)


class Term(NamedTuple):
    """`outside` does not depend on the reduced index."""

    left: Node = _ONE
    right: Node = _ONE
    outside: Node = _ONE


class Products:
    """`layout` gives the arguments' layouts. Adds to `names`."""

    def __init__(
        self,
        ranks: Ranks,
        layout: Callable[[Array], Layout],
        arguments: Sequence[tuple[Index, ...]],
        names: dict[Node, str],
    ) -> None:
        self.ranks, self.layout, self.names = ranks, layout, names
        self.arguments = arguments
        self.made: dict[Hashable, Statement] = {}

    def extract(self, statements: Sequence[Statement], excluded: Collection[Statement]) -> list[Statement]:
        """A reduction must come before its readers."""
        kept: list[Statement] = []
        sums: dict[Node, Node] = {}

        def rule(node: Node, operands: list[Node]) -> Node:
            if isinstance(node, Load) and node.array in sums:
                return substitute(sums[node.array], dict(zip(node.array.indices, operands[1:], strict=True)))
            return rebuild(node, operands)

        for original in statements:
            (statement,) = rewritten([original], rule, self.names) if sums else [original]
            found = None if original in excluded else next(self._as_products(statement), None)
            if found:
                sums[statement.target] = found
            else:
                kept.append(statement)
        return [*self.made.values(), *kept]

    def _as_products(self, statement: Statement) -> Iterator[Node]:
        """The statement's result, in terms of those of products."""
        target = statement.target
        if statement.combine not in ("add", "max", "min") or statement.is_scatter or target.kind != "real":
            return
        if any(index.is_ragged for index in statement.space):
            return
        innermost_first = sorted(statement.space, key=self.ranks.__getitem__, reverse=True)
        reduced = [index for index in innermost_first if index not in target.indices]
        for column, row in combinations((index for index in innermost_first if index not in reduced), 2):
            for product in (Product(row, column, depth) for depth in reduced):
                terms = _expand(statement, product, reduced)
                if terms and all(self._fit(statement, product, term[:2]) for term in terms):
                    totals = (self._part(statement, product, None, term.left, term.right) for term in terms)
                    yield fold(add, map(multiply, (term.outside for term in terms), totals))
                elif (operands := _two_operands(statement, product)) and self._fit(
                    statement, product, operands
                ):
                    yield self._part(statement, product, statement.value, *operands)

    def _fit(self, statement: Statement, product: Product, operands: Sequence[Node]) -> bool:
        """Whether no copy of an operand would dwarf the arguments. One in the strip holds only that."""
        first = min(map(self.ranks.__getitem__, product))
        around = sorted(
            (index for index in statement.space if self.ranks[index] <= first), key=self.ranks.__getitem__
        )
        return all(
            self._is_strided(node, product, None)
            or not is_large(node.free.difference(takewhile(node.free.__contains__, around)), self.arguments)
            for node in operands
        )

    def _is_strided(self, node: Node, product: Product, consecutive: Index | None) -> bool:
        if not isinstance(node, Load) or isinstance(node.array, Argument) and node.array.default is not None:
            return False
        slopes = (
            Linear.of(subscript).coefficient(index) for subscript in node.subscripts for index in product
        )
        if None in slopes or self.layout(node.array).valid(node.subscripts) is not TRUE:
            return False
        if isinstance(node.array, Argument):
            return self.layout(node.array).locate(node.subscripts, consecutive)[0].form in ("uniform", "run")
        fastest = max(
            zip(node.array.indices, node.subscripts, strict=True), key=lambda axis: self.ranks.get(axis[0], 0)
        )
        return isinstance(node.array, Temporary) and (consecutive is None or consecutive in fastest[1].free)

    def _part(
        self, statement: Statement, product: Product, step: Node | None, left: Node, right: Node
    ) -> Node:
        new = {left: self._operand(left, product, None), right: self._operand(right, product, product.column)}
        for node in walk([step] if step else [], lambda node: node not in new):
            new[node] = node.with_operands(new[operand] for operand in node.operands)
        value = new[step] if step else multiply(new[left], new[right])
        key = (value, statement.combine, statement.target.indices, statement.space)
        if key not in self.made:
            target = Temporary.make_distinct(
                "real", (statement.target.name, statement.target.indices, value.digest)
            )
            self.made[key] = replace(statement, target=target, value=value, guard=TRUE, product=product)
        return load(self.made[key].target, statement.target.indices)

    def _operand(self, node: Node, product: Product, consecutive: Index | None) -> Node:
        """A load with fixed strides, and if need be a copy whose stride along `consecutive` is one."""
        if self._is_strided(node, product, consecutive):
            return node
        if consecutive is max(node.free, key=self.ranks.__getitem__):
            consecutive = None  # the order of the ranks serves both sides
        if (node, consecutive) not in self.made:
            name = node.array.name if isinstance(node, Load) else self.names.get(node, "operand")
            target = Copy.holding(node, f"{name}_packed")
            self.made[node, consecutive] = Statement(target, target.indices, node, node.free)
        target = self.made[node, consecutive].target
        return load(target, target.indices)


def _expand(statement: Statement, product: Product, reduced: Collection[Index]) -> list[Term] | None:
    """A sum's value as a sum of products. `x[m, k] - y[k, n]` stays closed, as opening it would cancel."""
    row, column, depth = product

    def where(condition: Node, terms: list[Term] | None) -> list[Term] | None:
        parts = conjuncts(condition)
        left = [part for part in parts if column not in part.free]
        right = [part for part in parts if row not in part.free and not part.free.isdisjoint([column, depth])]
        outside = [part for part in parts if part.free.isdisjoint(reduced)]
        if terms is None or not {*left, *right, *outside}.issuperset(parts):
            return None
        only_outside = [part for part in outside if part not in left and part not in right]
        return [
            Term(
                select(all_of(left), term.left, real(0)),
                select(all_of(right), term.right, real(0)),
                select(all_of(only_outside if term.outside is real(1) else outside), term.outside, real(0)),
            )
            for term in terms
        ]

    def of(node: Node, levels: int) -> list[Term] | None:
        if column not in node.free:
            return [Term(left=node)]
        if row not in node.free:
            return [Term(right=node)]
        if node.free.isdisjoint(reduced):
            return [Term(outside=node)]
        if not isinstance(node, Call) or not levels:
            return None
        if node.name == "select" and real(0) in node.operands[1:]:
            condition, taken, otherwise = node.operands
            if otherwise is real(0):
                return where(condition, of(taken, levels - 1))
            return where(negation(condition), of(otherwise, levels - 1))
        if node.name == "divide":
            return of(multiply(node.operands[0], divide(real(1), node.operands[1])), levels - 1)
        if node.name not in ("negate", "multiply", "add", "subtract"):
            return None
        first, last = of(node.operands[0], levels - 1), of(node.operands[-1], levels - 1)
        if not first or not last:
            return None
        if node.name == "multiply":
            return _merged([Term(*map(multiply, a, b)) for a in first for b in last])
        if node.name != "add":
            last = [term._replace(left=negate(term.left)) for term in last]
        terms = last if node.name == "negate" else [*first, *last]
        return _merged(terms) if node.name == "negate" or all(map(is_product, terms)) else None

    def is_product(term: Term) -> bool:
        return {row, depth} <= term.left.free and {depth, column} <= term.right.free

    terms = where(statement.guard, of(statement.value, _DEEPEST)) if statement.combine == "add" else None
    return terms if terms and all(map(is_product, terms)) else None


def _merged(terms: list[Term]) -> list[Term] | None:
    lefts: dict[tuple[Node, Node], Node] = {}
    for left, right, outside in terms:
        lefts[right, outside] = add(lefts.get((right, outside), real(0)), left)
    rights: dict[tuple[Node, Node], Node] = {}
    for (right, outside), left in lefts.items():
        rights[left, outside] = add(rights.get((left, outside), real(0)), right)
    return [Term(a, b, c) for (a, c), b in rights.items()] if len(rights) <= _MOST_TERMS else None


def _two_operands(statement: Statement, product: Product) -> tuple[Node, Node] | None:
    """Those of a short step such as `a + b` or `(a - b)**2`."""
    row, column, depth = product
    inner = list(walk([statement.value], lambda node: {row, column} <= node.free))
    if statement.guard is not TRUE or len(inner) > _LONGEST_STEP:
        return None
    if not all(isinstance(node, Call) and node.name in _STEP_OPERATIONS for node in inner):
        return None
    operands = {operand for node in inner for operand in node.operands}.difference(inner)
    sides = [[each for each in operands if {index, depth} <= each.free] for index in (row, column)]
    return (sides[0][0], sides[1][0]) if len(operands) == 2 and all(sides) else None
