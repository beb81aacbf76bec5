"""Axes that may be missing, several or broadcast; listed values; ranks; and integers with choices."""

import re

import adjgen
import numpy as np
import pytest
import torch
from adjgen.ir.nodes import Constant
from adjgen.spec import read_module
from against_torch import assert_matches_torch, normal
from numpy.testing import assert_allclose
from spec_text import assert_reported, op

SPEC = "ops:\n" + "".join(
    [
        op(
            "product",
            "a: float[..., M?, K]; b: float[..., K, N?]",
            "y: float[..., M?, N?]",
            "y[m, n] = sum(a[m, k] * b[k, n] for k in K)",
        ),
        op(
            "take",
            "x: float[..., N]; places: int[*I]; signs: int[*I] = 1",
            "y: float[..., *I]",
            "y[i] = x[places[i]] * signs[i]",
            attrs="dim: axis(N) = 0",
        ),
        op(
            "scaled",
            "x: float[..., H or 1, W] @Diff; gain: float[..., H or 1, W or 1] @Diff = 2",
            "y: float[..., H, W]",
            "y[h, w] = sin(x[h, w] * gain[h, w])",
        ),
        op(
            "series",
            "x: float[N]; k: int[]",
            "y: float[]",
            "y = legendre(degree, x[k]) + (x[k + 2] if N == 3 else 0)",
            attrs="degree: int",
            requires="N in (2, 3) and degree in [1, 2]",
        ),
        op(
            "padded",
            "x: float[..., L]",
            "y: float[..., L + LEFT + padding[1]]",
            "y[i] = x[i - LEFT] if i - LEFT not in (-2, -1) and i < L + LEFT else 0",
            attrs="padding: int[2] | one | two = two",
            sizes='LEFT: 1 if padding == "one" else 2 if padding in ("two",) else padding[0]',
            requires="x.ndim <= 2; padding[0] <= 2",
        ),
    ]
)


@pytest.fixture(scope="module")
def ops():
    return adjgen.loads(SPEC)


@pytest.mark.parametrize(
    "shapes",
    [[3, 3], [3, (2, 3, 4)], [(2, 5, 3), 3], [(2, 1, 5, 3), (4, 3, 2)], [(0,), (0, 2)], [900, (900, 9000)]],
    ids=str,
)
def test_optional_axes(ops, shapes):
    a, b = normal(*shapes)
    assert ops.product(a, b).shape == np.shape(a @ b)
    assert_allclose(ops.product(a, b), a @ b, atol=1e-11)


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize(
    ("shape", "places", "dim"),
    [((4, 3, 5), (2, 6), 1), ((4, 3), (), 0), ((4, 3), (2, 1, 3), -1), ((4,), (2, 0), 0)],
    ids=str,
)
def test_several_axes(ops, shape, places, dim, order):
    x = np.asarray(*normal(shape), order=order)
    places = np.asarray(np.random.default_rng(0).integers(3, size=places), order=order)
    np.testing.assert_array_equal(ops.take(x, places, dim=dim), np.take(x, places, dim), strict=True)


@pytest.mark.parametrize(
    "shapes", [[(3, 4), (3, 4)], [(3, 4), (3, 1)], [(1, 4), (3, 1)], [(4,), (1,)], [(3, 4), ()]], ids=str
)
def test_broadcast_axes(ops, shapes):
    assert_matches_torch(ops.scaled, lambda x, gain: torch.atleast_2d(torch.sin(x * gain)), normal(*shapes))


def test_a_callee_has_the_same_forms():
    def roots(formula):
        caller = op("f", "x: float[A, B]; g: float[B]", "y: float[A, B]", formula)
        return read_module(SPEC + caller, "good.yaml").ops[-1].forward.roots

    assert roots("y = scaled(x, g)") == roots("y[a, b] = sin(x[a, b] * g[b])")
    assert roots("y = scaled(x, 3)") == roots("y[a, b] = sin(x[a, b] * 3)")
    assert roots("y = padded(x, (0, 0))") == roots("y[a, b] = stop_gradient(x[a, b])")


