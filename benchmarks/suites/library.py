"""Dense ops that ship with adjgen."""

import math
from itertools import combinations_with_replacement

import jax
import numpy
from torch.nn import functional

from benchmarks.case import LIBRARY_SPECS, Array, Case, Draw
from benchmarks.namespace import Namespace

FUSED = LIBRARY_SPECS / "fused.yaml"
WIDTH = 1024
VOCABULARY = 32_000


def jax_rms_norm(x: Array, weight: Array, eps: float) -> Array:
    return x * jax.lax.rsqrt((x**2).mean(axis=-1, keepdims=True) + eps) * weight


def jax_cross_entropy(logits: Array, target: Array) -> Array:
    return (
        jax.nn.logsumexp(logits, axis=-1) - jax.numpy.take_along_axis(logits, target[:, None], axis=-1)[:, 0]
    )


def rotary(xp: Namespace, x: Array, cos: Array, sin: Array) -> Array:
    first, second = xp.halves(x)
    return xp.concatenate([first * cos - second * sin, second * cos + first * sin], axis=-1)


def rotary_arguments(draw: Draw, positions: int) -> dict[str, Array]:
    """The 32 heads share each position's angles."""
    angle = draw.uniform(-math.pi, math.pi, positions, 1, 64)
    return {"x": draw.normal(positions, 32, 128), "cos": numpy.cos(angle), "sin": numpy.sin(angle)}


def unit_components(xp: Namespace, vector: Array) -> list[Array]:
    """Working a component at a time lets the peers vectorise over the batch instead of a short axis."""
    components = xp.unstack(vector, axis=-1)
    inverse_length = xp.rsqrt(sum(component**2 for component in components))
    return [component * inverse_length for component in components]


def gaussian_covariance(xp: Namespace, quaternion: Array, log_scale: Array) -> Array:
    w, x, y, z = unit_components(xp, quaternion)
    rotation = [
        [1 - 2 * (y * y + z * z), 2 * (x * y - w * z), 2 * (x * z + w * y)],
        [2 * (x * y + w * z), 1 - 2 * (x * x + z * z), 2 * (y * z - w * x)],
        [2 * (x * z - w * y), 2 * (y * z + w * x), 1 - 2 * (x * x + y * y)],
    ]
    scales = xp.unstack(xp.exp(log_scale), axis=-1)
    rows = [[entry * scale for entry, scale in zip(row, scales, strict=True)] for row in rotation]
    xx, xy, xz, yy, yz, zz = (
        a[0] * b[0] + a[1] * b[1] + a[2] * b[2] for a, b in combinations_with_replacement(rows, 2)
    )
    return xp.stack([xx, xy, xz, xy, yy, yz, xz, yz, zz], axis=-1).reshape(-1, 3, 3)


def spherical_harmonics(xp: Namespace, vector: Array) -> Array:
    x, y, z = unit_components(xp, vector)
    xx, yy, zz, xy = x * x, y * y, z * z, x * y
    # Each polynomial, after the square of its normalising factor times 4π.
    terms = [
        (1, xp.ones_like(x)),
        (3, y),
        (3, z),
        (3, x),
        (15, xy),
        (15, y * z),
        (5 / 4, 3 * zz - 1),
        (15, x * z),
        (15 / 4, xx - yy),
        (35 / 8, y * (3 * xx - yy)),
        (105, xy * z),
        (21 / 8, y * (5 * zz - 1)),
        (7 / 4, z * (5 * zz - 3)),
        (21 / 8, x * (5 * zz - 1)),
        (105 / 4, z * (xx - yy)),
        (35 / 8, x * (xx - 3 * yy)),
    ]
    return xp.stack([math.sqrt(weight / (4 * math.pi)) * polynomial for weight, polynomial in terms], axis=-1)


CASES = [
    Case(
        "mish",
        LIBRARY_SPECS / "activations.yaml",
        size=4_000_000,
        arguments=lambda draw, count: {"x": draw.normal(count)},
        torch=functional.mish,
        jax=jax.nn.mish,
    ),
    Case(
        "swiglu",
        FUSED,
        size=4_000_000,
        arguments=lambda draw, count: {"gate": draw.normal(count), "up": draw.normal(count)},
        torch=lambda gate, up: functional.silu(gate) * up,
        jax=lambda gate, up: jax.nn.silu(gate) * up,
    ),
    Case(
        "layer_norm",
        FUSED,
        size=4096,
        arguments=lambda draw, rows: {
            "x": draw.normal(rows, WIDTH),
            "weight": draw.normal(WIDTH),
            "bias": draw.normal(WIDTH),
            "eps": 1e-5,
        },
        torch=lambda x, weight, bias, eps: functional.layer_norm(x, (WIDTH,), weight, bias, eps),
        jax=lambda x, weight, bias, eps: jax.nn.standardize(x, epsilon=eps) * weight + bias,
    ),
    Case(
        "rms_norm",
        FUSED,
        size=4096,
        arguments=lambda draw, rows: {
            "x": draw.normal(rows, WIDTH),
            "weight": draw.normal(WIDTH),
            "eps": 1e-6,
        },
        torch=lambda x, weight, eps: functional.rms_norm(x, (WIDTH,), weight, eps),
        jax=jax_rms_norm,
    ),
    Case(
        "softmax",
        LIBRARY_SPECS / "norms.yaml",
        size=4096,
        arguments=lambda draw, rows: {"x": draw.normal(rows, WIDTH)},
        formula=lambda xp, x: xp.softmax(x, axis=-1),
    ),
    Case(
        "softmax_leading_axis",
        LIBRARY_SPECS / "norms.yaml",
        op="softmax",
        size=4096,
        arguments=lambda draw, columns: {"x": draw.normal(WIDTH, columns), "dim": 0},
        formula=lambda xp, x, dim: xp.softmax(x, axis=dim),
    ),
    Case(
        "cross_entropy",
        FUSED,
        size=128,
        arguments=lambda draw, tokens: {
            "logits": draw.normal(tokens, VOCABULARY),
            "target": draw.integers(VOCABULARY, tokens),
        },
        torch=lambda logits, target: functional.cross_entropy(logits, target, reduction="none"),
        jax=jax_cross_entropy,
    ),
    Case("rotary", FUSED, size=1024, arguments=rotary_arguments, formula=rotary),
    Case(
        "gaussian_covariance",
        FUSED,
        size=500_000,
        arguments=lambda draw, count: {
            "quaternion": draw.normal(count, 4),
            "log_scale": draw.uniform(-2, 0, count, 3),
        },
        formula=gaussian_covariance,
    ),
    Case(
        "spherical_harmonics",
        FUSED,
        size=500_000,
        arguments=lambda draw, count: {"vector": draw.normal(count, 3)},
        formula=spherical_harmonics,
    ),
]
