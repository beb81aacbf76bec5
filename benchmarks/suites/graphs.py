"""Layers of graph networks."""

from typing import Any

import jax
import numpy
import torch
from torch.nn import functional

from benchmarks import namespace
from benchmarks.case import BENCHMARK_SPECS, LIBRARY_SPECS, Array, Case, Draw, rounded

SEGMENT_LENGTH = 20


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


def attention_arguments(draw: Draw, nodes: int) -> dict[str, Any]:
    edges = SEGMENT_LENGTH * nodes
    return {
        "x": rounded(draw.normal(nodes, 8, 8), bits=6),
        "a_src": rounded(draw.normal(8, 8) / 3, bits=6),
        "a_dst": rounded(draw.normal(8, 8) / 3, bits=6),
        "src": draw.integers(nodes, edges),
        "dst": numpy.sort(draw.integers(nodes, edges)),
        "slope": 0.2,
    }


def torch_graph_attention(
    x: Array, a_src: Array, a_dst: Array, src: Array, dst: Array, slope: float
) -> Array:
    raw = (x * a_src).sum(-1).index_select(0, src) + (x * a_dst).sum(-1).index_select(0, dst)
    weight = torch_segment_softmax(functional.leaky_relu(raw, slope), dst, len(x))
    messages = weight[..., None] * x.index_select(0, src)
    return namespace.TORCH.segment_sum(messages, dst, len(x))


def jax_graph_attention(x: Array, a_src: Array, a_dst: Array, src: Array, dst: Array, slope: float) -> Array:
    raw = (x * a_src).sum(-1)[src] + (x * a_dst).sum(-1)[dst]
    # `jax.nn.leaky_relu` takes the other slope at zero.
    weight = jax_segment_softmax(jax.numpy.where(raw > 0, raw, slope * raw), dst, len(x))
    return jax.ops.segment_sum(weight[..., None] * x[src], dst, len(x), indices_are_sorted=True)


CASES = [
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
        "graph_attention",
        BENCHMARK_SPECS / "graphs.yaml",
        size=10_000,
        arguments=attention_arguments,
        torch=torch_graph_attention,
        jax=jax_graph_attention,
    ),
]
