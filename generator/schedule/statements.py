"""A program as a list of statements: one per result piece, reduction, recurrence and check."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

from ..ir.binding import load, rebuild, rewrite, scatter_subscripts
from ..ir.inequalities import is_impossible
from ..ir.logic import TRUE, all_of, conjuncts
from ..ir.nodes import Array, Combine, Definition, Index, Load, Node, Reduce, State, in_order, is_call, walk
from ..ir.program import Program

COMBINERS = {"add": "add", "multiply": "multiply", "max": "maximum", "min": "minimum"}
_REDUCTION_NAMES = {"add": "sum", "multiply": "product", "max": "greatest", "min": "least"}


class Temporary(Array):
    """What one statement computes for others. Where it lives is decided once the loops are.

    A product fixes the order of its `fastest` axes, and needs no padding between any but the last two.
    """

    __slots__ = ()
    fastest = property(lambda self: self.detail[3])

    @classmethod
    def holding(cls, node: Node, name: str, fastest: tuple[Index, ...] = ()) -> Temporary:
        return cls.make_distinct(node.kind, (name, in_order(node.free), node.digest, fastest))


class Copy(Temporary):
    """A formula that is stored only to suit one loop. A later loop computes it again."""

    __slots__ = ()


class Alarm(Array):
    """The target of a check."""

    __slots__ = ()
    number = property(lambda self: self.detail[2])


class Product(NamedTuple):
    """The indices that a tile covers: target[row, column] = ⊕ f(left[row, depth], right[depth, column]).

    Several indices count as one row or depth, the first being the slowest.
    """

    rows: tuple[Index, ...]
    column: Index
    depths: tuple[Index, ...]

    @property
    def indices(self) -> tuple[Index, ...]:
        return (*self.rows, self.column, *self.depths)

    @property
    def left_axes(self) -> tuple[tuple[Index, ...], ...]:
        return self.rows, self.depths

    @property
    def right_axes(self) -> tuple[tuple[Index, ...], ...]:
        return self.depths, (self.column,)


class Sweep(NamedTuple):
    """One run along a recurrence's time. A statement that it replays has the earlier one's number as `phase`.

    Where there are replays, a chunk has `2**chunk_bits` steps. The statement does nothing at steps
    where `condition` fails.
    """

    index: Index  # type: ignore[assignment]
    number: int
    direction: int
    phase: int
    chunk_bits: Node | None
    condition: Node = TRUE

    @property
    def is_replay(self) -> bool:
        return self.phase != self.number

    @property
    def step_direction(self) -> int:
        """The direction within a chunk."""
        return -self.direction if (self.number - self.phase) % 2 else self.direction


@dataclass(frozen=True, eq=False)
class Statement:
    """For every value of `space` where `guard` holds, sets or combines `value` into the target.

    An index that no subscript mentions is reduced; a computed subscript scatters. `bounds` says how
    far it needs each ragged index to go.
    """

    target: Array
    subscripts: tuple[Node, ...]
    value: Node
    space: frozenset[Index]
    combine: Combine | None = None
    guard: Node = TRUE
    bounds: Mapping[Index, Node] = field(default_factory=dict)
    product: Product | None = None
    sweep: Sweep | None = None

    @property
    def roots(self) -> list[Node]:
        return [*self.subscripts, self.guard, self.value, *self.bounds.values()]

    @cached_property
    def loads(self) -> list[Load]:
        return [node for node in walk(self.roots) if isinstance(node, Load)]

    @property
    def factors(self) -> tuple[Load, Load]:
        """A product's left and right operands."""
        assert self.product
        first, second = self.loads
        return (second, first) if self.product.column in first.free else (first, second)

    @property
    def accesses(self) -> list[tuple[Array, tuple[Node, ...]]]:
        return [(self.target, self.subscripts), *((each.array, each.subscripts) for each in self.loads)]

    @property
    def is_scatter(self) -> bool:
        return self.combine is not None and self.subscripts != self.target.indices

    def axis_of(self, index: Index) -> int | None:
        """The axis along which the statement writes at the index's own position."""
        own = zip(self.subscripts, self.target.indices, strict=True)
        return next((axis for axis, pair in enumerate(own) if pair == (index, index)), None)

    def mapped(self, new: Callable[[Node], Node]) -> Statement:
        return replace(
            self,
            subscripts=tuple(map(new, self.subscripts)),
            value=new(self.value),
            guard=new(self.guard),
            bounds={index: new(bound) for index, bound in self.bounds.items()},
        )


def roots_of(statements: Iterable[Statement]) -> list[Node]:
    return [root for statement in statements for root in statement.roots]


def inherit_names(names: dict[Node, str], new: Mapping[Node, Node]) -> None:
    for node in [node for node in new if node in names]:
        names.setdefault(new[node], names[node])


