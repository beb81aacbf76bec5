"""Vectors in space as three arrays, which the peers run faster than one array with a last axis of 3."""

from collections.abc import Sequence

from benchmarks.case import Array

Vector = Sequence[Array]


def difference(a: Vector, b: Vector) -> Vector:
    return [first - second for first, second in zip(a, b, strict=True)]


def dot(a: Vector, b: Vector) -> Array:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


def cross(a: Vector, b: Vector) -> Vector:
    return [a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]]
