"""What a name in a formula stands for, and what reading it at given subscripts means.

A temporary is not stored. Along a short fixed axis it is unrolled into one expression per position;
along any other it is an expression of an index, and reading it substitutes the subscript.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from math import prod

from ..ir.algebra import convert, equal, integer, less, multiply, select, widest
from ..ir.binding import gather, load, picks_rows, positions, read_whole, substitute, table
from ..ir.cost import is_large, is_worth_storing
from ..ir.nodes import BATCH, Argument, Constant, Index, Kind, Node, is_call, is_constant
from .unrolling import NotStaticError, is_static

Position = tuple[int, ...]
_SPARSITY, _MOST_SPARSE_TERMS, _LARGEST_SPARSE_TABLE = 4, 2500, 32**3
LARGEST_SIZE = 2**62


@dataclass(eq=False)
class Variable:
    name: str
    shape: tuple[Node, ...]

    def read(self, subscripts: Sequence[Node]) -> Node:
        raise NotImplementedError


@dataclass(eq=False)
class Input(Variable):
    array: Argument

    def read(self, subscripts: Sequence[Node]) -> Node:
        batch = [BATCH] if BATCH in self.array.indices else []
        stored = [index.extent for index in self.array.indices[len(batch) :]]
        return load(self.array, [*batch, *map(repeated_at, subscripts, stored, self.shape)])


def repeated_at(subscript: Node, extent: Node, size: Node) -> Node:
    """The subscript for an axis whose extent is either `size` or 1."""
    return subscript if extent is size else multiply(convert(less(integer(1), extent), "int"), subscript)


@dataclass(eq=False)
class Choice(Variable):
    """An attr that is one of `options`, by its `number`. If it may be integers, those are `entries`."""

    options: tuple[str, ...]
    number: Node
    entries: Variable | None = None

    def read(self, subscripts: Sequence[Node]) -> Node:
        assert self.entries is not None
        return self.entries.read(subscripts)


@dataclass(eq=False)
class AxisName(Variable):
    """An `axis` attr, which a formula can only pass on to another op."""

    size: Node


@dataclass(eq=False)
class Computed(Variable):
    """An array that has no name, such as an argument of an op. `taken` are the indices that it depends on."""

    element: Callable[[Sequence[Node]], Node]
    taken: frozenset[Index]
    arguments: Sequence[tuple[Index, ...]]
    _elements: dict[tuple[Node, ...], Node] = field(default_factory=dict)

    def read(self, subscripts: Sequence[Node]) -> Node:
        """A window or a gather reads it as it would a temporary, which may be stored."""
        taken = set(self.taken).union(*(each.free for each in subscripts))
        mapping: dict[Index, Node] = {}
        plain = list(subscripts)
        for axis, subscript in enumerate(subscripts):
            if not isinstance(subscript, Index | Constant):
                plain[axis] = index = Index.unused(self.shape[axis], [*taken, *mapping])
                mapping[index] = subscript
        try:
            return _read_at(self._at(tuple(plain)), mapping, self.arguments)
        except NotStaticError as request:
            if request.indices.isdisjoint(mapping):
                raise
            return self._at(tuple(subscripts))

    def _at(self, subscripts: tuple[Node, ...]) -> Node:
        if subscripts not in self._elements:
            self._elements[subscripts] = self.element(subscripts)
        return self._elements[subscripts]


@dataclass(eq=False)
class Cells(Variable):
    """`axes` holds each axis's index, or None where it is unrolled. `cell` gives a position's expression."""

    axes: tuple[Index | None, ...]
    cell: Callable[[Position], Node]
    arguments: Sequence[tuple[Index, ...]] = ()
    is_listed: bool = False
    _tables: dict[tuple[int | None, ...], Callable[[list[Node]], Node]] = field(default_factory=dict)

    @staticmethod
    def of(name: str, shape: Sequence[int], entries: Sequence[Node]) -> Cells:
        extents = tuple(map(integer, shape))
        cells = dict(zip(positions(extents), entries, strict=True))
        return Cells(name, extents, (None,) * len(shape), cells.__getitem__, is_listed=True)

    @property
    def unrolled_shape(self) -> list[Node]:
        return [extent for extent, axis in zip(self.shape, self.axes, strict=True) if axis is None]

    def read(self, subscripts: Sequence[Node]) -> Node:
        mapping = {axis: each for axis, each in zip(self.axes, subscripts, strict=True) if axis is not None}
        picks = [each for axis, each in zip(self.axes, subscripts, strict=True) if axis is None]
        known = tuple(int(pick.value) if isinstance(pick, Constant) else None for pick in picks)
        unknown = [pick for pick in picks if not isinstance(pick, Constant)]
        if (
            unknown
            and all(isinstance(pick, Index) and is_static(pick) for pick in unknown)
            and self._is_sparse
        ):
            raise NotStaticError(index for pick in unknown for index in pick.free)
        if known in self._tables:
            return self._tables[known](unknown)

        shape = [extent for extent, value in zip(self.unrolled_shape, known, strict=True) if value is None]
        candidates = {position: self.cell(_filled(known, position)) for position in positions(shape)}
        kind: Kind = widest(["bool", *(value.kind for value in candidates.values())])
        if unknown and kind != "bool" and all(isinstance(value, Constant) for value in candidates.values()):
            array = table(self.name, shape, [convert(value, kind) for value in candidates.values()])
            self._tables[known] = lambda subscripts: load(array, subscripts)
            return load(array, unknown)
        if unknown and all(map(is_static, unknown)):
            raise NotStaticError(index for pick in unknown for index in pick.free)
        return _pick(
            unknown, [_read_at(value, mapping, self.arguments) for value in candidates.values()], shape
        )

    @cached_property
    def _is_sparse(self) -> bool:
        """Whether it is a table that is better unrolled, so that its zeros vanish."""
        size = prod(extent.detail for extent in self.unrolled_shape)
        if not self.is_listed or size > _LARGEST_SPARSE_TABLE:
            return False
        nonzero = sum(not is_constant(self.cell(position), 0) for position in positions(self.unrolled_shape))
        return nonzero <= _MOST_SPARSE_TERMS and nonzero * _SPARSITY <= size


def _read_at(value: Node, mapping: dict[Index, Node], arguments: Sequence[tuple[Index, ...]]) -> Node:
    own = {index: subscript for index, subscript in mapping.items() if index in value.free}
    if picks_rows(value, own):
        return gather(value, own)
    scattered = any(not isinstance(subscript, Index) and subscript.free for subscript in own.values())
    # A window would test a padded array's borders again for each of its offsets.
    is_padded = is_call(value, "select") and any(len(subscript.free) > 1 for subscript in own.values())
    if scattered and not is_large(value.free, arguments) and (is_padded or is_worth_storing(value)):
        return read_whole(value, own)
    return substitute(value, own)


def _filled(known: Sequence[int | None], rest: Position) -> Position:
    remaining = iter(rest)
    return tuple(next(remaining) if value is None else value for value in known)


def _pick(subscripts: Sequence[Node], values: Sequence[Node], shape: Sequence[Node]) -> Node:
    """Chooses among row-major values by subscripts that are known only at run time."""
    if not values or not subscripts:
        return values[0] if values else integer(0)
    size = len(values) // shape[0].detail
    rows = [_pick(subscripts[1:], values[at : at + size], shape[1:]) for at in range(0, len(values), size)]
    chosen = rows[-1]
    for position in reversed(range(len(rows) - 1)):
        chosen = select(equal(subscripts[0], integer(position)), rows[position], chosen)
    return chosen
