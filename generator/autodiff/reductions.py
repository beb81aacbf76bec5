"""r = ⊕ₖ v[k] sends to v[k]:

- r̄, for a sum;
- r̄ at the first k that attains it, for a maximum or minimum;
- r̄ times the products before and after k, for a product, which needs no division.
"""

from ..ir.algebra import add, equal, integer, is_nan, less, less_equal, multiply, real, select
from ..ir.binding import load, reduce
from ..ir.logic import all_of, any_of
from ..ir.nodes import Index, Node, Reduce, State, in_order
from .flow import Flow


def pull_back(node: Reduce, flow: Flow) -> Flow:
    """The flow into the reduced value, over the kept and the reduced indices."""
    if node.combine == "add":
        return flow.where(node.guard)
    (index,) = node.indices
    if node.combine == "multiply":
        factor = select(node.guard, node.value, real(1))
        others = multiply(_product_so_far(factor, index, -1), _product_so_far(factor, index, 1))
        return flow.times(others).where(node.guard)
    attains = less_equal(node, node.value) if node.combine == "max" else less_equal(node.value, node)
    winner = reduce("min", [index], all_of([node.guard, any_of([attains, is_nan(node.value)])]), index)
    return flow.where(equal(index, winner))


def _product_so_far(factor: Node, index: Index, side: int) -> Node:
    """The product of the factors on one side of the index."""
    state = State.new(
        "product_before" if side < 0 else "product_after", "real", in_order(factor.free | {index})
    )
    neighbour = add(index, integer(side))
    inside = less(integer(0), index) if side < 0 else less(neighbour, index.extent)
    so_far = select(inside, load(state, [neighbour if i is index else i for i in state.indices]), real(1))
    state.body = multiply(so_far, factor)
    return so_far
