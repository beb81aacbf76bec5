"""Points where a careless derivative, rewrite or kernel goes wrong, with answers worked out by hand."""

import math
import multiprocessing
import re
from dataclasses import dataclass
from textwrap import indent

import ml_dtypes
import numpy as np
import pytest
from against_reference import LIBRARY
from numpy import float16, float32, float64, inf, nan
from numpy.testing import assert_allclose, assert_array_equal

FUSED = LIBRARY / "fused.yaml"


@dataclass(frozen=True, eq=False)
class Row:
    """A formula at one point, with the gradient and Hessian of its summed output. `None` is not checked.

    A formula at a number is elementwise. At a list it reads `x[k]`, of size `K`, and gives a scalar.
    """

    formula: str
    at: object
    value: object
    gradient: object = None
    hessian: object = None
    dtype: type = float64


SOFTMAX = "e[k] = exp(x[k] * s - max(x[j] * s for j in K))\np[k] = e[k] / sum(e[j] for j in K)\n"

ROWS = [
    # A branch that is not taken.
    Row("y = exp(x) if x <= 0 else 1 + x", 100, 101, 1, 0, float32),
    Row("r = sqrt(x)\ny = r if x > 0 else x", -4, -4, 1, 0),
    Row("r = sqrt(x)\ny = r if x > 0 else x", 0, 0, 1, 0),
    Row("y = where(x != 0, 1 / x, x)", 0, 0, 1, 0),
    Row("y = max(log(x), 1)", 0, 1, 0, 0),
    Row("y = min(1 / x, 2) + clamp(rsqrt(x), 0, 3)", 0, 5, 0, 0),
    Row("y = sqrt(relu(x))", -1, 0, 0, 0),
    Row("y = sqrt(max(0, x[0]**2 - x[1]**2))", [1, 2], 0, 0, 0),
    Row("y = sum(log(x[k]) for k in K if x[k] > 0)", [0, -1, 1], 0, [0, 0, 1], np.diag([0, 0, -1])),
    Row("r = sum(sqrt(x[k]) for k in K)\ny = r if x[0] > 0 else x[1]", [0, -1], -1, [0, 1], 0),
    Row("y = max(log(x[k]) for k in K)", [0, 1], 0, [0, 1], np.diag([0, -1])),
    Row("y = sum(x[k + 1] if k + 1 < K else 0 for k in K)", [1, 2], 2, [0, 1], 0),
    # Kinks.
    Row("y = abs(x)", 0, 0, 0, 0),
    Row("y = relu(x)", 0, 0, 0, 0),
    Row("y = clamp(x, 1, 2) + 2 * clamp(x, 0, 1)", 1, 3, 3, 0),
    Row("y = max(x[0], x[1]) + 2 * min(x[0], x[1])", [5, 5], 15, [1.5, 1.5], 0),
    Row("y = max(x[k] for k in K)", [5, 5], 5, [1, 0], 0),
    Row("y = min(x[k] for k in K)", [3] + [2] * 40, 2, [0, 1] + [0] * 39),
    Row("y = norm(x[k] for k in 3)", [0, 0, 0], 0, 0, 0),
    Row("y = norm(x[k] for k in K)", [0, 0], 0, 0, 0),
    Row("y = hypot(x[0], x[1]) + atan2(x[0], x[1])", [0, 0], 0, 0, 0),
    Row("y = logsumexp(x[k] for k in K)", [-inf, -inf], -inf, 0, 0),
    # Smooth functions where their usual formulas fail.
    Row("y = cos(norm(x[k] for k in 3) / 2)", [0, 0, 0], 1, 0, -np.eye(3) / 4),
    Row("y = norm(x[k] for k in K)**2", [0, 0], 0, 0, 2 * np.eye(2)),
    Row("r = norm(x[k] for k in 3)\ny = sinc(3 * r)", [0, 0, 0], 1, 0, -3 * np.eye(3)),
    Row("y = sum(x**k for k in 3)", 0, 1, 1, 2),
    Row("y = x[0]**x[1]", [0, 1], 0, [1, 0]),
    Row("y = x**n", -1, 1, -2, 2),
    Row("y = x**n", 0, 0, 0, 2),
    Row("y = log(1 + exp(x))", 0, math.log(2), 0.5, 0.25),
    Row("y = log(1 + exp(x))", 100, 100, 1, None, float32),
    Row("y = softplus(x)", 37.42994775023705, 37.42994775023705, 1, 5.5511151231257e-17),
    Row("y = 1 / (1 + exp(-25*x))", -5, 0, 0, 0, float32),
    Row("y = sigmoid(x)", 40, 1, math.exp(-40), -math.exp(-40)),
    Row("y = tanh(x)", 20, 1, 4 * math.exp(-40), -8 * math.exp(-40)),
    Row("y = tanh(x) + softplus(x) + sigmoid(x)", -1000, -1, 0, 0),
    Row("y = expm1(x)", -40, -1, math.exp(-40), math.exp(-40)),
    Row("y = exp(x) - 1", 1e-20, 1e-20, 1, 1),
    Row("y = log(1 + x)", 1e-20, 1e-20, 1, -1),
    Row("y = exp(x - 100)", 100, 1, 1, 1, float32),
    Row("y = (x - 1e8) * 3", 1e8 + 8, 24, 3, 0, float32),
    Row("y = logsumexp(x[k] for k in K)", [-6e4, -6e4], -6e4 + math.log(2), [0.5, 0.5], None, float32),
    Row(SOFTMAX + "y = p[0] + 2 * p[1]", [3.3e10, 1e10], 1, 0, None, float32),
    Row("y = logaddexp(x[0], x[1])", [1, 1], 1 + math.log(2), 0.5, [[0.25, -0.25], [-0.25, 0.25]]),
    Row("y = prod(x[k] for k in K)", [2, 3, 0, 0], 0, 0, np.kron([[0, 0], [0, 6]], [[0, 1], [1, 0]])),
    Row(
        "h[k] = x[k] * (h[k-1] if k > 0 else 1)\ny = sum(h[k] for k in K)",
        [0, 2, 3],
        0,
        [9, 0, 0],
        [[0, 4, 2], [4, 0, 0], [2, 0, 0]],
    ),
    Row("y = sinc(x)", 0, 1, 0, -1 / 3),
    Row("y = sinc(x)", 1e-9, 1, -1e-9 / 3, -1 / 3),
    Row("y = jn(1, x) + jn(2, x)", 0, 0, 1 / 3, 2 / 15),
    Row("y = jn(6, x)", 0.5, 1.1466510767409e-7, None, None, float32),
    # NaN, empty reductions and integers.
    Row("y = max(x, 1)", nan, nan),
    Row("y = min(1, x)", nan, nan),
    Row("y = relu(x)", nan, nan),
    Row("y = clamp(x, 0, 1)", nan, nan),
    Row("y = max(x[k] for k in K)", [1, nan, 2], nan),
    Row("y = min(x[k] for k in K)", [1] * 40 + [nan, 0], nan),
    Row("y = logsumexp(x[k] for k in K)", [-inf, nan], nan),
    Row("y = sum(x[k] for k in K) + norm(x[k] for k in K) + 2 * prod(x[k] for k in K)", [], 2),
    Row("y = max(x[k] for k in K)", [], -inf),
    Row("y = min(x[k] for k in K if x[k] > 5)", [1, 2], inf, 0),
    Row("y = logsumexp(x[k] for k in K)", [], -inf),
    Row("y = mean(x[k] for k in K)", [], nan),
    Row("t[k] = x[k] * 3 / (k + 1) + (k - 2) % 3\ny = 10 * t[0] + t[1]", [1, 1], 43.5, [30, 1.5]),
]


