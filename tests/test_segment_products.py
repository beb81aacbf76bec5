"""`prod` over segments: zeros, tiny and infinite factors, and a cost that is linear."""

import numpy as np
import pytest
from adjgen import verify
from allocations import peak_bytes
from backends import slow_on_cpu
from numpy.testing import assert_allclose, assert_array_equal

SPEC = """
ops:
  filtered:
    inputs:
      x: float[E] @Diff
      segment: int[E]
    attrs:
      segments: int
    outputs:
      y: float[segments]
    formula: y[n] = prod(x[e] for e in E if segment[e] == n)
    order: 3

  compressed:
    inputs:
      x: float[E] @Diff
      offsets: int[P]
    outputs:
      y: float[P - 1]
    formula: y[n] = prod(x[e] for e in range(offsets[n], offsets[n + 1]))

  nested:
    inputs:
      x: float[E, K] @Diff
      column: int[E]
      offsets: int[P]
    outputs:
      inner: float[P - 1]
      outer: float[P - 1, K]
    formula: |
      inner[n] = sum(prod(x[column[e], k] for k in K) for e in range(offsets[n], offsets[n + 1]))
      outer[n, k] = prod(x[column[e], k] for e in range(offsets[n], offsets[n + 1]))
"""
FORMS = ["filtered", "compressed"]
WITH_ZEROS = [
    [2, 3],
    [0],
    [],
    [5, 0, -2],
    [0, 0],
    [0, 3, 0, 7],
    [0, 2, 0, 0],
    [0, 0, 3, 0, 0],
    [2, -2, 2, 3, 4],
]


def arguments(form, rows):
    """The inputs and the attrs."""
    lengths = [len(row) for row in rows]
    x = np.concatenate(rows, dtype=float)
    if form == "compressed":
        return {"x": x, "offsets": np.cumsum([0, *lengths])}, {}
    return {"x": x, "segment": np.repeat(np.arange(len(rows)), lengths)}, {"segments": len(rows)}


@pytest.mark.parametrize(
    ("form", "pass_name"),
    [*((form, name) for form in FORMS for name in ("bwd", "bwd_bwd", "jvp")), ("filtered", "bwd_bwd_bwd")],
)
@slow_on_cpu
def test_any_number_of_zeros(load, form, pass_name):
    case = verify.Case(*arguments(form, WITH_ZEROS))
    verify.expect(verify.read_ops(SPEC)[form], pass_name, case).check(getattr(load(SPEC), form))


@pytest.mark.parametrize("pass_name", ["bwd", "bwd_bwd"])
@slow_on_cpu
def test_products_of_gathered_rows(load, pass_name):
    x = np.array([[2.0, 0, 3], [0, 0, 5], [-1, 4, 2], [3, 2, 7], [1, 1, 1]])
    case = verify.Case({"x": x, "column": np.array([0, 1, 2, 2, 3]), "offsets": np.array([0, 3, 3, 5])}, {})
    verify.expect(verify.read_ops(SPEC)["nested"], pass_name, case).check(load(SPEC).nested)


@pytest.mark.parametrize("form", FORMS)
def test_a_factor_that_is_not_finite_is_left_out_of_its_own_slope(load, form):
    inf, nan = np.inf, np.nan
    inputs, attrs = arguments(form, [[2, inf, 3], [nan, 5], [0, 0, inf], [inf, -inf, inf, -inf, 2]])
    slopes = getattr(load(SPEC), form).bwd(np.ones(4), **inputs, **attrs).d_x
    assert_array_equal(slopes, [inf, 6, inf, 5, nan, nan, nan, 0, inf, -inf, inf, -inf, inf])


@pytest.mark.parametrize("form", FORMS)
def test_tiny_factors_lose_no_precision(load, form):
    op = getattr(load(SPEC), form)
    inputs, attrs = arguments(form, [[3, 1e-200, 7], [1e-200, 3, 2e-200]])
    slopes = op.bwd(np.ones(2), **inputs, **attrs).d_x
    assert_allclose(slopes, [7e-200, 21, 3e-200, 6e-200, 0, 3e-200])
    assert_allclose(op.bwd_bwd(np.ones(6), np.ones(2), **inputs, **attrs).d_x, [7, 10, 3, 3, 3e-200, 3])


@pytest.mark.parametrize("backend", ["cpu"])
@pytest.mark.parametrize("form", FORMS)
def test_memory_does_not_grow_as_segments_times_elements(load, form):
    segments, length = 1000, 4
    inputs, attrs = arguments(form, np.ones((segments, length)))
    op, upstream, x = getattr(load(SPEC), form), np.ones(segments), inputs["x"]
    for function, *gradients in [(op.bwd, upstream), (op.bwd_bwd, x, upstream)]:
        assert peak_bytes(function, *gradients, **inputs, **attrs) < segments * x.nbytes / 10
