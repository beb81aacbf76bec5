"""Strides, broadcasting, axes and dtypes, on every back end."""

import ml_dtypes
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

SPEC = """
ops:
  product:
    inputs:
      a: float @Diff
      b: float @Diff
    outputs:
      y: float
    formula: y = a * b
  scaled:
    inputs:
      x: float[..., D] @Diff
      weight: float[D] @Diff
    attrs:
      dim: axis(D) = -1
    outputs:
      y: float[..., D]
    formula: y[d] = x[d] * weight[d] * sum(x[k] for k in D)
  energy:
    inputs:
      x: float[..., D] @Diff
    attrs:
      dim: axis(D) = -1
    outputs:
      y: float
    formula: y = sum(x[d]**2 for d in D)
  ends:
    inputs:
      x: float[..., D]
    attrs:
      dim: axis(D) = -1
    outputs:
      y: float[..., 2]
    formula: y = [min(x[d] for d in D), max(x[d] for d in D)]
  take:
    inputs:
      x: float[N]
      index: int[E]
      keep: bool[E]
    outputs:
      y: float[E]
    formula: y[e] = x[index[e]] if keep[e] else 0
"""


@pytest.fixture
def ops(load):
    return load(SPEC)


def normal(*shape):
    return np.random.default_rng(shape).normal(size=shape)


def sum_to(array, shape):
    array = array.sum(tuple(range(array.ndim - len(shape))))
    return array.sum(tuple(axis for axis, extent in enumerate(shape) if extent == 1), keepdims=True)


def misaligned(array):
    copy = np.ndarray(array.shape, array.dtype, bytearray(array.nbytes + 1), offset=1)
    copy[...] = array
    return copy


def read_only(array):
    array.flags.writeable = False
    return array


# Each holds the same values as its argument, in another layout.
LAYOUTS = {
    "contiguous": np.copy,
    "fortran": np.asfortranarray,
    "batch transposed": lambda array: array.swapaxes(0, 1).copy().swapaxes(0, 1),
    "reversed": lambda array: np.flip(np.flip(array).copy()),
    "outer reversed": lambda array: array[::-1].copy()[::-1],
    "every other": lambda array: np.repeat(array, 2, axis=-1)[..., ::2],
    "cut from wider": lambda array: np.concatenate([array, array], axis=-1)[..., : array.shape[-1]],
}
HOST_LAYOUTS = {
    "big-endian": lambda array: array.astype(">f8"),
    "misaligned": misaligned,
    "read-only": read_only,
}


@pytest.mark.parametrize("width", [5, 300])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_any_layout_of_inputs_gradients_and_out(ops, layout, width):
    arrange = LAYOUTS[layout]
    x, d_y, weight = normal(3, 4, width), normal(3, 4, width) + 1, normal(width)
    total = x.sum(-1, keepdims=True)
    out = arrange(np.zeros_like(x))
    assert ops.scaled(arrange(x), weight, out=out) is out
    assert_allclose(out, x * weight * total)

    upstream = arrange(d_y)
    d_x, d_weight = ops.scaled.bwd(upstream, arrange(x), weight)
    assert_allclose(d_x, d_y * weight * total + (d_y * x * weight).sum(-1, keepdims=True))
    assert_allclose(d_weight, (d_y * x * total).sum((0, 1)))
    assert_array_equal(upstream, d_y)


@pytest.mark.parametrize("backend", ["cpu"])
@pytest.mark.parametrize("layout", HOST_LAYOUTS)
def test_unusual_host_memory(ops, layout):
    a, b = normal(4, 5), normal(4, 5) + 1
    assert_array_equal(ops.product(HOST_LAYOUTS[layout](a.copy()), b), a * b)


def test_results_follow_the_order_of_transposed_inputs(ops):
    a = normal(3, 4, 5).transpose(2, 0, 1)
    y = ops.product(a, a)
    assert_array_equal(y, a * a)
    assert y.strides == a.strides


@pytest.mark.parametrize(
    ("a_shape", "b_shape"),
    [
        ((), ()),
        ((70, 40), ()),
        ((70, 40), (40,)),
        ((70, 40), (70, 1)),
        ((70, 1), (40,)),
        ((2048, 3), (3,)),
        ((2053, 3), (3,)),
        ((2048, 3), (2048, 1)),
        ((2, 3, 2, 3, 2, 3), (3, 1, 3, 1, 3)),
        ((0, 3), (3,)),
    ],
)
def test_broadcast_gradients_are_summed_back(ops, a_shape, b_shape):
    a, b = normal(*a_shape), np.asarray(normal(*b_shape) + 1)
    assert_array_equal(ops.product(a, b), a * b, strict=True)
    d_y = np.asarray(np.cos(a * b))
    d_a, d_b = ops.product.bwd(d_y, a, b)
    assert_allclose(d_a, sum_to(d_y * b, a_shape), strict=True)
    assert_allclose(d_b, sum_to(d_y * a, b_shape), strict=True)


