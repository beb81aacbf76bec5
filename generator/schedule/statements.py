"""A program as a list of statements: one per result piece, reduction, recurrence and check."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from ..ir.binding import load, rebuild, rewrite, scatter_subscripts
from ..ir.logic import TRUE, all_of, conjuncts
from ..ir.nodes import Array, Combine, Definition, Index, Load, Node, Reduce, State, in_order, is_call, walk
from ..ir.program import Program

_REDUCTION_NAMES = {"add": "sum", "multiply": "product", "max": "greatest", "min": "least"}


class Temporary(Array):
    """What one statement computes for others. Where it lives is decided once the loops are."""

    __slots__ = ()

    @staticmethod
    def holding(node: Node, name: str) -> Temporary:
        return Temporary.make_distinct(node.kind, (name, in_order(node.free), node.digest))


class Alarm(Array):
    """The target of a check."""

    __slots__ = ()
    number = property(lambda self: self.detail[2])


@dataclass(frozen=True, eq=False)
class Statement:
    """For every value of `space` where `guard` holds, sets or combines `value` into the target.

    An index that no subscript mentions is reduced; a computed subscript scatters. `bounds` holds the
    extents of ragged indices, which other statements compute.
    """

    target: Array
    subscripts: tuple[Node, ...]
    value: Node
    space: frozenset[Index]
    combine: Combine | None = None
    guard: Node = TRUE
    bounds: Mapping[Index, Node] = field(default_factory=dict)

    @property
    def roots(self) -> list[Node]:
        return [*self.subscripts, self.guard, self.value, *self.bounds.values()]

    @cached_property
    def loads(self) -> list[Load]:
        return [node for node in walk(self.roots) if isinstance(node, Load)]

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


def rewritten(statements: Sequence[Statement], rule: Callable[[Node, list[Node]], Node]) -> list[Statement]:
    new = rewrite(roots_of(statements), rule)
    return [statement.mapped(new.__getitem__) for statement in statements]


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


def materialise(statements: Sequence[Statement], nodes: set[Node], names: dict[Node, str]) -> list[Statement]:
    """Gives each of the nodes a statement of its own."""
    added = []

    def rule(node: Node, operands: list[Node]) -> Node:
        new = rebuild(node, operands)
        if node in names:
            names.setdefault(new, names[node])
        if node not in nodes:
            return new
        name = node.array.name if isinstance(node, Load) else names.get(node, node.detail[0])
        target = Temporary.holding(node, f"{name}_kept")
        added.append(Statement(target, target.indices, new, node.free))
        return load(target, target.indices)

    remaining = rewritten(statements, rule) if nodes else statements
    return [*added, *remaining]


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
        bounds = {index: flat(index.extent) for index in in_order(space) if index.is_ragged}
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
        target = Temporary.make_distinct(node.kind, (name, node.indices, node.digest))
        add(target, node.indices, body, node.indices)
        return target

    for number, check in enumerate(program.checks, 1):
        add(Alarm.make("bool", ("fault", (), number)), (), flat(check.failure), check.failure.free)
    for result in program.results:
        for piece in result.pieces:
            space = [subscript for subscript in piece.subscripts if isinstance(subscript, Index)]
            add(result.array, piece.subscripts, flat(piece.value), space)
    for state in states:  # grows as the bodies are flattened
        add(state, state.indices, flat(state.body), state.indices)
    return statements
