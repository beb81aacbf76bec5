"""The kinds of array that a call accepts: NumPy's and CuPy's here, PyTorch's and JAX's next door."""

import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Sequence
from contextlib import AbstractContextManager
from functools import cache, partial
from operator import attrgetter
from typing import TYPE_CHECKING, Any

import numpy

from .device import Device
from .elements import name_of
from .layout import Layout, aligned_empty, host_address

if TYPE_CHECKING:
    from .call import Call
    from .launcher import Launcher

_LARGE_BYTES = 1 << 15


class Framework(ABC):
    """A repeat call uses only `key`, `address` and the allocators, so those must be quick.

    Two arrays with equal keys get the same answers from the other methods. A `gpu` is the number of a CUDA
    device, or None for host memory.
    """

    name: str
    key: Callable[[Any], Hashable]
    address: Callable[[Any], int]

    # A framework whose arrays are immutable has this, to take over results that another has allocated.
    adopt: Callable[[Any, str, Any], Any] | None = None

    def follow(
        self, launcher: "Launcher", arrays: Sequence[Any], attributes: Sequence[Any], wrt: Any, out: Any
    ) -> "Call | None":
        """The call, if the framework's autograd or a transform must see it. The keys decide that, too."""
        return None

    def check(self, name: str, array: Any) -> None:  # noqa: B027
        """Raises if a kernel cannot use the array. The other methods assume that it can."""

    def gpu(self, array: Any) -> int | None:
        return None

    def activate(self, device: Device, gpu: int) -> AbstractContextManager[object]:
        """Makes CuPy use the framework's current stream."""
        return device.activate(None)

    def is_capturing(self) -> bool:
        """Whether the current stream is recording a CUDA graph, where CuPy refuses to call cuBLAS."""
        return False

    def default_float(self) -> str:
        return "float64"

    @abstractmethod
    def layout(self, array: Any) -> Layout: ...

    def is_writable(self, array: Any) -> bool:
        return True

    def mark_written(self, array: Any) -> None:  # noqa: B027
        """Tells the framework that a kernel has overwritten the array."""

    def resolver(self, array: Any) -> Callable[[Any], Any] | None:
        """What to apply to the array first, if its memory does not hold its values."""
        return None

    @abstractmethod
    def allocator(self, layout: Layout, gpu: int | None) -> Callable[[], Any]:
        """A function that returns a new array with this layout, which has no gaps."""


class NumPy(Framework):
    name = "NumPy"
    key = attrgetter("shape", "strides", "dtype", "flags.num")
    address = staticmethod(host_address)

    def layout(self, array: Any) -> Layout:
        dtype = array.dtype
        return Layout(array.shape, array.strides, name_of(dtype), not dtype.isnative, not array.flags.aligned)

    def is_writable(self, array: Any) -> bool:
        return bool(array.flags.writeable)

    def allocator(self, layout: Layout, gpu: int | None) -> Callable[[], Any]:
        dtype = numpy.dtype(layout.element)  # ml_dtypes has registered bfloat16 if an input has that type
        if layout.bytes < _LARGE_BYTES and layout == Layout.packed(layout.shape, layout.element):
            return partial(numpy.empty, layout.shape, dtype)
        return partial(aligned_empty, layout, dtype)


class CuPy(Framework):
    name = "CuPy"
    key = attrgetter("shape", "strides", "dtype", "data.device_id")
    address = attrgetter("data.ptr")

    def gpu(self, array: Any) -> int:
        return int(array.data.device_id)

    def layout(self, array: Any) -> Layout:
        return Layout(array.shape, array.strides, name_of(array.dtype))

    def allocator(self, layout: Layout, gpu: int | None) -> Callable[[], Any]:
        import cupy

        dtype = numpy.dtype(layout.element)
        return lambda: cupy.ndarray(layout.shape, dtype, cupy.cuda.alloc(layout.bytes), layout.strides)


NUMPY, CUPY = NumPy(), CuPy()
_VALUES = (bool, int, float, complex, numpy.generic)
_SEQUENCES = (list, tuple, range)


@cache
def framework_of(kind: type) -> Framework | None:
    """Imports nothing until the caller has: an array of a framework proves that it is loaded."""
    if issubclass(kind, numpy.ndarray):
        return NUMPY
    if _is_from(kind, "cupy", "ndarray"):
        return CUPY
    if _is_from(kind, "torch", "Tensor"):
        from .pytorch_arrays import PYTORCH

        return PYTORCH
    if _is_from(kind, "jax", "Array") or _is_from(kind, "jax.core", "Tracer"):
        from .jax_arrays import JAX

        return JAX
    if _is_from(kind, "jax.experimental.buffer_callback", "Buffer"):
        from .jax_buffers import BUFFERS

        return BUFFERS
    return None


def is_value(kind: type) -> bool:
    """Whether this is a number or a list, which belongs to no device and is converted at each call."""
    return issubclass(kind, _VALUES + _SEQUENCES)


def key_function(kind: type) -> Callable[[Any], Hashable]:
    if framework := framework_of(kind):
        return framework.key
    return _sequence_key if issubclass(kind, _SEQUENCES) else type


def _sequence_key(sequence: Any) -> Hashable:
    array = numpy.asarray(sequence)
    return array.shape, array.dtype


def _is_from(kind: type, module: str, name: str) -> bool:
    return issubclass(kind, getattr(sys.modules.get(module), name, ()))
