"""Where an element lies, and how the lanes of a loop reach it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce as fold
from typing import Literal

from ..ir.algebra import add, call, equal, in_range, integer, multiply, product, select
from ..ir.binding import substitute
from ..ir.linear import Linear
from ..ir.logic import TRUE, all_of
from ..ir.nodes import BATCH, DATA, Argument, Array, Constant, Index, Node, in_order

# `uniform`: the same element for all lanes. `run`: consecutive elements. `row`: a column of short
# consecutive rows, which are transposed together. `gather`: anything else.
Form = Literal["uniform", "run", "row", "gather"]
_WIDEST_ROW = 256


class Geometry(Node):
    """A number that the launch decides: (what, whose). Its operand keeps it inside the loop that knows it."""

    __slots__ = ()

    @staticmethod
    def of(
        what: Literal["step", "axis_step", "first_item", "lane_count"], array: Array | None = None
    ) -> Node:
        return Geometry.make("int", (what, array), () if what == "lane_count" else (BATCH,))


class Place(Node):
    """For a run or a row, `offset` leaves out the lane. Further operands keep it inside its loops."""

    __slots__ = ()
    array = property(lambda self: self.detail[0])
    form = property(lambda self: self.detail[1])
    lane = property(lambda self: self.detail[2])
    width = property(lambda self: self.detail[3])
    offset = property(lambda self: self.operands[0])
    valid = property(lambda self: self.operands[1])

    def finish(self) -> None:
        self.traits |= DATA


def _padded(extent: Node) -> Node:
    """Rows a power of two apart would all compete for the same few cache lines."""
    return add(
        extent, select(equal(call("modulo", extent, integer(256)), integer(0)), integer(16), integer(0))
    )


@dataclass(frozen=True)
class Layout:
    """`strides` lists the stored axes, fastest first. With `per_lane`, each lane has a copy of its own."""

    array: Array
    strides: dict[int, Node]
    start: Node
    size: Node
    per_lane: bool = False

    @staticmethod
    def dense(array: Array, axes: Sequence[int], *, per_lane: bool = False, padded: bool = True) -> Layout:
        extents = [array.indices[axis].extent for axis in reversed(axes)]
        if padded and len(axes) > 1 and not per_lane:
            extents[0] = _padded(extents[0])
        copies = Geometry.of("lane_count") if per_lane else integer(1)
        strides = {axis: product([copies, *extents[:rank]]) for rank, axis in enumerate(reversed(axes))}
        batch = [stride for axis, stride in strides.items() if array.indices[axis] is BATCH]
        start = multiply(Geometry.of("first_item"), batch[0]) if batch else integer(0)
        size = product(call("maximum", extent, integer(0)) for extent in extents)
        return Layout(array, strides, start, size, per_lane)

    @staticmethod
    def of_argument(array: Array, *, by_columns: bool) -> Layout:
        """The stride of the batch axis is the one that it has unless the array is broadcast."""
        layout = Layout.dense(array, range(len(array.indices)), padded=False)
        strides = {0: integer(1), 1: Geometry.of("axis_step", array)} if by_columns else layout.strides
        return replace(layout, strides=strides, start=integer(0))

    def locate(
        self, subscripts: Sequence[Node], lane: Index | None, *, rows: bool = True
    ) -> tuple[Place, int]:
        """The place, and the column if it is in a row."""
        valid = all_of(in_range(subscripts[axis], self.array.indices[axis].extent) for axis in self.strides)
        indices = frozenset().union(*(subscript.free for subscript in subscripts))
        form, width, column = self._form(subscripts, lane, valid) if lane in indices else ("uniform", 1, 0)
        if form == "row" and not rows:
            form, width, column = "gather", 1, 0
        strides = dict(self.strides)
        if form in ("run", "row") and lane:
            subscripts = [substitute(subscript, {lane: integer(0)}) for subscript in subscripts]
        if isinstance(self.array, Argument) and BATCH in self.array.indices:
            strides[0] = Geometry.of("step", self.array)
        terms = (multiply(subscripts[axis], stride) for axis, stride in strides.items())
        offset = fold(add, terms, add(self.start, integer(-column)))
        if self.per_lane and form == "gather":
            offset = add(offset, Geometry.make("int", ("slot", lane), [lane or BATCH]))
        detail = (self.array, form, None if form == "uniform" else lane, width)
        return Place.make("int", detail, (offset, valid, *in_order(indices))), column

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
        faster = list(self.strides)[: list(self.strides).index(axes[0])]
        if (
            valid is TRUE
            and 1 < width <= _WIDEST_ROW
            and all(isinstance(subscripts[a], Constant) for a in faster)
        ):
            within = int(subscript.constant) % slope
            ends = (subscript.shifted(-within).node(), subscript.shifted(slope - 1 - within).node())
            if all(in_range(end, self.array.indices[axes[0]].extent) is TRUE for end in ends):
                inner = sum(subscripts[axis].detail * self.strides[axis].detail for axis in faster)
                return "row", width, within * int(stride.value) + inner
        return "gather", 1, 0
