"""The symbolic reference itself: against values worked out by hand, and against ops that are wrong."""

import ast
import math
from pathlib import Path
from textwrap import indent
from types import SimpleNamespace

import numpy as np
import pytest
import scipy.spatial
import scipy.special
import torch
from adjgen import verify
from against_reference import LIBRARY, TEST_SPECS, ops_of
from numpy.testing import assert_allclose
from tensor_calls import random_calls
from tensor_peers import FILES, PEERS

FUSED = ops_of(LIBRARY / "fused.yaml")


def op_of(formula, inputs="x: float[N] @Diff", output="float[]", more=""):
    inputs, formula = indent(inputs, "  "), indent(formula, "  ")
    body = f"inputs:\n{inputs}\noutputs:\n  y: {output}\n{more}\nformula: |\n{formula}"
    return verify.read_ops(f"ops:\n  op:\n{indent(body, '    ')}")["op"]


def forward(op, attrs=None, **inputs):
    case = verify.Case({name: np.array(value) for name, value in inputs.items()}, attrs or {})
    return verify.expected(op, "op", case)[0]


def test_it_imports_nothing_from_the_compiler():
    for path in Path(verify.__file__).parent.glob("*.py"):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import | ast.ImportFrom):
                assert getattr(node, "level", 0) <= 1, path
                assert "adjgen" not in ast.unparse(node), path


def test_every_pass_of_a_monomial():
    op = op_of("y = x[0]**3 * x[1]", more="order: 3")
    case = verify.Case({"x": np.array([2.0, 5.0])})
    gradient, hessian = np.array([60, 8]), np.array([[60, 12], [12, 0]])
    third = np.array([[[30, 12], [12, 0]], [[12, 0], [0, 0]]])
    d_y, u, v, w = np.array(3.0), np.array([1.0, -2.0]), np.array([0.5, 4.0]), np.array(7.0)

    def check(name, incoming, wanted):
        for result, right in zip(verify.expected(op, name, case, incoming), wanted, strict=True):
            assert_allclose(result, right, rtol=1e-15)

    check("op", [], [40])
    check("jvp", [u], [gradient @ u])
    check("bwd", [d_y], [d_y * gradient])
    check("bwd_bwd", [u, d_y], [gradient @ u, d_y * hessian @ u])
    check(
        "bwd_bwd_bwd",
        [w, v, u, d_y],
        [w * gradient + d_y * hessian @ v, v @ hessian @ u, w * hessian @ u + d_y * third @ u @ v],
    )


@pytest.mark.parametrize(
    ("formula", "x", "value", "gradient"),
    [
        ("y = -x[0]^2 + 2*x[1]^3^0", [3, 4], -1, [-6, 2]),
        ("E = x[0]\nI = x[1]\ngamma = E * I\ny = gamma", [3, 4], 12, [4, 3]),
        ("y = x[0] * (-7 // 2 + -7 % 3 + 1/2)", [2], -3, [-1.5]),
        ("y = x[0] * ((1 << 62) * 2 >> 63)", [2], -2, [-1]),
        ("y = x[0] * (2 + x[0] * (x[1] + x[0] * x[1]))", [2, 3], 40, [50, 12]),
        ("y = x[0] * stop_gradient(x[0])", [3], 9, [3]),
        ("y = max(x[n] for n in N)", [5, 5], 5, [1, 0]),
        ("y = max(x[0], x[1])", [5, 5], 5, [0.5, 0.5]),
        ("y = abs(x[0]) + relu(x[0]) + clamp(x[1], 1, 2)", [0, 1], 1, [0, 1]),
        ("y = norm(x[n] for n in N)", [0, 0], 0, [0, 0]),
        ("y = logsumexp(x[n] if n > 0 else -inf for n in N)", [1, 2], 2, [0, 1]),
        ("s = sqrt(x[0])\ny = s if x[0] > 0 else x[0]", [-4], -4, [1]),
        ("y = sqrt(x[0])**2", [-4], math.nan, [0]),
        ("y = x[int(floor(x[0]))]**2", [1.5, 3], 9, [0, 6]),
        ("t[n % 2:2] += x[n]\ny = t[0] * t[1]", [1, 2, 3], 8, [2, 4, 2]),
        ("h[t] = x[t] * (h[t-1] if t > 0 else 1)\ny = sum(h[t] for t in N)", [0, 2, 3], 0, [9, 0, 0]),
        ("t[n] = [x[n], x[n]**2]\ny = t[0, 1] * t[1, 0]", [2, 3], 12, [12, 4]),
        ("y = jn(0, jn_zero(0, 2) * x[0])", [1], 0, [1]),
        ("h[t:200] = x[0] * (h[t-1] if t > 0 else 1)\ny = h[199]", [1], 1, [200]),
    ],
)
def test_value_and_gradient(formula, x, value, gradient):
    op, case = op_of(formula), verify.Case({"x": np.array(x, float)})
    assert_allclose(verify.expected(op, "op", case)[0], value, atol=1e-40)
    assert_allclose(verify.expected(op, "bwd", case, [np.ones(())])[0], gradient)


