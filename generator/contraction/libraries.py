"""What a contraction needs of an array library besides ops. PyTorch and JAX differentiate all of it."""

import importlib
from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy

from ..runtime import Tensor
from ..runtime.frameworks import Framework, framework_of
from .subscripts import Shape


class Library:
    """NumPy or CuPy. An element is a dtype's name, and `like` an array on the right device."""

    def __init__(self, name: str, module: str) -> None:
        self.name = name
        self.module: Any = importlib.import_module(module)

    def describe(self, array: Tensor) -> tuple[Shape, Shape, Any]:
        """Its shape, strides and dtype."""
        return array.shape, array.strides, array.dtype

    def is_readable(self, array: Tensor) -> bool:
        """Whether a plan may depend on the array's values, which a tracer does not have."""
        return True

    def convert(self, value: Any, element: str, like: Tensor) -> Tensor:
        return self.module.asarray(value, element)

    def full(self, shape: Shape, value: float, like: Tensor) -> Tensor:
        return self.module.full(shape, value, like.dtype)

    def constant(self, shape: Shape, value: float, operands: Sequence[Tensor]) -> Tensor:
        """A result whose gradients are zeros."""
        return self.full(shape, value, operands[0])

    def positions(self, count: int, like: Tensor) -> Tensor:
        return self.module.arange(count)

    def put(self, whole: Tensor, index: tuple[Tensor, ...], values: Tensor) -> Tensor:
        whole[index] = values
        return whole

    def permute(self, array: Tensor, order: Shape) -> Tensor:
        return array.transpose(order)

    def pack(self, array: Tensor) -> Tensor:
        return self.module.ascontiguousarray(array)

    def copy(self, array: Tensor) -> Tensor:
        return array.copy()


class Jax(Library):
    def describe(self, array: Tensor) -> tuple[Shape, Shape, Any]:
        # Only the order of the strides matters. A weak array is a number, which widens no more than a bool.
        strides = tuple(range(array.ndim, 0, -1))
        return array.shape, strides, numpy.dtype(bool) if array.aval.weak_type else array.dtype

    def is_readable(self, array: Tensor) -> bool:
        return not isinstance(array, importlib.import_module("jax.core").Tracer)

    def convert(self, value: Any, element: str, like: Tensor) -> Tensor:
        dtype = importlib.import_module("jax.dtypes").canonicalize_dtype(self.module.dtype(element))
        return self.module.asarray(value, dtype)

    def put(self, whole: Tensor, index: tuple[Tensor, ...], values: Tensor) -> Tensor:
        return whole.at[index].set(values)

    def pack(self, array: Tensor) -> Tensor:
        return array


class PyTorch(Library):
    def describe(self, array: Tensor) -> tuple[Shape, Shape, Any]:
        # The order of the steps depends on the sizes, so symbolic ones are pinned.
        return tuple(map(int, array.shape)), tuple(map(int, array.stride())), array.dtype

    def is_readable(self, array: Tensor) -> bool:
        from ..runtime.pytorch_arrays import needs_dispatcher

        return not needs_dispatcher(array)

    def convert(self, value: Any, element: str, like: Tensor) -> Tensor:
        dtype = getattr(self.module, element)
        if isinstance(value, self.module.Tensor):
            return value.to(dtype)
        return self.module.tensor(numpy.array(value, "float64"), dtype=dtype, device=like.device)

    def full(self, shape: Shape, value: float, like: Tensor) -> Tensor:
        return like.new_full(shape, value)

    def constant(self, shape: Shape, value: float, operands: Sequence[Tensor]) -> Tensor:
        return sum((each[None][:0].sum() for each in operands), self.full(shape, value, operands[0]))

    def positions(self, count: int, like: Tensor) -> Tensor:
        return self.module.arange(count, device=like.device)

    def permute(self, array: Tensor, order: Shape) -> Tensor:
        return array.permute(order)

    def pack(self, array: Tensor) -> Tensor:
        return array.contiguous()

    def copy(self, array: Tensor) -> Tensor:
        return array.clone()


def library_of(kind: type) -> Library | None:
    framework = framework_of(kind)
    return _library(framework) if framework else None


@cache
def _library(framework: Framework) -> Library:
    kind, module = {
        "NumPy": (Library, "numpy"),
        "CuPy": (Library, "cupy"),
        "JAX": (Jax, "jax.numpy"),
        "PyTorch": (PyTorch, "torch"),
    }[framework.name]
    return kind(framework.name, module)
