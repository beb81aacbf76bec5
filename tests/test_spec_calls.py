"""Calls of ops from formulas: against the formula written out, against PyTorch, and their mistakes."""

import re

import adjgen
import numpy as np
import pytest
import torch
import yaml
from adjgen.ir.nodes import Reduce, states_below, walk
from adjgen.locations import LIBRARY
from adjgen.spec import read_module
from against_torch import assert_matches_torch, normal
from spec_text import assert_reported, op
from torch.nn import functional

ROW = "x: float[..., L] @Diff"
CALLEES = (
    op("bounds", ROW, "low: float; high: float", "low = min(x[l] for l in L)\nhigh = max(x[l] for l in L)")
    + op("cumsum", ROW, "y: float[..., L]", "y[l] = x[l] + (y[l-1] if l > 0 else 0)")
    + op(
        "affine",
        "x: float @Diff; gain: float = 2; shift: float @Diff = 0",
        "y: float",
        'y = gain * x * (scale if mode == "up" else 1 / scale) + shift',
        attrs="scale: float = 3; mode: up | down = up",
    )
    + op(
        "bins",
        "x: float[..., L] @Diff; place: int[..., L]",
        "y: float[..., count]",
        "y[place[l]] += x[l]",
        attrs="count: int",
    )
    + op(
        "ranked",
        ROW,
        "y: float[..., L]",
        "rank[l:L] = rank[l-1] + (x[l] > 0) if l > 0 else 0\ny[l] = x[rank[l]] * x[l]",
    )
    + op("bessel", "x: float @Diff", "y: float", "y = jn(l, x)", attrs="l: int", requires="l in (0, 1)")
)
TOP = "constants:\n  UP: [0, 0, 1]\nfunctions:\n  area(a, b): linalg.det([[a, b], [-b, a]])\nops:\n"
INPUTS = {
    "u": "float[E, 3] @Diff",
    "v": "float[E, 3] @Diff",
    "F": "float[E, 3, 3] @Diff",
    "c": "float[3] @Diff",
    "X": "float[N, N] @Diff",
    "Y": "float[N, M] @Diff",
    "w": "float[N] @Diff",
    "z": "float[M] @Diff",
    "q": "float[E, 4] @Diff",
    "s": "float[..., N] @Diff",
    "src": "int[E]",
    "dst": "int[E]",
}
SIZES = {"E": 5, "N": 5, "M": 4, "...": 2}


def inputs_of(formula):
    return {name: each for name, each in INPUTS.items() if re.search(rf"\b{name}\b", formula)}


def spec(shape, formula, inputs=None, **keys):
    """The op `f`, which comes before its callees."""
    declared = "; ".join(f"{name}: {each}" for name, each in (inputs or inputs_of(formula)).items())
    return TOP + op("f", declared, f"y: float[{shape}]", formula, **keys) + CALLEES


def first_op(text):
    return read_module(text, "good.yaml").ops[0]


