"""r = ⊕ₖ v[k] sends to v[k]:

- r̄, for a sum;
- r̄ at the first k that attains it, for a maximum or minimum;
- r̄ times the other factors, for a product.
"""

from ..ir.algebra import equal, is_nan, less_equal
from ..ir.binding import reduce, scatter_subscripts
from ..ir.logic import all_of, any_of
from ..ir.nodes import Reduce
from .flow import Flow
from .products import other_factors


def pull_back(node: Reduce, flow: Flow, order: int) -> Flow:
    """The flow into the reduced value, over the kept and the reduced indices."""
    if node.combine == "add":
        return flow.where(node.guard)
    (index,) = node.indices
    if node.combine == "multiply":
        return flow.times(other_factors(node, order)).where(node.guard)
    attains = less_equal(node, node.value) if node.combine == "max" else less_equal(node.value, node)
    winner = reduce("min", [index], all_of([node.guard, any_of([attains, is_nan(node.value)])]), index)
    # A segment's own equation lets each term look its segment up, so nothing is stored for each term.
    equations = [equation for equation, _ in scatter_subscripts(node).values()]
    return flow.where(all_of([equal(index, winner), *equations]))
