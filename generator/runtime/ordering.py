"""Orders a call's axes as its largest operand has them in memory, like NumPy's `order="K"`."""

from collections.abc import Sequence
from itertools import chain, cycle
from math import prod

from .binding import Bound, Shape
from .layout import Layout


class Ordering:
    """`batch` holds the extents of the batch axes, slowest first, without those of extent one."""

    def __init__(self, batch: Shape, operands: Sequence[tuple[Bound, Layout]]) -> None:
        self._rank = len(batch)
        self._batch_strides = [0] * len(batch)
        self._chosen_strides: list[int] = []
        if batched := [operand for operand in operands if operand[0].batched]:
            bound, layout = max(batched, key=_importance)
            self._batch_strides = [abs(stride) for _, stride in self._batch_axes(bound, layout)]
            if bound.steered:
                self._chosen_strides = [
                    abs(layout.strides[axis]) if layout.shape[axis] > 1 else 0 for axis in bound.declared
                ]
        self._order = [axis for axis in _slowest_first(self._batch_strides) if batch[axis] != 1]
        self.batch = tuple([batch[axis] for axis in self._order])

    def has_columns(self) -> bool:
        """Whether a batch axis runs faster than the axes that an `axis` attr chose."""
        chosen = min(filter(None, self._chosen_strides), default=0)
        return any(0 < stride < chosen for stride in self._batch_strides)

    def result_layout(self, bound: Bound, element: str) -> Layout:
        strides = [0] * len(bound.shape)
        for axis, stride in zip(reversed(bound.batch_axes()), reversed(self._batch_strides), strict=False):
            strides[axis] = stride
        if bound.steered:
            chosen = self._chosen_strides
            # Axes that stand for fewer chosen ones share their place.
            for axis, stride in zip(bound.declared, chain(chosen, cycle(chosen[-1:])), strict=False):
                strides[axis] = stride
        return Layout.packed(bound.shape, element, _slowest_first(strides))

    def arranged(self, bound: Bound, layout: Layout) -> Layout:
        """A view with the axes of `batch`, at extent one where it is broadcast, then the declared axes."""
        if not layout.size:
            layout = Layout.packed(layout.shape, layout.element)  # whose strides may have been anything
        axes, batch_axes = layout.axes(), self._batch_axes(bound, layout)
        return layout.with_axes(
            [batch_axes[axis] for axis in self._order] + [axes[axis] for axis in bound.declared]
        )

    def _batch_axes(self, bound: Bound, layout: Layout) -> list[tuple[int, int]]:
        axes = [(layout.shape[axis], layout.strides[axis]) for axis in bound.batch_axes()]
        own = [(extent, stride) if stride and extent != 1 else (1, 0) for extent, stride in axes]
        return [(1, 0)] * (self._rank - len(own)) + own


def _importance(operand: tuple[Bound, Layout]) -> tuple[bool, int]:
    bound, layout = operand
    return bound.steered, prod([extent for extent, stride in layout.axes() if stride])


def _slowest_first(strides: Sequence[int]) -> list[int]:
    """Axes by falling stride. One of stride zero has no say, and keeps its place."""
    moving = iter(sorted([axis for axis, stride in enumerate(strides) if stride], key=lambda a: -strides[a]))
    return [next(moving) if stride else axis for axis, stride in enumerate(strides)]
