"""The check that every contender computes the same thing."""

from collections.abc import Sequence

import numpy

from benchmarks.case import Array

OUR_TOLERANCE = 1e-3
# A peer only has to show that it is the same op: some textbook formulas cancel badly in float32.
PEER_TOLERANCE = 2e-2


class MismatchError(Exception):
    """A contender's results differ from the reference."""


def compare(label: str, results: Sequence[Array], expected: Sequence[Array], tolerance: float) -> float:
    """Return the largest error of `results`, which must be float32 and within the tolerance."""
    shapes, expected_shapes = ([array.shape for array in arrays] for arrays in (results, expected))
    if shapes != expected_shapes:
        raise MismatchError(f"{label}: the results have shapes {shapes}, not {expected_shapes}")
    errors = [relative_error(*pair) for pair in zip(results, expected, strict=True)]
    for position, (result, error) in enumerate(zip(results, errors, strict=True)):
        if result.dtype != numpy.float32:
            raise MismatchError(f"{label}: result {position} is {result.dtype}, not float32")
        if not error <= tolerance:  # Also true for NaN.
            raise MismatchError(
                f"{label}: result {position} is off by {error:.1e}, more than {tolerance:.0e}"
            )
    return max(errors)


def relative_error(result: Array, expected: Array) -> float:
    """Each element is judged by its own size plus the array's typical one, since some cancel to zero."""
    typical = numpy.sqrt(numpy.mean(expected**2)) or 1.0
    return float(numpy.max(numpy.abs(result - expected) / (numpy.abs(expected) + typical)))