def companions(row):
    """The rows that share an op with this one. Each keeps its own input and output, so none sees another."""
    return [other for other in ROWS if (np.ndim(other.at), other.dtype) == (np.ndim(row.at), row.dtype)]


def packed_spec(rows):
    def numbered(text):
        return "\n".join(
            re.sub(r"\b([xyehprtK])\b", rf"\g<1>{place}", text(row)) for place, row in enumerate(rows)
        )

    def shape(row):
        return "" if np.ndim(row.at) == 0 else "[3]" if "in 3" in row.formula else "[K]"

    return f"""
ops:
  packed:
    inputs:
{indent(numbered(lambda row: f"x: float{shape(row)} @Diff"), " " * 6)}
    attrs:
      n: float = 2
      s: float = 0.7
    outputs:
{indent(numbered(lambda row: "y: float[]" if shape(row) else "y: float"), " " * 6)}
    formula: |
{indent(numbered(lambda row: row.formula), " " * 6)}
"""


@pytest.mark.parametrize(
    "row", ROWS, ids=lambda row: f"{row.formula} at {str(row.at)[:20]}".replace("\n", "; ")
)
def test_row(load, row):
    rows = companions(row)
    place = rows.index(row)
    op = load(packed_spec(rows)).packed
    # Nineteen copies of a number fill a whole vector and part of another.
    batch = (19,) if np.ndim(row.at) == 0 else ()
    inputs = [np.full(batch + np.shape(other.at), other.at, row.dtype) for other in rows]
    ones = [np.ones(batch, row.dtype)] * len(rows)

    def check(result, wanted):
        # A float32 zero may come out as a subnormal; a float64 one must be exact.
        tolerances = {"rtol": 1e-12} if row.dtype is float64 else {"rtol": 2e-6, "atol": 1e-37}
        assert_allclose(result, np.broadcast_to(wanted, np.shape(result)), **tolerances)

    def hessian_times(direction):
        directions = [np.zeros_like(array) for array in inputs]
        directions[place][...] = direction
        return op.bwd_bwd(*directions, *ones, *inputs)[len(rows) + place]

    check(op(*inputs)[place], row.value)
    if row.gradient is not None:
        check(op.bwd(*ones, *inputs)[place], row.gradient)
    if row.hessian is not None:
        directions = [1] if batch else np.eye(len(row.at))
        check([hessian_times(direction) for direction in directions], row.hessian)


