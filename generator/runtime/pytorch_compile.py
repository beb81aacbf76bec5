"""Dynamo imports this module when it meets an `Opaque` call."""

from typing import Any

import torch
from torch._dynamo.eval_frame import set_code_exec_strategy
from torch._dynamo.types import FrameAction, FrameExecStrategy
from torch.utils._pytree import tree_leaves

from .opaque import INSTANCES


def call_whole(handle: str, arguments: tuple[Any, ...]) -> Any:
    _skip_frames(handle)
    if any(isinstance(leaf, torch.Tensor) for leaf in tree_leaves(arguments)):
        return _call(handle, arguments)
    # In a graph, NumPy arrays would become tensors.
    return _call_outside_graph(handle, arguments)


def _call(handle: str, arguments: tuple[Any, ...]) -> Any:
    return INSTANCES[handle](*arguments)


def _skip_frames(handle: str) -> None:
    """After a graph break, Dynamo would take the call's own frame, and those below it, for the user's."""
    code = type(INSTANCES[handle]).__call__.__code__
    set_code_exec_strategy(code, FrameExecStrategy(FrameAction.SKIP, FrameAction.SKIP))


torch.compiler.assume_constant_result(_skip_frames)  # so it runs while Dynamo traces
_call_outside_graph = torch.compiler.disable(_call)
torch.compiler.allow_in_graph(_call)
