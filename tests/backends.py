"""Runs a generated module's ops on the CPU, the CUDA emulator or a GPU, always with NumPy arrays."""

import contextlib
import functools
import importlib

import numpy as np
import pytest

# For a test of scheduling, which all targets share, where other tests run the same kind of loops on the CPU.
# A kernel takes five times as long to compile there as for the emulator.
slow_on_cpu = pytest.mark.parametrize(
    "backend",
    [pytest.param("cpu", marks=pytest.mark.slow), "cuda-host", pytest.param("gpu", marks=pytest.mark.gpu)],
)


@contextlib.contextmanager
def running_on(backend, module):
    """`module`, or a stand-in for it, whose ops run on "cpu", "cuda-host" or "gpu" inside the context."""
    if backend == "cpu":
        yield module
    elif backend == "gpu":
        yield OnGpu(module, runtime_of(module, "cuda").cuda_device(0))
    else:
        from cuda_host import emulator

        host = runtime_of(module, "host")
        host.set_host_device(emulator())
        try:
            yield module
        finally:
            host.set_host_device(None)


def runtime_of(module, name):
    """One module of the runtime that was copied into `module`'s package."""
    package = module.__name__
    while package := package.rpartition(".")[0]:
        with contextlib.suppress(ModuleNotFoundError):
            return importlib.import_module(f"{package}._runtime.{name}")
    raise LookupError(f"{module.__name__} is not in a generated package")


@functools.cache
def why_no_gpu():
    """The reason to skip the GPU tests, or None."""
    from adjgen.runtime.cuda import Cuda

    try:
        Cuda(0)
    except RuntimeError as error:
        return str(error)
    return None


class OnGpu:
    """Stands in for a module, op or pass. A call moves its arrays to the GPU and its results back."""

    def __init__(self, target, device):
        self._target = target
        self._device = device

    def __getattr__(self, name):
        value = getattr(self._target, name)
        return OnGpu(value, self._device) if callable(value) and not isinstance(value, type) else value

    def __call__(self, *arguments, **keywords):
        transfer = Transfer(self._device.library)
        arguments, keywords = map_leaves(transfer.upload, (arguments, keywords))
        results = self._target(*arguments, **keywords)
        self._device.synchronize()
        return map_leaves(transfer.download, results)


class Transfer:
    """One call's copies. Views of one array stay views of one array, so strides and overlaps survive."""

    def __init__(self, cupy):
        self._cupy = cupy
        self._memory = {}
        self._originals = {}

    def upload(self, array):
        if not isinstance(array, np.ndarray):
            return array
        root = array
        while isinstance(root.base, np.ndarray):
            root = root.base
        start, end = np.lib.array_utils.byte_bounds(root)
        if start not in self._memory:
            memory = self._memory[start] = self._cupy.cuda.alloc(max(end - start, 1))
            memory.copy_from_host(start, end - start)
        pointer = self._memory[start] + (array.ctypes.data - start)
        copy = self._cupy.ndarray(array.shape, array.dtype, pointer, array.strides)
        self._originals[id(copy)] = array
        return copy

    def download(self, array):
        if not isinstance(array, self._cupy.ndarray):
            return array
        if (out := self._originals.get(id(array))) is None:
            return array.get()
        out[...] = array.get()
        return out


def map_leaves(function, tree):
    if isinstance(tree, dict):
        return {key: map_leaves(function, value) for key, value in tree.items()}
    if isinstance(tree, tuple | list):
        return getattr(tree, "_make", type(tree))(map_leaves(function, item) for item in tree)
    return function(tree)
