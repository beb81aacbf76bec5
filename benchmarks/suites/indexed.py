"""Gathers, scatters, segments and recurrences."""

import math
from typing import Any

import jax
import numpy
import torch

from benchmarks import namespace
from benchmarks.case import LIBRARY_SPECS, Array, Case, Draw

NEIGHBOURS = 40
SEGMENT_LENGTH = 20


def morse_arguments(draw: Draw, atoms: int) -> dict[str, Any]:
    """Atoms near each other in the list are neighbours, as after a spatial sort, and none is its own."""
    src = numpy.repeat(numpy.arange(atoms), NEIGHBOURS)
    dst = (src + 1 + draw.integers(min(atoms - 1, 500), len(src))) % atoms
    # The box's diagonal is shorter than the cutoff, where the second derivative jumps.
    pos = draw.uniform(0, 2.8, atoms, 3)
    return {"pos": pos, "params": numpy.float32([1.2, 1.5]), "src": src, "dst": dst, "cutoff": 5.0}


def pair_energy(xp: namespace.Namespace, offset: Array, params: Array, cutoff: float) -> Array:
    r = xp.sqrt((offset**2).sum(axis=-1))
    fade = xp.where(r < cutoff, (xp.cos(math.pi / cutoff * r) + 1) / 2, 0)
    return fade * (1 - xp.exp(-params[0] * (r - params[1]))) ** 2


def torch_morse_energy(pos: Array, params: Array, src: Array, dst: Array, cutoff: float) -> Array:
    energy = pair_energy(namespace.TORCH, pos.index_select(0, dst) - pos.index_select(0, src), params, cutoff)
    return pos.new_zeros(len(pos)).index_add(0, src, energy)


def jax_morse_energy(pos: Array, params: Array, src: Array, dst: Array, cutoff: float) -> Array:
    energy = pair_energy(namespace.JAX, pos[dst] - pos[src], params, cutoff)
    return jax.ops.segment_sum(energy, src, len(pos), indices_are_sorted=True)


def torch_segment_softmax(score: Array, segment: Array, segments: int) -> Array:
    zeros = score.new_zeros(segments, score.shape[1])
    index = segment[:, None].expand_as(score)
    top = zeros.scatter_reduce(0, index, score.detach(), "amax", include_self=False)
    weight = torch.exp(score - top.index_select(0, segment))
    return weight / zeros.scatter_add(0, index, weight).index_select(0, segment)


def jax_segment_softmax(score: Array, segment: Array, segments: int) -> Array:
    top = jax.ops.segment_max(jax.lax.stop_gradient(score), segment, segments, indices_are_sorted=True)
    weight = jax.numpy.exp(score - top[segment])
    return weight / jax.ops.segment_sum(weight, segment, segments, indices_are_sorted=True)[segment]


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
        "morse_energy",
        LIBRARY_SPECS / "graphs.yaml",
        size=50_000,
        arguments=morse_arguments,
        torch=torch_morse_energy,
        jax=jax_morse_energy,
    ),
    Case(
        "segment_softmax",
        LIBRARY_SPECS / "graphs.yaml",
        size=25_000,
        arguments=lambda draw, segments: {
            "score": draw.normal(SEGMENT_LENGTH * segments, 8),
            "segment": numpy.sort(draw.integers(segments, SEGMENT_LENGTH * segments)),
            "segments": segments,
        },
        torch=torch_segment_softmax,
        jax=jax_segment_softmax,
    ),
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
