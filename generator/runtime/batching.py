"""Merges batch axes into the few that a kernel walks, and decides which arrays it needs copies of.

A kernel has one inner batch axis, along which every array is dense or repeated, and up to
`OUTER_AXES` others with any strides. Asking that more of the last axes be dense makes the inner axis
longer and the outer ones fewer, at the price of copies.
"""

from collections.abc import Sequence
from itertools import pairwise
from math import prod
from typing import NamedTuple

from .binding import Shape
from .elements import readable
from .layout import Layout

OUTER_AXES = 3

_MANY_ITEMS = 4096  # fewer are done before a copy could be set up
_LONG_AXIS = 256  # hides the cost of starting a task
_SHORT_AXIS = 16  # leaves so many lanes idle that expanding an operand is cheaper
_SHORT_COLUMNS = 4  # the same, where every operand would have to be transposed


class Argument(NamedTuple):
    """An array with its axes as `Ordering.arranged` puts them.

    A `column` may have any one stride along its declared axes. `summed` marks the gradient of a broadcast
    input. With a `plain_element`, the kernel must see that element and the whole batch.
    """

    layout: Layout
    batched: bool
    column: bool
    summed: bool
    plain_element: str = ""


class Placement(NamedTuple):
    """The caller's array, and the `stored` one that the kernel sees: the same, unless it is `staged`."""

    argument: Argument
    stored: Layout
    staged: bool


class Batching(NamedTuple):
    """Each of `merged` is an extent, and the axis of `batch` whose strides walk it. The inner one is last.

    That axis is None for an extent of one.
    """

    batch: Shape
    merged: list[tuple[int, int | None]]
    placements: list[Placement]

    @property
    def outer(self) -> Shape:
        return tuple([extent for extent, _ in self.merged[:-1]])

    @property
    def inner(self) -> int:
        return self.merged[-1][0]

    def is_repeated(self, placement: Placement) -> bool:
        axis = self.merged[-1][1]
        return placement.argument.batched and axis is not None and placement.stored.shape[axis] == 1

    def strides(self, placement: Placement) -> tuple[int, ...]:
        """The `outer`, `step` and `axis_step` fields of the kernel's argument."""
        stored, rank = placement.stored, len(self.batch)
        strides = [0 if axis is None else stored.strides[axis] // stored.item_size for _, axis in self.merged]
        if placement.argument.batched and not self.is_repeated(placement):
            strides[-1] = 1 if placement.argument.column else prod(stored.shape[rank:])
        moving = [stride for extent, stride in stored.axes()[rank:] if extent != 1]
        return (*strides, moving[-1] // stored.item_size if moving else 1)

    def copied_elements(self) -> int:
        return sum(placement.stored.size for placement in self.placements if placement.staged)


def merge_batch(batch: Shape, arguments: Sequence[Argument], lanes_on_batch: bool) -> Batching:
    batching = _merge(batch, arguments, min(1, len(batch)))
    if lanes_on_batch:
        return _lengthen(batching, arguments)
    if batching.copied_elements() and any(
        each.batched and prod(each.layout.shape[len(batch) :]) >= _LONG_AXIS for each in arguments
    ):
        # Long rows with gaps between them are better walked one by one than copied.
        return min(batching, _merge(batch, arguments, 0), key=Batching.copied_elements)
    return batching


def stored_layout(argument: Argument, extents: Shape, element: str) -> Layout:
    """A packed layout that a kernel accepts for this argument, with these batch extents."""
    shape = extents + argument.layout.shape[len(extents) :]
    order = [*range(len(extents), len(shape)), *range(len(extents))] if argument.column else None
    layout = Layout.packed(shape, element, order)
    return layout.with_axes(layout.axes())


def _merge(batch: Shape, arguments: Sequence[Argument], dense_axes: int) -> Batching:
    """Makes at least the last `dense_axes` axes the inner one, and more if there are too many others."""
    placements = [_place(argument, batch, dense_axes) for argument in arguments]
    strides = [placement.stored.strides for placement in placements]
    merged: list[tuple[int, int | None]] = []
    for axis, extent in enumerate(batch):
        if axis and all(each[axis - 1] == each[axis] * (extent or 1) for each in strides):
            extent *= merged.pop()[0]
        merged.append((extent, axis))
    if not dense_axes:
        merged.append((1, None))
    if (spare := OUTER_AXES + 1 - len(merged)) < 0:
        return _merge(batch, arguments, dense_axes + 1)
    return Batching(batch, [*[(1, None)] * spare, *merged], placements)


def _place(argument: Argument, batch: Shape, dense_axes: int) -> Placement:
    layout, rank, first = argument.layout, len(batch), len(batch) - dense_axes
    extents = layout.shape[:rank]
    if argument.plain_element and argument.batched:
        extents = batch
    elif any(extent != 1 for extent in extents[first:]):
        extents = extents[:first] + batch[first:]
    element = argument.plain_element or readable(layout.element)
    stored = stored_layout(argument, extents, "float64" if argument.summed else element)
    if argument.column:
        fits = layout.strides[first:rank] == stored.strides[first:rank] and _is_one_run(layout.axes()[rank:])
    else:
        fits = layout.strides[first:] == stored.strides[first:]
    if fits and layout == stored._replace(strides=layout.strides) and not argument.summed:
        return Placement(argument, layout, False)
    return Placement(argument, stored, True)


def _is_one_run(axes: Sequence[tuple[int, int]]) -> bool:
    moving = [axis for axis in axes if axis[0] != 1]
    return all(slower == extent * stride for (_, slower), (extent, stride) in pairwise(moving))


def _lengthen(batching: Batching, arguments: Sequence[Argument]) -> Batching:
    """Makes a short inner axis long, where lanes run along it and the copies are worth their time."""
    batch, items = batching.batch, prod(batching.batch)
    if items < _MANY_ITEMS or batching.inner >= _LONG_AXIS:
        return batching
    axis = max(axis for axis in range(len(batch)) if prod(batch[axis:]) >= _LONG_AXIS)
    # Taking in only a factor of that axis keeps the copy of an operand that is broadcast along it small.
    least = -(-_LONG_AXIS // prod(batch[axis + 1 :]))
    factors = (n for n in range(least, min(8 * least, batch[axis])) if batch[axis] % n == 0)
    if factor := next(factors, None):
        batch = (*batch[:axis], batch[axis] // factor, factor, *batch[axis + 1 :])
        arguments = [each._replace(layout=_split(each.layout, axis, factor)) for each in arguments]
        axis += 1
    longer = _merge(batch, arguments, len(batch) - axis)
    short = _SHORT_COLUMNS if any(each.column for each in arguments) else _SHORT_AXIS
    is_cheap = longer.copied_elements() - batching.copied_elements() <= items // 16
    return longer if batching.inner < short or is_cheap else batching


def _split(layout: Layout, axis: int, factor: int) -> Layout:
    axes = layout.axes()
    extent, stride = axes[axis]
    axes[axis : axis + 1] = (
        [(1, 0)] * 2 if extent == 1 else [(extent // factor, stride * factor), (factor, stride)]
    )
    return layout.with_axes(axes)
