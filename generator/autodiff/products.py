"""The slope of a product in one factor, which is the product of the others."""

import math

from ..ir.algebra import add, call, divide, equal, integer, less, less_equal, multiply, real, select
from ..ir.binding import load, reduce, scatter_subscripts
from ..ir.logic import all_of, negation
from ..ir.nodes import Index, Node, Reduce, State, in_order


def other_factors(node: Reduce, order: int) -> Node:
    """`order` counts the derivatives that will be taken of the product, this one included."""
    (index,) = node.indices
    if scatter_subscripts(node) or any(each.is_ragged for each in (index, *node.free)):
        return _by_division(node.value, index, node.guard, order)
    factor = select(node.guard, node.value, real(1))
    return multiply(_product_so_far(factor, index, -1), _product_so_far(factor, index, 1))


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


def _by_division(factor: Node, index: Index, guard: Node, order: int) -> Node:
    """For segments, where running products would take an array of segments × elements.

    The worst divisors are set aside first, one for each order: what is not finite, then the smallest.
    A zero that remains is multiplied by that many zeros, so its share vanishes in every derivative.
    """
    size = call("abs", call("stop_gradient", factor))
    rank = select(less(size, real(math.inf)), size, real(-1))
    if not order:
        sign = select(less(factor, real(0)), real(-1), real(1))
        return divide(reduce("multiply", [index], guard, factor), select(less(real(0), rank), factor, sign))
    lowest = reduce("min", [index], guard, rank)
    is_worst = equal(index, reduce("min", [index], all_of([guard, less_equal(rank, lowest)]), index))
    rest = all_of([guard, negation(is_worst)])
    worst = reduce("add", [index], is_worst, factor)
    return select(
        is_worst,
        reduce("multiply", [index], rest, factor),
        multiply(worst, _by_division(factor, index, rest, order - 1)),
    )
