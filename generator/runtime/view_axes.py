"""The values that a view's statements compute with. An extent may be one of PyTorch's symbolic integers."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import Any


@dataclass(frozen=True)
class Axis:
    """`length` positions along the axis `source` of the whole, or along none if that is None.

    One position of an axis is not `kept`: listing it gives the view no axis.
    """

    source: int | None
    start: int
    step: int
    length: int
    kept: bool = True

    def __getitem__(self, index: int | slice) -> "Axis":
        if not isinstance(index, slice):
            if not -self.length <= index < self.length:
                raise IndexError(f"an axis of {self.length} has no position {index}")
            position = index + self.length if index < 0 else index
            return Axis(self.source, self.start + self.step * position, 1, 1, kept=False)
        # As `slice.indices`, which would make a symbolic integer concrete.
        step = 1 if index.step is None else index.step
        low, high = (0, self.length) if step > 0 else (-1, self.length - 1)
        first, last = (low, high) if step > 0 else (high, low)
        start, stop = (
            default if end is None else min(max(end + self.length if end < 0 else end, low), high)
            for end, default in ((index.start, first), (index.stop, last))
        )
        length = max(-((start - stop) // step), 0)
        return Axis(self.source, self.start + self.step * start, self.step * step, length)

    def __repr__(self) -> str:
        return f"<axis of {self.length}>"


class Shaped:
    """What a statement sees of an array."""

    def __init__(self, shape: Sequence[int]) -> None:
        self.shape = [*shape]
        self.ndim = len(shape)
        self.axes = [Axis(source, 0, 1, extent) for source, extent in enumerate(shape)]

    def __repr__(self) -> str:
        return f"<shape {tuple(self.shape)}>"


class Functions:
    """What a statement can call. Generated code names them through this class, since a spec may hide any."""

    abs, all, any, max, min, sum = map(staticmethod, (abs, all, any, max, min, sum))  # type: ignore[var-annotated,arg-type]
    prod, range = staticmethod(math.prod), range

    @staticmethod
    def len(value: Any) -> int:
        return value.length if isinstance(value, Axis) else len(value)

    @staticmethod
    def runs(axis: Axis, lengths: Sequence[int]) -> list[Axis]:
        """Pieces of an axis with these lengths, end to end."""
        return [axis[start:stop] for start, stop in pairwise(accumulate(lengths, initial=0))]

    @staticmethod
    def zip(*lists: Iterable[Any]) -> list[list[Any]]:
        return [[*entries] for entries in zip(*lists, strict=False)]

    @staticmethod
    def is_list(value: Any) -> bool:
        return isinstance(value, list)
