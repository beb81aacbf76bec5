"""Where an element lies, and how the lanes of a loop reach it."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from functools import reduce as fold
from typing import Literal

from ..ir.algebra import add, call, equal, in_range, integer, less, multiply, select, subtract
from ..ir.binding import substitute
from ..ir.linear import Linear
from ..ir.logic import TRUE, all_of
from ..ir.nodes import BATCH, DATA, Argument, Array, Constant, Index, Node, Parameter, in_order, is_call
from .statements import Temporary

# `uniform`: the same element for all lanes. `run`: consecutive elements. `row`: a column of short
# consecutive rows, which are transposed together. `gathered_row`: the same, of rows that lie anywhere.
# `spaced`: elements a step apart that is often one or two. `window`: a column of an open window.
# `gather`: anything else.
Form = Literal["uniform", "run", "row", "gathered_row", "spaced", "window", "gather"]
_WIDEST_ROW, _WIDEST_GATHERED_ROW = 256, 4
# For each temporary, the axes along which data picks its elements.
Picked = Mapping[Array, Collection[int]]


class Geometry(Node):
    """A number that the launch decides: (what, whose). Its operand keeps it inside the loop that knows it."""

    __slots__ = ()

    @staticmethod
    def of(
        what: Literal["step", "axis_step", "first_item", "lane_count"], array: Array | None = None
    ) -> Node:
        return Geometry.make("int", (what, array), () if what == "lane_count" else (BATCH,))


def strip_of(index: Index, level: int = 0) -> tuple[Index, Node]:
    """The first value of the index in the current strip, and the number of its values there."""
    first = Index.make("int", (index.extent, ("strip", index.detail[1], level)))
    return first, Geometry.make("int", ("strip_count", first), (first,))


class Place(Node):
    """For a run or a row, `offset` leaves out the lane. Further operands keep it inside its loops."""

    __slots__ = ()
    array = property(lambda self: self.detail[0])
    form = property(lambda self: self.detail[1])
    lane = property(lambda self: self.detail[2])
    width = property(lambda self: self.detail[3])
    offset = property(lambda self: self.operands[0])
    valid = property(lambda self: self.operands[1])
    is_gathered = property(lambda self: self.form in ("gather", "gathered_row"))

    def finish(self) -> None:
        self.traits |= DATA


def _is_small_step(step: Node) -> bool:
    return (isinstance(step, Parameter) and not step.is_size) or (is_call(step, "select") and not step.free)


def _padded(stride: Node) -> Node:
    """Rows a power of two apart would all compete for the same few cache lines."""
    return add(
        stride, select(equal(call("modulo", stride, integer(256)), integer(0)), integer(16), integer(0))
    )


@dataclass(frozen=True)
class Ring:
    """A time axis whose steps take turns in `length` slots, a power of two.

    With `chunk_bits`, the steps around each boundary between chunks have slots of their own, which are
    the checkpoints: `behind` of them before the boundary and `ahead` after it.
    """

    axis: int
    length: Node
    chunk_bits: Node | None = None
    behind: int = 0
    ahead: int = 0

    def slot(self, step: Node) -> Node:
        turn = call("bit_and", step, subtract(self.length, integer(1)))
        if self.chunk_bits is None:
            return turn
        place = call("bit_and", add(step, integer(self.behind)), subtract(self.length, integer(1)))
        return select(
            less(place, integer(self.behind + self.ahead)), add(self._slots_before(step), place), turn
        )

    def slots(self, steps: Node) -> Node:
        if self.chunk_bits is None:
            return self.length
        return add(self._slots_before(call("maximum", steps, integer(0))), integer(self.behind + self.ahead))

    def _slots_before(self, step: Node) -> Node:
        assert self.chunk_bits
        boundary = call("shift_right", add(step, integer(self.behind)), self.chunk_bits)
        return add(self.length, multiply(boundary, integer(self.behind + self.ahead)))


@dataclass(frozen=True)
class Layout:
    """`strides` lists the stored axes, fastest first. With `per_lane`, each lane has a copy of its own.

    `column` is the offset of one array within the bundle `array`.
    """

    array: Array
    strides: dict[int, Node]
    start: Node
    size: Node
    per_lane: bool = False
    column: Node = integer(0)  # noqa: RUF009
    ring: Ring | None = None

    @staticmethod
    def dense(
        array: Array,
        axes: Sequence[int],
        *,
        strips: Mapping[int, Node] | None = None,
        ring: Ring | None = None,
        per_lane: bool = False,
        padded: bool = True,
    ) -> Layout:
        """Along the axes in `strips` it holds only the current strip, of that length."""
        strips = strips or {}
        held = {**strips, **({ring.axis: ring.slots(array.indices[ring.axis].extent)} if ring else {})}
        extents = [held.get(axis, array.indices[axis].extent) for axis in reversed(axes)]
        strides: dict[int, Node] = {}
        size: Node = integer(1)
        for axis, extent in zip(reversed(axes), extents, strict=True):
            is_flush = isinstance(array, Temporary) and array.indices[axis] in array.fastest[:-2]
            size = _padded(size) if padded and strides and not per_lane and not is_flush else size
            strides[axis] = multiply(Geometry.of("lane_count"), size) if per_lane else size
            size = multiply(size, call("maximum", extent, integer(0)) if padded else extent)
        start: Node = integer(0)
        for axis, stride in strides.items():
            if axis in strips:
                start = subtract(start, multiply(strip_of(array.indices[axis])[0], stride))
            elif array.indices[axis] is BATCH:
                start = add(start, multiply(Geometry.of("first_item"), stride))
        return Layout(array, strides, start, size, per_lane, ring=ring)

    @staticmethod
    def of_argument(array: Array, *, by_columns: bool) -> Layout:
        """The stride of the batch axis is the one that it has unless the array is broadcast."""
        layout = Layout.dense(array, range(len(array.indices)), padded=False)
        strides = {0: integer(1), 1: Geometry.of("axis_step", array)} if by_columns else layout.strides
        return replace(layout, strides=strides, start=integer(0))

    def as_column(self, bundle: Array, number: int, count: int, axis: int | None) -> Layout:
        """The layout with a new axis of `count` columns just inside `axis`, or else innermost."""
        order, width = list(self.strides), integer(count)
        outer = order if axis is None else order[order.index(axis) :]
        unit = self.strides[outer[0]] if outer else Geometry.of("lane_count") if self.per_lane else integer(1)
        strides = {each: multiply(s, width) if each in outer else s for each, s in self.strides.items()}
        start, size = multiply(self.start, width), multiply(self.size, width)
        return Layout(bundle, strides, start, size, self.per_lane, multiply(unit, integer(number)))

    def valid(self, subscripts: Sequence[Node]) -> Node:
        return all_of(in_range(subscripts[axis], self.array.indices[axis].extent) for axis in self.strides)

    def locate(
        self, subscripts: Sequence[Node], lane: Index | None, *, rows: bool = True
    ) -> tuple[Place, int]:
        """The place, and the column if it is in a row."""
        return self._located(tuple(subscripts), lane, rows)

    @cached_property
    def _located(self) -> Callable[[tuple[Node, ...], Index | None, bool], tuple[Place, int]]:
        return cache(self._locate)

    def _locate(self, subscripts: Sequence[Node], lane: Index | None, rows: bool) -> tuple[Place, int]:
        valid = self.valid(subscripts)
        indices = frozenset().union(*(subscript.free for subscript in subscripts))
        if ring := self.ring:
            subscripts = [
                ring.slot(each) if axis == ring.axis else each for axis, each in enumerate(subscripts)
            ]
        form, width, column = self._form(subscripts, lane, valid) if lane in indices else ("uniform", 1, 0)
        if form == "gather" and lane and not self.per_lane:
            is_spaced = self._is_spaced(subscripts, lane)
            form, width, column = ("spaced", 1, 0) if is_spaced else self._gathered_form(subscripts)
        if width > 1 and not rows:
            form, width, column = "gather", 1, 0
        if form in ("run", "row") and lane:
            subscripts = [substitute(subscript, {lane: integer(0)}) for subscript in subscripts]
        offset = add(self._offset(subscripts), add(self.start, add(self.column, integer(-column))))
        if self.per_lane and form == "gather":
            offset = add(offset, Geometry.make("int", ("slot", lane), [lane or BATCH]))
        detail = (self.array, form, None if form == "uniform" else lane, width)
        return Place.make("int", detail, (offset, valid, *in_order(indices))), column

    def step_along(self, subscripts: Sequence[Node], index: Index) -> Node:
        """How far the element moves with the index, in which the subscripts are linear."""
        return self._offset([integer(Linear.of(each).coefficient(index) or 0) for each in subscripts])

    def _offset(self, subscripts: Sequence[Node]) -> Node:
        strides = dict(self.strides)
        if isinstance(self.array, Argument) and BATCH in self.array.indices:
            strides[0] = Geometry.of("step", self.array)
        return fold(add, [integer(0), *(multiply(subscripts[axis], each) for axis, each in strides.items())])

    def _form(self, subscripts: Sequence[Node], lane: Index | None, valid: Node) -> tuple[Form, int, int]:
        axes = [axis for axis in self.strides if lane in subscripts[axis].free]
        if self.per_lane:
            return ("gather" if axes else "run"), 1, 0
        if len(axes) != 1 or lane is None:
            return "gather", 1, 0
        subscript, stride = Linear.of(subscripts[axes[0]]), self.strides[axes[0]]
        slope = subscript.coefficient(lane)
        if not slope or slope < 0 or not isinstance(stride, Constant):
            return "gather", 1, 0
        width = slope * int(stride.value)
        if width == 1:
            return "run", 1, 0
        row_axis, inner = self._fixed_part(subscripts)
        if valid is TRUE and 1 < width <= _WIDEST_ROW and row_axis == axes[0]:
            within = int(subscript.constant) % slope
            ends = (subscript.shifted(-within).node(), subscript.shifted(slope - 1 - within).node())
            if all(in_range(end, self.array.indices[axes[0]].extent) is TRUE for end in ends):
                return "row", width, within * int(stride.value) + inner
        return "gather", 1, 0

    def _is_spaced(self, subscripts: Sequence[Node], lane: Index) -> bool:
        """Whether it slides along the fastest axis by two, by an attr, or by one unless it is broadcast."""
        axes = [axis for axis in self.strides if lane in subscripts[axis].free]
        if len(axes) != 1 or self.strides[axes[0]] is not integer(1):
            return False
        terms = Linear.of(subscripts[axes[0]]).terms
        term, *further = (term for term in terms if lane in term.free)
        if further or terms[term] != (2 if term is lane else 1):
            return False
        attributes = [each for each in term.operands if _is_small_step(each)]
        return term is lane or (is_call(term, "multiply") and lane in term.operands and bool(attributes))

    def _gathered_form(self, subscripts: Sequence[Node]) -> tuple[Form, int, int]:
        """A long row is taken a piece at a time."""
        axis, inner = self._fixed_part(subscripts)
        length = 0 if axis is None else self.strides[axis].detail
        first = inner - inner % _WIDEST_GATHERED_ROW
        width = min(length - first, _WIDEST_GATHERED_ROW)
        return ("gathered_row", width, inner - first) if width > 1 else ("gather", 1, 0)

    def _fixed_part(self, subscripts: Sequence[Node]) -> tuple[int | None, int]:
        """The axis whose rows have a fixed length and are read at a fixed place, if any, and that place."""
        place = self.column
        for axis, stride in self.strides.items():
            if not isinstance(subscripts[axis], Constant):
                is_fixed = isinstance(stride, Constant) and isinstance(place, Constant)
                if is_fixed and 0 <= place.detail < stride.detail:
                    return axis, place.detail
                break
            place = add(place, multiply(subscripts[axis], stride))
        return None, 0
