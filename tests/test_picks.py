"""Formulas that name far more values than they read, which must not be stored or skipped."""

import numpy as np
import pytest
import torch
from against_torch import assert_matches_torch, normal
from allocations import peak_bytes
from backends import slow_on_cpu
from numpy.testing import assert_array_equal

SPEC = """
ops:
  strongest:
    inputs:
      x: float[N, F] @Diff
      weight: float[E] @Diff
      src: int[E]
      dst: int[E]
    outputs:
      y: float[N, F]
    formula: y[n, f] = max(tanh(weight[e]) * x[src[e], f] for e in E if dst[e] == n)

  strongest_in_row:
    inputs:
      x: float[N, F] @Diff
      weight: float[E] @Diff
      src: int[E]
      offsets: int[N + 1]
    outputs:
      y: float[N, F]
    formula: y[n, f] = max(tanh(weight[e]) * x[src[e], f] for e in range(offsets[n], offsets[n + 1]))

  pair_scores:
    inputs:
      x: float[N, F] @Diff
      src: int[E]
      dst: int[E]
    outputs:
      y: float[E]
    formula: |
      score[i, j] = sum(x[i, f] * x[j, f] for f in F)
      y[e] = sin(score[src[e], dst[e]])

  prefixes:
    inputs:
      x: float[..., T] @Diff
      weight: float[T] @Diff
      length: int[...]
    outputs:
      y: float
    formula: y = sum(x[t] * exp(weight[t]) for t in range(length))

  repeated:
    inputs:
      x: float[N] @Diff
    attrs:
      times: int
    requires:
      - times >= 0
    outputs:
      y: float[N]
    formula: y[i] = x[i // times] if times > 0 else -x[i]
"""


def graph(nodes, degree, features):
    x, weight = normal((nodes, features), nodes * degree)
    src = np.random.default_rng(0).integers(nodes, size=nodes * degree)
    return x, weight, src, np.repeat(np.arange(nodes), degree)


@pytest.mark.parametrize("form", ["filter", "offsets"])
@slow_on_cpu
def test_a_weighted_maximum_over_neighbours(load, form):
    def strongest(x, weight, src, _):
        return (weight.tanh()[:, None] * x[src]).view(11, 5, -1).amax(1)

    x, weight, src, dst = graph(11, 5, 19)
    op = load(SPEC).strongest if form == "filter" else load(SPEC).strongest_in_row
    assert_matches_torch(op, strongest, [x, weight], [src, dst if form == "filter" else np.arange(12) * 5])


@pytest.mark.parametrize("backend", ["cpu"])
def test_a_maximum_stores_nothing_of_edges_by_features(load):
    x, weight, src, dst = graph(10, 2000, 65)
    assert peak_bytes(load(SPEC).strongest.bwd, x, x, weight, src, dst) < len(src) * 65 * 4


def test_picked_pairs(load):
    x, _, src, dst = graph(11, 5, 19)
    assert_matches_torch(load(SPEC).pair_scores, lambda x, i, j: (x[i] * x[j]).sum(1).sin(), [x], [src, dst])


@pytest.mark.parametrize("backend", ["cpu"])
def test_pairs_that_are_not_picked_are_not_stored(load):
    x, _, src, dst = graph(3000, 1, 5)
    assert peak_bytes(load(SPEC).pair_scores, x, src, dst) < 3000 * 3000


@pytest.mark.parametrize("backend", ["cpu", "cuda-host"])
def test_a_prefix_of_each_row(load):
    def prefixes(x, weight, length):
        return (x * weight.exp() * (torch.arange(21) < length[:, None])).sum(1)

    assert_matches_torch(load(SPEC).prefixes, prefixes, normal((4, 21), 21), [np.array([0, 21, 3, 17])])
    with pytest.raises(IndexError, match="length"):
        load(SPEC).prefixes(*normal((1, 21), 21), [22])


@pytest.mark.parametrize(("times", "expected"), [(0, [-1, -2, -3]), (2, [1, 1, 2]), (5, [1, 1, 1])])
def test_a_divisor_may_be_zero_where_it_is_not_used(load, times, expected):
    assert_array_equal(load(SPEC).repeated([1.0, 2.0, 3.0], times), expected)