CROSS = "[{a}1]*{b}2] - {a}2]*{b}1], {a}2]*{b}0] - {a}0]*{b}2], {a}0]*{b}1] - {a}1]*{b}0]]"
U_CROSS_V = CROSS.format(a="u[e, ", b="v[e, ")
SPELLED_OUT = [
    (
        "E",
        "y[e] = linalg.det(F[e])",
        "y[e] = (F[e,0,0] * (F[e,1,1]*F[e,2,2] - F[e,1,2]*F[e,2,1])\n"
        "      - F[e,0,1] * (F[e,1,0]*F[e,2,2] - F[e,1,2]*F[e,2,0])\n"
        "      + F[e,0,2] * (F[e,1,0]*F[e,2,1] - F[e,1,1]*F[e,2,0]))",
    ),
    ("E, 3", "y[e] = linalg.cross(u[e], v[e])", f"y[e] = {U_CROSS_V}"),
    ("E, 3", "y = linalg.cross(b=v, a=u)", f"y[e] = {U_CROSS_V}"),
    ("E, 3", "t[e, k] = linalg.cross(u[e], v[e])[k]\ny[e, k] = t[e, k]", f"y[e] = {U_CROSS_V}"),
    ("E, 3", "y[dst[e]] += linalg.cross(u[e], c)", "y[dst[e]] += " + CROSS.format(a="u[e, ", b="c[")),
    ("E, 3", "y[e] = linalg.cross(u[e], UP)", "y[e] = [u[e, 1], -u[e, 0], 0]"),
    ("3", "y = -2 * linalg.unit(c)", "y[i] = -2 * (c[i] / norm(c[k] for k in 3))"),
    (
        "E, 3",
        "y[e] = linalg.unit(u[dst[e]] - u[src[e]])",
        "d[e, k:3] = u[dst[e], k] - u[src[e], k]\ny[e, i] = d[e, i] / norm(d[e, k] for k in 3)",
    ),
    ("E", "y[e] = area(u[e, 0], u[e, 1])", "y[e] = u[e, 0]*u[e, 0] - u[e, 1] * -u[e, 1]"),
    ("N", "y[i] = linalg.dot(X[i], w)", "y[i] = sum(X[i, j] * w[j] for j in N)"),
    ("N", "y = tensor.matmul(w, X)", "y[i] = sum(w[j] * X[j, i] for j in N)"),
    ("N, N", "y = tensor.matmul(X, X)", "y[i, j] = sum(X[i, k] * X[k, j] for k in N)"),
    ("N", "y = tensor.sum(X, dim=0)", "y[j] = sum(X[i, j] for i in N)"),
    ("N", "y = sum(tensor.abs(X[i]) for i in N)", "y[j] = sum(abs(X[i, j]) for i in N)"),
    ("..., N", "y = s - tensor.mean(s)", "y[i] = s[i] - mean(s[j] for j in N)"),
    ("E, N", "y = tensor.gather(X, src)", "y[e, j] = X[src[e], j]"),
    ("N", "y = affine(w)", "y[i] = 2 * w[i] * 3"),
    ("N", "y = affine(w, None, w[0], mode='down', scale=N)", "y[i] = 2 * w[i] * (1 / N) + w[0]"),
    ("N", "y[i] = affine(1, w[i], scale=i)", "y[i] = stop_gradient(w[i]) * i"),
    ("N", "y = tensor.elementwise.gelu(w, 'none')", "y[i] = w[i] * (1 + erf(w[i] / sqrt(2))) / 2"),
    ("20", "y[l] = bessel(c[0], l % 2)", "y[l] = jn(l % 2, c[0])"),
    ("N", "_, b = bounds(Y)\ny[i] = b[i]", "y[i] = max(Y[i, m] for m in M)"),
    (
        "N",
        "a[i], b[i] = bounds(X[i])\ny = b - a + 0 * bounds(w).low",
        "y[i] = max(X[i, j] for j in N) - min(X[i, j] for j in N)",
    ),
]


@pytest.mark.parametrize(("shape", "called", "written"), SPELLED_OUT, ids=[each[1] for each in SPELLED_OUT])
def test_a_call_is_the_formula_written_out(shape, called, written):
    first, second = (first_op(spec(shape, each, inputs_of(called))) for each in (called, written))
    assert first.forward.roots == second.forward.roots
    assert {each.failure for each in first.forward.checks} == {each.failure for each in second.forward.checks}
    assert not first.requires