def test_an_upstream_gradient_of_stride_zero(ops):
    x, weight = normal(6, 9), normal(9)
    upstream = np.broadcast_to(2.0, x.shape)
    assert_allclose(ops.scaled.bwd(upstream, x, weight).d_x, ops.scaled.bwd(upstream.copy(), x, weight).d_x)


def test_no_rows_give_zero_weight_gradients(ops):
    x, weight = np.empty((0, 9)), normal(9)
    ops.scaled.bwd(normal(6, 9), normal(6, 9), weight)  # leaves its sums in the workspace
    assert ops.scaled(x, weight).shape == (0, 9)
    assert_array_equal(ops.scaled.bwd(x, x, weight).d_weight, np.zeros(9))


@pytest.mark.parametrize("shape", [(3, 5, 70), (3, 1, 4), (700, 6, 3)])
@pytest.mark.parametrize("dim", [0, 1, -1])
def test_an_axis_attr_picks_the_declared_axis(ops, shape, dim):
    x, weight = normal(*shape), normal(shape[dim])
    factor = np.moveaxis(weight[:, None, None], 0, dim)
    total = x.sum(dim, keepdims=True)
    y = ops.scaled(x, weight, dim)
    assert_allclose(y, x * factor * total)

    d_y = np.cos(x)
    d_x, d_weight = ops.scaled.bwd(d_y, x, weight, dim=dim)
    assert_allclose(d_x, d_y * factor * total + (d_y * x * factor).sum(dim, keepdims=True))
    assert_allclose(d_weight, np.moveaxis(d_y * x * total, dim, 0).sum((1, 2)))

    ends = ops.ends(x, dim)
    assert_array_equal(ends, np.stack([x.min(dim), x.max(dim)], dim))
    assert y.flags.c_contiguous and d_x.flags.c_contiguous and ends.flags.c_contiguous


@pytest.mark.parametrize("dim", [1, None, (), (0, 1), (1, 2), (-1, 0)])
@pytest.mark.parametrize("layout", ["contiguous", "fortran"])
def test_a_reduction_takes_several_axes(ops, layout, dim):
    x = LAYOUTS[layout](normal(3, 4, 5))
    y = ops.energy(x, dim)
    assert_allclose(y, (x**2).sum(dim), strict=True)
    d_y = np.cos((x**2).sum(dim, keepdims=True))
    assert_allclose(ops.energy.bwd(d_y.reshape(y.shape), x, dim=dim).d_x, 2 * x * d_y, strict=True)


def test_one_long_row(ops):
    x = normal(300_000)
    assert_allclose(ops.energy(x), x @ x)


@pytest.mark.parametrize(
    ("a_type", "b_type", "promoted"),
    [
        (np.float32, np.float64, np.float64),
        (np.float16, ml_dtypes.bfloat16, np.float32),
        (ml_dtypes.bfloat16, ml_dtypes.bfloat16, ml_dtypes.bfloat16),
    ],
)
def test_outputs_are_promoted_and_gradients_keep_their_types(ops, a_type, b_type, promoted):
    a, b = normal(50, 20).astype(a_type), normal(20).astype(b_type)
    wide_a, wide_b = a.astype(float), b.astype(float)
    y = ops.product(a, b)
    assert_array_equal(y, (wide_a * wide_b).astype(promoted), strict=True)

    d_a, d_b = ops.product.bwd(np.ones_like(y), a, b)
    assert_array_equal(d_a, np.broadcast_to(wide_b, a.shape).astype(a_type), strict=True)
    assert d_b.dtype == b_type
    assert_allclose(d_b.astype(float), wide_a.sum(0).astype(b_type).astype(float), rtol=1e-12)


def test_python_numbers_widen_nothing(ops):
    a = np.array([1e-3, 2e-3], np.float16)
    assert_array_equal(ops.product(a, 1e6), (a.astype(float) * 1e6).astype(np.float16), strict=True)
    assert_array_equal(ops.product([1, 2], [3.5, 4]), np.array([3.5, 8]), strict=True)


@pytest.mark.parametrize("index_type", [np.int64, np.int32, np.uint8])
def test_integer_and_bool_arrays(ops, index_type):
    index = np.array([2, 0, 9, 1], index_type)
    assert_array_equal(ops.take(np.array([1.0, 2, 3]), index, [True, True, False, True]), [3, 1, 0, 2])
