"""Builds the function that runs a pass of a view for every call with the same shapes, dtypes and attrs.

A view is linear. So the first result of a pass is the view, or its adjoint, of the first argument, and any
other result is zero.
"""

from collections.abc import Callable, Sequence
from itertools import combinations
from operator import call, itemgetter
from typing import Any, NamedTuple

from .description import Operand, Pass
from .elements import promote
from .frameworks import framework_of
from .layout import share_memory
from .selection import out_results, wanted_results
from .view_arguments import Arguments, parts_of
from .view_binding import Placement, View
from .view_libraries import Move, Shape
from .view_moves import chained


class ViewCall(NamedTuple):
    """`execute` takes the arguments to the results. `pull` is the adjoint of how it gets the first."""

    execute: Callable[[tuple[Any, ...]], tuple[Any, ...]]
    pull: Move


def prepare_view(
    view: View, description: Pass, given: Arguments, attributes: Sequence[Any], wrt: Any
) -> ViewCall:
    library, (data, *_), (first, *others) = given.library, given.lists, description.results
    placement = Placement(view, library, [tuple(part.shape) for part in given.parts[given.input]], attributes)
    shapes = placement.shapes | {each.name: placement.shapes[each.like] for each in description.incoming}
    for operand in description.incoming:
        _check_gradient(given, operand, shapes[operand.like])
    wanted = wanted_results(view.signature, description, given.parts.keys(), wrt)
    move, pull = placement.forward, placement.adjoint
    if first.like == given.input:
        move, pull = pull, move

    def zeros(result: Operand) -> Move:
        """A function of the op's input, whose device it uses."""
        if result not in wanted:
            return lambda like: None
        pairs = zip(shapes[result.like], given.elements(result.of, len(shapes[result.like])), strict=True)
        makers = [library.zeros(shape, element) for shape, element in pairs]
        make = (
            (lambda like: tuple([each(like) for each in makers])) if result.like == view.parts else makers[0]
        )
        return chained([itemgetter(0), make]) if given.lists[given.input] else make

    rest = [zeros(result) for result in others]
    if first not in wanted or all(part is None for part in given.parts.get(data, ())):
        everything = [zeros(first), *rest]
        return ViewCall(lambda arrays: tuple([make(arrays[-1]) for make in everything]), pull)

    common = promote([library.element(part) for part in given.parts[data] if part is not None], "")
    if any(part is None or library.element(part) != common for part in given.parts[data]):
        move = chained([_completing(given, shapes[data], common), move])
    elements = given.elements(first.of, len(shapes[first.like]))
    if any(element != common for element in elements):
        casts = [library.cast(element) for element in elements]
        move = chained(
            [move, (lambda parts: (*map(call, casts, parts),)) if first.like == view.parts else casts[0]]
        )
    if rest:
        return ViewCall(lambda arrays: (move(arrays[0]), *[make(arrays[-1]) for make in rest]), pull)
    return ViewCall(lambda arrays: (move(arrays[0]),), pull)


def _check_gradient(given: Arguments, operand: Operand, shapes: list[Shape]) -> None:
    parts = given.parts.get(operand.name, [None] * len(shapes))
    if len(parts) != len(shapes):
        raise ValueError(
            f"`{operand.name}` must have {len(shapes)} parts, as `{operand.like}` has, but has {len(parts)}"
        )
    for place, (part, shape) in enumerate(zip(parts, shapes, strict=True)):
        if part is not None and tuple(part.shape) != shape:
            like = operand.like + f"[{place}]" * given.lists[operand.name]
            raise ValueError(
                f"`{given.label(operand.name, place)}` must have the shape of `{like}`, {shape}, "
                f"but has shape {tuple(part.shape)}"
            )


def _completing(given: Arguments, shapes: list[Shape], element: str) -> Move:
    """Gives every part this element, with zeros for those that are None."""
    cast, zeros = given.library.cast(element), [given.library.zeros(shape, element) for shape in shapes]

    def complete(parts: Sequence[Any]) -> list[Any]:
        like = next(part for part in parts if part is not None)
        return [make(like) if part is None else cast(part) for make, part in zip(zeros, parts, strict=True)]

    return complete


def copy_out(
    view: View, description: Pass, given: Arguments, results: tuple[Any, ...], out: Any
) -> tuple[Any, ...]:
    """Overwrites the arrays of `out` with the results, and returns them in their place."""
    if given.framework.adopt:
        raise TypeError(f"`out` cannot be used with {given.framework.name} arrays, which are immutable")
    computed = {
        each: result for each, result in zip(description.results, results, strict=True) if result is not None
    }
    is_lone_list = [each.like for each in computed] == [view.parts]
    if not isinstance(out, tuple | list) or (
        is_lone_list and not any(isinstance(e, tuple | list) for e in out)
    ):
        out = (out,)
    pairs = {}
    for result, entry in zip(out_results(description, list(computed), out), out, strict=True):
        if entry is not None:
            label, is_list = f"`out` for `{result.name}`", result.like == view.parts
            targets, values = (parts_of("out", each, is_list) for each in (entry, computed[result]))
            if len(targets) != len(values):
                raise ValueError(f"{label} must have {len(values)} parts, but has {len(targets)}")
            for place, pair in enumerate(zip(targets, values, strict=True)):
                pairs[f"part {place} of {label}" if is_list else label] = pair
            computed[result] = tuple(targets) if is_list else entry
    for label, (target, value) in pairs.items():
        _check_target(given, label, target, value)
    arrays = {f"`{label}`": array for label, array in given.labelled()}
    arrays |= {label: target for label, (target, _) in pairs.items()}
    places = {
        label: (given.framework.address(each), given.framework.layout(each)) for label, each in arrays.items()
    }
    for other, written in combinations(places, 2):
        if written in pairs and share_memory(*places[written], *places[other]):
            raise ValueError(f"{written} must not overlap {other}")
    for target, value in pairs.values():
        target[...] = value
    return tuple([computed.get(each) for each in description.results])


def _check_target(given: Arguments, label: str, target: Any, value: Any) -> None:
    framework, library = given.framework, given.library
    kind: type = type(target)
    if framework_of(kind) is not framework or library.device(target) != library.device(value):
        raise TypeError(
            f"{label} must be a {framework.name} array on {library.device(value)}, but is {kind.__name__}"
        )
    if library.is_traced(target) or library.is_traced(value):
        raise TypeError("`out` cannot be used where autograd follows an array")
    if library.element(target) != library.element(value):
        raise TypeError(f"{label} must be {library.element(value)}, but is {library.element(target)}")
    if target.shape != value.shape:
        raise ValueError(f"{label} must have shape {tuple(value.shape)}, but has shape {tuple(target.shape)}")
    if not framework.is_writable(target) or framework.layout(target).may_overlap_itself():
        raise ValueError(f"{label} must be writable, but is read-only or repeats its elements")
