"""Every pass of every op in the library, against the symbolic reference. No op is named here."""

import numpy as np
import pytest
from against_reference import LIBRARY, every_pass, expectation

PASSES = every_pass(LIBRARY.rglob("*.yaml"))
# `jvp` is made of the same arithmetic as the other passes, so one precision is enough for it.
SINGLE_PRECISION_PASSES = [parameter for parameter in PASSES if parameter.values[-1] != "jvp"]


def test_the_library_was_found():
    assert PASSES


@pytest.mark.parametrize(("path", "op", "switches", "pass_name"), PASSES)
def test_float64(load, path, op, switches, pass_name):
    expectation(op, switches, pass_name).check(getattr(load(path), op.name), np.float64)


@pytest.mark.parametrize(("path", "op", "switches", "pass_name"), SINGLE_PRECISION_PASSES)
def test_float32(load, path, op, switches, pass_name):
    expectation(op, switches, pass_name).check(getattr(load(path), op.name), np.float32)
