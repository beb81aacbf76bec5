"""The few moves that every view is made of, as each array library does them.

A method returns the function that makes the move, so that a repeat call works nothing out.
"""

import importlib
import sys
from collections.abc import Callable, Sequence
from functools import cache, partial
from itertools import accumulate, pairwise
from operator import attrgetter, itemgetter, methodcaller
from typing import Any

import numpy

from .elements import name_of

Move = Callable[[Any], Any]
Shape = tuple[int, ...]
Box = tuple[slice, ...]
# NumPy is slow at an innermost loop shorter than this.
_SHORTEST_RUN = 16


def along(axis: int, *index: Any) -> tuple[Any, ...]:
    return (slice(None),) * axis + index


class NumPyLike:
    """NumPy or CuPy. `windows` puts the position within a window last, and `fold` is its adjoint."""

    key: Move = attrgetter("__class__", "shape", "dtype")

    def __init__(self, module: str) -> None:
        self.module: Any = importlib.import_module(module)

    def device(self, array: Any) -> str:
        return "cpu" if self.module is numpy else f"cuda:{array.device.id}"

    def element(self, array: Any) -> str:
        return name_of(array.dtype)

    def convert(self, array: Any, like: Any) -> Any:
        """A NumPy array as one of this library's, on the device of `like`."""
        return self.module.asarray(array)

    def is_traced(self, array: Any) -> bool:
        return False

    def zeros(self, shape: Shape, element: str) -> Move:
        return lambda like: self.module.zeros(shape, element)

    def cast(self, element: str) -> Move:
        return methodcaller("astype", element)

    def reshape(self, shape: Shape) -> Move:
        return methodcaller("reshape", *shape or [()])  # PyTorch reads separate sizes sooner than a tuple

    def permute(self, order: Shape) -> Move:
        return methodcaller("transpose", *order)

    def flip(self, axes: Shape) -> Move:
        return itemgetter(tuple([slice(None, None, -1 if a in axes else 1) for a in range(max(axes) + 1)]))

    def broadcast(self, shape: Shape) -> Move:
        return partial(self.module.broadcast_to, shape=shape)

    def sum(self, axes: Shape) -> Move:
        return methodcaller("sum", axes, keepdims=True)

    def cut(self, box: Box) -> Move:
        return itemgetter(box)

    def embed(self, box: Box, shape: Shape) -> Move:
        def embed(part: Any) -> Any:
            whole = self.module.zeros(shape, part.dtype)
            whole[box] = part
            return whole

        return embed

    def windows(self, axis: int, size: int, step: int, shape: Shape) -> Move:
        """`shape` is the result's."""

        def windows(array: Any) -> Any:
            strides = [*array.strides, array.strides[axis]]
            strides[axis] *= step
            if self.module is numpy and array.flags.forc:  # a tenth of the time of `as_strided`
                return numpy.ndarray(shape, array.dtype, array, 0, strides)
            return self.module.lib.stride_tricks.as_strided(array, shape, strides)

        return windows

    def fold(self, axis: int, size: int, step: int, shape: Shape) -> Move:
        # Windows overlap, so they are added in turns that do not: one window, or a piece of each.
        count, width = (shape[axis] - size) // step + 1, step if step >= _SHORTEST_RUN else 1
        if count < size / width:
            turns = [along(axis, window) for window in range(count)]
        else:
            turns = [(..., slice(start, start + width)) for start in range(0, size, width)]

        def fold(windows: Any) -> Any:
            whole = self.module.zeros(shape, windows.dtype)
            target = self.windows(axis, size, step, windows.shape)(whole)
            for turn in turns:
                part = target[turn]
                part += windows[turn]
            return whole

        return fold

    def split(self, axis: int, lengths: Sequence[int]) -> Move:
        boxes = [along(axis, slice(*ends)) for ends in pairwise(accumulate(lengths, initial=0))]
        return lambda whole: (*map(whole.__getitem__, boxes),)

    def concatenate(self, axis: int) -> Move:
        concatenate = self.module.concatenate
        return lambda parts: concatenate(parts, axis)


class Jax(NumPyLike):
    """JAX has no strides, so windows are a gather."""

    def device(self, array: Any) -> str:
        return str(sys.modules["jax"].default_backend())  # a tracer has no device of its own

    def embed(self, box: Box, shape: Shape) -> Move:
        return lambda part: self.module.zeros(shape, part.dtype).at[box].set(part)

    def windows(self, axis: int, size: int, step: int, shape: Shape) -> Move:
        index = along(axis, self._positions(shape[axis], size, step))
        return lambda array: self.module.moveaxis(array[index], axis + 1, -1)

    def fold(self, axis: int, size: int, step: int, shape: Shape) -> Move:
        def fold(windows: Any) -> Any:
            index = along(axis, self._positions(windows.shape[axis], size, step))
            whole = self.module.zeros(shape, windows.dtype)
            return whole.at[index].add(self.module.moveaxis(windows, -1, axis + 1))

        return fold

    def _positions(self, count: int, size: int, step: int) -> Any:
        return numpy.arange(count)[:, None] * step + numpy.arange(size)


class PyTorch(NumPyLike):
    key = attrgetter("__class__", "shape", "dtype", "device")

    def device(self, array: Any) -> str:
        return str(array.device)

    def element(self, array: Any) -> str:
        return str(array.dtype).removeprefix("torch.")

    def convert(self, array: Any, like: Any) -> Any:
        return self.module.tensor(array.copy(), device=like.device)

    def is_traced(self, array: Any) -> bool:
        return bool(array.requires_grad and self.module.is_grad_enabled())

    def zeros(self, shape: Shape, element: str) -> Move:
        return methodcaller("new_zeros", shape, dtype=getattr(self.module, element))

    def cast(self, element: str) -> Move:
        return methodcaller("to", getattr(self.module, element))

    def permute(self, order: Shape) -> Move:
        return methodcaller("permute", *order)

    def flip(self, axes: Shape) -> Move:
        return methodcaller("flip", axes)

    def broadcast(self, shape: Shape) -> Move:
        return methodcaller("expand", shape)

    def embed(self, box: Box, shape: Shape) -> Move:
        def embed(part: Any) -> Any:
            whole = part.new_zeros(shape)
            whole[box] = part
            return whole

        return embed

    def windows(self, axis: int, size: int, step: int, shape: Shape) -> Move:
        return methodcaller("unfold", axis, size, step)

    def fold(self, axis: int, size: int, step: int, shape: Shape) -> Move:
        return lambda windows: self.module.ops.aten.unfold_backward(windows, shape, axis, size, step)

    def split(self, axis: int, lengths: Sequence[int]) -> Move:
        return methodcaller("split_with_sizes", lengths, axis)

    def concatenate(self, axis: int) -> Move:
        return partial(self.module.cat, dim=axis)


@cache
def library_named(framework: str) -> NumPyLike:
    kind, module = {
        "NumPy": (NumPyLike, "numpy"),
        "CuPy": (NumPyLike, "cupy"),
        "JAX": (Jax, "jax.numpy"),
        "PyTorch": (PyTorch, "torch"),
    }[framework]
    return kind(module)