def test_each_listed_value_has_a_version_with_its_own_faults(ops):
    versions = read_module(SPEC, "good.yaml").ops[3].versions
    extents = [version.forward.inputs[0].indices[0].extent for version in versions]
    assert all(isinstance(extent, Constant) for extent in extents)
    assert [extent.value for extent in extents] == [2, 2, 3, 3]
    assert ops.series([0.5, 3], 1, degree=1) == 3
    assert ops.series([0.5, 3, 7], 0, degree=2) == (3 * 0.5**2 - 1) / 2 + 7
    with pytest.raises(IndexError, match="`k` is out of range"):
        ops.series([0.5, 3], 2, degree=1)
    with pytest.raises(IndexError, match=r"`k \+ 2` is out of range"):
        ops.series([0.5, 3, 7], 1, degree=2)


@pytest.mark.parametrize(
    ("padding", "wanted"),
    [
        (None, [0, 0, 5]),
        ((), [0, 0, 5]),
        ("one", [0, 5]),
        ((1, 2), [0, 5, 0, 0]),
        ((1,), [0, 5, 0]),
        (0, [5]),
    ],
)
def test_integers_or_a_choice(ops, padding, wanted):
    assert ops.padded([5.0], padding).tolist() == wanted


X = np.ones((2, 3))
WRONG_CALLS = [
    ("product", (1.0, X), "`a` must have shape [..., M?, K], but has shape ()"),
    ("product", (X, X[:, 0]), "`b` must have shape [..., K, N?] with K = 3 from `a`"),
    ("take", (X, [[0, 1]], [0, 1]), "`signs` must have shape [*I] with *I = (1, 2), but has shape (2,)"),
    ("scaled", (X, X[:, :2]), "[..., H or 1, W or 1] with W = 3 from `x`, but has shape (2, 2)"),
    ("scaled", (X, np.ones((3, 3))), "with H = 2 from `x`"),
    ("series", (np.ones(4), 0, 1), "`N in (2, 3) and degree in [1, 2]` is required, but"),
    ("padded", (X[None],), "`x.ndim <= 2` is required, but x.ndim = 3"),
    ("padded", (X, 3), "`padding[0] <= 2` is required, but padding = (3, 3)"),
    ("padded", (X, torch.tensor(True)), "but is True"),
    ("padded", (X, "three"), "must be an int or 2 ints or 'one' or 'two', but is 'three'"),
]


@pytest.mark.parametrize(("name", "arguments", "message"), WRONG_CALLS, ids=[m for *_, m in WRONG_CALLS])
def test_wrong_call(ops, name, arguments, message):
    with pytest.raises(ValueError, match=re.escape(message)):
        getattr(ops, name)(*arguments)


MISTAKES = [
    ("x: float[▸3?]", "float[]", {}, "the name of a size that each call binds"),
    ("x: float[N, ▸N + 1?]", "float[]", {}, "the name of a size that each call binds"),
    ("x: float[N ▸? 1]", "float[]", {}, "syntax error"),
    ("x: ▸float[..., *I]", "float", {}, "cannot have another, nor `...`"),
    ("x: ▸float[*I, *J]", "float[]", {}, "cannot have another"),
    ("x: float[N]", "▸float[N?]", {}, "`N` needs the same mark"),
    ("x: ▸float[N?]; z: float[*N]", "float[]", {}, "`N` needs the same mark"),
    ("x: float[N]", "float[▸N or 1]", {}, "only an input's axis can broadcast"),
    ("x: ▸float[..., N?]", "float", {"attrs": "dim: axis(N)"}, "takes no `?`"),
    ("x: float[N]", "float[▸x.ndim]", {}, "`ndim` is for the inputs in `requires`"),
    ("x: float[N]", "float[]", {"requires": "▸z.ndim == 1"}, "`ndim` is for the inputs in `requires`"),
    ("x: float[N]", "float[]", {"requires": "▸N in N"}, "`in` with values listed"),
    ("x: float[N]", "float[]", {"attrs": "p: int[2] | a", "requires": 'p == ▸"b"'}, "`p` is one of a"),
]


@pytest.mark.parametrize(("inputs", "output", "keys", "cause"), MISTAKES, ids=[each[0] for each in MISTAKES])
def test_mistake(inputs, output, keys, cause):
    assert_reported("ops:\n" + op("f", inputs, f"y: {output}", "y = 1", **keys), cause)
