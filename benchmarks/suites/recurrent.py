"""Recurrences."""

import jax
import torch

from benchmarks import namespace
from benchmarks.case import LIBRARY_SPECS, Array, Case


def scan_step(xp: namespace.Namespace, state: Array, A: Array, now: tuple[Array, ...]) -> tuple[Array, Array]:
    x, dt, B, C = now
    state = xp.exp(dt[..., None] * A) * state + (dt * x)[..., None] * B[:, None]
    return state, (state * C[:, None]).sum(axis=-1)


def torch_selective_scan(x: Array, dt: Array, A: Array, B: Array, C: Array) -> Array:
    state, outputs = x.new_zeros(len(x), *A.shape), []
    for now in zip(*(array.unbind(1) for array in (x, dt, B, C)), strict=True):
        state, output = scan_step(namespace.TORCH, state, A, now)
        outputs.append(output)
    return torch.stack(outputs, dim=1)


def jax_selective_scan(x: Array, dt: Array, A: Array, B: Array, C: Array) -> Array:
    _, outputs = jax.lax.scan(
        lambda state, now: scan_step(namespace.JAX, state, A, now),
        jax.numpy.zeros((len(x), *A.shape)),
        tuple(array.swapaxes(0, 1) for array in (x, dt, B, C)),
    )
    return outputs.swapaxes(0, 1)


CASES = [
    Case(
        "selective_scan",
        LIBRARY_SPECS / "scans.yaml",
        size=2,
        arguments=lambda draw, batch: {
            "x": draw.normal(batch, 1024, 256),
            "dt": draw.uniform(0.001, 0.1, batch, 1024, 256),
            "A": draw.uniform(-16, -1, 256, 16),
            "B": draw.normal(batch, 1024, 16),
            "C": draw.normal(batch, 1024, 16),
        },
        torch=torch_selective_scan,
        jax=jax_selective_scan,
        # It would unroll the loop over time.
        skip=("inductor",),
    ),
]
