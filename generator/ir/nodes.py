"""The nodes of the graph.

A node stands for an array with one axis per index in `free`. Nodes are interned, so equal
expressions are one object and sharing costs nothing. Build them with `algebra` and `binding`,
which simplify; the constructors here do not.
"""

from __future__ import annotations

import zlib
from collections.abc import Callable, Iterable, Iterator
from fractions import Fraction
from typing import Any, Literal, Self
from weakref import WeakValueDictionary

Kind = Literal["real", "int", "bool"]
Combine = Literal["add", "multiply", "max", "min"]
# Real constants are exact. Only infinities and NaN are floats.
Number = int | Fraction | float

# What a node depends on, as bits of `Node.traits`.
PARAMETERS, DATA, CHECKS = 1, 2, 4

_interned: WeakValueDictionary[tuple[Any, ...], Any] = WeakValueDictionary()


class Node:
    """`detail` is whatever tells two nodes of a class apart, besides their operands."""

    __slots__ = ("__weakref__", "depth", "detail", "digest", "free", "kind", "operands", "traits")
    kind: Kind
    detail: Any
    operands: tuple[Node, ...]
    free: frozenset[Index]
    traits: int
    depth: int  # the longest chain of reductions below, each of which waits for the last
    digest: int  # a hash that is the same in every process, for a canonical order

    @classmethod
    def make(cls, kind: Kind, detail: Any, operands: Iterable[Node] = ()) -> Self:
        operands = tuple(operands)
        key = (cls, kind, detail, operands)
        node: Self | None = _interned.get(key)
        if node is None:
            node = _interned[key] = cls.make_distinct(kind, detail, operands)
        return node

    @classmethod
    def make_distinct(cls, kind: Kind, detail: Any, operands: tuple[Node, ...] = ()) -> Self:
        node = cls()
        node.kind, node.detail, node.operands = kind, detail, operands
        node.free, node.traits, node.depth = frozenset(), 0, 0
        for operand in operands:
            if not operand.free <= node.free:
                node.free = node.free | operand.free if node.free else operand.free
            node.traits |= operand.traits
            node.depth = max(node.depth, operand.depth)
        label = zlib.crc32(f"{cls.__name__}{kind}{detail!r}".encode())
        node.digest = hash((label, *(operand.digest for operand in operands)))
        node.finish()
        return node

    def finish(self) -> None:
        """Corrects what `make` inferred from the operands."""

    def with_operands(self, operands: Iterable[Node]) -> Self:
        operands = tuple(operands)
        return self if operands == self.operands else self.make(self.kind, self.detail, operands)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.detail!r}, {self.digest & 0xFFFFFFFF:08x})"


class Constant(Node):
    __slots__ = ()

    @property
    def value(self) -> Number:
        return self.detail  # type: ignore[no-any-return]


class Parameter(Node):
    """A size or attr. `element` picks from an `int[n]` attr; `choices` belongs to a choice."""

    __slots__ = ()

    @staticmethod
    def size(name: str) -> Parameter:
        return Parameter.make("int", (name, True, -1, ()))

    @staticmethod
    def attribute(name: str, kind: Kind, element: int = -1, choices: tuple[str, ...] = ()) -> Parameter:
        return Parameter.make(kind, (name, False, element, choices))

    name = property(lambda self: self.detail[0])
    is_size = property(lambda self: self.detail[1])
    element = property(lambda self: self.detail[2])
    choices = property(lambda self: self.detail[3])

    def finish(self) -> None:
        self.traits = PARAMETERS


class Index(Node):
    """A variable in `range(extent)`. The slot tells apart indices of one extent that are used together."""

    __slots__ = ()

    @staticmethod
    def unused(extent: Node, taken: Iterable[Index] = ()) -> Index:
        """Always taking the lowest free slot makes equal formulas equal nodes, whatever their names."""
        slots = {index.detail[1] for index in taken if index.extent is extent}
        return Index.make("int", (extent, min(set(range(len(slots) + 1)) - slots)))

    @property
    def extent(self) -> Node:
        return self.detail[0]  # type: ignore[no-any-return]

    @property
    def is_ragged(self) -> bool:
        """Whether data decides the extent, so that nothing can be allocated along it."""
        return bool(self.extent.traits & DATA)

    def finish(self) -> None:
        self.free = frozenset([self])


