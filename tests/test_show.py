"""`adjgen show`, and the mathematics that an op displays in a notebook."""

import re
from pathlib import Path

import adjgen
import numpy as np
import pytest
from adjgen import verify
from adjgen.commands import main
from adjgen.emit.latex import aligned
from click.testing import CliRunner
from spec_text import op

OPS = {
    "normalise": (
        "x: float[D] @Diff; w: float[D] @Diff",
        "y: float[D]",
        "scale = rsqrt(mean(x[d]**2 for d in D) + 1 / 3)\ny[d] = x[d] * scale / w[d] - (w[d] - pi)",
    ),
    "functions": (
        "x: float[D] @Diff",
        "y: float[D]",
        "y[d] = -tanh(-x[d]) * sigmoid(x[d] - 1) + (jn(2, x[d]) if not x[d] < 0 else sinc(x[d])**-2)",
    ),
    "graph": (
        "x: float[N] @Diff; src: int[E]; dst: int[E]",
        "y: float[N]",
        "top[n:N] = logsumexp(x[src[e]] for e in E if dst[e] == n)\ny[src[e]] += top[dst[e]] * (e % 2 + 1)",
    ),
    "scan": (
        "x: float[T] @Diff; a: float[] @Diff",
        "h: float[T]",
        "h[t] = sin(x[t] + a * (h[t-1] if t > 0 else 1))",
    ),
    "window": (
        "x: float[L] @Diff; w: float[K] @Diff",
        "y: float[L - K + 1]",
        "y[o] = max(x[o + k] * w[k] for k in K)",
    ),
}
SPEC = "ops:\n" + "".join(op(name, *parts) for name, parts in OPS.items())


@pytest.fixture(autouse=True)
def specs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("specs").mkdir()
    Path("specs/own.yaml").write_text(SPEC)


def show(*arguments, status=0):
    result = CliRunner().invoke(main, ["show", "specs", *arguments], catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result.output


def as_spec(name, printed):
    """An op whose formula is the printed `bwd`, with the ranges of its heading put on the left sides."""
    heading, *lines = printed.split("\n\n")[1].splitlines()
    ranges = dict(re.findall(r"for (\w+) in (.*?)(?= for |:$)", heading))
    rows = []
    for left, right in (line.strip().split(" = ", 1) for line in lines):
        rows.append(
            re.sub(r"\w+(?=[],])", lambda index: f"{index[0]}:{ranges[index[0]]}", left) + " = " + right
        )
    inputs, output, _ = OPS[name]
    gradients = [f"d_{each.removesuffix(' @Diff')}" for each in inputs.split("; ") if "@Diff" in each]
    return "ops:\n" + op("bwd", f"{inputs}; d_{output}", "; ".join(gradients), "\n".join(rows))


@pytest.mark.parametrize("name", OPS)
def test_the_printed_gradient_is_the_gradient(name):
    original = verify.read_ops(SPEC)[name]
    expectation = verify.expect(original, "bwd", verify.find_case(original))
    printed = verify.read_ops(as_spec(name, show(name, "--pass", "bwd")))["bwd"]
    inputs = {**expectation.case.inputs, f"d_{next(iter(original.outputs))}": expectation.incoming[0]}
    for got, right in zip(
        verify.expected(printed, "op", verify.Case(inputs)), expectation.results, strict=True
    ):
        np.testing.assert_allclose(got, right, rtol=1e-8, atol=1e-9)


def test_every_pass_has_the_specs_names_and_its_costs():
    printed = show("own.normalise", "D=1000", "--dtype", "float64")
    assert re.findall(r"(?m)^(\w+) for d in D:$", printed) == ["forward", "bwd", "bwd_bwd", "jvp"]
    assert printed.count("    scale = rsqrt(") == 4
    # 8 kB for each argument and result.
    assert re.findall(r"at least (\d+) kB", printed) == ["24", "40", "64", "40"]


def test_a_product_costs_a_step_for_each_term():
    matmul = op(
        "matmul",
        "a: float[..., M, K]; b: float[K, N]",
        "y: float[..., M, N]",
        "y[m, n] = sum(a[m, k] * b[k, n] for k in K)",
    )
    Path("specs/more.yaml").write_text("ops:\n" + matmul)
    total = show("matmul", "batch=2,5", "M=1000", "K=1000", "N=1000").splitlines()[-1]
    assert re.search(r"\(at least 84 MB\), 10(\.\d)? G operations", total)


def test_an_array_that_a_switch_rules_out_is_not_moved():
    text = op(
        "f",
        "a: float[N]; b: float[N]",
        "y: float[N]",
        "y[i] = a[i] + (b[i] if both else 0)",
        attrs="both: bool",
    )
    Path("specs/more.yaml").write_text("ops:\n" + text)
    assert "8 kB moved (at least 8 kB)" in show("f", "N=1000", "both=false")
    assert "12 kB moved (at least 12 kB)" in show("f", "N=1000", "both=true")


def test_a_size_may_be_called_batch():
    Path("specs/more.yaml").write_text("ops:\n" + op("f", "x: float[..., batch]", "y: float", "y = x[0]"))
    assert show("f", "batch=5", "...=2,3").startswith("f in float32 with batch=5 ...=2,3\n")


def test_open_sizes_suit_the_op():
    keys = {"requires": "H % G == 0; A == 3 * B; G > 4", "attrs": "n: int; mode: up | down"}
    Path("specs/more.yaml").write_text(
        "ops:\n" + op("odd", "x: float[H, G, A, B]", "y: float[n]", "y[i] = i", **keys)
    )
    sizes = {name: int(size) for name, size in re.findall(r"(\w+)=(\d+)", show("odd", "G=7"))}
    assert sizes["G"] == 7 and sizes["H"] % 7 == 0 and sizes["A"] == 3 * sizes["B"] > 12 and sizes["n"] > 4


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["scna"], "specs has no op `scna`; did you mean `scan`?"),
        (["window"], "`window` could be more.window or own.window"),
        (["scan", "--pass", "back"], "it has forward, bwd, bwd_bwd, jvp"),
        (["scan", "N=3"], "`N=3` must be NAME=VALUE for a size or attr; the names are T"),
        (["scan", "T=-1"], "`T` is a size, so it cannot be -1"),
        (["own.window", "L=2", "K=9"], "must not be negative"),
    ],
)
def test_a_wrong_command_is_explained(arguments, message):
    Path("specs/more.yaml").write_text("ops:\n" + op("window", *OPS["window"]))
    assert message in show(*arguments, status=1)


