"""Launches a pass from a compiled JAX program, on XLA's own buffers and stream."""

from collections.abc import Callable, Hashable, Sequence
from contextlib import nullcontext
from typing import Any

import numpy

from .arguments import Home
from .elements import name_of
from .frameworks import Framework
from .launcher import Launcher
from .layout import Layout, host_address

_HOST = 1  # DLPack's number for the CPU


class Buffers(Framework):
    """XLA allocates the results, so they come as `out`."""

    name = "XLA"

    @staticmethod
    def key(buffer: Any) -> Hashable:
        return buffer.shape, buffer.dtype, buffer.__dlpack_device__()

    @staticmethod
    def address(buffer: Any) -> int:
        if buffer.__dlpack_device__()[0] == _HOST:
            return host_address(numpy.asarray(buffer))
        return int(buffer.__cuda_array_interface__["data"][0])

    def gpu(self, buffer: Any) -> int | None:
        kind, number = buffer.__dlpack_device__()
        return None if kind == _HOST else int(number)

    def layout(self, buffer: Any) -> Layout:
        return Layout.packed(buffer.shape, name_of(buffer.dtype))

    def allocator(self, layout: Layout, gpu: int | None) -> Callable[[], Any]:
        raise AssertionError("every result has a buffer")


BUFFERS = Buffers()


def launch(
    context: Any,
    launcher: Launcher,
    arrays: Sequence[Any],
    attributes: Sequence[Any],
    wrt: Any,
    out: Sequence[Any],
) -> None:
    """An attr that JAX has traced is a buffer too. To read one on a GPU waits for the stream."""
    example = next(each for each in out if each is not None)
    home = Home(BUFFERS, BUFFERS.gpu(example), "")
    device = home.device()
    with nullcontext() if home.gpu is None else device.activate(context.stream):
        values = [
            device.library.asarray(each).item() if type(each) is type(example) else each
            for each in attributes
        ]
        launcher.direct(tuple(arrays), values, wrt, out)