def test_it_outlasts_cancellation_that_float64_does_not():
    assert_allclose(forward(op_of("y = (1 - cos(x[0])) / x[0]**2"), x=[1e-12]), 0.5, rtol=1e-15)


def test_broadcast_gradients_are_summed_and_omitted_ones_are_none():
    op = op_of("y = a * b + c", "a: float @Diff\nb: float @Diff\nc: float @Diff = 10", "float")
    case = verify.Case({"a": np.array([[1.0], [2.0]]), "b": np.array([3.0, 4.0, 5.0])})
    assert verify.expected(op, "op", case)[0].tolist() == [[13, 14, 15], [16, 18, 20]]
    d_a, d_b, d_c = verify.expected(op, "bwd", case, [np.ones((2, 3))])
    assert (d_a.tolist(), d_b.tolist(), d_c) == ([[12], [12]], [3, 3, 3], None)


@pytest.mark.parametrize("dim", [0, -2, (0, 2), None])
def test_axis_attr(dim):
    x = np.random.default_rng(0).normal(size=(2, 3, 4))
    assert_allclose(
        forward(ops_of(TEST_SPECS / "reductions.yaml")["variance"], {"dim": dim}, x=x), x.var(dim)
    )


CALLER = """
constants: {SHIFT: 10}
functions:
  spread(a, b): linalg.dot([a, b], [1, -1])
ops:
  bounds:
    inputs: {x: "float[..., N] @Diff", weight: float = 1}
    attrs: {margin: float = SHIFT}
    outputs: {low: float, high: float}
    formula: |
      low = weight * min(x[n] for n in N) - margin
      high = weight * max(x[n] for n in N) + margin
  norm:
    inputs: {x: "float[N] @Diff"}
    outputs: {y: "float[]"}
    formula: y = 2 * norm(x[n] for n in N)
  op:
    inputs: {x: "float[2, 3] @Diff"}
    outputs: {y: "float[]"}
    formula: |
"""


