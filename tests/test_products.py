"""Tiled products, at sizes that cross a tile's sides (6, 8, 16), a strip (64) and a panel's depth (256)."""

import numpy as np
import pytest
import torch
from against_reference import BENCHMARK_SPECS
from against_torch import assert_matches_torch, normal
from allocations import peak_bytes
from backends import runtime_of, slow_on_cpu
from numpy.testing import assert_allclose, assert_array_equal
from torch.nn import functional

CONTRACTIONS = BENCHMARK_SPECS / "contractions.yaml"
SPEC = """
ops:
  layer:
    inputs:
      x: float[M, K] @Diff
      weight: float[K, N] @Diff
      bias: float[N] @Diff
    outputs:
      y: float[M, N]
    formula: y[m, n] = tanh(sum(x[m, k]**2 * weight[k, n] for k in K) / K + bias[n])

  max_plus:
    inputs:
      a: float[M, K] @Diff
      b: float[K, N] @Diff
    outputs:
      y: float[M, N]
    formula: y[m, n] = max(a[m, k] + b[k, n] for k in K)

  several_indices:
    inputs:
      a: float[J, M, K] @Diff
      b: float[K, J, N] @Diff
    outputs:
      y: float[M, N]
    formula: y[m, n] = sum(a[j, m, k] * b[k, j, n] for j in J for k in K)

  best_pair:
    inputs:
      a: float[S, M, K] @Diff
      b: float[T, K, N] @Diff
    outputs:
      y: float[M, N]
    formula: y[m, n] = max(a[s, m, k] * b[t, k, n] for s in S for t in T for k in K)

  shared_heads:
    inputs:
      query: float[H, M, K] @Diff
      key: float[G, N, K] @Diff
    attrs:
      sharing: int
    outputs:
      y: float[H, M, N]
    formula: y[h, m, n] = sum(query[h, m, k] * key[h // sharing, n, k] for k in K)
"""
# Rows, depth, columns.
SIZES = [(1, 1, 1), (5, 3, 15), (7, 257, 17), (65, 9, 33), (9, 17, 65)]
LARGE_SIZES = [(64, 256, 64), (131, 515, 70)]


def sizes(backend):
    return SIZES if backend == "cuda-host" else SIZES + LARGE_SIZES


def layer(x, weight, bias):
    return torch.tanh(x**2 @ weight / x.shape[1] + bias)


def layer_inputs(rows, depth, columns):
    return normal((rows, depth), (depth, columns), columns)


def test_a_computed_operand_and_an_epilogue(load, backend):
    for size in sizes(backend):
        assert_matches_torch(load(SPEC).layer, layer, layer_inputs(*size))


def test_absent_gradients_and_wrt(load):
    op, inputs = load(SPEC).layer, layer_inputs(65, 19, 17)
    upstream, direction = normal((65, 17), (19, 17), seed=1)
    x, weight, bias = tensors = [torch.tensor(array, requires_grad=True) for array in inputs]
    (d_weight,) = torch.autograd.grad(layer(*tensors), weight, torch.tensor(upstream), create_graph=True)
    d_x, d_bias = torch.autograd.grad(d_weight, [x, bias], torch.tensor(direction))

    first = op.bwd(upstream, *inputs, wrt="weight")
    second = op.bwd_bwd(None, direction, None, upstream, *inputs, wrt=("x", "bias"))
    assert all(each is None for each in (first.d_x, first.d_bias, second.d_d_y, second.d_weight))
    for result, right in [(first.d_weight, d_weight), (second.d_x, d_x), (second.d_bias, d_bias)]:
        assert_allclose(result, right.detach(), atol=1e-12)


def test_float16_operands_are_summed_in_float32(load):
    op = load(CONTRACTIONS).matmul
    a, b, upstream = (array.astype(np.float16) for array in normal((65, 257), (257, 17), (65, 17)))
    results = op(a, b), *op.bwd(upstream, a, b)
    for result, (left, right) in zip(results, [(a, b), (upstream, b.T), (a.T, upstream)], strict=True):
        assert result.dtype == np.float16
        assert_allclose(result, left.astype(float) @ right.astype(float), rtol=2**-10, atol=1e-4)


def test_a_product_of_no_depth_is_the_identity(load):
    a, b = np.ones((7, 0)), np.ones((0, 17))
    assert_matches_torch(load(CONTRACTIONS).matmul, torch.matmul, [a, b])
    assert_array_equal(load(SPEC).max_plus(a, b), np.full((7, 17), -np.inf))
    assert_array_equal(load(SPEC).several_indices(np.ones((0, 7, 3)), np.ones((3, 0, 17))), np.zeros((7, 17)))


