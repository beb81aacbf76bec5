"""What a name in a formula stands for, and what reading it at given subscripts means.

A temporary is not stored. Along a short fixed axis it is unrolled into one expression per position;
along any other it is an expression of an index, and reading it substitutes the subscript.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from math import prod

from ..ir.algebra import convert, equal, integer, select, widest
from ..ir.binding import gather, load, picks_rows, positions, read_whole, substitute, table
from ..ir.cost import is_large, is_worth_storing
from ..ir.nodes import BATCH, Argument, Constant, Index, Kind, Node, is_constant
from .unrolling import NotStaticError, is_static

Position = tuple[int, ...]
_SPARSITY, _MOST_SPARSE_TERMS, _LARGEST_SPARSE_TABLE = 4, 2500, 32**3
LARGEST_SIZE = 2**62


@dataclass
class Variable:
    name: str
    shape: tuple[Node, ...]

    def read(self, subscripts: Sequence[Node]) -> Node:
        raise NotImplementedError


@dataclass
class Input(Variable):
    array: Argument

    def read(self, subscripts: Sequence[Node]) -> Node:
        return load(self.array, [BATCH, *subscripts] if BATCH in self.array.indices else subscripts)


@dataclass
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
        return _pick(unknown, [self._at(value, mapping) for value in candidates.values()], shape)

    @cached_property
    def _is_sparse(self) -> bool:
        """Whether it is a table that is better unrolled, so that its zeros vanish."""
        size = prod(extent.detail for extent in self.unrolled_shape)
        if not self.is_listed or size > _LARGEST_SPARSE_TABLE:
            return False
        nonzero = sum(not is_constant(self.cell(position), 0) for position in positions(self.unrolled_shape))
        return nonzero <= _MOST_SPARSE_TERMS and nonzero * _SPARSITY <= size

    def _at(self, value: Node, mapping: dict[Index, Node]) -> Node:
        own = {index: subscript for index, subscript in mapping.items() if index in value.free}
        if picks_rows(value, own):
            return gather(value, own)
        scattered = any(not isinstance(subscript, Index) and subscript.free for subscript in own.values())
        if scattered and not is_large(value.free, self.arguments) and is_worth_storing(value):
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
