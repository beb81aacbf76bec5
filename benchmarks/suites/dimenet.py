"""DimeNet's radial basis.

PyTorch Geometric evaluates 42 separate expressions, and the textbook runs a recurrence for each degree.
The peers get a form that is faster than either: j_l(z x) is sin(z x) and cos(z x) times polynomials in
1 / x, so two small matrix products give every column's polynomials at once.
"""

import math

import mpmath
import numpy

from benchmarks.case import LIBRARY_SPECS, Array, Case
from benchmarks.namespace import Namespace

RADIAL = 6
SPHERICAL = 7


def bessel_tables() -> dict[str, Array]:
    """Each column's zero z, and its normalised coefficients of sin(z x) / x^k and cos(z x) / x^k."""
    # The axes are the degree, sine or cosine, and the power of 1 / (z x) from 1 up.
    terms = numpy.zeros((SPHERICAL, 2, SPHERICAL))
    terms[0, 0, 0] = terms[1, 0, 1] = 1
    terms[1, 1, 0] = -1
    for degree in range(2, SPHERICAL):
        terms[degree] = (2 * degree - 1) * numpy.roll(terms[degree - 1], 1, axis=-1) - terms[degree - 2]

    zeros, columns = [], []
    for degree, index in numpy.ndindex(SPHERICAL, RADIAL):
        zero = float(mpmath.besseljzero(degree + 0.5, index + 1))
        next_bessel = math.sqrt(math.pi / (2 * zero)) * float(mpmath.besselj(degree + 1.5, zero))
        zeros.append(zero)
        columns.append(
            math.sqrt(2) / abs(next_bessel) * terms[degree] / zero ** numpy.arange(1, SPHERICAL + 1)
        )
    of_sine, of_cosine = numpy.stack(columns, axis=-1)
    return {"zeros": numpy.array(zeros), "of_sine": of_sine, "of_cosine": of_cosine}


def radial_basis(
    xp: Namespace, x: Array, w: Array, zeros: Array, of_sine: Array, of_cosine: Array
) -> tuple[Array, Array]:
    inverse = 1 / x
    envelope = xp.where(x < 1, inverse + x**5 * (-28 + x * (48 - 21 * x)), 0)
    powers = xp.concatenate([envelope * inverse**power for power in range(1, SPHERICAL + 1)], axis=-1)
    angle = x * zeros
    return envelope * xp.sin(w * x), (powers @ of_sine) * xp.sin(angle) + (powers @ of_cosine) * xp.cos(angle)


CASES = [
    Case(
        "radial_basis",
        LIBRARY_SPECS / "dimenet.yaml",
        size=200_000,
        arguments=lambda draw, edges: {
            # From 1 Å to a cutoff of 5 Å. Much closer in, the peers' formula has no correct digits.
            "vector": draw.uniform(0.2, 1, edges, 1),
            "w": math.pi * numpy.arange(1, RADIAL + 1, dtype=numpy.float32),
        },
        formula=radial_basis,
        tables=bessel_tables(),
    ),
]