@pytest.mark.parametrize("path", sorted(LIBRARY.rglob("*.yaml")), ids=lambda path: path.stem)
def test_an_op_that_only_calls_another_is_that_op(path):
    def summary(op):
        bodies = [state.body for state in states_below(op.forward.roots)]
        return [[node.digest for node in nodes] for nodes in (op.forward.roots, bodies)]

    document = yaml.safe_load(path.read_text(encoding="utf-8"))
    module = ".".join(path.relative_to(LIBRARY).with_suffix("").parts)
    for name, fields in document["ops"].items():
        if "formula" in fields:
            arguments = ", ".join([*fields["inputs"], *fields.get("attrs", ())])
            fields["formula"] = f"{', '.join(fields['outputs'])} = {module}.{name}({arguments})"
    callers = read_module(yaml.safe_dump(document, sort_keys=False, width=1000), "callers.yaml").ops
    for caller, callee in zip(callers, read_module(path.read_bytes(), path.name).ops, strict=True):
        assert summary(caller) == summary(callee), caller.name


def test_nested_calls_on_small_matrices_leave_no_loop():
    square = op("square", "a: float[N, N]", "y: float[N, N]", "y = tensor.matmul(a, linalg.inv(a) + a)")
    roots = first_op(
        spec("E, 3, 3", "y[e] = tensor.matmul(F[e], square(square(F[e])))") + square
    ).forward.roots
    assert len(roots) == 9
    assert not any(isinstance(node, Reduce) for node in walk(roots))


def test_a_callee_sees_its_own_file_and_a_function_hides_an_op():
    top = "functions:\n  sigmoid(a): a\nops:\n"
    ops = op("exp", "x: float", "y: float", "y = exp(tensor.sigmoid(x)) + sigmoid(x)")
    plain = op("f", "x: float", "y: float", "y = exp(1 / (1 + exp(-x))) + x")
    assert first_op(top + ops).forward.roots == first_op("ops:\n" + plain).forward.roots


def test_an_op_takes_the_call_that_a_built_in_of_its_name_cannot():
    norm = op("norm", ROW, "y: float", "y = norm(x[l] + 1 for l in L)")
    called, written = (
        first_op(spec("", each) + norm) for each in ("y = norm(w)", "y = norm(w[i] + 1 for i in N)")
    )
    assert called.forward.roots == written.forward.roots


def test_an_axis_attr_and_a_choice_are_passed_on():
    def roots(formula):
        keys = {"attrs": "dim: axis(N) = -1; way: down | up"}
        return first_op(spec("..., N", formula, inputs_of("s"), **keys)).forward.roots

    assert roots("y = s * tensor.sum(s, dim)") == roots("y[i] = s[i] * sum(s[j] for j in N)")
    assert roots("y = affine(s, mode=way)") == roots("y = affine(s, mode='up' if way != 'down' else 'down')")


def test_a_module_knows_the_library_files_that_it_needs():
    files = read_module(spec("", "y = linalg.dot(w, tensor.add(w, w))"), "good.yaml").library_files
    assert files == {LIBRARY / "linalg.yaml", LIBRARY / "tensor" / "arithmetic.yaml"}


def quaternion_scan(q):
    steps = [q[0]]
    for b in q[1:]:
        a = steps[-1]
        vector = a[0] * b[1:] + b[0] * a[1:] + torch.linalg.cross(a[1:], b[1:])
        steps.append(torch.cat([(a[0] * b[0] - a[1:] @ b[1:])[None], vector]))
    return torch.stack(steps)


def iterated(step, rows):
    steps = [rows[0]]
    for row in rows[1:]:
        steps.append(step(steps[-1], row))
    return torch.stack(steps)


def slow(*case):
    return pytest.param(*case, marks=pytest.mark.slow)


