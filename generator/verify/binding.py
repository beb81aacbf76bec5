"""Applies a formula to whole arrays: binds sizes and attrs, moves the chosen axis, loops over the batch."""

import ast
import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from .arithmetic import real
from .expansion import Expansion, Values
from .extents import Shape
from .reading import Array, Op


def as_values(data: Any) -> Values:
    """An array of the reference's values from numbers, which become constants."""
    values = np.array(data).astype(object)
    for index in np.ndindex(values.shape):
        if isinstance(values[index], float):
            values[index] = real(values[index])
    return values


def bind(op: Op, sizes: Mapping[str, int], attrs: Mapping[str, Any]) -> dict[str, Values]:
    """The sizes and attrs that a formula can read, with defaults filled in."""
    given = {name: as_values(size) for name, size in sizes.items()}
    for name, attr in op.attrs.items():
        if attr.kind == "axis":
            continue
        if not (name in attrs or attr.default):
            break  # while attrs are being drawn; a later default may need this one
        earlier = Expansion(op, given)
        shape = (earlier.integer(attr.length),) if attr.length else ()
        if attrs.get(name) is None and attr.default:
            given[name] = np.empty(shape, object)
            for index in np.ndindex(shape):
                value = earlier.evaluate(attr.default, {}, index)
                given[name][index] = real(value) if attr.kind == "float" else value
        else:
            given[name] = as_values(np.full(shape, attrs[name], float if attr.kind == "float" else None))
        if attr.length and attr.choices:
            choice = given[name][0] if isinstance(given[name][0], str) else ""
            given[f"{name}.choice"] = as_values(choice)
            given[name] = as_values(np.zeros(shape, int)) if choice else given[name]
    return given


def follows_axis(op: Op, array: Array) -> bool:
    """Whether an input is declared `[..., D]` for an `axis(D)` of the op."""
    sizes = [[attr.size] for attr in op.attrs.values() if attr.kind == "axis"]
    return array.batched and [ast.unparse(extent) for extent in array.shape] in sizes


def expand(op: Op, inputs: Mapping[str, Values], attrs: Mapping[str, Any]) -> list[Values]:
    """Each output as an array of SymPy expressions. `inputs` leaves out the omitted ones."""
    binding = Binding(op, {name: array.shape for name, array in inputs.items()}, attrs)
    return list(binding.expand(inputs).values())


