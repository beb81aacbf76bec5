"""Attrs, optional inputs, `wrt`, `out`, and what a wrong call is told."""

import pickle
import re

import adjgen
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

SPEC = """
ops:
  affine:
    inputs:
      x: float[..., D] @Diff
      weight: float[D] @Diff
      bias: float[D] @Diff = 1
      shift: float[] = 0
    attrs:
      gain: float = 2
    outputs:
      y: float[..., D]
    formula: y[d] = gain * x[d] * weight[d] + bias[d] + shift
  pool:
    inputs:
      x: float[L]
    attrs:
      size: int
      stride: int = size
      margins: int[2] = 0
      mode: first | last = first
      negate: bool = False
    sizes:
      O: (L - margins[0] - margins[1] - size) // stride + 1
    requires:
      - size > 0 and stride > 0
    outputs:
      y: float[O]
    formula: |
      value[o:O] = x[margins[0] + stride*o + (0 if mode == "first" else size - 1)]
      y[o] = -value[o] if negate else value[o]
  pairs:
    inputs:
      x: float[..., D] @Diff
      twice: float[..., 2 * D]
    attrs:
      dim: axis(D) = -1
    outputs:
      y: float[..., D]
    formula: y[d] = x[d] * twice[2 * d]
    order: 1
  filled:
    inputs:
      x: float[] @Diff
      bias: float[N] @Diff = 1
    outputs:
      y: float[N]
    formula: y[n] = x * bias[n]
  take:
    inputs:
      x: float[N]
      index: int[E]
    outputs:
      y: float[E]
    formula: y[e] = x[index[e]]
"""

X = np.arange(6.0).reshape(2, 3)
WEIGHT = np.array([1.0, -2, 3])
LINE = np.arange(10.0)


@pytest.fixture(scope="module")
def ops():
    return adjgen.loads(SPEC)


def test_an_omitted_input_reads_as_its_default_and_has_no_gradient(ops):
    assert_array_equal(ops.affine(X, WEIGHT), 2 * X * WEIGHT + 1)
    gradients = ops.affine.bwd(X, X, WEIGHT, None)
    assert_array_equal(gradients.d_weight, 2 * (X * X).sum(0))
    assert gradients.d_bias is None


def test_a_gradient_of_none_is_zero(ops):
    d_x, d_weight, _ = ops.affine.bwd(None, X, WEIGHT)
    assert_array_equal(d_x, np.zeros((2, 3)), strict=True)
    assert_array_equal(d_weight, np.zeros(3), strict=True)


def test_a_gradient_gives_the_size_of_an_omitted_input(ops):
    assert ops.filled.bwd(LINE, 1.0).d_x == 45


def test_a_float_attr_changes_without_a_new_plan(ops):
    ops.affine(X, WEIGHT, gain=0.5)
    plans = len(ops.affine._forward._calls)
    for gain in (1.5, -3.0):
        assert_array_equal(ops.affine(X, WEIGHT, gain=gain), gain * X * WEIGHT + 1)
    assert len(ops.affine._forward._calls) == plans
    for gain, value in ((None, 2), (3, 3), (np.float32(4), 4)):
        assert_array_equal(ops.affine(X, WEIGHT, gain=gain), value * X * WEIGHT + 1)


def test_remembered_plans_are_bounded(ops):
    for rows in range(300):
        assert_array_equal(ops.affine(np.ones((rows, 3)), WEIGHT), np.tile(2 * WEIGHT + 1, (rows, 1)))
    assert len(ops.affine._forward._calls) <= 256


def test_attrs_and_their_defaults(ops):
    assert_array_equal(ops.pool(LINE, 3), [0, 3, 6])
    assert_array_equal(ops.pool(LINE, np.int32(3), 2, mode=None), [0, 2, 4, 6])
    assert_array_equal(ops.pool(LINE, 3, margins=1), [1, 4])
    assert_array_equal(ops.pool(LINE, 3, margins=[1, 0], mode="last", negate=True), [-3, -6, -9])


@pytest.mark.parametrize("wrong", [True, 1.0])
def test_a_plan_for_one_does_not_serve_its_equals(ops, wrong):
    ops.pool(LINE, 1, margins=(1, 1))
    with pytest.raises(ValueError, match="`size`"):
        ops.pool(LINE, wrong, margins=(1, 1))
    with pytest.raises(ValueError, match="`margins`"):
        ops.pool(LINE, 1, margins=(1, wrong))