SMALL = """
ops:
  total:
    inputs:
      x: float[K] @Diff
    outputs:
      y: float[]
    formula: y = sum(x[k] for k in K)
  take:
    inputs:
      x: float[N] @Diff
      index: int[E]
    outputs:
      y: float[E]
    formula: y[e] = x[index[e]]
  guarded_take:
    inputs:
      x: float[N] @Diff
      index: int[E]
    outputs:
      y: float[E]
    formula: y[e] = x[index[e]] if 0 <= index[e] < N else 0
  put:
    inputs:
      x: float[E] @Diff
      index: int[E]
    outputs:
      y: float[3]
    formula: y[index[e]] += x[e]
  look_up:
    inputs:
      x: float[N]
      position: float[E]
      divisor: int[E]
    outputs:
      y: float[E]
    formula: y[e] = x[int(position[e]) // divisor[e]]
  affine:
    inputs:
      gamma: float @Diff
      E: float @Diff
      beta: float @Diff
    outputs:
      y: float
    formula: y = gamma * E + beta
  row_sums:
    inputs:
      x: float[..., D]
    outputs:
      y: float[...]
    formula: y = sum(x[d] for d in D)
"""


def test_names_that_sympy_has_a_use_for(load):
    assert load(SMALL).affine(np.array(2.0), np.array(3.0), np.array(1.0)) == 7


def test_layer_norm_of_a_large_mean(load):
    y = load(FUSED).layer_norm(np.arange(40000, 40004, dtype=float32))
    assert_allclose(y, [-1.34164, -0.44721, 0.44721, 1.34164], rtol=1e-5)


def test_an_attr_is_not_rounded_to_float16(load):
    y = load(FUSED).layer_norm(np.zeros(2, float16), eps=1e-12)
    assert_array_equal(y, np.zeros(2, float16), strict=True)


def test_float32_sum_counts_past_its_mantissa(load):
    assert load(SMALL).total(np.ones(2**25, float32)) == 2**25


@pytest.mark.parametrize("backend", ["cpu", pytest.param("gpu", marks=pytest.mark.gpu)])
def test_float32_sum_of_very_many_terms_keeps_six_digits(load):
    assert_allclose(load(SMALL).total(np.full(10**8, 0.1, float32)), 1e7, rtol=2e-6)


@pytest.mark.parametrize(
    ("dtypes", "promoted"),
    [
        ((float16, float32, float64), float64),
        ((float16, ml_dtypes.bfloat16, float16), float32),
        ((ml_dtypes.bfloat16,) * 3, ml_dtypes.bfloat16),
    ],
)
def test_outputs_are_promoted_and_gradients_keep_their_inputs_type(load, dtypes, promoted):
    affine = load(SMALL).affine
    inputs = [np.full(5, value, dtype) for value, dtype in zip((2, 3, 1), dtypes, strict=True)]
    y = affine(*inputs)
    assert_array_equal(y, np.full(5, 7, promoted), strict=True)
    for gradient, value, dtype in zip(affine.bwd(y, *inputs), (21, 14, 7), dtypes, strict=True):
        assert_array_equal(gradient, np.full(5, value, dtype), strict=True)


def test_float16_is_computed_in_float32_and_python_numbers_widen_nothing(load):
    x = np.full(3, 256, float16)
    # The product alone is beyond float16.
    assert_array_equal(load(SMALL).affine(x, x, -65000.0), np.full(3, 536, float16), strict=True)


def test_a_repeated_index_adds_its_gradients(load):
    (d_x,) = load(SMALL).take.bwd(np.array([0.2, 0.3]), np.ones(1), np.array([0, 0]))
    assert_allclose(d_x, [0.5])


def raises_now_or_at_the_next_call(load, error, call, match=None):
    """CUDA does not wait for a kernel, so it may report a fault one call late."""
    with pytest.raises(error, match=match):
        call()
        load(SMALL).take(np.ones(1), np.array([0]))


