"""PyTorch's tensors. This module is imported when the first one arrives."""

import ctypes
import mmap
from collections.abc import Callable
from functools import cache, partial
from typing import Any

import torch
from torch.autograd import forward_ad

from .frameworks import Framework
from .layout import Layout

_HUGE_BYTES = 4 << 20
_are_transforms_active = torch._C._are_functorch_transforms_active


class PyTorch(Framework):
    name = "PyTorch"
    address = staticmethod(torch.Tensor.data_ptr)

    @staticmethod
    def key(tensor: Any) -> tuple[Any, ...]:
        may_be_traced = tensor.requires_grad or forward_ad._current_level >= 0 or _are_transforms_active()
        trace = may_be_traced and _trace(tensor)
        return (
            tensor.shape,
            tensor.stride(),
            tensor.dtype,
            tensor.device,
            tensor.is_neg(),
            trace,
            type(tensor),
        )

    def check(self, name: str, tensor: Any) -> None:
        if trace := _trace(tensor):
            raise NotImplementedError(
                f"`{name}` {trace}, but generated ops do not take part in autograd yet: pass "
                f"`{name}.detach()` and call `.bwd` or `.jvp` for derivatives"
            )
        if tensor.device.type not in ("cpu", "cuda"):
            raise TypeError(f"`{name}` must be on the CPU or a CUDA device, but is on {tensor.device}")
        is_wrapper = type(tensor).__torch_dispatch__ is not torch.Tensor.__torch_dispatch__
        if is_wrapper or tensor.layout != torch.strided or tensor.is_nested:
            found = type(tensor).__name__ if is_wrapper else "nested" if tensor.is_nested else tensor.layout
            raise TypeError(f"`{name}` must be an ordinary dense tensor, but is {found}")

    def gpu(self, tensor: Any) -> int | None:
        return int(tensor.device.index) if tensor.is_cuda else None

    def stream(self, gpu: int) -> int:
        return int(torch.cuda.current_stream(gpu).cuda_stream)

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


def _trace(tensor: Any) -> str | bool:
    """How PyTorch is following this tensor, or False."""
    if tensor.requires_grad and torch.is_grad_enabled():
        return "requires a gradient"
    if torch._C._functorch.is_functorch_wrapped_tensor(tensor):
        return "is inside a `torch.func` transform"
    return forward_ad.unpack_dual(tensor).tangent is not None and "has a forward-mode tangent"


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
