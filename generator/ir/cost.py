"""Estimates that hold whatever the sizes turn out to be."""

from collections import Counter
from collections.abc import Collection, Iterable
from functools import lru_cache
from itertools import accumulate

from .nodes import Call, Constant, Index, Load, Node, Reduce, is_call, walk
from .primitives import PRIMITIVES

# From this cost on, a store and a load are cheaper than computing a value again.
EXPENSIVE = 15
_OTHER_COSTS = {"floor_divide": 8, "modulo": 8, "sincos": 25, "pow_of_attribute": 50}


def cost_of(node: Node) -> int:
    """The node's own cost, without its operands'."""
    if isinstance(node, Call):
        return PRIMITIVES[node.name].cost if node.name in PRIMITIVES else _OTHER_COSTS.get(node.name, 1)
    return EXPENSIVE if isinstance(node, Reduce) else 0


def is_worth_storing(value: Node, load_cost: int = 0) -> bool:
    """Whether a value that is read at many places should be computed just once for each of its own."""
    if not value.traits or is_call(value, "checked"):
        return False
    nodes = walk([value], lambda node: bool(node.free))
    costs = (load_cost if isinstance(node, Load) else cost_of(node) for node in nodes)
    return any(total >= EXPENSIVE for total in accumulate(costs))


def is_large(indices: Collection[Index], arguments: Iterable[tuple[Index, ...]]) -> bool:
    """Whether an array over these indices could dwarf every argument, as one over all pairs does."""
    if any(index.is_ragged for index in indices):
        return True
    return len(indices) > 1 and _exceeds_all(tuple(indices), frozenset(arguments))


@lru_cache(maxsize=1024)
def _exceeds_all(indices: tuple[Index, ...], arguments: frozenset[tuple[Index, ...]]) -> bool:
    shapes = [Counter(index.extent for index in argument) for argument in arguments]
    needed = Counter(
        index.extent
        for index in indices
        if not isinstance(index.extent, Constant) and any(index.extent in shape for shape in shapes)
    )
    return needed.total() > 1 and not any(needed <= shape for shape in shapes)