def test_max_plus(load, backend):
    for rows, depth, columns in sizes(backend):
        inputs = normal((rows, depth), (depth, columns))
        assert_matches_torch(load(SPEC).max_plus, lambda a, b: (a[:, :, None] + b).amax(1), inputs)


@pytest.mark.parametrize(("left", "right"), [(np.nan, 1), (1, np.nan), (np.inf, -np.inf), (-np.inf, -np.inf)])
def test_max_plus_keeps_every_nan(load, left, right):
    a, b = normal((33, 5), (5, 40))
    a[3, 4], b[4, 7] = left, right
    with np.errstate(invalid="ignore"):
        assert_array_equal(load(SPEC).max_plus(a, b), (a[:, :, None] + b).max(1))


@slow_on_cpu
def test_several_reduced_indices(load, backend):
    def contraction(a, b):
        return torch.einsum("jmk,kjn->mn", a, b)

    for rows, depth, columns in sizes(backend):
        inputs = normal((3, rows, depth), (depth, 3, columns))
        assert_matches_torch(load(SPEC).several_indices, contraction, inputs)


@slow_on_cpu
def test_a_maximum_over_indices_that_only_one_operand_has(load):
    def best_pair(a, b):
        return torch.einsum("smk,tkn->mnstk", a, b).amax((2, 3, 4))

    for rows, depth, columns in [(1, 1, 1), (7, 5, 17), (65, 3, 9)]:
        assert_matches_torch(load(SPEC).best_pair, best_pair, normal((2, rows, depth), (3, depth, columns)))


@pytest.mark.parametrize(("heads", "groups", "sharing"), [(7, 3, 3), (4, 2, 2), (2, 3, 5), (3, 3, 1)])
@slow_on_cpu
def test_shared_heads(load, heads, groups, sharing):
    def scores(query, key):
        return query @ key[torch.arange(heads) // sharing].mT

    inputs = normal((heads, 7, 9), (groups, 17, 9))
    assert_matches_torch(load(SPEC).shared_heads, scores, inputs, sharing=sharing)


@slow_on_cpu
@pytest.mark.parametrize("causal", [False, True])
def test_attention(load, backend, causal):
    def attention(query, key, value):
        with torch.nn.attention.sdpa_kernel(torch.nn.attention.SDPBackend.MATH):
            return functional.scaled_dot_product_attention(query, key, value, is_causal=causal)

    for queries, keys in [(1, 1), (65, 17), (7, 70), *([] if backend == "cuda-host" else [(131, 259)])]:
        inputs = normal((2, queries, 9), (2, keys, 9), (2, keys, 17))
        assert_matches_torch(load(CONTRACTIONS).attention, attention, inputs, causal=causal)


@pytest.mark.parametrize("backend", ["cpu"])
def test_attention_never_stores_its_scores(load, monkeypatch):
    module, length = load(CONTRACTIONS), 4099
    # Each thread has strips of its own, so the count must not depend on the machine.
    monkeypatch.setattr(runtime_of(module, "cpu").Cpu, "settings", lambda _: 1)
    [x] = normal((2, length, 5))
    for function, count in [(module.attention, 3), (module.attention.bwd, 4)]:
        assert peak_bytes(function, *[x] * count) < length**2 * x.itemsize / 10


def sparse_table():
    random = np.random.default_rng(0)
    return random.integers(1, 9, (9, 9, 9)) * (random.random((9, 9, 9)) < 0.05)


COUPLING = f"""
constants:
  TABLE: {sparse_table().tolist()}
ops:
  couple:
    inputs:
      a: float[..., 9] @Diff
      b: float[..., 9] @Diff
    outputs:
      y: float[..., 9]
    formula: y[k] = sum(TABLE[i, j, k] * a[i] * b[j] for i in 9 for j in 9)
"""


@slow_on_cpu
def test_a_sparse_table(load):
    def couple(a, b):
        return torch.einsum("ijk,ni,nj->nk", torch.tensor(sparse_table()).double(), a, b)

    assert_matches_torch(load(COUPLING).couple, couple, normal((70, 9), (70, 9)))


def test_the_zeros_of_a_sparse_table_vanish(load):
    """A zero that was still there would spread the NaN."""
    a = np.where(np.eye(9), np.nan, 1)
    assert_array_equal(np.isnan(load(COUPLING).couple(a, np.ones((9, 9)))), sparse_table().any(axis=1))
