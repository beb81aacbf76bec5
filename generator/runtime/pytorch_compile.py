"""Dynamo imports this module when it meets an `Opaque` call."""

from typing import Any

import torch
from torch.utils._pytree import tree_leaves

from .opaque import INSTANCES


def call_whole(handle: str, arguments: tuple[Any, ...]) -> Any:
    if any(isinstance(leaf, torch.Tensor) for leaf in tree_leaves(arguments)):
        return _call(handle, arguments)
    # In a graph, NumPy arrays would become tensors.
    return _call_outside_graph(handle, arguments)


def _call(handle: str, arguments: tuple[Any, ...]) -> Any:
    return INSTANCES[handle](*arguments)


_call_outside_graph = torch.compiler.disable(_call)
torch.compiler.allow_in_graph(_call)
