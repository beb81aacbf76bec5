"""Finds a tiny valid call of an op by seeded search, knowing nothing but its spec."""

import ast
import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.random import Generator

from .arithmetic import number
from .binding import Binding, bind, follows_axis
from .expansion import Expansion, OutOfRangeError
from .passes import Case, Numbers, expected, incoming_layout
from .reading import Attr, Op

# Layouts are cheap to draw and to judge; values cost an expansion of the formula.
_LAYOUTS_DRAWN = 800
_LAYOUTS_TRIED = 8
_VALUES_TRIED = 30
_INTEGERS = (0, 1, 2, 2, 2, 3, 3, 4)
_BATCHES: tuple[tuple[int, ...], ...] = ((), (2,), (3,), (5,), (2, 3), (3, 4))
# Enough elements to take both sides of a branch. The reference's time grows with about their square.
_IDEAL_ELEMENTS = 24
_MOST_ELEMENTS = 120
# Beyond this a point is close to a pole, where rounding would pass for a wrong result.
_LARGEST_OUTPUT = 1e4
# Magnitudes stay clear of zero, where most kinks and poles are.
_FLOAT_RANGES = ((0.2, 1.4, True), (0.2, 1.4, False), (0.1, 0.9, False), (0.1, 0.9, True), (1.1, 2.5, False))
# Gives an input's values for a shape.
Draw = Callable[[tuple[int, ...], Generator], Numbers]


@dataclass(frozen=True)
class _Layout:
    attrs: dict[str, Any]
    shapes: dict[str, tuple[int, ...]]
    penalty: float


def find_case(
    op: Op,
    seed: int = 0,
    attrs: Mapping[str, Any] | None = None,
    sizes: Mapping[str, int] | None = None,
    inputs: Mapping[str, Draw] | None = None,
) -> Case:
    """A call with finite outputs and the given `attrs`, `sizes` and `inputs`; the others are drawn.

    Its arrays are exact in float32, so one case serves both precisions.
    """
    random = np.random.default_rng(seed)
    for layout in _layouts(op, {**(attrs or {}), **(sizes or {})}, random):
        if case := _fill(op, layout, inputs or {}, random):
            return case
    raise ValueError(f"{op.name}: found no small call that meets `requires` and has finite outputs")


def draw_incoming(op: Op, name: str, case: Case, seed: int = 0) -> list[Numbers | None]:
    """Random incoming gradients, or tangents, for the pass `name`."""
    random = np.random.default_rng(seed)
    like = {**case.inputs, **dict(zip(op.outputs, expected(op, "op", case), strict=True))}
    arrays = [like.get(key) for group in incoming_layout(op, name) for key in group]
    return [None if array is None else _floats(array.shape, _FLOAT_RANGES[0], random) for array in arrays]


def _layouts(op: Op, fixed: Mapping[str, Any], random: Generator) -> Iterator[_Layout]:
    # Larger sizes are only for `requires` that small ones cannot meet.
    for largest in (6, 16, 64):
        drawn = (_draw_layout(op, fixed, largest, random) for _ in range(_LAYOUTS_DRAWN))
        yield from sorted(filter(None, drawn), key=lambda layout: layout.penalty)[:_LAYOUTS_TRIED]


def _draw_layout(op: Op, fixed: Mapping[str, Any], largest: int, random: Generator) -> _Layout | None:
    sizes = {name: fixed.get(name, int(random.integers(1, largest + 1))) for name in op.free_sizes}
    batched = any(array.batched for array in op.inputs.values())
    batch = _BATCHES[random.integers(len(_BATCHES))] if batched else ()
    attrs = {name: value for name, value in fixed.items() if name in op.attrs}
    try:
        for name, attr in op.attrs.items():
            if name not in fixed:
                attrs[name] = _draw_attr(op, attr, sizes, attrs, len(batch), random)
        expansion = Expansion(op, bind(op, sizes, attrs))
        declared = [extent for array in (op.inputs | op.outputs).values() for extent in array.shape]
        extents = {ast.unparse(extent): expansion.integer(extent) for extent in declared}
    except ZeroDivisionError:
        return None
    if any(size < 1 for size in extents.values()):
        return None

    axis = next((attrs[name] for name, attr in op.attrs.items() if attr.kind == "axis"), -1)
    shapes = {}
    leading = batch
    for name, array in op.inputs.items():
        shape = [*(leading if array.batched else ())]
        for extent, mark in zip(map(expansion.integer, array.shape), array.marks, strict=True):
            shape += _draw_axes(extent, mark, random)
        if follows_axis(op, array) and isinstance(axis, int):
            shape.insert(axis % len(shape), shape.pop())
        shapes[name] = tuple(shape)
        if array.batched:
            # The first batched input has the whole batch; each other one may broadcast along one axis.
            collapsed = random.integers(len(batch) + 1)
            leading = tuple(1 if place == collapsed else extent for place, extent in enumerate(batch))

    try:
        Binding(op, shapes, attrs).check()
    except (ValueError, ZeroDivisionError):
        return None

    elements = sum(map(math.prod, shapes.values()))
    integers = [attrs[name] for name, attr in op.attrs.items() if attr.kind == "int"]
    integers = [value for value in integers if not isinstance(value, str)]
    # What a layout can hide: a size of 1 a wrong stride, equal sizes a swap of axes, and an attr
    # that is 0, 1 or its default the fact that nothing reads it.
    penalty = (
        sum({1: 5, 2: 1}.get(size, 0) for size in extents.values())
        + (len(extents) + len(batch) - len({*extents.values(), *batch}))
        + sum(value is None for value in attrs.values())
        + 2 * sum(value is not None and np.min(value) < 2 for value in integers)
        + 2 * (not batch)
        + (axis in (-1, len(batch)))
        + abs(math.log(max(elements, 1) / _IDEAL_ELEMENTS))
        + 4 * max(0, elements / _MOST_ELEMENTS - 1)
    )
    return _Layout(attrs, shapes, float(penalty))


