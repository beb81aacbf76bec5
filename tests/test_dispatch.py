"""What a large call on the CPU runs instead of the usual kernel: BLAS, or a kernel for its inner size."""

import numpy as np
import pytest
import torch
from adjgen.runtime.plan import _SIZE_CLASSES as SIZE_CLASSES
from against_reference import BENCHMARK_SPECS
from against_torch import assert_matches_torch, normal
from backends import runtime_of
from numpy.testing import assert_allclose

pytestmark = pytest.mark.parametrize("backend", ["cpu"])

CONTRACTIONS = BENCHMARK_SPECS / "contractions.yaml"
SIDE = 160
ROWS = """
ops:
  normalize:
    inputs:
      x: float[N, D] @Diff
    outputs:
      y: float[N, D]
    formula: y[n, d] = sin(x[n, d]) / sum(exp(x[n, k]) for k in D)
"""
MANY_ELEMENTS = 1_000_000


@pytest.fixture
def library_calls(monkeypatch):
    calls, matmul = [], np.matmul

    def counted(*operands, **keywords):
        calls.append(operands)
        return matmul(*operands, **keywords)

    monkeypatch.setattr(np, "matmul", counted)
    return calls


@pytest.mark.parametrize("orders", ["CC", "CF", "FC", "FF"])
def test_a_large_plain_product_goes_to_blas(load, library_calls, orders):
    arrays = normal((SIDE, SIDE), (SIDE, SIDE))
    inputs = [np.asarray(array, order=order) for array, order in zip(arrays, orders, strict=True)]
    assert_matches_torch(load(CONTRACTIONS).matmul, torch.matmul, inputs)
    assert len(library_calls) == 1 + 2 + 4  # the products in `op`, `bwd` and `bwd_bwd`


@pytest.mark.parametrize("batches", [((2,), (2,)), ((2,), ()), ((2, 1), (3,))], ids=str)
def test_batched_and_broadcast_products(load, library_calls, batches):
    inputs = normal((*batches[0], SIDE, SIDE + 1), (*batches[1], SIDE + 1, SIDE + 2))
    assert_matches_torch(load(CONTRACTIONS).batched_matmul, torch.matmul, inputs)
    assert library_calls


@pytest.mark.parametrize(
    "view",
    [lambda x: x[:SIDE, :SIDE], lambda x: x[:SIDE, :SIDE].T, lambda x: x[::2, ::2], lambda x: x[::-2, :SIDE]],
    ids=["rows", "columns", "strided", "reversed"],
)
def test_a_large_product_reads_and_fills_views(load, view):
    a, b = normal((2 * SIDE, 2 * SIDE), (SIDE, SIDE))
    whole, wanted = np.ones((2, 2 * SIDE, 2 * SIDE))
    view(wanted)[...] = view(a) @ b
    out = view(whole)
    assert load(CONTRACTIONS).matmul(view(a), b, out=out) is out
    assert_allclose(whole, wanted, atol=1e-11)


def test_a_large_product_takes_a_repeated_row_and_refuses_to_overwrite_an_operand(load):
    op, (row, a, b) = load(CONTRACTIONS).matmul, normal(SIDE, (SIDE, SIDE), (SIDE, SIDE))
    repeated = np.broadcast_to(row, a.shape)
    assert_allclose(op(repeated, b), repeated @ b, atol=1e-11)
    with pytest.raises(ValueError, match="out"):
        op(a, b, out=a)


@pytest.mark.parametrize("size", [7, 8, 9])
def test_sizes_in_and_around_a_class(load, size):
    def normalize(x):
        return x.sin() / x.exp().sum(1, keepdim=True)

    assert_matches_torch(load(ROWS).normalize, normalize, normal((MANY_ELEMENTS // size, size)))


def test_only_a_large_call_with_a_size_in_a_class_has_its_own_kernel(load, monkeypatch):
    module = load(ROWS.replace("normalize", "fresh"))
    sources = {}

    def record(_, job):
        sources[shape] = job.source
        return lambda words, workspace: None

    monkeypatch.setattr(runtime_of(module, "cpu").Cpu, "prepare", record)
    sizes = range(1, 130)
    for size in sizes:
        for shape in (10, size), (MANY_ELEMENTS // size, size):
            module.fresh(np.empty(shape))
    usual = sources[10, 7]
    own = {shape: source for shape, source in sources.items() if source != usual}
    assert list(own) == [(MANY_ELEMENTS // size, size) for size in SIZE_CLASSES]
    assert len(set(own.values())) == len(SIZE_CLASSES)
