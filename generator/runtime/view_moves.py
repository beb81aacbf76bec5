"""Turns lists of axes into a library's moves.

`take` gives the parts of a whole, and `put` adds each part into its place in zeros. Each is the adjoint of
the other, so every move is recorded with its own adjoint, which for a move that loses nothing is its inverse.
"""

from collections.abc import Sequence
from functools import reduce
from math import prod
from operator import add
from typing import Any, NamedTuple

from .view_axes import Axis
from .view_libraries import Move, NumPyLike, Shape


class Moves(NamedTuple):
    take: Move
    put: Move


class Span(NamedTuple):
    """The positions that a view reaches along one axis of the whole."""

    start: int
    length: int
    step: int = 1


def chained(moves: Sequence[Move]) -> Move:
    def run(array: Any) -> Any:
        for move in moves:
            array = move(array)
        return array

    return moves[0] if len(moves) == 1 else run


def shape_of(axes: Sequence[Axis]) -> Shape:
    return tuple([axis.length for axis in axes if axis.kept])


def reshaping(library: NumPyLike, whole: Shape, shape: Shape) -> Moves:
    return Moves(library.reshape(shape), library.reshape(whole))


def one_part(library: NumPyLike, whole: Shape, axes: Sequence[Axis]) -> Moves:
    chain = _Chain(library, whole)
    if prod(shape_of(axes)) == 0:
        chain.reshape(whole or (1,))
        chain.cut([Span(0, 0)])
        chain.reshape(shape_of(axes))
    else:
        chain.cut(_spans(whole, axes))
        chain.arrange(axes)
    # A result is never the argument itself, since a tape tells arrays apart by their identity.
    return chain.moves() if chain.takes else reshaping(library, whole, whole)


def many_parts(library: NumPyLike, whole: Shape, parts: Sequence[Sequence[Axis]]) -> Moves:
    spans = [_spans(whole, axes) if prod(shape_of(axes)) != 0 else None for axes in parts]
    for axis in range(len(whole)):
        if lengths := _tile_lengths(whole, spans, axis):
            return _tiles(library, whole, parts, axis, lengths)
    each = [one_part(library, whole, axes) for axes in parts]
    return Moves(
        lambda array: tuple([moves.take(array) for moves in each]),
        # The subscript keeps NumPy's sum of arrays without axes an array.
        lambda arrays: reduce(add, [moves.put(part) for moves, part in zip(each, arrays, strict=True)])[...],
    )


def _tile_lengths(whole: Shape, spans: Sequence[list[Span] | None], axis: int) -> list[int] | None:
    """The parts' lengths, if they lie end to end along `axis` and fill the whole."""
    lengths, reached = [], 0
    for part in spans:
        lengths.append(part[axis].length if part else 0)
        tile = [Span(reached, lengths[-1]) if a == axis else Span(0, n) for a, n in enumerate(whole)]
        if part and part != tile:
            return None
        reached += lengths[-1]
    return lengths if reached == whole[axis] else None


def _tiles(
    library: NumPyLike, whole: Shape, parts: Sequence[Sequence[Axis]], axis: int, lengths: list[int]
) -> Moves:
    chains = [_Chain(library, (*whole[:axis], length, *whole[axis + 1 :])) for length in lengths]
    for chain, axes, length in zip(chains, parts, lengths, strict=True):
        if length == 0:
            chain.reshape(shape_of(axes))
        else:
            chain.arrange(axes)
    split, concatenate = library.split(axis, lengths), library.concatenate(axis)
    if not any(chain.takes for chain in chains):
        return Moves(split, concatenate)
    each = [chain.moves() for chain in chains]
    return Moves(
        lambda array: tuple([moves.take(tile) for moves, tile in zip(each, split(array), strict=True)]),
        lambda arrays: concatenate([moves.put(part) for moves, part in zip(each, arrays, strict=True)]),
    )