def _draw_axes(extent: int, mark: str, random: Generator) -> list[int]:
    if mark == "*":
        return [2, extent // 2] if extent % 2 == 0 else [extent]
    return [1 if mark == "1" and random.random() < 0.3 else extent]


def _draw_attr(
    op: Op, attr: Attr, sizes: dict[str, int], earlier: dict[str, Any], batch_rank: int, random: Generator
) -> Any:
    if attr.kind == "choice":
        return attr.choices[random.integers(len(attr.choices))]
    if attr.kind == "bool":
        return bool(random.integers(2))
    if attr.kind == "axis":
        return int(random.integers(-batch_rank - 1, batch_rank + 1))
    # A default that the author chose is the best hint at the values that make sense.
    if attr.default and random.random() < 0.15:
        return None
    expansion = Expansion(op, bind(op, sizes, earlier))
    if attr.kind == "int":
        drawn = random.choice(_INTEGERS, expansion.integer(attr.length) if attr.length else ())
        return tuple(drawn.tolist()) if attr.length else int(drawn)
    scale = float(number(expansion.evaluate(attr.default, {}))) if attr.default else 1
    return (scale if 0 < abs(scale) < math.inf else 1) * random.uniform(0.5, 1)


def _fill(op: Op, layout: _Layout, given: Mapping[str, Draw], random: Generator) -> Case | None:
    """Draws values until the outputs are finite, narrowing the index arrays that overshoot."""
    largest = 1 + max([1, *(extent for shape in layout.shapes.values() for extent in shape)])
    limits = {name: largest for name, array in op.inputs.items() if array.kind == "int"}
    ordered = _range_bounds(op)
    attempt = 0
    while attempt < _VALUES_TRIED:
        inputs = {}
        for name, shape in layout.shapes.items():
            if name in given:
                inputs[name] = given[name](shape, random)
            elif name in limits:
                drawn = _indices(shape, limits[name], random)
                inputs[name] = np.sort(drawn) if name in ordered and shape else drawn
            elif op.inputs[name].kind == "bool":
                inputs[name] = np.asarray(random.random(shape) < 0.6)
            else:
                # One range for all inputs at first; then a mixture, for domains that differ.
                choice = attempt // 4 if attempt < 12 else random.integers(len(_FLOAT_RANGES))
                inputs[name] = _floats(shape, _FLOAT_RANGES[choice], random)
        case = Case(inputs, layout.attrs)
        try:
            outputs = [output for output in expected(op, "op", case) if output is not None]
        except OutOfRangeError as error:
            narrower = {name: limits[name] - 1 for name in error.names & limits.keys() or limits}
            if min(narrower.values(), default=0) > 0:
                limits |= narrower
                continue
        except (IndexError, ZeroDivisionError):
            pass
        else:
            moderate = all(
                (abs(output) < (math.inf if given else _LARGEST_OUTPUT)).all() for output in outputs
            )
            # An output of zeros probably took only the empty side of a branch.
            if moderate and (all(output.any() for output in outputs) or attempt > _VALUES_TRIED // 2):
                return case
        attempt += 1
    return None


def _range_bounds(op: Op) -> set[str]:
    """Names used in `range(...)`. Sorting such an array gives the offsets of a sparse matrix."""
    nodes = [
        node for group in op.statements.values() for statement in group for node in ast.walk(statement.value)
    ]
    loops = [node.iter for node in nodes if isinstance(node, ast.comprehension)]
    return {node.id for loop in loops for node in ast.walk(loop) if isinstance(node, ast.Name)}


def _indices(shape: tuple[int, ...], limit: int, random: Generator) -> Numbers:
    """Holds both ends of the range and, if there is room, a repeat, which makes a scatter collide."""
    count = math.prod(shape)
    drawn = [limit - 1, 0, limit - 1, *random.integers(0, limit, count)][:count]
    return random.permutation(drawn).reshape(shape)


def _floats(shape: tuple[int, ...], limits: tuple[float, float, bool], random: Generator) -> Numbers:
    low, high, signed = limits
    signs = random.choice([-1, 1], shape) if signed else 1
    return np.asarray(signs * random.uniform(low, high, shape), np.float32).astype(float)