@pytest.mark.parametrize("index", [-1, 3, 2**32, -(2**63)])
@pytest.mark.parametrize("call", ["take", "take.bwd", "put"])
def test_an_index_out_of_range_raises(load, call, index):
    module, x, indices = load(SMALL), np.ones(3), np.array([0, index, 1])
    calls = {
        "take": lambda: module.take(x, indices),
        "take.bwd": lambda: module.take.bwd(x, x, indices),
        "put": lambda: module.put(x, indices),
    }
    raises_now_or_at_the_next_call(load, IndexError, calls[call], match="index")
    assert_array_equal(module.take(x, np.array([2])), [1])


@pytest.mark.parametrize("dtype", [np.int32, np.int64])
def test_a_subscript_in_a_dead_branch_is_not_read(load, dtype):
    op, x, index = load(SMALL).guarded_take, np.array([4.0, 5.0]), np.array([-1, 1, 2**31 - 1], dtype)
    assert_array_equal(op(x, index), [0, 5, 0])
    assert_array_equal(op.bwd(np.ones(3), x, index).d_x, [0, 1])


@pytest.mark.parametrize(
    ("position", "divisor", "error"),
    [(nan, 1, IndexError), (inf, 1, IndexError), (1e300, 1, IndexError), (1.0, 0, ZeroDivisionError)],
)
def test_a_subscript_that_has_no_value_raises(load, position, divisor, error):
    look_up = load(SMALL).look_up
    raises_now_or_at_the_next_call(
        load, error, lambda: look_up(np.ones(2), np.array([position]), np.array([divisor]))
    )


@pytest.mark.parametrize("subscript", ["3", "-1", "k + 1"])
@pytest.mark.parametrize("backend", ["cpu"])
def test_a_subscript_that_is_always_out_of_range_does_not_build(load, subscript):
    spec = SMALL.replace("x: float[K]", "x: float[3]").replace(
        "x[k] for k in K", f"x[{subscript}] for k in 3"
    )
    with pytest.raises(Exception, match=r":8:\d+"):
        load(spec)


def test_zero_rows(load):
    layer_norm, x, weight = load(FUSED).layer_norm, np.ones((0, 3)), np.ones(3)
    assert layer_norm(x, weight, weight).shape == (0, 3)
    d_x, d_weight, d_bias = layer_norm.bwd(x, x, weight, weight)
    assert d_x.shape == (0, 3)
    assert_array_equal([d_weight, d_bias], np.zeros((2, 3)))


def test_zero_edges(load):
    none = np.zeros(0, int)
    assert_array_equal(load(SMALL).put(np.ones(0), none), np.zeros(3))
    assert_array_equal(load(SMALL).take.bwd(np.ones(0), np.ones(2), none).d_x, np.zeros(2))


@pytest.mark.parametrize(
    "view",
    [
        lambda wide: np.broadcast_to(wide[0, 0], (4, 5)),
        lambda wide: np.broadcast_to(wide[0, :5], (4, 5)),
        lambda wide: wide[:4, 2:7],
        lambda wide: wide[:4, ::2],
        lambda wide: wide[:5, :4].T,
        lambda wide: wide[3::-1, 4::-1],
    ],
    ids=["one number", "one row", "sliced", "every other", "transposed", "reversed"],
)
def test_an_upstream_gradient_of_any_layout(load, view):
    random = np.random.default_rng(0)
    wide, x, weight = random.normal(size=(6, 10)), random.normal(size=(4, 5)), random.normal(size=5)
    before = wide.copy()
    backward = load(FUSED).layer_norm.bwd
    wanted = backward(view(wide).copy(), x, weight, weight)
    for result, right in zip(backward(view(wide), x, weight, weight), wanted, strict=True):
        assert_allclose(result, right, rtol=1e-12, atol=1e-14)
    assert_array_equal(wide, before)


@pytest.mark.parametrize("backend", ["cpu"])
def test_offsets_past_two_to_the_31(load):
    # Pages of zeros that are only read take no memory.
    x = np.zeros((2**15 + 1, 2**16), float16)
    x[-1, -100:] = np.arange(100) / 8
    row_sums = load(SMALL).row_sums
    y = row_sums(x)
    assert y[-1] == row_sums(x[-1]) == float16(4950 / 8)
    assert not y[:-1].any()


@pytest.mark.parametrize("backend", ["cpu"])
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_child_forked_after_a_threaded_call_does_not_hang(load):
    row_sums, x = load(SMALL).row_sums, np.ones((4096, 1024), float16)

    def call():
        assert (row_sums(x) == 1024).all()

    call()
    child = multiprocessing.get_context("fork").Process(target=call)
    child.start()
    child.join(60)
    child.kill()
    assert child.exitcode == 0
