"""A GPU, driven through CuPy. Kernels are queued on the caller's stream and nothing waits for them."""

import ctypes
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from functools import cache
from typing import Any, NamedTuple

import numpy

from .cuda_grid import CudaGrid, Function, Module
from .nvrtc import INSTALL_HINT, cubin_file


@cache
def cuda_device(index: int) -> "Cuda":
    return Cuda(index)


class Cuda(CudaGrid):
    def __init__(self, index: int) -> None:
        super().__init__()
        self.name = f"cuda:{index}"
        self.library = _import_cupy()
        _require_gpu(self.library, index)
        self._device = self.library.cuda.Device(index)
        self.processors = self._device.attributes["MultiProcessorCount"]
        self.threads_per_processor = self._device.attributes["MaxThreadsPerMultiProcessor"]

    def address(self, array: Any) -> int:
        return int(array.data.ptr)

    def wrap(self, address: int, size: int, owner: object) -> Any:
        cuda = self.library.cuda
        memory = cuda.UnownedMemory(address, size, owner, self._device.id)
        return self.library.ndarray((size,), numpy.uint8, cuda.MemoryPointer(memory, 0))

    @contextmanager
    def activate(self, stream: int | None) -> Iterator[None]:
        adopt = self.library.cuda.Stream.from_external
        with self._device, nullcontext() if stream is None else adopt(_ForeignStream(stream)):
            yield

    def synchronize(self) -> None:
        self.library.cuda.get_current_stream(self._device.id).synchronize()
        self.raise_pending_fault()

    def load(self, name: str, source: str) -> Module:
        path = cubin_file(name, source, f"sm_{self._device.compute_capability}")
        module = self.library.RawModule(path=str(path))

        def find(kernel_name: str) -> Function:
            kernel = module.get_function(kernel_name)

            def launch(blocks: int, threads: int, first: bytes, second: bytes) -> None:
                kernel((blocks,), (threads,), (_by_value(first), _by_value(second)))

            return launch

        return find

    def allocate(self, size: int) -> Any:
        # CuPy's pool hands freed memory only to later work on the same stream.
        return self.library.empty(size, numpy.uint8)

    def mapped_word(self) -> ctypes.c_int64:
        # Never freed, as a kernel may still write it. Unified addressing gives it one address on both sides.
        runtime = self.library.cuda.runtime
        address = runtime.hostAlloc(8, runtime.hostAllocPortable | runtime.hostAllocMapped)
        return ctypes.c_int64.from_address(address)


class _ForeignStream(NamedTuple):
    handle: int

    def __cuda_stream__(self) -> tuple[int, int]:
        return 0, self.handle


def _by_value(struct: bytes) -> Any:
    """CuPy passes a NumPy array of one element by value."""
    return numpy.frombuffer(struct, f"V{len(struct)}")


def _import_cupy() -> Any:
    try:
        import cupy
    except ImportError as error:
        raise RuntimeError(
            f"arrays on a GPU need CuPy, which could not be imported ({error}): {INSTALL_HINT}"
        ) from error
    if not hasattr(cupy.cuda.Stream, "from_external"):
        raise RuntimeError(f"arrays on a GPU need CuPy 14 or later, not {cupy.__version__}: {INSTALL_HINT}")
    return cupy


def _require_gpu(cupy: Any, index: int) -> None:
    fix = "check the NVIDIA driver with `nvidia-smi` and CUDA_VISIBLE_DEVICES, or pass arrays in host memory"
    try:
        count = cupy.cuda.runtime.getDeviceCount()
    except RuntimeError as error:
        raise RuntimeError(f"CuPy found no GPU ({error}): {fix}") from error
    if index >= count:
        raise RuntimeError(f"CuPy found {count} GPUs, so there is no cuda:{index}: {fix}")
