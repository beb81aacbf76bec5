"""Which axes of an array each declared axis stands for.

Only ranks decide it, so the same rules serve a call with arrays and a call from a formula.
"""

from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import Generic, TypeVar

from .description import Array, Attribute

Extent = TypeVar("Extent")
# For each declared axis, the axes of the array that it covers. The others are batch axes.
Groups = tuple[tuple[int, ...], ...]


def own_size(array: str, axis: int) -> str:
    """The hidden size that is the extent of an axis declared `H or 1`."""
    return f"_{array}_{axis}"


def rank_size(array: str) -> str:
    """The hidden size that is `array.ndim`."""
    return f"_{array}_ndim"


def takes_several_axes(outputs: Sequence[Array]) -> bool:
    """Whether an `axis` attr may be a tuple or None."""
    return all(len(output.shape) != 1 for output in outputs)


def declaration(array: Array) -> str:
    spellings = {"plain": "{}", "optional": "{}?", "several": "*{}", "broadcast": "{} or 1"}
    sizes = [spellings[form].format(getattr(size, "text", size)) for size, form in array.axes]
    return "[" + ", ".join(["..."] * array.batched + sizes) + "]"


class Axes(Generic[Extent]):
    """The axes of one call. `spans` holds the extents that each size marked `?` or `*` stands for."""

    def __init__(
        self,
        outputs: Sequence[Array],
        attribute: Attribute | None,
        chosen: int | tuple[int, ...] | None,
    ) -> None:
        """`chosen` is the value of the `axis` attribute."""
        self._outputs, self._attribute, self._chosen = outputs, attribute, chosen
        self.spans: dict[object, tuple[Extent, ...]] = {}

    def steers(self, array: Array) -> bool:
        """Whether the `axis` attr says where this array's one declared axis is."""
        if not self._attribute or not array.batched or len(array.shape) != 1:
            return False
        return array.shape[0] == self._attribute.size or array in self._outputs

    def groups(self, name: str, array: Array, shape: Sequence[Extent]) -> Groups | None:
        """None if an array of this rank cannot be the declared one."""
        if self.steers(array):
            return (self._chosen_axes(name, len(shape)),)
        counts = [1] * len(array.shape)
        for axis, (_, form) in enumerate(array.axes):
            excess = sum(counts) - len(shape)
            if form == "several":
                counts[axis] = max(1 - excess, 0)
            elif excess > 0 and (form == "optional" or (form == "broadcast" and not any(counts[:axis]))):
                counts[axis] = 0
        spare = len(shape) - sum(counts)
        if spare < 0 or (spare and not array.batched):
            return None
        groups = _runs(spare, counts)
        for (size, form), group in zip(array.axes, groups, strict=True):
            span = tuple(shape[axis] for axis in group)
            if form == "several":
                self.spans.setdefault(size, span)
            elif form == "optional":
                self.spans[size] = self.spans.get(size) or span
        return groups

    def output(
        self, array: Array, batch: tuple[Extent, ...], sizes: Sequence[Extent]
    ) -> tuple[tuple[Extent, ...], Groups]:
        """An output's shape and groups, once those of the inputs have been found."""
        spans = [
            (extent,) if form == "plain" else self.spans.get(size, (extent,))
            for (size, form), extent in zip(array.axes, sizes, strict=True)
        ]
        start = len(batch)
        if self.steers(array):
            (start,) = self._chosen_axes(array.name, len(batch) + 1)
        shape = (*batch[:start], *(extent for span in spans for extent in span), *batch[start:])
        return shape, _runs(start, [len(span) for span in spans])

    def _chosen_axes(self, name: str, rank: int) -> tuple[int, ...]:
        assert self._attribute is not None
        value = self._chosen
        if value is None or (rank == 0 and value in (0, -1, (0,), (-1,))):
            return tuple(range(rank))
        axes = value if isinstance(value, tuple) else (value,)
        if not all(-rank <= axis < rank for axis in axes):
            raise ValueError(
                f"`{self._attribute.name}` must be from {-max(rank, 1)} to {max(rank, 1) - 1}, "
                f"since `{name}` has {rank} axes, but is {value}"
            )
        if len(chosen := {axis % rank for axis in axes}) < len(axes):
            raise ValueError(f"`{self._attribute.name}` must name each axis once, but is {value}")
        return tuple(sorted(chosen))


def _runs(start: int, counts: Sequence[int]) -> Groups:
    return tuple(tuple(range(*ends)) for ends in pairwise(accumulate(counts, initial=start)))
