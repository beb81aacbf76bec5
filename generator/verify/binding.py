"""Applies a formula to whole arrays: binds sizes and attrs, moves the chosen axis, loops over the batch."""

import ast
from collections.abc import Mapping
from typing import Any

import numpy as np

from .arithmetic import real
from .expansion import Expansion, Values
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
        if attr.kind == "axis" or not (name in attrs or attr.default):
            continue
        earlier = Expansion(op, given)
        shape = (earlier.integer(attr.length),) if attr.length else ()
        if attrs.get(name) is None and attr.default:
            given[name] = np.empty(shape, object)
            for index in np.ndindex(shape):
                value = earlier.evaluate(attr.default, {}, index)
                given[name][index] = real(value) if attr.kind == "float" else value
        else:
            given[name] = as_values(np.full(shape, attrs[name], float if attr.kind == "float" else None))
    return given


def follows_axis(op: Op, array: Array) -> bool:
    """Whether an input is declared `[..., D]` for an `axis(D)` of the op."""
    sizes = [[attr.size] for attr in op.attrs.values() if attr.kind == "axis"]
    return array.batched and [ast.unparse(extent) for extent in array.shape] in sizes


def expand(op: Op, inputs: Mapping[str, Values], attrs: Mapping[str, Any]) -> list[Values]:
    """Each output as an array of SymPy expressions. `inputs` leaves out the omitted ones."""
    axes = _chosen_axes(op, inputs, attrs)
    inputs = {
        name: _move_last(array, axes) if follows_axis(op, op.inputs[name]) else array
        for name, array in inputs.items()
    }
    cores = {name: array.shape[array.ndim - len(op.inputs[name].shape) :] for name, array in inputs.items()}
    batch = np.broadcast_shapes(
        *(array.shape[: array.ndim - len(cores[name])] for name, array in inputs.items())
    )
    sizes = {
        ast.unparse(extent): size
        for name, core in cores.items()
        for extent, size in zip(op.inputs[name].shape, core, strict=True)
        if ast.unparse(extent) in op.free_sizes
    }
    given = bind(op, sizes, attrs)
    integer = Expansion(op, given).integer
    outputs = {
        name: np.empty((*batch, *map(integer, array.shape)), object) for name, array in op.outputs.items()
    }
    for position in np.ndindex(batch):
        rows = {
            name: np.broadcast_to(array, batch + cores[name])[*position, ...]
            for name, array in inputs.items()
        }
        expansion = Expansion(op, given | rows)
        expansion.check_scatters()
        for name, output in outputs.items():
            output[*position, ...] = expansion.output(name)
    return [
        np.moveaxis(output, -1, axes[0]) if axes and len(op.outputs[name].shape) == 1 else output
        for name, output in outputs.items()
    ]


def _chosen_axes(op: Op, inputs: Mapping[str, Values], attrs: Mapping[str, Any]) -> list[int]:
    """The axes that the `axis` attr names, counted from the end so that they survive broadcasting."""
    for name, attr in op.attrs.items():
        if attr.kind == "axis":
            rank = max(array.ndim for key, array in inputs.items() if follows_axis(op, op.inputs[key]))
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
