"""The array functions that let one formula serve both PyTorch and JAX."""

from types import ModuleType
from typing import Any

import jax
import torch

from benchmarks.case import Formula


class Namespace:
    """A library's NumPy-like module, plus what the two libraries keep under different names."""

    def __init__(self, module: ModuleType, **extras: Formula) -> None:
        self.module = module
        vars(self).update(extras)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.module, name)


TORCH = Namespace(
    torch,
    halves=lambda x: torch.chunk(x, 2, dim=-1),
    log_softmax=lambda x: torch.log_softmax(x, dim=-1),
    normal_cdf=torch.special.ndtr,
    # Indexing each component instead would give the backward pass a zero-filled array per component.
    unstack=torch.unbind,
)

JAX = Namespace(
    jax.numpy,
    halves=lambda x: jax.numpy.split(x, 2, axis=-1),
    log_softmax=jax.nn.log_softmax,
    normal_cdf=jax.scipy.special.ndtr,
    rsqrt=jax.lax.rsqrt,
    softmax=jax.nn.softmax,
)