def _spans(whole: Shape, axes: Sequence[Axis]) -> list[Span]:
    """Where an axis is listed more than once, the positions add up. The view has at least one element."""
    spans = []
    for source, extent in enumerate(whole):
        own = [axis for axis in axes if axis.source == source]
        if not own and extent != 1:
            raise ValueError(f"the view must list axis {source} of {whole}, or one position of it")
        moving = [axis for axis in own if axis.length > 1]
        start = sum([axis.start + min(axis.step, 0) * (axis.length - 1) for axis in own])
        reach = sum([abs(axis.step) * (axis.length - 1) for axis in moving])
        if start + reach >= extent:
            raise ValueError(
                f"the view must stay inside {whole}, but reaches {start + reach} on axis {source}"
            )
        if len(moving) == 1:
            spans.append(Span(start, moving[0].length, abs(moving[0].step)))
        else:
            # Windows leave out a remainder that is shorter than their step, so that needs no cut.
            is_last = len(moving) == 2 and extent - start - reach <= abs(moving[0].step)
            spans.append(Span(start, extent - start if is_last else reach + 1))
    return spans


class _Chain:
    """The moves so far, and the `shape` that they lead to. A move that would do nothing is left out."""

    def __init__(self, library: NumPyLike, shape: Shape) -> None:
        self.library, self.shape = library, shape
        self.takes: list[Move] = []
        self.puts: list[Move] = []

    def moves(self) -> Moves:
        return Moves(chained(self.takes), chained(self.puts[::-1]))

    def cut(self, spans: Sequence[Span]) -> None:
        """`spans` are for the leading axes."""
        shape = (*[span.length for span in spans], *self.shape[len(spans) :])
        if shape != self.shape:
            box = tuple(
                slice(None) if length == extent else slice(start, start + (length - 1) * step + 1, step)
                for (start, length, step), extent in zip(spans, self.shape, strict=False)
            )
            self._add(self.library.cut(box), self.library.embed(box, self.shape), shape)

    def reshape(self, shape: Shape) -> None:
        if len(shape) != len(self.shape) or shape != self.shape:
            self._add(*reshaping(self.library, self.shape, shape), shape)

    def arrange(self, axes: Sequence[Axis]) -> None:
        """From the cut that `_spans` describes to the view."""
        # For each present axis, which of `axes` it is, or None if it has one position.
        places: list[int | None] = [None] * len(self.shape)
        for source in reversed(range(len(self.shape))):
            moving = [place for place, axis in enumerate(axes) if axis.source == source and axis.length > 1]
            places[source] = moving[0] if moving else None
            for other in moving[1:]:
                step = abs(axes[moving[0]].step) if other == moving[-1] else 1
                places.insert(self._windows(source, axes[other], step), other)
        present = [(axis, place) for axis, place in enumerate(places) if place is not None]
        if flipped := tuple([axis for axis, place in present if axes[place].step < 0]):
            self._add(self.library.flip(flipped), self.library.flip(flipped), self.shape)
        in_order = iter(sorted(present, key=lambda pair: pair[1]))
        self._permute(tuple([a if place is None else next(in_order)[0] for a, place in enumerate(places)]))
        kept = [axis for axis in axes if axis.kept]
        self.reshape(tuple([1 if axis.source is None else axis.length for axis in kept]))
        if repeated := tuple([a for a, axis in enumerate(kept) if axis.source is None and axis.length > 1]):
            self._add(self.library.broadcast(shape_of(axes)), self.library.sum(repeated), shape_of(axes))

    def _windows(self, axis: int, within: Axis, step: int) -> int:
        """Makes `axis` count windows, and returns the new axis that runs `within` each."""
        before, after = self.shape[:axis], self.shape[axis + 1 :]
        size = abs(within.step) * (within.length - 1) + 1
        count = (self.shape[axis] - size) // step + 1
        if size == step and count * size == self.shape[axis]:
            self.reshape((*before, count, size, *after))
            new = axis + 1
        else:
            shape = (*before, count, *after, size)
            fold = self.library.fold(axis, size, step, self.shape)
            self._add(self.library.windows(axis, size, step, shape), fold, shape)
            new = len(shape) - 1
        self.cut(
            [*[Span(0, extent) for extent in self.shape[:new]], Span(0, within.length, abs(within.step))]
        )
        return new

    def _permute(self, order: Shape) -> None:
        if order != tuple(range(len(order))):
            inverse = tuple([order.index(axis) for axis in range(len(order))])
            shape = tuple([self.shape[axis] for axis in order])
            self._add(self.library.permute(order), self.library.permute(inverse), shape)

    def _add(self, take: Move, put: Move, shape: Shape) -> None:
        self.takes.append(take)
        self.puts.append(put)
        self.shape = shape