@pytest.mark.parametrize("wrt", ["weight", ("weight",), ["d_weight"], {"weight", "bias"}])
def test_wrt_selects_gradients(ops, wrt):
    d_x, d_weight, d_bias = ops.affine.bwd(X, X, WEIGHT, wrt=wrt)
    assert d_x is None and d_bias is None
    assert_array_equal(d_weight, 2 * (X * X).sum(0))


def test_an_empty_wrt_computes_nothing(ops):
    assert ops.affine.bwd(X, X, WEIGHT, wrt=()) == (None, None, None)


def test_out_takes_some_results(ops):
    out = np.full(3, np.nan)
    gradients = ops.affine.bwd(X, X, WEIGHT, out=(None, out, None))
    assert gradients.d_weight is out
    assert_array_equal(gradients.d_x, 2 * X * WEIGHT)
    assert ops.affine.bwd(2 * X, X, WEIGHT, wrt="weight", out=out).d_weight is out
    assert_array_equal(out, 4 * (X * X).sum(0))


def test_overlap_is_checked_exactly_and_at_every_call(ops):
    memory = np.ones((2, 6))
    ops.affine(memory[:, ::2], WEIGHT, out=memory[:, 1::2])
    assert_array_equal(memory, [[1, 3, 1, -3, 1, 7]] * 2)
    with pytest.raises(ValueError, match="affine: `out` for `y` must not overlap `x`"):
        ops.affine(memory[:, ::2], WEIGHT, out=memory[:, ::2])
    with pytest.raises(ValueError, match="`out` for `d_weight` must not overlap `out` for `d_x`"):
        ops.affine.bwd(X, X, WEIGHT, out=(memory[:, :3], memory[1, 2:5], None))


def test_adjoint_has_an_entry_per_input(ops):
    d_x, d_weight, d_bias, d_shift = ops.affine.adjoint(X, None, [X, WEIGHT, None, None], {"gain": 3})
    assert_array_equal(d_x, 3 * X * WEIGHT)
    assert_array_equal(d_weight, 3 * (X * X).sum(0))
    assert d_bias is None and d_shift is None
    assert ops.take.adjoint(WEIGHT, WEIGHT, [LINE, [0, 1, 2]], {}) == [None, None]


def test_an_op_shows_its_signature_and_pickles_by_name(ops):
    assert repr(ops.affine) == "<op affine(x, weight, bias=None, shift=None, gain=2) -> y>"
    assert pickle.loads(pickle.dumps(ops.affine)) is ops.affine


def test_a_fault_does_not_outlive_its_call(ops):
    with pytest.raises(IndexError, match=r"take: .*index"):
        ops.take(LINE, [1, 10])
    assert_array_equal(ops.take(LINE, [1, 9]), [1, 9])