@pytest.mark.parametrize(
    ("formula", "function"),
    [
        ("y = linalg.dot(x[0], 2 * x[1] + 1)", lambda x: x[0] @ (2 * x[1] + 1)),
        ("y = norm(x[1])", lambda x: 2 * x[1].norm()),
        ("y = linalg.cross(x[0], x[1])[2]", lambda x: torch.linalg.cross(*x)[2]),
        ("n = linalg.unit(x)\ny = n[1, 0]", lambda x: x[1, 0] / x[1].norm()),
        ("t[i] = linalg.outer(x[0], x[1])[i, 1]\ny = t[2]", lambda x: x[0, 2] * x[1, 1]),
        (
            "y = tensor.softmax(x, dim=0)[1, 2] + tensor.sum(x * x[0])",
            lambda x: x.softmax(0)[1, 2] + (x * x[0]).sum(),
        ),
        (
            "_, high = bounds(x, margin=1)\ny = high[0] * bounds(x[1]).low",
            lambda x: (x[0].max() + 1) * (x[1].min() - 10),
        ),
        (
            "y = sum(bounds(x[k], x[0, 0], k).high for k in 2)",
            lambda x: x[0, 0].detach() * x.amax(1).sum() + 1,
        ),
        (
            "t[0 * k:1] += linalg.unit(x[k]) + x[0]\ny = t[0, 1]",
            lambda x: (x[:, 1] / x.norm(dim=1) + x[0, 1]).sum(),
        ),
        (
            "h[t] = linalg.cross(h[t-1] if t > 0 else [1, 0, 0], x[t])\ny = h[1, 1]",
            lambda x: x[0, 1] * x[1, 0],
        ),
        ("y = spread(x[0, 0], x[1, 1]) if 3 not in (1, 2) else 0", lambda x: x[0, 0] - x[1, 1]),
    ],
)
def test_calls_of_ops(formula, function):
    op = verify.read_ops(CALLER + indent(formula, " " * 6))["op"]
    x = np.random.default_rng(0).normal(size=(2, 3))
    gradient, value = torch.func.grad_and_value(function)(torch.tensor(x))
    assert_allclose(forward(op, x=x), value)
    assert_allclose(verify.expected(op, "bwd", verify.Case({"x": x}), [np.ones(())])[0], gradient, atol=1e-15)


def test_a_found_case_suits_the_ops_that_are_called():
    op = op_of("y = linalg.cross(x, z)[0]", "x: float[M] @Diff\nz: float[N]")
    assert [array.shape for array in verify.find_case(op).inputs.values()] == [(3,), (3,)]


@pytest.mark.parametrize(
    "name", ["matmul", "gather", "index_select", "conv1d", "scaled_dot_product_attention"]
)
def test_axes_that_vary_in_number_are_read_as_pytorch_reads_them(name):
    op = ops_of(FILES[name])[name]
    for call in random_calls(name, 30):
        arrays = [*call.floats, *call.indices]
        if not call.is_refused() and all(
            array is None or (array.size and np.isfinite(array).all()) for array in arrays
        ):
            tensors = [None if array is None else torch.tensor(array) for array in arrays]
            given = {key: array for key, array in zip(op.inputs, arrays, strict=True) if array is not None}
            assert_allclose(
                forward(op, call.attrs, **given), PEERS[name](*tensors, **call.attrs), strict=True
            )


@pytest.mark.parametrize("formula", ["y[n] = x[index[n]]", "y[index[n]] += x[n]"])
@pytest.mark.parametrize("index", [-1, 2])
def test_a_subscript_out_of_range_raises(formula, index):
    op = op_of(formula, "x: float[N] @Diff\nindex: int[N]", "float[N]")
    with pytest.raises(IndexError):
        forward(op, x=[1.0, 2.0], index=[0, index])


def test_a_found_case_is_valid_and_repeatable():
    op = op_of(
        "y = sum(acosh(x[index[e]]) * asin(z[e]) for e in E)",
        "x: float[N] @Diff\nz: float[E] @Diff\nindex: int[E]",
        more="attrs:\n  groups: int\nrequires:\n  - groups > 1 and N % groups == 0 and E > N",
    )
    case = verify.find_case(op)
    x, z, index = case.inputs.values()
    assert len(x) % case.attrs["groups"] == 0 and len(z) > len(x)
    assert (x > 1).all() and (abs(z) < 1).all() and (index.min(), index.max()) == (0, len(x) - 1)
    assert verify.find_case(op).inputs["x"].tolist() == x.tolist()


def test_an_op_that_is_never_finite_has_no_case():
    with pytest.raises(ValueError, match="found no small call"):
        verify.find_case(op_of("y = log(-1 - x**2)", "x: float[] @Diff"))


