"""PyTorch's tensors. This module is imported when the first one arrives."""

import ctypes
import mmap
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from copy import deepcopy
from functools import cache, partial
from typing import Any

import numpy
import torch
from torch.autograd import forward_ad
from torch.utils import _python_dispatch

from .call import Call, prepare_call
from .derivatives import no_attribute_gradient
from .device import Device
from .frameworks import Framework
from .launcher import Launcher
from .layout import Layout

_HUGE_BYTES = 4 << 20
_are_transforms_active, _is_grad_enabled = torch._C._are_functorch_transforms_active, torch.is_grad_enabled


class PyTorch(Framework):
    name = "PyTorch"
    address = staticmethod(torch.Tensor.data_ptr)

    @staticmethod
    def key(tensor: Any) -> tuple[Any, ...]:
        return (
            tensor.shape,
            tensor.stride(),
            tensor.dtype,
            tensor.is_cpu or (tensor.device, torch.cuda.is_current_stream_capturing()),
            tensor.is_neg(),
            type(tensor),
            # What decides `needs_dispatcher` and `_is_followed`, in fewer calls.
            None
            if _python_dispatch._is_in_torch_dispatch_mode or _are_transforms_active()
            else not tensor.data_ptr(),
            (tensor.requires_grad and _is_grad_enabled())
            or (forward_ad._current_level >= 0 and _is_followed(tensor)),
        )

    def follow(
        self, launcher: Launcher, arrays: Sequence[Any], attributes: Sequence[Any], wrt: Any, out: Any
    ) -> Call | None:
        if any(isinstance(each, torch.Tensor) for each in attributes):
            return Call(
                lambda arrays, attributes, out: launcher(arrays, _numbers(launcher, attributes), wrt, out)
            )
        tensors = [each for each in (*arrays, *(out or ())) if isinstance(each, torch.Tensor)]
        is_recorded = any(map(_is_followed, tensors))
        if out is not None and is_recorded:
            raise TypeError("`out` cannot be used under autograd: detach the tensors, or take the result")
        # A node could not tell if a list or a NumPy array had changed before the backward pass.
        is_mutable = is_recorded and any(isinstance(each, Sequence | numpy.ndarray) for each in arrays)
        if is_mutable or any(map(needs_dispatcher, tensors)):
            from .pytorch_operators import dispatch

            return Call(partial(dispatch, launcher, wrt))
        if not is_recorded:
            return None
        from .pytorch_autograd import recorder

        call, record = prepare_call(launcher.planner, arrays, attributes, wrt, None), recorder(launcher)
        execute = call.execute
        if any(isinstance(each, list | numpy.ndarray) for each in attributes):
            return call._replace(
                execute=lambda arrays, values, out: record(execute, deepcopy(values), *arrays)
            )
        return call._replace(execute=lambda arrays, values, out: record(execute, values, *arrays))

    def check(self, name: str, tensor: Any) -> None:
        if tensor.device.type not in ("cpu", "cuda"):
            raise TypeError(f"`{name}` must be on the CPU or a CUDA device, but is on {tensor.device}")
        if tensor.layout != torch.strided or tensor.is_nested:
            found = "nested" if tensor.is_nested else tensor.layout
            raise TypeError(f"`{name}` must be an ordinary dense tensor, but is {found}")

    def gpu(self, tensor: Any) -> int | None:
        return int(tensor.device.index) if tensor.is_cuda else None

    @contextmanager
    def activate(self, device: Device, gpu: int) -> Iterator[None]:
        """Temporaries come from PyTorch's allocator, which keeps them for a captured graph's replays."""

        def allocate(size: int) -> Any:
            memory = _prototype("uint8", gpu).new_empty(size or 1)
            return device.wrap(memory.data_ptr(), size or 1, memory).data

        stream = torch.cuda.current_stream(gpu).cuda_stream
        with device.activate(stream), device.library.cuda.using_allocator(allocate):
            yield

    def is_capturing(self) -> bool:
        return bool(torch.cuda.is_current_stream_capturing())

    def layout(self, tensor: Any) -> Layout:
        if tensor.is_neg():
            tensor = tensor.resolve_neg()
        strides = tuple([stride * tensor.element_size() for stride in tensor.stride()])
        return Layout(tuple(tensor.shape), strides, str(tensor.dtype).removeprefix("torch."))

    def is_writable(self, tensor: Any) -> bool:
        return not tensor.is_neg()

    def mark_written(self, tensor: Any) -> None:
        torch.autograd.graph.increment_version(tensor)

    def resolver(self, tensor: Any) -> Callable[[Any], Any] | None:
        return torch.resolve_neg if tensor.is_neg() else None

    def allocator(self, layout: Layout, gpu: int | None) -> Callable[[], Any]:
        strides = tuple([stride // layout.item_size for stride in layout.strides])
        allocate = partial(_prototype(layout.element, gpu).new_empty_strided, layout.shape, strides)
        if gpu is None and layout.bytes >= _HUGE_BYTES and hasattr(mmap, "MADV_HUGEPAGE"):
            return lambda: _with_huge_pages(allocate())
        return allocate


def _numbers(launcher: Launcher, attributes: Sequence[Any]) -> list[Any]:
    """As for a built-in op, an attr may be a tensor that has no gradient."""
    numbers = list(attributes)
    for position, value in enumerate(attributes):
        if isinstance(value, torch.Tensor):
            if _is_followed(value):
                raise no_attribute_gradient(launcher, position)
            numbers[position] = value.item() if value.numel() == 1 else value.tolist()
    return numbers


def _is_followed(tensor: Any) -> bool:
    """Whether autograd must record a call on this tensor. The dispatcher finds the tangents of its own."""
    if tensor.requires_grad and _is_grad_enabled():
        return True
    is_plain = forward_ad._current_level >= 0 and torch._C._has_storage(tensor)
    return is_plain and forward_ad.unpack_dual(tensor).tangent is not None


def needs_dispatcher(tensor: Any) -> bool:
    """Whether something is watching the call, or the tensor has no memory that a kernel could read."""
    return (
        _python_dispatch._is_in_torch_dispatch_mode
        or _are_transforms_active()
        or torch.jit.is_tracing()
        or tensor.is_meta
        or tensor._is_zerotensor()
        or (tensor.layout == torch.strided and not torch._C._has_storage(tensor))
        or type(tensor).__torch_dispatch__ is not torch.Tensor.__torch_dispatch__
    )


@cache
def _prototype(element: str, gpu: int | None) -> Any:
    """Allocating from a tensor is quicker than naming the dtype and device each time."""
    return torch.empty(0, dtype=getattr(torch, element), device="cpu" if gpu is None else f"cuda:{gpu}")


def _with_huge_pages(tensor: Any) -> Any:
    """PyTorch does not ask for them, and faulting in small pages takes longer than most kernels."""
    skipped = -tensor.data_ptr() % mmap.PAGESIZE
    start, size = ctypes.c_void_p(tensor.data_ptr() + skipped), ctypes.c_size_t(tensor.nbytes - skipped)
    _c_library().madvise(start, size, mmap.MADV_HUGEPAGE)
    return tensor


@cache
def _c_library() -> ctypes.CDLL:
    return ctypes.CDLL(None)


PYTORCH = PyTorch()
