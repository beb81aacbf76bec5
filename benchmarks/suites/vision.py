"""Dense ops of computer vision."""

import jax
import numpy
from torch.nn import functional

from benchmarks.case import BENCHMARK_SPECS, Array, Case, Draw
from benchmarks.namespace import Namespace

SPEC = BENCHMARK_SPECS / "vision.yaml"


def focal(p: Array, entropy: Array, label: Array, alpha: float) -> Array:
    miss = label * (1 - p) + (1 - label) * p
    return (alpha * label + (1 - alpha) * (1 - label)) * miss**2 * entropy


def torch_focal_loss(logit: Array, label: Array, alpha: float) -> Array:
    entropy = functional.binary_cross_entropy_with_logits(logit, label, reduction="none")
    return focal(logit.sigmoid(), entropy, label, alpha)


def jax_focal_loss(logit: Array, label: Array, alpha: float) -> Array:
    return focal(jax.nn.sigmoid(logit), jax.nn.softplus(logit) - label * logit, label, alpha)


def boxes(draw: Draw, count: int) -> Array:
    """All contain the origin, so no pair is at the kink where their overlap ends."""
    return draw.uniform(0.1, 1, count, 4) * numpy.float32([-1, -1, 1, 1])


def distance_iou(xp: Namespace, a: Array, b: Array) -> Array:
    (a_left, a_top, a_right, a_bottom), (b_left, b_top, b_right, b_bottom) = (
        xp.unstack(box, axis=-1) for box in (a, b)
    )
    width = xp.clip(xp.minimum(a_right, b_right) - xp.maximum(a_left, b_left), min=0)
    height = xp.clip(xp.minimum(a_bottom, b_bottom) - xp.maximum(a_top, b_top), min=0)
    union = (a_right - a_left) * (a_bottom - a_top) + (b_right - b_left) * (b_bottom - b_top) - width * height
    apart = (a_left + a_right - b_left - b_right) ** 2 + (a_top + a_bottom - b_top - b_bottom) ** 2
    diagonal = (xp.maximum(a_right, b_right) - xp.minimum(a_left, b_left)) ** 2
    diagonal += (xp.maximum(a_bottom, b_bottom) - xp.minimum(a_top, b_top)) ** 2
    return 1 - width * height / union + apart / (4 * diagonal)


def torch_group_norm_silu(x: Array, weight: Array, bias: Array) -> Array:
    normalised = functional.group_norm(x.flatten(1, 2), len(weight), weight.flatten(), bias.flatten())
    return functional.silu(normalised).view(x.shape)


def jax_group_norm_silu(x: Array, weight: Array, bias: Array) -> Array:
    return jax.nn.silu(jax.nn.standardize(x, axis=(-2, -1)) * weight[..., None] + bias[..., None])


def mixture_terms(xp: Namespace, colour: Array, centre: Array, log_scale: Array, log_weight: Array) -> Array:
    """A channel at a time, so that the peers vectorise over the components."""
    channels = zip(*(xp.unstack(each, axis=-1) for each in (colour, centre, xp.exp(-log_scale))), strict=True)
    squares = sum(((value[:, None] - middle) * inverse) ** 2 for value, middle, inverse in channels)
    return log_weight - log_scale.sum(axis=-1) - squares / 2


def colour_mixture(xp: Namespace, *arrays: Array) -> Array:
    return xp.logsumexp(mixture_terms(xp, *arrays), axis=-1)


CASES = [
    Case(
        "focal_loss",
        SPEC,
        size=4_000_000,
        arguments=lambda draw, count: {
            "logit": 2 * draw.normal(count),
            "label": draw.integers(2, count).astype(numpy.float32),
            "alpha": 0.25,
        },
        torch=torch_focal_loss,
        jax=jax_focal_loss,
        without_gradient=("label",),
    ),
    Case(
        "distance_iou",
        SPEC,
        size=500_000,
        arguments=lambda draw, count: {"a": boxes(draw, count), "b": boxes(draw, count)},
        formula=distance_iou,
    ),
    Case(
        "group_norm_silu",
        SPEC,
        size=8,
        arguments=lambda draw, batch: {
            "x": draw.normal(batch, 32, 10, 1024),
            "weight": draw.normal(32, 10),
            "bias": draw.normal(32, 10),
        },
        torch=torch_group_norm_silu,
        jax=jax_group_norm_silu,
    ),
    Case(
        "colour_mixture",
        SPEC,
        size=200_000,
        arguments=lambda draw, pixels: {
            "colour": draw.uniform(0, 1, pixels, 3),
            "centre": draw.uniform(0, 1, 20, 3),
            "log_scale": draw.uniform(-2, -1, 20, 3),
            "log_weight": draw.normal(20),
        },
        formula=colour_mixture,
    ),
]