class Binding:
    """One call's sizes. The formula sees each input as the batch axes and then one axis per declared size."""

    def __init__(self, op: Op, shapes: Mapping[str, Shape], attrs: Mapping[str, Any]) -> None:
        self._op, self._shapes = op, shapes
        self._axes = _chosen_axes(op, shapes, attrs)
        # By input, the axes that each size with a `?` or `*` stands for.
        self._spreads = {name: _spread(op.inputs[name], shape) for name, shape in shapes.items()}
        seen = {name: self._as_seen(name, np.empty(shape, bool)).shape for name, shape in shapes.items()}
        self._cores = {name: shape[len(shape) - len(op.inputs[name].shape) :] for name, shape in seen.items()}
        self._batches = {name: shape[: len(shape) - len(self._cores[name])] for name, shape in seen.items()}
        self._batch = np.broadcast_shapes(*self._batches.values())
        sizes: dict[str, int] = {}
        for name, core in self._cores.items():
            for (size, mark), extent in zip(_declared(op.inputs[name]), core, strict=True):
                if size in op.free_sizes and (mark != "1" or sizes.get(size, 1) == 1):
                    sizes[size] = extent
        self._given = bind(op, sizes, attrs) | {
            f"{name}.ndim": as_values(len(shapes.get(name, ()))) for name in op.inputs
        }
        self._sizes = Expansion(op, self._given)

    def check(self) -> None:
        """Raises `ValueError` unless the op takes this call."""
        op = self._op
        fits = all(map(self._sizes.holds, op.requires)) and all(
            extent == declared or (extent, mark) == (1, "1")
            for name, core in self._cores.items()
            for extent, declared, mark in zip(
                core, self._core(op.inputs[name]), op.inputs[name].marks, strict=True
            )
        )
        if not fits or any(batch and not op.inputs[name].batched for name, batch in self._batches.items()):
            raise ValueError(f"{op.name} does not take the shapes {self._shapes}")
        self._sizes.check_calls()

    def output_shape(self, name: str) -> Shape:
        return self._as_returned(name, np.empty(self._batch + self._core(self._op.outputs[name]), bool)).shape

    def expand(self, inputs: Mapping[str, Values]) -> dict[str, Values]:
        op, batch = self._op, self._batch
        inputs = {
            name: np.broadcast_to(self._as_seen(name, array), batch + self._core(op.inputs[name]))
            for name, array in inputs.items()
        }
        outputs = {name: np.empty(batch + self._core(array), object) for name, array in op.outputs.items()}
        for position in np.ndindex(batch):
            expansion = Expansion(
                op, self._given | {name: array[*position, ...] for name, array in inputs.items()}
            )
            expansion.check_scatters()
            for name, output in outputs.items():
                output[*position, ...] = expansion.output(name)
        return {name: self._as_returned(name, output) for name, output in outputs.items()}

    def _core(self, array: Array) -> Shape:
        return tuple(map(self._sizes.integer, array.shape))

    def _as_seen(self, name: str, array: Values) -> Values:
        if follows_axis(self._op, self._op.inputs[name]):
            return _move_last(array, self._axes)
        rest = list(array.shape)
        core: list[int] = []
        for size, mark in reversed(_declared(self._op.inputs[name])):
            count = len(self._spreads[name].get(size, [1])) if mark else 1
            count = 0 if mark == "1" and not rest else count
            if count > len(rest):
                raise ValueError(f"`{name}` has too few axes")
            core.insert(0, math.prod(rest.pop() for _ in range(count)))
        return array.reshape(rest + core)

    def _as_returned(self, name: str, array: Values) -> Values:
        declared = _declared(self._op.outputs[name])
        first = array.ndim - len(declared)
        if self._axes and len(declared) == 1:
            array, first = np.moveaxis(array, -1, self._axes[0]), array.ndim + self._axes[0]
        shape = [[extent] for extent in array.shape]
        for axis, (size, mark) in enumerate(declared, first):
            spreads = [each[size] for each in self._spreads.values() if mark and size in each]
            shape[axis] = list(max(spreads, key=len, default=shape[axis]))
        return array.reshape([extent for group in shape for extent in group])


def _declared(array: Array) -> list[tuple[str, str]]:
    return list(zip(map(ast.unparse, array.shape), array.marks, strict=True))


def _spread(array: Array, shape: Shape) -> dict[str, Shape]:
    spread: dict[str, Shape] = {}
    place, lacking = max(len(shape) - len(array.shape), 0) * array.batched, len(array.shape) - len(shape)
    for size, mark in _declared(array):
        count = 1 - lacking if mark == "*" else int(mark != "?" or lacking <= 0)
        if mark in ("?", "*"):
            spread[size] = shape[place : place + count]
        place, lacking = place + count, lacking - (1 - count)
    return spread


def _chosen_axes(op: Op, shapes: Mapping[str, Shape], attrs: Mapping[str, Any]) -> list[int]:
    """The axes that the `axis` attr names, counted from the end so that they survive broadcasting."""
    for name, attr in op.attrs.items():
        if attr.kind == "axis":
            rank = max(len(shape) for key, shape in shapes.items() if follows_axis(op, op.inputs[key]))
            default = ast.literal_eval(attr.default) if attr.default else None
            chosen = attrs.get(name, default)
            if chosen is None and any(len(output.shape) == 1 for output in op.outputs.values()):
                chosen = default
            axes = range(rank) if chosen is None else np.atleast_1d(chosen).tolist()
            return sorted(axis % rank - rank for axis in axes)
    return []


def _move_last(array: Values, axes: list[int]) -> Values:
    moved = np.moveaxis(array, axes, range(-len(axes), 0))
    kept = moved.ndim - len(axes)
    return moved.reshape(*moved.shape[:kept], int(np.prod(moved.shape[kept:])))
