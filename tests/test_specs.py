"""Every pass of every op in the library, against the symbolic reference. No op is named here."""

import itertools

import numpy as np
import pytest
from against_reference import LIBRARY, distinct_ops, every_pass, expectation


def variants(pass_name):
    """A derivative is slow to compile, so it gets one precision on the CPU and the other on the emulator."""
    if pass_name == "op":
        return itertools.product(["cpu", "cuda-host", "gpu"], ["float64", "float32"])
    # `jvp` is made of the same arithmetic as the other passes, so the emulator is enough for it.
    on_cpu = [] if pass_name == "jvp" else [("cpu", "float32")]
    return [*on_cpu, ("cuda-host", "float64"), ("gpu", "float64"), ("gpu", "float32")]


PASSES = every_pass(LIBRARY.rglob("*.yaml"), variants)


def test_the_library_was_found():
    assert PASSES


def test_only_an_op_with_the_same_text_is_left_out(tmp_path):
    texts = {
        "a": "ops: {first: {formula: y = C}}",
        "b": "ops: {copy: {doc: Again., formula: y = C}, first: {formula: y = 2}}",
        "c": "{constants: {C: 3}, ops: {first: {formula: y = C}}}",
    }
    for name, text in texts.items():
        (tmp_path / name).write_text(text)
    assert distinct_ops(tmp_path.iterdir()) == [(tmp_path / name, "first") for name in texts]


@pytest.mark.parametrize(("path", "op", "switches", "pass_name", "backend", "dtype"), PASSES)
def test_pass(load, path, op, switches, pass_name, dtype):
    expectation(op, switches, pass_name).check(getattr(load(path), op.name), np.dtype(dtype).type)
