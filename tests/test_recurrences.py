"""Recurrences of every kind against a step-by-step evaluation, over enough steps to fill several chunks."""

import random
import sys
from textwrap import indent

import numpy as np
import pytest
import step_by_step
import torch
from against_torch import assert_matches_torch, normal

SHAPES = {"x": "..., T, D", "u": "..., T", "w": "D, D", "start": "..., D", "pick": "..., T, D"}
BEFORE = "before[t:T, d:D] = h[t-1, d] if t > 0 else start[d]\n"
# Far more states than inputs, so that they are replayed.
WIDE = "h[t:T, d:D, e:D] = tanh(w[d, e] * (h[t-1, d, e] if t > 0 else start[e]) + x[t, d])\n"

# The output's axes and the formula.
FORMULAS = {
    "scalar": ("T", "y[t] = sin(u[t]) * (y[t-1] if t > 0 else start[0]) + u[t]"),
    "filter": (
        "T",
        "y[t] = sum(u[t-k] for k in 3 if t >= k) + sum(w[0, k] * y[t-1-k] / 4 for k in 2 if t > k)",
    ),
    "linear_and_wide": (
        "T, D",
        "h[t:T, d:D, e:D] = sin(u[t] * w[d, e]) * (h[t-1, d, e] if t > 0 else start[e]) + x[t, d]\n"
        "y[t, d] = sum(h[t, d, e]**2 * x[t, e] for e in D)",
    ),
    "linear_pair_backwards": (
        "D",
        "p[t:T, d:D] = x[t, d] + (p[t+1, d] / 2 - sin(u[t]) * q[t+1, d] if t < T - 1 else 0)\n"
        "q[t:T, d:D] = (q[t+1, d] if t < T - 1 else start[d]) / 3 + p[t, d] / 4\n"
        "y[d] = sum(p[t, d] * q[t, d] for t in T) + p[0, d]",
    ),
    "delay_lines": (
        "T",
        "h[t:T, k:9] = u[t] / (k + 1) + (sin(h[t-1-k, (k + 1) % 9]) if t > k else 0)\n"
        "y[t] = sum(h[t, k] for k in 9)",
    ),
    "many_like_states": (
        "T",
        "h[t:T, k:12] = u[t] / (k + 1) + (sin(h[t-1, (k + 1) % 12]) if t > 0 else 0)\n"
        "y[t] = h[t, 3] * sum(h[t, k] for k in 12)",
    ),
    "peak_over_time": (
        "D",
        BEFORE + "mixed[t, d] = sum(w[d, e] * before[t, e] for e in D)\n"
        "h[t:T, d:D] = sin(u[t] + mixed[t, d] * before[t, d] / 3)\n"
        "y[d] = max(h[t, d] * mixed[t, d] + start[d] for t in T)",
    ),
    "far_back": (
        "D",
        "h[t:T, d:D] = sin(u[t] * start[d] + (h[t-9, d] if t > 8 else 0))\ny[d] = sum(h[t, d] for t in T)",
    ),
    "backwards": ("T, D", "y[t, d] = tanh(x[t, d] + w[d, d] * (y[t+1, d] if t < T - 1 else start[d]))"),
    "wide": ("T, D", WIDE + "y[t, d] = sum(h[t, d, e] * x[t, e] for e in D)"),
    "last_step": ("D, D", WIDE + "y[d, e] = h[T - 1, d, e]"),
    "picked_step": ("D, D", WIDE + "y[d, e] = h[pick[0, 0] * 7 % T, d, e]"),
    "later_steps": ("T - 1", WIDE + "y[s] = sum(h[s + 1, d, e] * h[s, e, d] for d in D for e in D)"),
    "both_neighbours": (
        "T",
        WIDE + "y[t] = sum(h[t, d, 0] * h[t+1, d, 1] * h[t-1, 0, d] for d in D if 0 < t < T - 1)",
    ),
    "normalised_over_time": (
        "T, D",
        WIDE + "total[d, e] = logsumexp(h[t, d, e] for t in T)\n"
        "y[t, d] = sum(exp(h[t, d, e] - total[d, e]) for e in D)",
    ),
    "there_and_back": (
        "D",
        WIDE + "g[t:T, d:D, e:D] = sin(h[t, d, e] + (g[t+1, d, e] / 2 if t < T - 1 else 0))\n"
        "y[d] = sum(g[t, d, e] * h[t, d, e] for t in T for e in D)",
    ),
    "mixing": (
        "T, D",
        BEFORE + "h[t, d] = tanh(x[t, d] + sum(w[d, e] * before[t, e] for e in D) / 2)\ny[t, d] = h[t, d]",
    ),
    "mixing_replayed": (
        "D",
        BEFORE + "h[t:T, d:D] = tanh(u[t] + sum(w[d, e] * before[t, e] for e in D) / 2)\ny[d] = h[T - 1, d]",
    ),
    "matrix_state": (
        "T",
        "h[t:T, d:D, e:D] = tanh(x[t, d] + sum(w[d, f] * (h[t-1, f, e] if t > 0 else w[f, e]) for f in D))\n"
        "y[t] = sum(h[t, d, d] for d in D)",
    ),
    "stencil": (
        "D",
        BEFORE
        + "h[t:T, d:D] = sin(u[t] + before[t, (d + 1) % D] / 2 - (before[t, d-1] / 3 if d > 0 else 0))\n"
        "y[d] = h[T - 1, d]",
    ),
    "picked_state": (
        "D",
        BEFORE + "h[t:T, d:D] = sin(u[t] + before[t, pick[t, d]] / 2)\ny[d] = sum(h[t, d] for t in T)",
    ),
    "best_path": (
        "D",
        BEFORE
        + "h[t:T, d:D] = u[t] * start[d] + max(before[t, e] + w[e, d] * u[t] for e in D)\ny[d] = h[T - 1, d]",
    ),
    "two_dimensions": (
        "D",
        "h[t:T, d:D] = sin(u[t] + (h[t-1, d] / 2 if t > 0 else start[d]) + (h[t, d-1] / 3 if d > 0 else 0))\n"
        "y[d] = h[T - 1, d]",
    ),
    "two_times": (
        "T, D",
        "h[t, d] = sin(x[t, d] + (h[t-1, d] / 2 if t > 0 else 0))\n"
        "y[t, d] = sin(h[t, d] + (y[t, d-1] if d > 0 else 0))",
    ),
    "all_pairs": (
        "T",
        "h[t] = sin(u[t] + (h[t-1] if t > 0 else 0))\ny[t] = sum(cos(h[t] - h[s]) for s in T)",
    ),
    "counted": (
        "T",
        "count[t] = (count[t-1] if t > 0 else 0) + (1 if u[t] > 0 else 0)\n"
        "y[t] = sin(start[count[t] % D] + (y[t-1] if t > 0 and u[t] > -1 else 0))",
    ),
}


