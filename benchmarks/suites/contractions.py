"""Matrix products, convolutions and attention, against the libraries' built-ins."""

from functools import partial

import jax
import torch
from torch.nn import attention, functional

from benchmarks.case import BENCHMARK_SPECS, LIBRARY_SPECS, Array, Case, Draw

SPEC = BENCHMARK_SPECS / "contractions.yaml"


def jax_convolution(x: Array, weight: Array, bias: Array, stride: int, padding: int) -> Array:
    rank = x.ndim - 2
    y = jax.lax.conv_general_dilated(x, weight, [stride] * rank, [(padding, padding)] * rank)
    return y + bias.reshape(-1, *[1] * rank)


def conv2d_arguments(draw: Draw, batch: int, filters: int, stride: int) -> dict[str, Array]:
    """A layer of ResNet's first stage, or the one that leaves it."""
    return {
        "x": draw.normal(batch, 64, 56, 56),
        "weight": draw.normal(filters, 64, 3, 3) / 24,
        "bias": draw.normal(filters),
        "stride": stride,
        "padding": 1,
    }


def torch_attention(query: Array, key: Array, value: Array, causal: bool) -> Array:
    return functional.scaled_dot_product_attention(query, key, value, is_causal=causal)


def torch_unfused_attention(query: Array, key: Array, value: Array, causal: bool) -> Array:
    """PyTorch's fused attention has no second derivative."""
    with attention.sdpa_kernel(attention.SDPBackend.MATH):
        return torch_attention(query, key, value, causal)


def jax_attention(query: Array, key: Array, value: Array, causal: bool) -> Array:
    heads_second = (array.swapaxes(1, 2) for array in (query, key, value))
    return jax.nn.dot_product_attention(*heads_second, is_causal=causal).swapaxes(1, 2)


def attention_arguments(draw: Draw, heads: int, causal: bool) -> dict[str, Array]:
    return {name: draw.normal(1, heads, 1024, 64) for name in ("query", "key", "value")} | {"causal": causal}


CASES = [
    Case(
        "matmul",
        SPEC,
        size=1024,
        arguments=lambda draw, rows: {"a": draw.normal(rows, 1024), "b": draw.normal(1024, 1024)},
        formula=lambda xp, a, b: a @ b,
    ),
    Case(
        "batched_matmul",
        SPEC,
        size=1024,
        arguments=lambda draw, batch: {"a": draw.normal(batch, 64, 64), "b": draw.normal(batch, 64, 64)},
        formula=lambda xp, a, b: a @ b,
    ),
    Case(
        "gelu_linear",
        SPEC,
        size=4096,
        arguments=lambda draw, rows: {
            "x": draw.normal(rows, 1024),
            "weight": draw.normal(1024, 256) / 32,
            "bias": draw.normal(256),
        },
        torch=lambda x, weight, bias: torch.addmm(bias, functional.gelu(x), weight),
        jax=lambda x, weight, bias: jax.nn.gelu(x, approximate=False) @ weight + bias,
    ),
    Case(
        "conv1d",
        LIBRARY_SPECS / "windows.yaml",
        size=16,
        arguments=lambda draw, batch: {
            "x": draw.normal(batch, 128, 1024),
            "weight": draw.normal(128, 128, 5) / 25,
            "bias": draw.normal(128),
            "stride": 1,
            "padding": 2,
        },
        torch=functional.conv1d,
        jax=jax_convolution,
    ),
    *(
        Case(
            name,
            SPEC,
            size=8,
            arguments=partial(conv2d_arguments, filters=filters, stride=stride),
            torch=functional.conv2d,
            jax=jax_convolution,
            op="conv2d",
        )
        for name, filters, stride in [("conv2d", 64, 1), ("strided_conv2d", 128, 2)]
    ),
    *(
        Case(
            name,
            SPEC,
            size=8,
            arguments=partial(attention_arguments, causal=causal),
            torch=torch_attention,
            torch_second_order=torch_unfused_attention,
            jax=jax_attention,
            op="attention",
        )
        for name, causal in [("attention", False), ("causal_attention", True)]
    ),
]
