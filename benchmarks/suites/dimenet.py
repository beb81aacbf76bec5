"""DimeNet's radial basis and triplet aggregation.

For the basis, PyTorch Geometric evaluates 42 separate expressions, and the textbook runs a recurrence for
each degree. The peers get a form that is faster than either: j_l(z x) is sin(z x) and cos(z x) times
polynomials in 1 / x, so two small matrix products give every column's polynomials at once.
"""

import math
from typing import Any

import mpmath
import numpy

from benchmarks.case import LIBRARY_SPECS, Array, Case, Draw
from benchmarks.namespace import Namespace

RADIAL = 6
SPHERICAL = 7
NEIGHBOURS = 16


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


def triplet_arguments(draw: Draw, edges: int) -> dict[str, Any]:
    """Edges are sorted by their target, and triplets by `idx_ji`, as PyTorch Geometric builds them."""
    atoms = max(NEIGHBOURS + 1, edges // NEIGHBOURS)
    steps = numpy.r_[-NEIGHBOURS // 2 : 0, 1 : NEIGHBOURS // 2 + 1]
    target = numpy.repeat(numpy.arange(atoms), NEIGHBOURS)
    source = (target + numpy.tile(steps, atoms)) % atoms
    into_source = NEIGHBOURS * source[:, None] + numpy.arange(NEIGHBOURS)
    is_triplet = source[into_source] != target[:, None]
    directions = draw.normal(len(target), 3)
    lengths = draw.uniform(1, 5, len(target), 1)
    return {
        "vector": lengths * directions / numpy.linalg.norm(directions, axis=-1, keepdims=True),
        "sbf_rad": draw.normal(len(target), SPHERICAL * RADIAL),
        "embedding": draw.normal(len(target), 64),
        "w_sbf": draw.normal(SPHERICAL * RADIAL, 8),
        "w_out": draw.normal(64, 8),
        "idx_kj": into_source[is_triplet],
        "idx_ji": numpy.nonzero(is_triplet)[0].copy(),
    }


def edge_to_edge(
    xp: Namespace,
    vector: Array,
    sbf_rad: Array,
    embedding: Array,
    w_sbf: Array,
    w_out: Array,
    idx_kj: Array,
    idx_ji: Array,
) -> Array:
    direction = vector * xp.rsqrt((vector**2).sum(axis=-1, keepdims=True))
    cosine = (xp.gather(direction, idx_ji) * xp.gather(direction, idx_kj)).sum(axis=-1)
    legendre = [xp.ones_like(cosine), cosine]
    for degree in range(2, SPHERICAL):
        legendre.append((2 - 1 / degree) * cosine * legendre[-1] - (1 - 1 / degree) * legendre[-2])
    harmonics = [math.sqrt((2 * degree + 1) / (4 * math.pi)) * each for degree, each in enumerate(legendre)]
    radial = xp.gather(sbf_rad, idx_kj).reshape(-1, SPHERICAL, RADIAL)
    basis = (radial * xp.stack(harmonics, axis=-1)[..., None]).reshape(-1, SPHERICAL * RADIAL)
    messages = xp.gather(embedding, idx_kj) * (basis @ w_sbf @ w_out.T)
    return xp.segment_sum(messages, idx_ji, len(vector), indices_are_sorted=True)


RADIAL_BASIS = Case(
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
)

EDGE_TO_EDGE = Case(
    "edge_to_edge",
    LIBRARY_SPECS / "dimenet.yaml",
    size=20_000,
    arguments=triplet_arguments,
    formula=edge_to_edge,
)