def rewritten(
    statements: Sequence[Statement],
    rule: Callable[[Node, list[Node]], Node],
    names: dict[Node, str] | None = None,
) -> list[Statement]:
    """A product stays as it is: it only names its operands, which are loads of a certain form."""
    new = rewrite(roots_of(each for each in statements if not each.product), rule)
    inherit_names({} if names is None else names, new)
    return [each if each.product else each.mapped(new.__getitem__) for each in statements]


def reached_from(targets: Iterable[Array], statements: Iterable[Statement]) -> set[Array]:
    """The targets, and every array that computing them reads."""
    writers = defaultdict(list)
    for statement in statements:
        writers[statement.target].append(statement)
    pending = list(targets)
    reached = set(pending)
    while pending:
        new = {load.array for statement in writers[pending.pop()] for load in statement.loads} - reached
        reached |= new
        pending += new
    return reached


def materialise(
    statements: Sequence[Statement], nodes: Mapping[Node, type[Temporary]], names: dict[Node, str]
) -> list[Statement]:
    """Gives each of the nodes a statement of its own."""
    added = []

    def rule(node: Node, operands: list[Node]) -> Node:
        new = rebuild(node, operands)
        if node in names:
            names.setdefault(new, names[node])
        if node not in nodes:
            return new
        name = node.array.name if isinstance(node, Load) else names.get(node, node.detail[0])
        target = nodes[node].holding(node, f"{name}_kept")
        added.append(Statement(target, target.indices, new, node.free))
        return load(target, target.indices)

    remaining = rewritten(statements, rule) if nodes else statements
    return [*added, *remaining]


def _bound(condition: Node, index: Index) -> Node | None:
    """The n of a condition that includes `index < n`."""
    limits = (p.operands[1] for p in conjuncts(condition) if is_call(p, "less") and p.operands[0] is index)
    return next((limit for limit in limits if index not in limit.free), None)


def flatten(program: Program) -> list[Statement]:
    statements: list[Statement] = []
    new: dict[Node, Node] = {}
    reductions: dict[Node, Node] = {}
    states: list[State] = []

    def add(
        target: Array,
        subscripts: Sequence[Node],
        value: Node,
        space: Collection[Index],
        combine: Combine | None = None,
        guard: Node = TRUE,
    ) -> None:
        # What is computed along a ragged index is needed only as far as its readers go.
        ragged = [index for index in in_order(space) if index.is_ragged and index not in target.indices]
        matters = value if isinstance(target, Alarm) else guard
        bounds = {index: _bound(matters, index) or flat(index.extent) for index in ragged}
        statements.append(
            Statement(target, tuple(subscripts), value, frozenset(space), combine, guard, bounds)
        )

    def reduction(node: Reduce, name: str) -> Node:
        target = Temporary.holding(node, name)
        scattered = scatter_subscripts(node)
        equations = [equation for equation, _ in scattered.values()]
        subscripts = [scattered[index][1] if index in scattered else index for index in target.indices]
        guard = all_of(part for part in conjuncts(node.guard) if part not in equations)
        space = node.free.difference(scattered).union(node.indices)
        add(target, subscripts, node.value, space, combine=node.combine, guard=guard)
        return load(target, target.indices)

    def flat(root: Node) -> Node:
        for node in walk([root], lambda node: node not in new):
            if node in new:
                continue  # reached meanwhile through a ragged extent
            operands = [new[operand] for operand in node.operands]
            if isinstance(node, Reduce):
                key = Reduce.make(node.kind, node.detail, operands)
                if key not in reductions:
                    reductions[key] = reduction(key, program.names.get(node, _REDUCTION_NAMES[node.combine]))
                new[node] = reductions[key]
            elif isinstance(node, Definition):
                new[node] = definition(node, operands[0])
            else:
                new[node] = operands[0] if is_call(node, "stop_gradient") else rebuild(node, operands)
            if node in program.names:
                program.names.setdefault(new[node], program.names[node])
            if isinstance(node, State):
                states.append(node)
        return new[root]

    def definition(node: Definition, body: Node) -> Node:
        if isinstance(body, Load) and isinstance(body.array, Temporary) and body.subscripts == node.indices:
            return body.array
        name = program.names.get(node.body, "kept")
        target = Temporary.make_distinct(node.kind, (name, node.indices, node.digest, ()))
        add(target, node.indices, body, node.indices)
        return target

    for number, check in enumerate(program.checks, 1):
        if not is_impossible(check.failure):
            add(Alarm.make("bool", ("fault", (), number)), (), flat(check.failure), check.failure.free)
    for result in program.results:
        for piece in result.pieces:
            space = [subscript for subscript in piece.subscripts if isinstance(subscript, Index)]
            add(result.array, piece.subscripts, flat(piece.value), space)
    for state in states:  # grows as the bodies are flattened
        add(state, state.indices, flat(state.body), state.indices)
    return statements
