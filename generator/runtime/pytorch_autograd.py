"""A pass as a node of PyTorch's autograd, in reverse and in forward mode."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import torch
from torch.autograd import forward_ad
from torch.autograd.function import _SingleLevelFunction

from .derivatives import Derivatives
from .launcher import Launcher

# `record(execute, attributes, *arrays)` returns `execute(arrays, attributes, None)`, with a node behind it.
Record = Callable[..., tuple[Any, ...]]


@cache
def recorder(launcher: Launcher) -> Record:
    """A node for one level of autograd, as a built-in op has: `torch.func` peels the levels itself."""

    def forward(context: Any, execute: Any, attributes: Any, *arrays: Any) -> tuple[Any, ...]:
        results: tuple[Any, ...] = execute(arrays, attributes, None)
        tensors, values = arrays, None
        for array in arrays:
            if array is not None and not isinstance(array, torch.Tensor):
                tensors, values = _separate(arrays)
                break
        # Setting the fields is quicker than calling the methods that set them.
        context.to_save = tensors
        context.materialize_grads = False
        context.call = attributes, values
        if forward_ad._current_level >= 0:
            context.saved_for_forward = tensors
            context.computed = {
                position: (each.shape, each.dtype)
                for position, each in enumerate(results)
                if each is not None
            }
        return results

    def derivatives(context: Any, tensors: Sequence[Any]) -> Derivatives:
        attributes, values = context.call
        if values:
            tensors = [value if each is None else each for each, value in zip(tensors, values, strict=True)]
        return Derivatives(launcher, tensors, attributes)

    def backward(context: Any, *cotangents: Any) -> tuple[Any, ...]:
        tensors = context.saved_tensors
        return None, None, *derivatives(context, tensors).gradients(cotangents, _needed(context, tensors))

    def jvp(context: Any, _execute: None, _attributes: None, *tangents: Any) -> tuple[Any, ...]:
        # PyTorch turns forward mode off here, and an outer `torch.func.jvp` would see a constant.
        with forward_ad._set_fwd_grad_enabled(True):
            primals = [
                None if each is None else forward_ad.unpack_dual(each).primal
                for each in context.saved_tensors
            ]
            found = derivatives(context, primals).tangents(tangents, context.computed)
        example = next(each for each in primals if each is not None)
        for position, (shape, dtype) in context.computed.items():
            if found[position] is None:  # which PyTorch does not take for zeros here
                found[position] = example.new_zeros(shape, dtype=dtype)
        return tuple(found)

    methods = {"forward": staticmethod(forward), "backward": staticmethod(backward), "jvp": staticmethod(jvp)}
    methods["_compiled_autograd_key"] = vars(torch.autograd.Function)["_compiled_autograd_key"]
    name = launcher.planner.name.title().replace("_", "").replace(".", "")
    return type(name, (_SingleLevelFunction,), methods).apply  # type: ignore[attr-defined,no-any-return]


def _separate(arrays: Sequence[Any]) -> tuple[tuple[Any, ...], list[Any]]:
    """The tensors and the numbers, each with None in the others' places."""
    tensors = tuple([each if isinstance(each, torch.Tensor) else None for each in arrays])
    return tensors, [None if isinstance(each, torch.Tensor) else each for each in arrays]


def _needed(context: Any, tensors: Sequence[Any]) -> list[int]:
    """The arguments whose gradients this sweep will use. `autograd.grad` may ask for few of them."""
    needed = [position for position, flag in enumerate(context.needs_input_grad[2:]) if flag]
    if len(needed) == 1 or torch.autograd._is_checkpoint_valid():
        return needed
    positions = [position for position, each in enumerate(tensors) if each is not None]
    nodes = dict(zip(positions, context.next_functions, strict=True))
    return [position for position in needed if _will_run(nodes[position][0])]


def _will_run(node: Any) -> bool:
    try:
        return bool(torch._C._will_engine_execute_node(node))
    except RuntimeError:  # its answer for a leaf whose gradient `autograd.grad` returns
        return True