WRONG_CALLS = [
    (
        "affine(X, LINE)",
        ValueError,
        "affine: `weight` must have shape [D] with D = 3 from `x`, but has shape (10,)",
    ),
    ("affine(X, X)", ValueError, "`weight` must have shape [D], but has shape (2, 3)"),
    ("affine(1.0, WEIGHT)", ValueError, "`x` must have shape [..., D], but has shape ()"),
    ("affine([[1], [2, 3]], WEIGHT)", ValueError, "`x` must be a rectangular list"),
    ("affine(X, None)", TypeError, "affine: `weight` is required"),
    ("affine(X, 'abc')", TypeError, "`weight` must be a NumPy, CuPy, PyTorch or JAX array"),
    ("affine(X.astype('int32'), WEIGHT)", TypeError, "or bfloat16, but is int32"),
    ("affine(X, [1j, 2, 3])", TypeError, "`weight` must hold float values, but holds complex128"),
    ("affine(X, WEIGHT, gain='2')", ValueError, "`gain` must be a float, but is '2'"),
    ("affine(X, WEIGHT, out=LINE)", ValueError, "`out` for `y` must have shape (2, 3), but has shape (10,)"),
    ("affine(X, WEIGHT, out=X.astype('f'))", TypeError, "`out` for `y` must be float64, but is float32"),
    ("affine(X, WEIGHT, out=np.broadcast_to(0.0, (2, 3)))", ValueError, "must be writable"),
    ("affine(X, WEIGHT, out=np.ndarray((2, 3), float, LINE, 0, (8, 8)))", ValueError, "overlap itself"),
    ("affine(X, WEIGHT, out=(2.0,))", TypeError, "`out` for `y` must be an array, but is float"),
    ("affine.bwd(WEIGHT, X, WEIGHT)", ValueError, "affine.bwd: `d_y` must have the shape of `y`, (2, 3)"),
    ("affine.bwd(X, X, WEIGHT, wrt='z')", ValueError, "must choose from 'x', 'weight', 'bias', but has 'z'"),
    ("affine.bwd(X, X, WEIGHT, wrt='shift')", ValueError, "`shift`, which has no gradient: add `@Diff`"),
    ("affine.bwd(X, X, WEIGHT, wrt=0)", TypeError, "`wrt` must be a name or a sequence of names"),
    ("affine.bwd(X, X, WEIGHT, out=X + 1)", ValueError, "for each of `d_x`, `d_weight`, `d_bias`, but has 1"),
    ("affine.bwd(X, X, WEIGHT, out=(None, None, -WEIGHT))", ValueError, "must have None for `d_bias`"),
    ("pool(LINE, None)", TypeError, "pool: `size` has no default"),
    ("pool(LINE, 2**63)", ValueError, "`size` must be a 64-bit int"),
    ("pool(LINE, 2, 0)", ValueError, "`size > 0 and stride > 0` is required, but "),
    ("pool(LINE, 20, 1)", ValueError, "a size of `y` must not be negative"),
    ("pool(LINE, 2, margins=(1, 2, 3))", ValueError, "`margins` must be an int or 2 ints"),
    ("pool(LINE, 2, mode='mid')", ValueError, "`mode` must be one of 'first', 'last', but is 'mid'"),
    ("pool(LINE, 2, negate='no')", ValueError, "`negate` must be True or False"),
    ("pairs(X, X)", ValueError, "= 6 (D = 3 from `x`), but has shape (2, 3)"),
    ("pairs(X, np.ones((5, 6)))", ValueError, "must broadcast against each other, but `x` has (2,) and"),
    ("pairs(X, X, dim=2)", ValueError, "`dim` must be from -2 to 1, since `x` has 2 axes, but is 2"),
    ("pairs(X, X, dim=(0, 1))", ValueError, "`dim` must be an int, but is (0, 1)"),
    ("pairs.bwd_bwd", AttributeError, "add `order: 2` to its spec"),
    ("take.bwd", AttributeError, "add `@Diff`"),
    ("take(LINE, LINE)", TypeError, "`index` must be of an integer type, but is float64"),
    ("filled(1.0)", ValueError, "the size N is unknown without `bias`"),
]


@pytest.mark.parametrize(("call", "error", "message"), WRONG_CALLS, ids=[each[0] for each in WRONG_CALLS])
def test_a_wrong_call_says_what_is_wrong(ops, call, error, message):
    with pytest.raises(error, match=re.escape(message)):
        eval(call, globals(), vars(ops))


def test_cugraph_ops_fill_the_callers_arrays():
    from adjgen import cugraph_ops
    from adjgen.ops import dimenet

    random = np.random.default_rng(0)
    vector, w = random.uniform(0.1, 1.1, (20, 1)), np.pi * np.arange(1.0, 7)
    d_outputs = random.normal(size=(20, 6)), random.normal(size=(20, 42))
    d_d_inputs = random.normal(size=(20, 1)), random.normal(size=6)
    second = dimenet.radial_basis.bwd_bwd(*d_d_inputs, *d_outputs, vector, w)
    for function, arguments, expected in [
        (cugraph_ops.radial_basis_fwd, (), dimenet.radial_basis(vector, w)),
        (cugraph_ops.radial_basis_bwd, d_outputs, dimenet.radial_basis.bwd(*d_outputs, vector, w)),
        (cugraph_ops.radial_basis_bwd_bwd, d_d_inputs + d_outputs, (*second[:2], second.d_w)),
    ]:
        outputs = [np.full_like(array, np.nan) for array in expected]
        function(*outputs, *arguments, vector, w)
        for output, array in zip(outputs, expected, strict=True):
            assert_allclose(output, array)
