"""Solids and fluids, as meshes and as particles."""

import itertools
import math
from typing import Any

import numpy

from benchmarks.case import BENCHMARK_SPECS, Array, Case, Draw
from benchmarks.namespace import Namespace
from benchmarks.vectors import cross, difference, dot

BEAM_WIDTH = 20


def beam_arguments(draw: Draw, length: int) -> dict[str, Any]:
    """A stretched beam of cubes, each cut into the six tetrahedra around its diagonal."""
    shape = (length + 1, BEAM_WIDTH + 1, BEAM_WIDTH + 1)
    nodes = numpy.arange(math.prod(shape)).reshape(shape)
    strides = (shape[1] * shape[2], shape[2], 1)
    paths = numpy.cumsum([(0, *order) for order in itertools.permutations(strides)], axis=-1)
    elements = (nodes[:-1, :-1, :-1].reshape(-1, 1, 1) + paths).reshape(-1, 4)
    rest = numpy.indices(shape).reshape(3, -1).T + draw.uniform(-0.05, 0.05, nodes.size, 3)
    edges = (rest[elements[:, 1:]] - rest[elements[:, :1]]).swapaxes(1, 2)
    pos = rest * [1.2, 0.95, 0.95] + draw.uniform(-0.08, 0.08, nodes.size, 3)
    return {
        "pos": pos.astype(numpy.float32, order="C"),
        "mu": numpy.array(1, numpy.float32),
        "lam": numpy.array(4, numpy.float32),
        "rest_inverse": numpy.linalg.inv(edges).astype(numpy.float32, order="C"),
        "volume": numpy.float32(abs(numpy.linalg.det(edges)) / 6),
        "elements": elements,
    }


def neo_hookean_energy(
    xp: Namespace, pos: Array, mu: Array, lam: Array, rest_inverse: Array, volume: Array, elements: Array
) -> Array:
    # Batched 3×3 products and determinants from the libraries are slower than this arithmetic.
    origin, *others = (xp.unstack(xp.gather(pos, index), axis=-1) for index in xp.unstack(elements, axis=-1))
    rows = zip(*(difference(corner, origin) for corner in others), strict=True)
    columns = [xp.unstack(column, axis=-1) for column in xp.unstack(rest_inverse, axis=-1)]
    a, b, c = ([dot(row, column) for column in columns] for row in rows)
    log_volume = xp.log(dot(a, cross(b, c)))
    stretch = dot(a, a) + dot(b, b) + dot(c, c)
    return (volume * (mu / 2 * (stretch - 3) - mu * log_volume + lam / 2 * log_volume**2)).sum()


def fluid_arguments(draw: Draw, particles: int) -> dict[str, Any]:
    """Rows have about 30 neighbours on average, but some have none and a few have thousands."""
    particles = max(particles, 2)
    lengths = numpy.exp(2.7 + 1.2 * draw.normal(particles)).astype(numpy.int64)
    owner = numpy.repeat(numpy.arange(particles), lengths)
    return {
        "pos": draw.uniform(0, 1, particles, 3),
        "mass": draw.uniform(0.5, 1.5, particles),
        "radius": draw.uniform(1, 1.5, particles),
        "neighbour": (owner + 1 + draw.integers(min(particles - 1, 2000), len(owner))) % particles,
        "offsets": numpy.r_[0, numpy.cumsum(lengths)],
    }


def row_of_each_entry(offsets: Array) -> Array:
    return numpy.repeat(numpy.arange(len(offsets) - 1), numpy.diff(offsets))


def particle_density(
    xp: Namespace, pos: Array, mass: Array, radius: Array, neighbour: Array, owner: Array
) -> Array:
    distance = xp.sqrt(((xp.gather(pos, neighbour) - xp.gather(pos, owner)) ** 2).sum(axis=-1))
    q = distance * xp.gather(1 / radius, owner)
    kernel = (xp.clip(1 - q, min=0) ** 2) ** 2 * (1 + 4 * q)
    others = xp.segment_sum(xp.gather(mass, neighbour) * kernel, owner, len(pos), indices_are_sorted=True)
    return 21 / (2 * math.pi) / radius**3 * (mass + others)


def cloud_in_cell(xp: Namespace, pos: Array, mass: Array, cells: int) -> Array:
    nodes, weights = 0, mass[None]
    for coordinate in xp.unstack(pos, axis=-1):
        below = xp.to_integer(xp.floor(coordinate))
        fraction = coordinate - below
        # Each axis doubles the corners, which stay in front so that the long axis is innermost.
        nodes = xp.concatenate([nodes * cells + (below[None] + side) % cells for side in (0, 1)])
        weights = xp.concatenate([weights * (1 - fraction), weights * fraction])
    return xp.segment_sum(weights.reshape(-1), nodes.reshape(-1), cells**3).reshape(cells, cells, cells)


CASES = [
    Case(
        "neo_hookean_energy",
        BENCHMARK_SPECS / "mechanics.yaml",
        size=300,
        arguments=beam_arguments,
        formula=neo_hookean_energy,
        without_gradient=("rest_inverse", "volume"),
    ),
    Case(
        "particle_density",
        BENCHMARK_SPECS / "mechanics.yaml",
        size=60_000,
        arguments=fluid_arguments,
        formula=particle_density,
        for_peers={"offsets": row_of_each_entry},
    ),
    Case(
        "cloud_in_cell",
        BENCHMARK_SPECS / "mechanics.yaml",
        size=500_000,
        arguments=lambda draw, particles: {
            "pos": draw.uniform(0, 64, particles, 3),
            "mass": draw.uniform(0.5, 1.5, particles),
            "cells": 64,
        },
        formula=cloud_in_cell,
    ),
]
