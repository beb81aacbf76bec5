"""The array functions that let one formula serve both PyTorch and JAX."""

from types import ModuleType
from typing import Any

import jax
import torch

from benchmarks.case import Array, Formula


class Namespace:
    """A library's NumPy-like module, plus what the two libraries keep under different names."""

    def __init__(self, module: ModuleType, **extras: Formula) -> None:
        self.module = module
        vars(self).update(extras)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.module, name)


def torch_segment_sum(values: Array, ids: Array, count: int, indices_are_sorted: bool = False) -> Array:
    """`index_add` is the quicker for single numbers, and `scatter_add` has a threaded path for rows."""
    zeros = values.new_zeros(count, *values.shape[1:])
    if values.ndim == 1:
        return zeros.index_add(0, ids, values)
    return zeros.scatter_add(0, ids.reshape(-1, *[1] * (values.ndim - 1)).expand_as(values), values)


def torch_scan(step: Formula, state: Any, *series: Array, length: int = 0) -> tuple[Any, Array | None]:
    """The last state and all the outputs of `step(state, *values)`. Time is the second axis."""
    outputs = []
    for values in zip(*(each.unbind(1) for each in series), strict=True) if series else [()] * length:
        state, output = step(state, *values)
        outputs.append(output)
    return state, None if outputs[0] is None else torch.stack(outputs, dim=1)


def jax_scan(step: Formula, state: Any, *series: Array, length: int = 0) -> tuple[Any, Array | None]:
    by_time = [each.swapaxes(0, 1) for each in series]
    state, outputs = jax.lax.scan(lambda state, values: step(state, *values), state, by_time, length or None)
    return state, None if outputs is None else outputs.swapaxes(0, 1)


TORCH = Namespace(
    torch,
    # Plain indexing has a slower backward pass.
    gather=lambda x, index: x.index_select(0, index),
    halves=lambda x: torch.chunk(x, 2, dim=-1),
    log_softmax=lambda x: torch.log_softmax(x, dim=-1),
    normal_cdf=torch.special.ndtr,
    pad_image=lambda x: torch.nn.functional.pad(x, (1, 1, 1, 1)),
    scan=torch_scan,
    segment_sum=torch_segment_sum,
    softplus=torch.nn.functional.softplus,
    to_integer=lambda x: x.long(),
    # Indexing each component instead would give the backward pass a zero-filled array per component.
    unstack=torch.unbind,
)

JAX = Namespace(
    jax.numpy,
    gather=lambda x, index: x[index],
    halves=lambda x: jax.numpy.split(x, 2, axis=-1),
    log_softmax=jax.nn.log_softmax,
    logsumexp=jax.nn.logsumexp,
    normal_cdf=jax.scipy.special.ndtr,
    pad_image=lambda x: jax.numpy.pad(x, [(0, 0), (1, 1), (1, 1)]),
    rsqrt=jax.lax.rsqrt,
    scan=jax_scan,
    segment_sum=jax.ops.segment_sum,
    sigmoid=jax.nn.sigmoid,
    softmax=jax.nn.softmax,
    softplus=jax.nn.softplus,
    to_integer=lambda x: x.astype(int),
)
