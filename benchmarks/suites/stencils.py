"""Finite differences, with periodic, guarded and clamped borders."""

import jax
import numpy
from torch.nn import functional

from benchmarks.case import BENCHMARK_SPECS, Array, Case
from benchmarks.namespace import Namespace


def gray_scott(
    xp: Namespace, u: Array, v: Array, diffusivity: Array, feed: Array, kill: Array
) -> tuple[Array, Array]:
    def laplacian(x: Array) -> Array:
        return xp.roll(x, 1, -2) + xp.roll(x, -1, -2) + xp.roll(x, 1, -1) + xp.roll(x, -1, -1) - 4 * x

    reaction = u * v**2
    return (
        diffusivity[0] * laplacian(u) - reaction + feed * (1 - u),
        diffusivity[1] * laplacian(v) + reaction - (feed + kill) * v,
    )


def face_fluxes(u: Array, k: Array, axis: int) -> Array:
    """Each face is computed once, for both of its cells."""
    before, after = ((*[slice(None)] * axis, part) for part in (slice(None, -1), slice(1, None)))
    return 2 * k[before] * k[after] / (k[before] + k[after]) * (u[after] - u[before])


def torch_heat_flow(u: Array, k: Array) -> Array:
    x, y, z = (
        functional.pad(face_fluxes(u, k, axis), (0, 0) * (2 - axis) + (1, 1)).diff(dim=axis)
        for axis in range(3)
    )
    return x + y + z


def jax_heat_flow(u: Array, k: Array) -> Array:
    x, y, z = (jax.numpy.diff(face_fluxes(u, k, axis), axis=axis, prepend=0, append=0) for axis in range(3))
    return x + y + z


def total_variation(xp: Namespace, image: Array, eps: float) -> Array:
    down = xp.diff(image, axis=-2, append=image[..., -1:, :])
    across = xp.diff(image, axis=-1, append=image[..., -1:])
    return xp.sqrt(down**2 + across**2 + eps).sum(axis=(-2, -1))


CASES = [
    Case(
        "gray_scott",
        BENCHMARK_SPECS / "stencils.yaml",
        size=16,
        arguments=lambda draw, batch: {
            "u": draw.uniform(0, 1, batch, 512, 512),
            "v": draw.uniform(0, 1, batch, 512, 512),
            "diffusivity": numpy.float32([0.16, 0.08]),
            "feed": numpy.array(0.035, numpy.float32),
            "kill": numpy.array(0.06, numpy.float32),
        },
        formula=gray_scott,
    ),
    Case(
        "heat_flow",
        BENCHMARK_SPECS / "stencils.yaml",
        size=160,
        arguments=lambda draw, depth: {
            "u": draw.normal(depth + 1, 160, 160),
            "k": draw.uniform(0.5, 2, depth + 1, 160, 160),
        },
        torch=torch_heat_flow,
        jax=jax_heat_flow,
    ),
    Case(
        "total_variation",
        BENCHMARK_SPECS / "stencils.yaml",
        size=12,
        arguments=lambda draw, batch: {"image": draw.uniform(0, 1, batch, 3, 512, 512), "eps": 1e-3},
        formula=total_variation,
    ),
]
