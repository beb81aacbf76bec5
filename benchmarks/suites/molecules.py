"""Terms of force fields and layers of molecular networks."""

import math
from typing import Any

import numpy

from benchmarks.case import BENCHMARK_SPECS, LIBRARY_SPECS, Array, Case, Draw
from benchmarks.namespace import Namespace
from benchmarks.vectors import cross, difference, dot

NEIGHBOURS = 40
TORSIONS_PER_ATOM = 4


def morse_arguments(draw: Draw, atoms: int) -> dict[str, Any]:
    """Atoms near each other in the list are neighbours, as after a spatial sort, and none is its own."""
    src = numpy.repeat(numpy.arange(atoms), NEIGHBOURS)
    dst = (src + 1 + draw.integers(min(atoms - 1, 500), len(src))) % atoms
    # The box's diagonal is shorter than the cutoff, where the second derivative jumps.
    pos = draw.uniform(0, 2.8, atoms, 3)
    return {"pos": pos, "params": numpy.float32([1.2, 1.5]), "src": src, "dst": dst, "cutoff": 5.0}


def morse_energy(xp: Namespace, pos: Array, params: Array, src: Array, dst: Array, cutoff: float) -> Array:
    r = xp.sqrt(((xp.gather(pos, dst) - xp.gather(pos, src)) ** 2).sum(axis=-1))
    fade = xp.where(r < cutoff, (xp.cos(math.pi / cutoff * r) + 1) / 2, 0)
    energy = fade * (1 - xp.exp(-params[0] * (r - params[1]))) ** 2
    return xp.segment_sum(energy, src, len(pos), indices_are_sorted=True)


def dihedral_arguments(draw: Draw, atoms: int) -> dict[str, Any]:
    """A torsion joins nearby atoms, one at each corner of a tetrahedron, so that no three are in line."""
    groups = -(-atoms // 4)
    torsions = 4 * groups * TORSIONS_PER_ATOM
    corners = numpy.float32([[0, 0, 0], [1, 1, 0], [1, 0, 1], [0, 1, 1]])
    group = (numpy.sort(draw.integers(groups, torsions))[:, None] + draw.integers(3, torsions, 4)) % groups
    return {
        "pos": numpy.tile(corners, (groups, 1)) + draw.uniform(-0.15, 0.15, 4 * groups, 3),
        "barrier": draw.uniform(0.1, 2, torsions),
        "periodicity": numpy.float32(1 + draw.integers(3, torsions)),
        "phase": numpy.float32(math.pi * draw.integers(2, torsions)),
        "atoms": 4 * group + numpy.argsort(draw.normal(torsions, 4)),
    }


def dihedral_energy(
    xp: Namespace, pos: Array, barrier: Array, periodicity: Array, phase: Array, atoms: Array
) -> Array:
    a, b, c, d = (xp.unstack(xp.gather(pos, index), axis=-1) for index in xp.unstack(atoms, axis=-1))
    first, middle, last = difference(b, a), difference(c, b), difference(d, c)
    near, far = cross(first, middle), cross(middle, last)
    angle = xp.atan2(xp.sqrt(dot(middle, middle)) * dot(first, far), dot(near, far))
    return (barrier * (1 + xp.cos(periodicity * angle - phase))).sum()


def continuous_filter(
    xp: Namespace,
    x: Array,
    distance: Array,
    weight: Array,
    centre: Array,
    src: Array,
    dst: Array,
    gamma: float,
    cutoff: float,
) -> Array:
    distance = distance[:, None]
    basis = (xp.cos(math.pi / cutoff * distance) + 1) / 2 * xp.exp(-gamma * (distance - centre) ** 2)
    return xp.segment_sum(xp.gather(x, src) * (basis @ weight), dst, len(x))


CASES = [
    Case(
        "morse_energy",
        LIBRARY_SPECS / "graphs.yaml",
        size=50_000,
        arguments=morse_arguments,
        formula=morse_energy,
    ),
    Case(
        "dihedral_energy",
        BENCHMARK_SPECS / "molecules.yaml",
        size=200_000,
        arguments=dihedral_arguments,
        formula=dihedral_energy,
        without_gradient=("periodicity", "phase"),
    ),
    Case(
        "continuous_filter",
        BENCHMARK_SPECS / "molecules.yaml",
        size=8_000,
        arguments=lambda draw, atoms: {
            "x": draw.normal(atoms, 64),
            "distance": draw.uniform(1, 5, 25 * atoms),
            "weight": draw.normal(20, 64),
            "centre": numpy.linspace(0, 5, 20, dtype=numpy.float32),
            "src": draw.integers(atoms, 25 * atoms),
            "dst": draw.integers(atoms, 25 * atoms),
            # Narrower Gaussians have subnormal tails, and those would decide the times.
            "gamma": 2.0,
            "cutoff": 5.0,
        },
        formula=continuous_filter,
        without_gradient=("centre",),
    ),
]
