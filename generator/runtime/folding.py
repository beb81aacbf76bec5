"""Makes the axis that `vmap` runs over one more batch axis, where that gives what a loop over it would."""

from collections.abc import Mapping, Sequence, Set
from itertools import chain
from typing import Any, NamedTuple

from .binding import Binding, Bound, Shape
from .plan import Planner
from .selection import wanted_results


class Fold(NamedTuple):
    """The call for all steps. `single` binds one step.

    `shapes` has each argument's new shape. Those like an input or output in `growing` gain the axis.
    """

    shapes: dict[str, Shape]
    growing: set[str]
    attributes: list[Any]
    single: Binding


def find_fold(
    planner: Planner,
    shapes: Mapping[str, Shape],
    mapped: Set[str],
    size: int,
    attributes: Sequence[Any],
    wrt: Any,
) -> Fold | None:
    """`shapes` are those of one step, and `mapped` names the arguments that differ between the steps."""
    signature, incoming = planner.signature, planner.description.incoming
    # A traced attr decides no shape, so any value will do for it.
    free = planner.free_attributes()
    values = [
        1.0 if each.name in free else value
        for each, value in zip(signature.attributes, attributes, strict=True)
    ]
    single = Binding(signature, incoming, shapes, values)
    # An array's gradients have exactly its shape. One without the axis would get the sum of all steps'.
    growing = {each.like for each in planner.arguments if each.name in mapped}
    growing |= {each.like for each in wanted_results(signature, planner.description, shapes.keys(), wrt)}
    if growing.isdisjoint(array.name for array in signature.inputs):
        growing |= {name for name, bound in single.arrays.items() if bound.batched}
    growing |= {array.name for array in signature.outputs}
    if not all(single.arrays[name].batched for name in growing):
        return None

    grown = {
        each.name: _grown(single.arrays[each.like], size if each.like in growing else None, len(single.batch))
        for each in planner.arguments
        if each.name in shapes
    }
    attributes = list(attributes)
    for position, each in enumerate(signature.attributes):
        if each.kind == "axis":
            attributes[position] = values[position] = _shifted(single, single.values[each.name])
    # Only the binding knows all the forms of shapes, so it is asked whether the call still means the same.
    try:
        whole = Binding(signature, incoming, grown, values)
    except ValueError:
        return None
    fixed = [*signature.sizes, *(each.name for each in signature.attributes if each.kind != "axis")]
    is_same = (
        whole.batch == (size, *single.batch)
        and all(_meaning(whole.arrays[name]) == _meaning(bound) for name, bound in single.arrays.items())
        and all(whole.values[name] == single.values[name] for name in fixed)
    )
    return Fold(grown, growing, attributes, single) if is_same else None


def _grown(bound: Bound, size: int | None, batch_rank: int) -> Shape:
    """An axis that the caller left out is put in, or the new one would be taken for it."""
    shape = bound.shape
    if not bound.steered:
        declared = [[shape[axis] for axis in group] or [1] for group in bound.groups]
        shape = (*bound.batch(), *chain(*declared))
    return shape if size is None else (size, *[1] * (batch_rank - len(bound.batch())), *shape)


def _shifted(single: Binding, axes: int | Shape | None) -> int | Shape:
    """An `axis` attr's value for arrays that have one more axis in front."""
    if axes is None:
        rank = max((len(bound.shape) for bound in single.arrays.values() if bound.steered), default=0)
        return tuple(range(-rank, 0))
    if isinstance(axes, tuple):
        return tuple([axis + (axis >= 0) for axis in axes])
    return axes + (axes >= 0)


def _meaning(bound: Bound) -> tuple[Shape, list[int]]:
    return bound.sizes(), [axis - len(bound.shape) for axis in bound.declared if bound.steered]