class Call(Node):
    """A primitive applied elementwise. `setting` is its build-time argument, such as a Bessel order."""

    __slots__ = ()
    name = property(lambda self: self.detail[0])
    setting = property(lambda self: self.detail[1])

    def finish(self) -> None:
        if self.name == "checked":
            self.traits |= CHECKS


class Reduce(Node):
    """Combines `value` over `indices` wherever `guard` holds.

    A guard `n == dst[e]` makes it a scatter into `n`, so scatters and segments need no node.
    """

    __slots__ = ()

    @property
    def combine(self) -> Combine:
        return self.detail[0]  # type: ignore[no-any-return]

    @property
    def indices(self) -> tuple[Index, ...]:
        return self.detail[1]  # type: ignore[no-any-return]

    @property
    def guard(self) -> Node:
        return self.operands[0]

    @property
    def value(self) -> Node:
        return self.operands[1]

    def finish(self) -> None:
        self.free = self.free.difference(self.indices)
        self.depth += 1
        self.traits |= DATA


class Array(Node):
    """Something to load from, with one index per axis. It has no free index."""

    __slots__ = ()

    @property
    def name(self) -> str:
        return self.detail[0]  # type: ignore[no-any-return]

    @property
    def indices(self) -> tuple[Index, ...]:
        return self.detail[1]  # type: ignore[no-any-return]

    def finish(self) -> None:
        self.free = frozenset()
        self.traits |= DATA


class Argument(Array):
    """An array of the caller's. One that is omitted reads as `default`."""

    __slots__ = ()

    @staticmethod
    def of(name: str, kind: Kind, indices: tuple[Index, ...], default: Node | None = None) -> Argument:
        return Argument.make(kind, (name, indices, default))

    @property
    def default(self) -> Node | None:
        return self.detail[2]  # type: ignore[no-any-return]


class Table(Array):
    """Constants, in row-major order."""

    __slots__ = ()

    @property
    def values(self) -> tuple[Number, ...]:
        return self.detail[2]  # type: ignore[no-any-return]

    def finish(self) -> None:
        pass


class Definition(Array):
    """An expression that is computed once and then read at other subscripts than its own."""

    __slots__ = ()

    @property
    def body(self) -> Node:
        return self.operands[0]


class State(Array):
    """A recurrence. Its body, set after it is made, may load from it, so walks treat it as a leaf."""

    __slots__ = ("body",)
    body: Node

    @staticmethod
    def new(name: str, kind: Kind, indices: tuple[Index, ...]) -> State:
        return State.make_distinct(kind, (name, indices))


class Load(Node):
    """An element of an array, or zero where a subscript is out of range."""

    __slots__ = ()

    @property
    def array(self) -> Array:
        return self.operands[0]  # type: ignore[return-value]

    @property
    def subscripts(self) -> tuple[Node, ...]:
        return self.operands[1:]


# All the batch axes of a call, as one index.
BATCH = Index.unused(Parameter.size("_batch"))


def indices_for(shape: Iterable[Node]) -> tuple[Index, ...]:
    indices: list[Index] = []
    for extent in shape:
        indices.append(Index.unused(extent, indices))
    return tuple(indices)


def in_order(indices: Iterable[Index]) -> tuple[Index, ...]:
    return tuple(sorted(indices, key=lambda index: (index is not BATCH, index.digest)))


def is_call(node: Node, name: str) -> bool:
    return isinstance(node, Call) and node.detail[0] == name


def is_constant(node: Node, value: Number) -> bool:
    return isinstance(node, Constant) and node.detail == value


def walk(roots: Iterable[Node], enter: Callable[[Node], bool] | None = None) -> Iterator[Node]:
    """Yields each node once, after its operands. A node that `enter` refuses is left out with them."""
    seen: set[Node] = set()
    stack: list[tuple[Node | None, Iterator[Node]]] = [(None, iter(roots))]
    while stack:
        for node in stack[-1][1]:
            if node not in seen:
                seen.add(node)
                if enter is None or enter(node):
                    stack.append((node, iter(node.operands)))
                    break
        else:
            finished = stack.pop()[0]
            if finished is not None:
                yield finished


def states_below(roots: Iterable[Node]) -> list[State]:
    """The recurrences that the roots read, directly or through one another."""
    seen: set[Node] = set()
    states: list[State] = []
    while roots:
        reached = list(walk(roots, lambda node: node not in seen))
        seen.update(reached)
        found = [node for node in reached if isinstance(node, State)]
        states += found
        roots = [state.body for state in found]
    return states
