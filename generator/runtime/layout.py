"""Where an array's elements lie, relative to the address of its first."""

import ctypes
from collections.abc import Sequence
from math import prod
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy

from .device import Device
from .elements import storage

ALIGNMENT = 64
_OVERLAP_SEARCH_LIMIT = 100_000


class Layout(NamedTuple):
    """Strides count bytes. A kernel cannot read an array that is `swapped` or `misaligned`."""

    shape: tuple[int, ...]
    strides: tuple[int, ...]
    element: str
    swapped: bool = False
    misaligned: bool = False

    @staticmethod
    def packed(shape: tuple[int, ...], element: str, order: Sequence[int] | None = None) -> "Layout":
        """A layout without gaps, whose axes run from slowest to fastest in `order`."""
        strides = [0] * len(shape)
        stride = storage(element).itemsize
        for axis in reversed(range(len(shape)) if order is None else order):
            strides[axis] = stride
            stride *= shape[axis] or 1
        return Layout(shape, tuple(strides), element)

    @property
    def item_size(self) -> int:
        return storage(self.element).itemsize

    @property
    def size(self) -> int:
        return prod(self.shape)

    @property
    def bytes(self) -> int:
        return self.size * self.item_size

    def with_axes(self, axes: Sequence[tuple[int, int]]) -> "Layout":
        """The same memory under other (extent, stride) pairs. An axis of extent one gets stride zero."""
        shape = tuple([extent for extent, _ in axes])
        strides = tuple([0 if extent == 1 else stride for extent, stride in axes])
        return Layout(shape, strides, *self[2:])

    def axes(self) -> list[tuple[int, int]]:
        return list(zip(self.shape, self.strides, strict=True))

    def span(self) -> tuple[int, int]:
        """The offsets of the lowest byte and of the one after the highest."""
        if not self.size:
            return 0, 0
        reaches = [(extent - 1) * stride for extent, stride in self.axes()]
        below = sum(reach for reach in reaches if reach < 0)
        return below, sum(reaches) - below + self.item_size

    def may_overlap_itself(self) -> bool:
        reach = self.item_size
        for stride, extent in sorted((abs(stride), extent) for extent, stride in self.axes() if extent > 1):
            if stride < reach:
                return self.size > 0
            reach += (extent - 1) * stride
        return False

    def view(self, device: Device, address: int) -> Any:
        """The array of the device's library that has this layout, which must not be empty."""
        low, high = self.span()
        dtype = storage(self.element).newbyteorder() if self.swapped else storage(self.element)
        first = device.wrap(address + low, high - low, None)[-low : self.item_size - low].view(dtype)
        return device.library.lib.stride_tricks.as_strided(first, self.shape, self.strides)


def host_view(address: int, layout: Layout, owner: object = None) -> Any:
    """A NumPy array at a raw address. Making one reads no memory."""
    interface = {
        "version": 3,
        "data": (address, False),
        "shape": layout.shape,
        "strides": layout.strides,
        "typestr": storage(layout.element).str,
    }
    return numpy.asarray(SimpleNamespace(__array_interface__=interface, owner=owner))


def share_memory(address: int, layout: Layout, other_address: int, other: Layout) -> bool:
    """Whether two arrays on one device have a byte in common. A case too hard to decide counts."""
    arrays = host_view(address, layout), host_view(other_address, other)
    try:
        return bool(numpy.shares_memory(*arrays, max_work=_OVERLAP_SEARCH_LIMIT))  # type: ignore[arg-type]
    except numpy.exceptions.TooHardError:
        return True


def aligned_empty(layout: Layout, dtype: Any) -> Any:
    """A NumPy array that begins a cache line. NumPy asks for huge pages where it is large."""
    memory = numpy.empty(layout.bytes + ALIGNMENT, numpy.uint8)
    return numpy.ndarray(layout.shape, dtype, memory, -host_address(memory) % ALIGNMENT, layout.strides)


def host_address(array: Any) -> int:
    """`array.ctypes.data`, ten times faster: the field after the object header in NumPy's stable ABI."""
    return _FIRST_FIELDS[id(array) >> 3]  # type: ignore[no-any-return]


_FIRST_FIELDS = ctypes.cast(object.__basicsize__, ctypes.POINTER(ctypes.c_uint64))