def test_latex_is_only_comments_and_equations():
    assert show("scan", "T=5", "--latex", "--pass", "forward").splitlines() == [
        "% scan in float32 with T=5",
        "",
        "% forward",
        r"\[",
        r"\begin{aligned}",
        r"h_{t} &= \operatorname{sin}\left(a \, \left(\begin{cases} h_{t - 1} & \text{if } t \gt 0 \\"
        r" 1 & \text{otherwise} \end{cases}\right) + x_{t}\right)",
        r"\end{aligned}",
        r"\]",
    ]


@pytest.mark.parametrize(
    ("formula", "latex"),
    [
        ("y = a - (b - c) * -d", r"y &= a - \left(b - c\right) \, \left(-d\right)"),
        ("y = (a / b)^2 * 3", r"y &= {\left(\frac{a}{b}\right)}^{2} \cdot 3"),
        ("y = sum(x[k] for k in K) * θ", r"y &= \left(\sum_{k \lt K} x_{k}\right) \, \theta"),
        ("y = max(a + k for k in range(1, n))", r"y &= \max_{1 \le k \lt n} \left(a + k\right)"),
        ("d_y[p[e]:N] += 1e-6", r"\mathrm{d\_y}_{p_{e}} &\mathrel{+}= 10^{-6}"),
        (
            "y = (i + 1) % n + sqrt(abs(a))",
            r"y &= \left(\left(i + 1\right) \bmod n\right) + \sqrt{\left|a\right|}",
        ),
        (r"y = m == '$}\\x<'", r"y &= m = \mathtt{~~~x~}"),
    ],
)
def test_latex_keeps_the_meaning(formula, latex):
    assert aligned(formula).splitlines()[1] == latex


def test_an_op_displays_its_formula():
    module = adjgen.loads("ops:\n" + op("f", "x: float", "y: float", "u = x^2  # a note\ny = 1 / u"))
    assert (
        module.f._repr_latex_()
        == "$$\\begin{aligned}\nu &= {x}^{2} \\\\\ny &= \\frac{1}{u}\n\\end{aligned}$$"
    )