@pytest.mark.parametrize(
    "mistake",
    [
        lambda d_x: d_x * (1 + 1e-9),
        lambda d_x: d_x[::-1],
        lambda d_x: d_x[None],
        lambda d_x: d_x * np.nan,
        lambda d_x: d_x.astype(complex),
        lambda d_x: None,
    ],
)
def test_a_wrong_gradient_is_caught(mistake):
    op = op_of("y = sum(sin(x[n]) for n in N)")
    wanted = verify.expect(op, "bwd", verify.find_case(op))
    wanted.check(SimpleNamespace(bwd=lambda d_y, x: (d_y * np.cos(x),)))
    with pytest.raises(verify.MismatchError, match=r"op\.bwd"):
        wanted.check(SimpleNamespace(bwd=lambda d_y, x: (mistake(d_y * np.cos(x)),)))


# The other tests hold a generated op to its formula. These hold the library's formulas to their docs.


@pytest.mark.parametrize("smoothing", [0, 0.2])
def test_cross_entropy_is_pytorchs(smoothing):
    logits, target = np.random.default_rng(0).normal(size=(3, 4)), np.array([3, -100, 0])
    logits[0, 1] = -np.inf if smoothing == 0 else 0
    wanted = torch.nn.functional.cross_entropy(
        torch.tensor(logits), torch.tensor(target), reduction="none", label_smoothing=smoothing
    )
    loss = forward(FUSED["cross_entropy"], {"label_smoothing": smoothing}, logits=logits, target=target)
    assert_allclose(loss, wanted)


@pytest.mark.parametrize(
    ("interleaved", "first", "second"), [(False, [0, 1], [2, 3]), (True, [0, 2], [1, 3])]
)
def test_rotary_is_a_complex_product(interleaved, first, second):
    x, angle = np.array([1.0, 2.0, 3.0, 5.0]), np.array([0.3, 1.1])
    y = forward(FUSED["rotary"], {"interleaved": interleaved}, x=x, cos=np.cos(angle), sin=np.sin(angle))
    assert_allclose(y[first] + 1j * y[second], (x[first] + 1j * x[second]) * np.exp(1j * angle))


def test_spherical_harmonics_are_scipys_without_the_phase():
    x, y, z = vector = np.array([0.3, -1.2, 0.7])
    polar, azimuth = np.arctan2(np.hypot(x, y), z), np.arctan2(y, x)
    wanted = []
    for degree in range(4):
        for order in range(-degree, degree + 1):
            harmonic = (-1) ** order * scipy.special.sph_harm_y(degree, abs(order), polar, azimuth)
            wanted.append((harmonic.imag if order < 0 else harmonic.real) * (np.sqrt(2) if order else 1))
    assert_allclose(forward(FUSED["spherical_harmonics"], vector=vector), wanted)


def test_gaussian_covariance_turns_its_axes():
    quaternion, log_scale = np.array([0.5, -1.0, 0.25, 2.0]), np.array([0.1, -0.4, 0.7])
    rotation = scipy.spatial.transform.Rotation.from_quat(quaternion, scalar_first=True).as_matrix()
    covariance = forward(FUSED["gaussian_covariance"], quaternion=quaternion, log_scale=log_scale)
    assert_allclose(covariance, rotation @ np.diag(np.exp(2 * log_scale)) @ rotation.T)


def test_a_lone_condition_and_yaml_truths_are_read():
    text = """
    ops:
      f:
        inputs: {x: "float[N]", keep: "bool[N] = false"}
        attrs: {twice: bool = true}
        requires: N == 2
        outputs: {y: "float[N]"}
        formula: y[i] = x[i] * (1 + twice) + keep[i]
    """
    op = verify.read_ops(text)["f"]
    assert verify.find_case(op).inputs["x"].shape == (2,)
    assert verify.expected(op, "op", verify.Case({"x": np.array([1.0, 2.0])}))[0].tolist() == [2, 4]
