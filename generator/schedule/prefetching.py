"""The rows that a serial loop is about to pick, which the processor cannot guess."""

from collections.abc import Callable, Collection
from dataclasses import replace

from ..ir.algebra import add, integer
from ..ir.binding import substitute
from ..ir.logic import TRUE
from ..ir.nodes import DATA, Argument, Array, Index, Load, Node
from .fusion import Nest, statements_in
from .places import Layout, Place

_STEPS_AHEAD = integer(6)


def rows_ahead(
    nest: Nest, enclosing: Collection[Index], layout: Callable[[Array], Layout]
) -> dict[Place, Node]:
    """Where each row begins, and its length."""
    known, later = {*enclosing, nest.index}, {nest.index: add(nest.index, _STEPS_AHEAD)}
    rows = {}
    for array, subscripts in (access for each in statements_in(nest.children) for access in each.accesses):
        picks = [each for each in subscripts if each.traits & DATA]
        if (
            len(picks) != 1
            or not _is_listed(picks[0])
            or nest.index not in picks[0].free
            or picks[0].free - known
        ):
            continue
        whole = replace(layout(array), column=integer(0))
        axes = list(whole.strides)
        inside = axes[: axes.index(subscripts.index(picks[0]))] if subscripts.index(picks[0]) in axes else []
        first = [
            integer(0) if axis in inside else substitute(each, later) for axis, each in enumerate(subscripts)
        ]
        place, _ = whole.locate(first, None)
        if inside and place.free <= known:
            rows[place.with_operands([place.offset, TRUE])] = whole.strides[subscripts.index(picks[0])]
    return rows


def _is_listed(subscript: Node) -> bool:
    return isinstance(subscript, Load) and isinstance(subscript.array, Argument)