AGAINST_TORCH = [
    (
        "N, N",
        "y = tensor.matmul(tensor.softmax(X, dim=0), tensor.matmul(X, X) + linalg.outer(w, w))",
        lambda X, w: X.softmax(0) @ (X @ X + w.outer(w)),
    ),
    (
        "E, 4",
        "h[t] = linalg.quaternion_multiply(h[t-1], q[t]) if t > 0 else q[0]\ny[t, k] = h[t, k]",
        quaternion_scan,
    ),
    (
        "N, N",
        "y[i] = cumsum(X[i-1]**2) if i > 0 else 0 * w",
        lambda X, w: torch.cat([0 * w[None] ** 3, (X[:-1] ** 2).cumsum(1)]),
    ),
    slow(
        "N, N",
        "h[t:N] = tanh(tensor.matmul(X, h[t-1]) + X[t]) if t > 0 else X[0]\ny[t, i] = h[t, i]",
        lambda X: iterated(lambda h, x: torch.tanh(X @ h + x), X),
    ),
    slow(
        "N, N",
        "y[t, i] = sin(linalg.dot(X[i], y[t-1])) if t > 0 else X[0, i]",
        lambda X: iterated(lambda h, _: torch.sin(X @ h), X),
    ),
    slow(
        "E",
        "y[e] = linalg.dot(linalg.cross(u[e], v[e]), linalg.solve(F[e], [1, c[0], c[2]]))",
        lambda u, v, F, c: (
            torch.linalg.cross(u, v) * (F.inverse() @ torch.stack([c[1] * 0 + 1, c[0], c[2]]))
        ).sum(1),
    ),
    slow(
        "E, 3",
        "y[dst[e]] += linalg.cross(linalg.unit(u[e] - c), v[src[e]])",
        lambda u, v, c, src, dst: torch.zeros_like(u).index_add(
            0, dst, torch.linalg.cross(functional.normalize(u - c), v[src])
        ),
    ),
    slow(
        "",
        "y = tensor.variance(Y) + tensor.sum(F**3, (0, -1))[1]",
        lambda F, Y: Y.var(correction=0) + (F[:, 1] ** 3).sum(),
    ),
    slow("N, N", "y = cumsum(cumsum(X)**2)", lambda X: (X.cumsum(1) ** 2).cumsum(1)),
    slow("..., N, N", "y = cumsum(linalg.outer(s, w))**2", lambda w, s: (s[..., None] * w).cumsum(-1) ** 2),
    slow(
        "N, N",
        "y = ranked(X)",
        lambda X: X.gather(1, functional.pad((X[:, 1:] > 0).cumsum(1), (1, 0))) * X,
    ),
    slow(
        "3, E",
        "t[k, e] = u[e, k]**2\ny = bins(t, dst, E)**2",
        lambda u, dst: torch.zeros_like(u).index_add(0, dst, u**2).T ** 2,
    ),
    slow(
        "E, 3",
        "y[e] = tensor.softmax(u * c)[src[e]] * tensor.log_softmax(u, 0)[dst[e]]",
        lambda u, c, src, dst: (u * c).softmax(1)[src] * u.log_softmax(0)[dst],
    ),
    slow(
        "N, E, 2",
        "pair[e] = [src[e], dst[e]]\ny = tensor.gather(X, pair, dim=1)**2",
        lambda X, src, dst: X[:, torch.stack([src, dst], 1)] ** 2,
    ),
    slow(
        "N, M",
        "y = tensor.scaled_dot_product_attention(X, sin(X), Y, w, causal=True)",
        lambda X, Y, w: (X @ X.sin().T / 5**0.5 + w + torch.full((5, 5), -torch.inf).triu(1)).softmax(1) @ Y,
    ),
    slow(
        "1, (N + 1) // 2, (M + 1) // 2",
        "k = [[[[c[0], c[1]], [c[2], 1]]]]\n"
        "y = tensor.max_pool2d(tanh(tensor.conv2d([Y], k, padding='same')), 2, ceil_mode=True)",
        lambda c, Y: functional.max_pool2d(
            functional.conv2d(
                functional.pad(Y[None], (0, 1, 0, 1)), torch.cat([c, c[:1] ** 0]).view(1, 1, 2, 2)
            ).tanh(),
            2,
            ceil_mode=True,
        ),
    ),
    slow(
        "N",
        "y[i] = sum(linalg.dot(X[j], X[i]) for j in range(i + 1)) + max(bounds(X[j]).low for j in N)",
        lambda X: (X @ X.T).tril().sum(1) + X.amin(1).max(),
    ),
    slow(
        "E",
        "y[e] = sum(sin(linalg.dot(X[j], linalg.unit(w))) for j in range(src[e], N))",
        lambda X, w, src: (X @ w / w.norm()).sin().flip(0).cumsum(0).flip(0)[src],
    ),
]


