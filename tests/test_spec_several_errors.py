"""A file's independent mistakes are reported together, and nothing else is. ▸ marks each."""

import pickle
import re

import adjgen
import pytest
from adjgen.errors import MOST_MISTAKES
from adjgen.spec import read_module
from spec_text import op


def f(formula="y[i] = x[i]", inputs="x: float[N]", outputs="y: float[N]", name="f", **keys):
    return op(name, inputs, outputs, formula, **keys)


def spec(*ops, top=""):
    return f"{top}\nops:\n{''.join(ops)}"


SPECS = {
    "ops": spec(f("y[i] = ▸sqr(x[i])"), f(name="g"), f("y[i] = x[▸i + 1]", name="h"), f(name="▸my-op")),
    "names in one statement": spec(f("y[i] = ▸sqr(x[i]) + ▸tahn(▸z) + ▸w")),
    "one unknown name": spec(f("a = ▸eps\nb = eps\ny[i] = a + b + eps")),
    "statements that read a broken one": spec(f("a[i] = ▸sqr(x[i])\nb[j] = a[j]\ny[i] = b[i] + ▸x[i, i]")),
    "found by evaluating": spec(
        f("a[i] = x[i] * ▸(0.5 & 1)\nb[▸j] = 1\nc[i:N] = x[▸i / 2]\ny[i] = a[i] + b[i]").replace("▸(", "(▸")
    ),
    "subscripts": spec(f("y[i] = x[▸i + 1]\nz[i] = x[▸-1]", outputs="y: float[N]; z: float[N]")),
    "syntax": spec(f("a = ▸(1 +\nb = 2 ▸$ 3\nc = max(1,\n  2)\ny[i] = a + b + c + ▸d")),
    "a block": spec(f("▸for i in N:\n  t[i] = x[i]\ny[i] = t[i] + ▸u")),
    "no statement": spec(f("▸y[i] == x[i]")),
    "targets": spec(f("▸x[i] = 1\na = 1\n▸a = 2\ny[i] = a")),
    "a recurrence": spec(f("a[t:N] = h[t-1] if t > 0 else 0\nh[t] = ▸sqr(a[t])\ny[i] = h[i]")),
    "declarations": spec(
        f(
            "y[i] = a * x[i] * w[i] * b + H + ▸sqr(2)",
            "x: ▸float32[N]; w: ▸float[N] @Dif; ▸lambda: float[]",
            attrs="a: ▸str; b: int = ▸0.5; c: float = a",
            sizes="H: ▸N / 2; Q: H + 1",
            requires="H > 0; ▸M > 0",
        )
    ),
    "the sizes of an unreadable input": spec(f("y[i] = sum(x[i, k] for k in K)", "x: ▸float(N, K)")),
    "an output": spec(f("y[i] = x[i]\nz[i] = x[▸-1]", outputs="y: ▸int[N]; z: float[N]")),
    "misplaced marks": spec(f("y[i] = x[i] * w[i] * ▸v", "x: ▸@Diff float[N]; w: ▸@Diff float[N]")),
    "keys": spec(
        f("y[i] = a * C * ▸b", "x: float[N]; ▸x: float", **{"▸atrs": "a: float"})
        + "    ▸summary: Text.\n    order: ▸-1\n",
        top="▸constant:\n  C: 1",
    ),
    "a section of unknown meaning": spec(f("y[i] = a", **{"▸knobs": "a: float"}), f("y[i] = ▸a", name="g")),
    "constants and functions": spec(
        f("y[i] = B * g(x[i]) + h(1) + k(2) + p(1) + ▸D", "x: float[N]; w: float[B]"),
        top="constants:\n  A: ▸1 // 0\n  B: A + 1\n  C: ▸Z\n"
        "functions:\n  k(a): g(a)\n  g(a): ▸sqr(a)\n  h(a): a ▸a\n  p(a): ▸p(a)\n  q(a): a * A",
    ),
    "a callee's formula": spec(
        f("t = g(x)\ny[i] = t[i] + ▸z"), f("y = h(x)", name="g"), f("y[i] = x[▸i + 1]", name="h")
    ),
    "a callee's signature": spec(f("y = g(x, a=1)"), f(name="g", attrs="a: ▸str")),
    "a cycle of ops": spec(f("y = g(x)"), f("y = ▸f(x)", name="g")),
    "a view": spec(
        "  v:\n    inputs: {x: float @Diff}\n    attrs: {n: ▸float}\n    requires: [▸m > n]\n"
        "    outputs: {y: float}\n    view: |\n      a = ▸n / 2\n      y.shape = [a, ▸b]\n",
        f("y[i] = ▸z"),
    ),
    "joined lines": spec(f(inputs="x: ▸real[N]").replace("|", "▸>") + "      z = 1\n"),
}


def error_of(text):
    with pytest.raises(adjgen.SpecError) as caught:
        read_module(text.replace("▸", ""), "bad.yaml")
    return caught.value


@pytest.mark.parametrize("name", SPECS)
def test_exactly_the_marked_places_are_reported(name):
    marked = [
        (number, mark.start() + 1 - count)
        for number, line in enumerate(SPECS[name].split("\n"), 1)
        for count, mark in enumerate(re.finditer("▸", line))
    ]
    error = error_of(SPECS[name])
    assert [(each.location.line, each.location.column) for each in error.mistakes] == marked, str(error)


def test_the_error_is_the_first_mistake_and_prints_all():
    error = pickle.loads(pickle.dumps(error_of(spec(f("a = tahn(1)\ny[i] = xx[i]")))))
    assert (error.location.line, error.message) == (9, "unknown function `tahn`; did you mean `tanh`?")
    assert str(error).splitlines() == [
        "bad.yaml:9:11: unknown function `tahn`; did you mean `tanh`?",
        "          a = tahn(1)",
        "              ^",
        "bad.yaml:10:14: unknown name `xx`; did you mean `x`?",
        "          y[i] = xx[i]",
        "                 ^",
        "2 mistakes",
    ]


def test_reading_stops_after_many():
    error = error_of(spec(f("".join(f"t{n} = missing_{n}\n" for n in range(500)))))
    assert len(error.mistakes) == MOST_MISTAKES
    assert str(error).endswith("the rest was not read")


def test_reading_stops_at_a_limit():
    huge = f("t[a:4096, b:4096] = jn((a + b) % 2, 1)\ny[i] = t[0, 0]")
    error = error_of(spec(huge, huge.replace("f:", "g:")))
    assert ["unroll to at most" in each.message for each in error.mistakes] == [True]
