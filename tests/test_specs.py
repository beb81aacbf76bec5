"""Every pass of every op in the library, against the symbolic reference."""

import itertools

import numpy as np
import pytest
from against_reference import LIBRARY, distinct_ops, every_pass, expectation

# Their CPU kernels take longest to compile, and other tests hold those to PyTorch.
SLOW_TO_COMPILE = {
    "edge_to_edge",
    "selective_scan",
    "moments",
    "moments_quaternion",
    "grid_sample",
    "conv1d",
    "elman",
}


def variants(pass_name):
    return itertools.product(["cpu", "cuda-host", "gpu"], ["float64", "float32"])


def is_slow(path, name, pass_name, backend, dtype):
    """By default a pass gets one precision on the CPU and the other on the emulator."""
    if (backend == "cpu") == (dtype == "float64"):
        return True
    # `test_tensor.py` runs these on both back ends, and `test_linalg.py` on the CPU.
    if path.parent.name == "tensor" or (path.stem == "linalg" and backend == "cpu"):
        return True
    # `test_mamba.py` has the first two derivatives.
    if name.startswith("moments") and pass_name != "op":
        return True
    # `jvp` is made of the same arithmetic as the other passes, so the emulator is enough for it.
    return backend == "cpu" and (pass_name == "jvp" or (pass_name != "op" and name in SLOW_TO_COMPILE))


PASSES = every_pass(LIBRARY.rglob("*.yaml"), variants, is_slow)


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
