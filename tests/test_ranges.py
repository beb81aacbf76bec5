"""A range that data decides raises at once if it is absurd, and is never cut short if it is not."""

import faulthandler
import sys

import numpy as np
import pytest

SPEC = """
ops:
  f:
    inputs:
      x: float[Z] @Diff
      w: float[Z, D]
      offsets: int[M]
    outputs:
      y: float[M - 1]
    formula: y[n] = {}
"""
ROW = "for k in range(offsets[n], offsets[n + 1])"
X, W = np.array([1.0, 2.0, 4.0]), np.ones((3, 2))


@pytest.fixture(autouse=True)
def deadline():
    """A kernel cannot be interrupted, so one that runs on must end the process."""
    faulthandler.dump_traceback_later(120, exit=True, file=sys.__stderr__)
    yield
    faulthandler.cancel_dump_traceback_later()


@pytest.mark.parametrize("backend", ["cpu"])
@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        (f"sum(x[k] {ROW})", [1, 6]),
        (f"mean(x[Z - 1 - k] {ROW})", [4, 1.5]),
        (f"max(x[k] {ROW} if x[k] < 3)", [1, 2]),
        (f"prod(x[k] {ROW})", [1, 8]),
        (f"sum(w[k, d] {ROW} for d in D)", [2, 4]),
        (f"sum(sum(w[k, d] for d in D)**2 {ROW})", [4, 8]),
        ("sum(x[k] for k in range(offsets[1], offsets[2]))", [6, 6]),
    ],
)
def test_an_absurd_offset_raises_at_once(load, formula, expected):
    op = load(SPEC.format(formula)).f
    assert op(X, W, [0, 1, 3]).tolist() == expected
    for offsets in ([0, 0, 4], [0, 1, 10**18], [0, -(10**18), 3]):
        with pytest.raises(IndexError):
            op(X, W, offsets)


@pytest.mark.parametrize("backend", ["cpu"])
def test_the_backward_pass_raises_at_once_too(load):
    op = load(SPEC.format(f"sum(x[k]**2 {ROW})")).f
    assert op.bwd(np.ones(2), X, W, [0, 1, 3]).d_x.tolist() == [2, 4, 8]
    with pytest.raises(IndexError):
        op.bwd(np.ones(2), X, W, [0, 1, 10**18])


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        (f"sum((x[k] if k < Z else 1) {ROW})", 14),
        (f"sum(x[k - 7] {ROW} if k >= 7)", 7),
        (f"sum(x[k % Z] {ROW})", 22),
        (f"sum(1 + sum(x[k] * w[0, d] for d in D) {ROW})", 10),
    ],
)
def test_a_range_may_be_longer_than_an_axis_that_it_reads_in_part(load, formula, expected):
    assert load(SPEC.format(formula)).f(X, np.ones((3, 0)), [0, 10]).tolist() == [expected]