def check(load, axes, formula, batch, steps, width):
    used = [name for name in SHAPES if f"{name}[" in formula.replace("max[", "")]
    inputs = [f"{name}: {'int' if name == 'pick' else 'float'}[{SHAPES[name]}]" for name in used]
    inputs = [each + " @Diff" * ("float" in each) for each in inputs] + ["sizes: float[T, D]"]
    body = "\n".join(
        ["inputs:", indent("\n".join(inputs), "  "), "outputs:", f"  y: float[..., {axes}]", "formula: |"]
    )
    op = load("ops:\n  op:\n" + indent(f"{body}\n{indent(formula, '  ')}", "    ")).op

    sizes = {"T": steps, "D": width}
    shapes = {name: eval(SHAPES[name].replace("...", str(batch)) + ",", sizes.copy()) for name in used}
    floats = normal(*(shapes[name] for name in used if name != "pick"))
    picks = [np.random.default_rng(0).integers(width, size=shapes[name]) for name in used if name == "pick"]

    def reference(*arrays):
        given, shape = dict(zip(used, arrays, strict=False)), eval(axes + ",", sizes.copy())
        items = [{n: a[item] if "..." in SHAPES[n] else a for n, a in given.items()} for item in range(batch)]
        # Keeps every input in the graph to second order, even where few steps leave it unread.
        nothing = 0 * sum(array.sin().sum() for array in arrays)
        return (
            torch.stack([step_by_step.evaluate(formula, each, sizes, "y", shape) for each in items]) + nothing
        )

    limit = sys.getrecursionlimit()
    sys.setrecursionlimit(10_000)
    try:
        assert_matches_torch(op, reference, floats, [*picks, np.zeros((steps, width))])
    finally:
        sys.setrecursionlimit(limit)


@pytest.mark.parametrize("name", FORMULAS)
@pytest.mark.parametrize(
    "backend",
    ["cuda-host", pytest.param("cpu", marks=pytest.mark.slow), pytest.param("gpu", marks=pytest.mark.gpu)],
)
def test_every_kind(load, name):
    for batch, steps, width in [(3, 35, 2), (1, 32, 3), (1, 2, 2)]:
        check(load, *FORMULAS[name], batch, steps, width)


def random_formula(seed):
    """Two or three states with any of the axes, which read one another at nearby steps."""
    draw = random.Random(seed)
    axes = [draw.choice([[], ["d"], ["d", "e"]]) for _ in range(draw.choice([2, 3]))]
    sides = [draw.choice("-+")] * 2 + [draw.choice("-+")]

    def read(number, known, shift):
        summed = [axis for axis in axes[number] if axis not in known or draw.random() < 0.2]
        at = [f"k{axis}" if axis in summed else axis for axis in axes[number]]
        value = f"h{number}[{', '.join([f't{shift}', *at])}]"
        value = f"mean({value} {' '.join(f'for k{axis} in D' for axis in summed)})" if summed else value
        return f"({value} if 0 <= t{shift} < T else 0.5)" if shift else value

    def given(known):
        return draw.choice(
            ["u[t]", *(f"x[t, {a}]" for a in known[:1]), *(f"start[{a}] * u[t]" for a in known)]
        )

    lines = []
    for number, known in enumerate(axes):
        terms = [read(number, known, f"{sides[number]}{draw.choice([1, 1, 2, 3])}"), given(known)]
        if number == 0 and draw.random() < 0.5:
            terms.append(read(1, known, f"{sides[0]}1"))
        if number:
            terms.append(
                read(number - 1, known, draw.choice(["", f"{sides[0]}1", *["-2", "+1"] * (number == 2)]))
            )
        function = draw.choice(["sin", "tanh", ""])
        target = ", ".join(["t:T", *(f"{axis}:D" for axis in known)])
        lines.append(f"h{number}[{target}] = {function}(({' + '.join(terms)}) * sin({given(known)}) / 3)")
    value = f"{read(len(axes) - 1, ['d'], '')} * {read(0, ['d'], draw.choice(['', '-1', '+1']))} + start[d]"
    if draw.random() < 0.5:
        return "T, D", "\n".join([*lines, f"y[t, d] = {value}"])
    return "D", "\n".join(
        [*lines, f"y[d] = sum({value} for t in T{draw.choice(['', ' if t < T - 4', ' if u[t] > 0'])})"]
    )


@pytest.mark.parametrize(
    "seed", [*range(4), *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(4, 200))]
)
@pytest.mark.parametrize("backend", ["cuda-host"])
def test_random_recurrences(load, seed):
    check(load, *random_formula(seed), 2, 35, 2)
