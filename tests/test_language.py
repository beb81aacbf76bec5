"""Every construct of the language, through the specs in `tests/specs/`, against the symbolic reference."""

import re

import numpy as np
import pytest
from adjgen import verify
from adjgen.verify.functions import FUNCTIONS, REDUCTIONS
from against_reference import TEST_SPECS, every_pass, expectation, ops_of

SPECS = sorted(TEST_SPECS.glob("*.yaml"))


def variants(pass_name):
    """`jvp` has no construct that the other passes lack, so it is spared the slowest compiler."""
    backends = ["cuda-host", "gpu"] if pass_name == "jvp" else ["cpu", "cuda-host", "gpu"]
    return [(backend, "float64") for backend in backends]


OP_NAMES = [name for path in SPECS for name in ops_of(path)]


def is_slow(path, op_name, pass_name, backend, dtype):
    """The ops take turns at compiling one of their passes for the CPU. The emulator runs them all."""
    return backend == "cpu" and pass_name != ("bwd", "bwd_bwd", "op")[OP_NAMES.index(op_name) % 3]


@pytest.mark.parametrize(
    ("path", "op", "switches", "pass_name", "backend", "dtype"), every_pass(SPECS, variants, is_slow)
)
def test_construct(load, path, op, switches, pass_name, dtype):
    expectation(op, switches, pass_name).check(getattr(load(path), op.name), np.dtype(dtype).type)


def test_the_specs_call_every_function():
    text = "".join(path.read_text(encoding="utf-8") for path in SPECS)
    assert {*FUNCTIONS, *REDUCTIONS} - set(re.findall(r"(\w+)\(", text)) == set()


@pytest.mark.parametrize("pass_name", ["op", "bwd"])
@pytest.mark.parametrize(
    ("spec", "op_name", "shapes", "attrs"),
    [
        ("reductions", "chosen_axis", {"x": (2, 3, 4), "weight": (4,)}, {}),
        ("reductions", "chosen_axis", {"x": (2, 3, 4), "weight": (3,)}, {"dim": 1}),
        ("reductions", "chosen_axis", {"x": (3,), "weight": (3,)}, {"dim": None}),
        ("reductions", "variance", {"x": (2, 3, 4)}, {"dim": (0, 2)}),
        ("reductions", "variance", {"x": (2, 3, 4)}, {"dim": (-1, 1)}),
        ("reductions", "variance", {"x": (2, 3, 2)}, {"dim": None}),
        ("elementwise", "textbook_spellings", {"a": (2, 1, 3), "x": (4, 1)}, {}),
        ("elementwise", "textbook_spellings", {"a": (), "x": (5,)}, {}),
        ("pairs", "linear", {"x": (2, 3), "weight": (3, 4)}, {}),
        ("recurrences", "both_directions", {"a": (4,), "b": (2, 4)}, {}),
        ("recurrences", "both_directions", {"a": (1,), "b": (1,), "start": (3,)}, {}),
        ("indexing", "pooling", {"x": (4, 5)}, {}),
        ("indexing", "pooling", {"x": (4, 5)}, {"window": 3, "stride": 1, "padding": 1}),
    ],
    ids=lambda value: re.sub(r"[ ']", "", str(value)),
)
def test_other_ways_to_call(load, spec, op_name, shapes, attrs, pass_name):
    """Axes, ranks, defaults and omitted inputs that the reference's own choice of a case leaves out."""
    path = TEST_SPECS / f"{spec}.yaml"
    random = np.random.default_rng(0)
    inputs = {name: np.asarray(random.uniform(-1, 1, shape)) for name, shape in shapes.items()}
    wanted = verify.expect(ops_of(path)[op_name], pass_name, verify.Case(inputs, attrs))
    wanted.check(getattr(load(path), op_name))