@pytest.mark.parametrize("backend", ["cpu"])
@pytest.mark.parametrize(("shape", "formula", "function"), AGAINST_TORCH)
def test_against_pytorch(load, shape, formula, function):
    declared = inputs_of(formula).values()
    shapes = [re.search(r"\[(.*)\]", each)[1].split(", ") for each in declared if "float" in each]
    floats = normal(*([SIZES.get(size) or int(size) for size in each] for each in shapes))
    indices = [np.array([3, 0, 3, 1, 4]), np.array([1, 1, 2, 4, 0])][: len(declared) - len(floats)]
    assert_matches_torch(load(spec(shape, formula)).f, function, floats, indices)


def test_a_recurrence_is_kept_once_per_row_of_its_caller():
    (state,) = states_below(first_op(spec("N, N", "y[i] = cumsum(X[i])")).forward.roots)
    assert len(set(state.indices)) == 2


def test_what_a_callee_needs_is_required_of_the_caller():
    text = spec("N", "y = linalg.dot(w, z) * linalg.det(X) * tensor.abs(Y[0] + z)[0] * w")
    with pytest.raises(ValueError, match=r"`b.shape == \[..., N\]` is required by `linalg.dot`, but .*M = 2"):
        adjgen.loads(text).f(np.ones((3, 3)), np.ones((3, 2)), np.ones(3), np.ones(2))
    with pytest.raises(ValueError, match=r"`N in \(2, 3\)` is required by `linalg.det`, but N = 4 from `X`"):
        adjgen.loads(text).f(np.ones((4, 4)), np.ones((4, 4)), np.ones(4), np.ones(4))


def test_a_fault_in_a_callee_counts_only_where_it_is_called():
    inputs = {"x": "float[R, L]", "place": "int[R, L]", "used": "bool[R]"}
    f = adjgen.loads(spec("R, 2", "y[r] = bins(x[r], place[r], 2) if used[r] else 0", inputs)).f
    x, place = [[1.0, 2, 4], [1, 1, 1]], [[1, 0, 1], [0, 2, 0]]
    assert f(x, place, [True, False]).tolist() == [[2, 5], [0, 0]]
    with pytest.raises(IndexError, match=r"`place\[l\]` is out of range for `y`, in `bins`"):
        f(x, place, [True, True])


def chain(length, step, shape=""):
    def level(number, formula):
        return op(f"f{number}", f"x: float[{shape}]", f"y: float[{shape}]", formula)

    steps = [level(n, "y = " + step.replace("f(", f"f{n - 1}(")) for n in range(length, 0, -1)]
    return "ops:\n" + "".join(steps) + level(0, "y = tensor.sin(x)")


@pytest.mark.parametrize("shape", ["", "3", "N"])
def test_equal_calls_are_read_once(shape):
    assert len(read_module(chain(20, "f(2 * x) * f(x * 2)", shape), "good.yaml").ops) == 21


@pytest.mark.parametrize(
    ("text", "cause"),
    [(chain(40, "f(x + 1) * f(2 * x)"), "at most 4,000 calls"), (chain(150, "f(x)"), "100 deep")],
    ids=["wide", "deep"],
)
def test_a_chain_past_the_limits_is_refused(text, cause):
    with pytest.raises(adjgen.SpecError, match=cause):
        adjgen.loads(text)


