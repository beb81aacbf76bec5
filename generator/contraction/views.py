"""Rearrangements of an array's axes. They are linear, so each has an adjoint that puts values back."""

from collections.abc import Sequence
from math import prod

from ..runtime import Tensor
from .libraries import Library
from .subscripts import Labels


class View:
    """From one grouping of labels into axes to another. An empty group is an axis of size 1.

    A label that the source repeats gives its diagonal. The target has no labels of size 1.
    """

    def __init__(self, source: Sequence[Labels], target: Sequence[Labels], sizes: Sequence[int]) -> None:
        self.source_shape = tuple(prod(sizes[label] for label in group) for group in source)
        self.shape = tuple(prod(sizes[label] for label in group) for group in target)
        self._labels = [label for group in source for label in group if sizes[label] != 1]
        self._order = [label for group in target for label in group]
        self._split_shape = tuple(sizes[label] for label in self._labels)
        self._ordered_shape = tuple(sizes[label] for label in self._order)
        self._keeps_order = self._labels == self._order

        axes = list(self._labels)
        self._diagonals: list[tuple[int, int]] = []
        for label in self._labels:
            if axes.count(label) > 1:
                first = axes.index(label)
                second = axes.index(label, first + 1)
                self._diagonals.append((first, second))
                del axes[second], axes[first]
                axes.append(label)
        self._permutation = tuple(map(axes.index, self._order))
        self._inverse = tuple(map(self._order.index, axes))

    @property
    def is_identity(self) -> bool:
        return self._keeps_order and self.shape == self.source_shape

    def apply(self, array: Tensor, library: Library) -> Tensor:
        """Copies only where a group's axes do not merge."""
        if not self._keeps_order:
            array = array.reshape(self._split_shape)
            for first, second in self._diagonals:
                array = array.diagonal(0, first, second)
            array = library.permute(array, self._permutation)
        return array.reshape(self.shape)

    def restore(self, array: Tensor, library: Library, fill: float = 0) -> Tensor:
        """The way back, with `fill` off the diagonals. With zeros there, this is the adjoint of `apply`."""
        if self._diagonals:
            positions = {
                label: library.positions(size, array).reshape(-1, *[1] * (len(self._order) - 1 - axis))
                for axis, (label, size) in enumerate(zip(self._order, self._ordered_shape, strict=True))
            }
            index = tuple([positions[label] for label in self._labels])
            whole = library.full(self._split_shape, fill, array)
            array = library.put(whole, index, array.reshape(self._ordered_shape))
        elif not self._keeps_order:
            array = library.permute(array.reshape(self._ordered_shape), self._inverse)
        return array.reshape(self.source_shape)
