"""Images and tables that are read or filled at real coordinates."""

import itertools
from typing import Any

import jax
import numpy
from torch.nn import functional

from benchmarks.case import BENCHMARK_SPECS, LIBRARY_SPECS, Array, Case, Draw, rounded
from benchmarks.namespace import Namespace

IMAGE_SIDE = 128
LEVELS = 16
# Only their low bits reach a slot, so 32-bit integers that wrap will do.
HASH_FACTORS = (1, 2654435761 - 2**32, 805459861)


def warp_arguments(draw: Draw, batch: int) -> dict[str, Any]:
    """An optical flow of a few pixels, which leaves the image near its borders."""
    centres = (2 * numpy.arange(IMAGE_SIDE, dtype=numpy.float32) + 1) / IMAGE_SIDE - 1
    identity = numpy.stack(numpy.meshgrid(centres, centres), axis=-1)
    return {
        "x": draw.normal(batch, 16, IMAGE_SIDE, IMAGE_SIDE),
        "grid": rounded(identity + 0.05 * draw.normal(batch, IMAGE_SIDE, IMAGE_SIDE, 2), bits=14),
    }


def torch_grid_sample(x: Array, grid: Array) -> Array:
    return functional.grid_sample(x, grid, align_corners=False)


def jax_grid_sample(x: Array, grid: Array) -> Array:
    def sample(plane: Array, grid: Array) -> Array:
        height, width = plane.shape
        rows, columns = ((grid[..., 1] + 1) * height - 1) / 2, ((grid[..., 0] + 1) * width - 1) / 2
        return jax.scipy.ndimage.map_coordinates(plane, [rows, columns], order=1)

    return jax.vmap(jax.vmap(sample, in_axes=(0, None)))(x, grid)


def hash_grid(xp: Namespace, point: Array, table: Array, resolution: Array, level: Array) -> Array:
    axes = []
    for coordinate, factor in zip(xp.unstack(point, axis=-1), HASH_FACTORS, strict=True):
        scaled = coordinate[:, None] * resolution
        cell = xp.to_integer(xp.floor(scaled))
        fraction = scaled - cell
        axes.append([(cell * factor, 1 - fraction), ((cell + 1) * factor, fraction)])

    _, slots, width = table.shape
    rows, weights = [], []
    for (x, x_share), (y, y_share), (z, z_share) in itertools.product(*axes):
        rows.append(((x ^ y ^ z) & (slots - 1)) + level * slots)
        weights.append(x_share * y_share * z_share)
    # One gather for all corners, or the backward pass would fill a table of zeros for each.
    weights = xp.stack(weights)
    corners = xp.gather(table.reshape(-1, width), xp.stack(rows).reshape(-1)).reshape(*weights.shape, width)
    return (weights[..., None] * corners).sum(axis=0)


def soft_histogram(xp: Namespace, value: Array, weight: Array, bins: int) -> Array:
    scaled = value * (bins - 1)
    left = xp.to_integer(xp.floor(scaled))
    to_right = weight * (scaled - left)
    return xp.segment_sum(weight - to_right, left, bins) + xp.segment_sum(to_right, left + 1, bins)


CASES = [
    Case(
        "grid_sample",
        LIBRARY_SPECS / "fused.yaml",
        size=16,
        arguments=warp_arguments,
        torch=torch_grid_sample,
        jax=jax_grid_sample,
    ),
    Case(
        "hash_grid",
        BENCHMARK_SPECS / "fields.yaml",
        size=16_384,
        arguments=lambda draw, points: {
            "point": rounded(draw.uniform(0, 1, points, 3), bits=13),
            "table": draw.normal(LEVELS, 2**16, 2),
            "resolution": numpy.geomspace(16, 2048, LEVELS).astype(numpy.int64),
        },
        formula=hash_grid,
        tables={"level": numpy.arange(LEVELS)},
    ),
    Case(
        "soft_histogram",
        BENCHMARK_SPECS / "fields.yaml",
        size=4_000_000,
        arguments=lambda draw, count: {
            "value": rounded(draw.uniform(0, 0.999, count), bits=16),
            "weight": draw.uniform(0.5, 1.5, count),
            "bins": 256,
        },
        formula=soft_histogram,
    ),
]