MISTAKES = [
    ("y = ▸linalg.dott(w, w)", "`linalg` has no op `dott`; did you mean `dot`?"),
    ("y = ▸linear.dot(w, w)", "`linear` is not a module of `adjgen.ops`"),
    ("y = ▸cumsun(w)", "did you mean `cumsum`?"),
    ("y = ▸tensor.transpose(X)[0]", "`tensor.transpose` is a view"),
    ("y = ▸f(w)", "cannot be recursive, but these calls are: f → f"),
    ("y = ▸cumsum(w, w)", "takes at most 1 argument: x"),
    ("y = affine(w, ▸scal=1)", "has no argument `scal`; did you mean `scale`?"),
    ("y = affine(w, ▸x=w)", "is given `x` twice"),
    ("y[i] = w[i] if 1 else ▸bins(w, src)[i]", "needs the argument `count`"),
    ("y = ▸cumsum(None) + w", "needs the argument `x`"),
    ("y = cumsum(▸w.ndim * w)", "`ndim` is for the inputs in `requires`"),
    ("y = affine(▸*w)", "has no meaning"),
    ("y[i] = linalg.det(▸X[i])", "`a` must have shape [..., N, N], but `X[i]` has 1 axis"),
    ("y = w * tensor.softmax(▸w[0])", "but `w[0]` has 0 axes"),
    ("y = w * linalg.cross(c, ▸q[0])[0]", "required by `linalg.cross`, but the sizes 3 and 4 differ"),
    ("y = w * ▸linalg.det(linalg.outer(q[0], q[0]))", "`N in (2, 3)` is required by `linalg.det`"),
    ("y = w * tensor.sum(▸c + q[0])", "the sizes 3 and 4 differ"),
    ("▸y = linalg.dot(w, w)", "`y` has 1 axis, but this statement gives it 0"),
    ("▸y[i] = linalg.unit(X[i])", "`y` has 1 axis, but this statement gives it 2"),
    ("y[i] = w[▸cumsum(w) > 0]", "one value is needed"),
    ("y[i] = ▸cumsum(w)[i, i]", "`cumsum(w)` takes 1 subscript but has 2"),
    ("y[i] = w[i] * linalg.unit(c)[▸3]", "out of range for `linalg.unit(c)`"),
    ("y = ▸bounds(X)", "pick an output, as in `bounds(...).low`"),
    ("y = ▸bounds(X).top", "no output `top`"),
    ("▸y, a, b = bounds(X)", "`bounds` has 2 outputs: low, high"),
    ("y = affine(w, scale=▸w[0])", "cannot depend on an array"),
    ("y = affine(w, mode=▸'left')", "must be one of 'up', 'down'"),
    ("y = bins(w, ▸w, N)", "`place` must hold integers"),
    ("y = bins(w, src, ▸1.5)", "`count` must be an integer"),
    ("y[i] = ▸bins(w, src, i)[0]", "cannot depend on an index"),
    ("y = tensor.softmax(w, ▸N)", "known at build time"),
    ("y = ▸tensor.softmax(w, 1)", "`dim` must be from -1 to 0"),
    ("y = tensor.max_pool2d([X], ▸(1, 1, 1))[0, 0]", "an int or 2 ints"),
    ("y[i] = sum(▸cumsum(X[j])[i] for j in range(src[0]) if 0 <= j < N)", "a range that an array decides"),
]


@pytest.mark.parametrize(("formula", "cause"), MISTAKES, ids=[cause for _, cause in MISTAKES])
def test_mistake(formula, cause):
    assert_reported(spec("N", formula), cause)


def test_a_cycle_through_other_ops_and_functions_is_located():
    ops = op("a", "x: float", "y: float", "y = ▸b(x)") + op("b", "x: float", "y: float", "y = twice(x)")
    assert_reported("functions:\n  twice(x): 2 * a(x)\nops:\n" + ops, "these calls are: b → a → b")


def test_only_a_formula_can_call_an_op():
    assert_reported(spec("int(▸linalg.dot(UP, UP))", "y[i] = w[i]"), "only a formula")
