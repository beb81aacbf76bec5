"""`adjgen verify` and `adjgen bench`, and the hints that they follow."""

import re

import adjgen
import numpy as np
import pytest
from adjgen.commands import main
from adjgen.inspection.arguments import draw_inputs
from adjgen.inspection.workload import find_workload
from adjgen.spec import read_module
from click.testing import CliRunner
from spec_text import assert_reported, op

# Only a narrow band of large values has a logarithm.
NARROW = (
    op("narrow", "x: float[N] @Diff", "y: float[N]", "y[i] = log(x[i] - 40) + log(41 - x[i])")
    + "    order: 1\n"
)
HINTS = "    hints:\n      x: between(40.2, 40.8)\n"
VIEW = "  flip:\n    inputs: {x: float @Diff}\n    outputs: {y: float}\n    view: y.axes = x.axes[::-1]\n"


def run(tmp_path, text, command, *arguments):
    path = tmp_path / "own.yaml"
    path.write_text("ops:\n" + text)
    result = CliRunner().invoke(main, [command, str(path), *arguments], catch_exceptions=False)
    return result.exit_code, result.output


def cells(output):
    """Those of the CPU, by pass."""
    rows = (re.split(r"  +", line) for line in output.splitlines() if re.match(r"own\.\w+  ", line))
    return {row[1]: row[2:4] for row in rows}


def test_a_right_op_passes_with_the_errors_of_its_precision(tmp_path):
    status, output = run(tmp_path, NARROW + HINTS, "verify")
    assert (status, output.splitlines()[-1]) == (0, "1 op passed, 0 wrong, 0 not checked")
    assert list(cells(output)) == ["forward", "bwd", "jvp"]
    assert all(
        float(double) < 1e-14 and 1e-10 < float(single) < 1e-5 for double, single in cells(output).values()
    )


def test_a_wrong_pass_fails(tmp_path, monkeypatch):
    (path := tmp_path / "own.yaml").write_text("ops:\n" + NARROW + HINTS)
    kind = type(adjgen.load(path).narrow)
    right = kind.jvp
    monkeypatch.setattr(kind, "jvp", lambda *arguments: right(*arguments) * (1 + 1e-9))
    status, output = run(tmp_path, NARROW + HINTS, "verify")
    assert (status, output.splitlines()[-1]) == (1, "0 ops passed, 1 wrong, 0 not checked")
    assert [cell.startswith("WRONG") for row in cells(output).values() for cell in row] == [0, 0, 0, 0, 1, 0]
    assert "own.narrow is wrong on cpu, float64" in output


@pytest.mark.parametrize(
    ("text", "arguments", "reason"),
    [
        (NARROW + "    requires: [N == 97]\n", [], "give the op `hints`"),
        (NARROW + HINTS, ["--timeout", "0.001"], "raise --timeout"),
        (NARROW + HINTS + VIEW, ["--op", "flip"], "does not cover views"),
    ],
    ids=["no domain", "out of time", "a view"],
)
def test_what_was_not_checked_does_not_pass(tmp_path, text, arguments, reason):
    status, output = run(tmp_path, text, "verify", *arguments)
    assert (status, output.splitlines()[-1]) == (3, "0 ops passed, 0 wrong, 1 not checked")
    assert {cell for row in cells(output).values() for cell in row} == {"not checked"}
    assert reason in output


def test_each_switch_and_listed_value_is_tried(tmp_path):
    keys = {"attrs": "mode: a | b | c; flag: bool", "requires": "N in (2, 3); M == 97"}
    text = op("f", "x: float[N, M]", "y: float[]", "y = x[0, 0]", **keys)
    _, output = run(tmp_path, text, "verify", "--timeout", "0.001")
    tried = re.findall(r"with mode=(\w), with flag=(\w+), with N=(\d)", output)
    assert list(map(set, zip(*tried, strict=True))) == [{"a", "b", "c"}, {"False", "True"}, {"2", "3"}]


def test_bench_times_each_pass(tmp_path):
    status, output = run(tmp_path, NARROW + HINTS, "bench", "narrow", "N=1000")
    heading, _, *rows = (re.split(r"  +", line) for line in output.splitlines())
    assert (status, heading) == (0, ["narrow on cpu in float32 with N=1000"])
    assert [(row[0], row[2]) for row in rows] == [("forward", "8 kB"), ("bwd", "12 kB"), ("jvp", "12 kB")]


def test_bench_refuses_to_time_nan(tmp_path):
    status, output = run(tmp_path, NARROW, "bench", "narrow", "N=1000")
    assert status == 1 and "not finite with random inputs; say in the op's `hints`" in output


def drawn(text, *settings):
    (read,) = read_module(text, "own.yaml").ops
    return draw_inputs(find_workload(read, settings), (0, 1), "float32")


def test_index_arrays_span_what_they_index():
    inputs = "x: float[C]; column: int[Z]; offsets: int[R + 1]; group: int[R]"
    formula = (
        "row[r:R] = sum(x[2 * column[k] + 1] for k in range(offsets[r], offsets[r + 1]))\n"
        "y[g] = max(row[r] for r in R if group[r] == g)"
    )
    text = "ops:\n" + op("f", inputs, "y: float[groups]", formula, attrs="groups: int")
    _, column, offsets, group = drawn(text, "C=10", "Z=100", "R=2000", "groups=7")
    assert (set(column), set(group)) == (set(range(5)), set(range(7)))
    assert (offsets[0], offsets[-1]) == (0, 100) and (np.diff(offsets) >= 0).all()


def hinted(hints):
    inputs = "a: float[..., N, N]; k: int[M, 2]"
    return "ops:\n" + op(
        "f", inputs, "y: float", "y = a[0, 0] * k[0, 0]", attrs="step: int[2]; mode: up | down", hints=hints
    )


def test_a_list_fixes_sizes_and_is_repeated_over_the_batch():
    text = hinted("a: [[2, pi], [1, 3]]; k: between(-3, -2); step: [1, 2]; mode: down")
    a, k = drawn(text, "batch=3", "M=50")
    assert a.tolist() == [[[2, np.float32(np.pi)], [1, 3]]] * 3 and set(k.flat) == {-3, -2}
    assert read_module(text, "own.yaml").ops[0].hints.attributes == {"step": (1, 2), "mode": "down"}


@pytest.mark.parametrize(
    ("hints", "cause"),
    [
        ("▸stpe: 1", "did you mean `step`?"),
        ("N: ▸0", "a positive integer"),
        ("a: ▸between(2, 1)", "`between(low, high)`"),
        ("k: ▸[0.5, 1]", "must hold integers"),
        ("k: ▸[1, 2, 3]", "an axis of 2 where this has 3"),
        ("N: 3; a: ▸[1, 2]", "an earlier hint makes it 3"),
        ("mode: ▸left", "not one of up, down"),
        ("step: ▸N", "known at build time"),
    ],
)
def test_a_wrong_hint_is_located(hints, cause):
    assert_reported(hinted(hints), cause)
