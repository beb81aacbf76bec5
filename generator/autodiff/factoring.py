"""Σ (a·f + c·g) = a·Σ f + c·Σ g, for factors that do not depend on the summed indices.

Such a factor is often an earlier sum over the same row. Outside, it no longer makes this sum wait,
so the two share one loop.
"""

from collections.abc import Sequence
from functools import reduce as fold

from ..ir.algebra import add, call, divide, multiply, negate, real
from ..ir.binding import reduce
from ..ir.logic import TRUE
from ..ir.nodes import Call, Index, Node

# Each term takes an accumulator.
_MOST_TERMS = 6
_DEEPEST = 12

# The factor that stays inside the sum, mapped to the one that moves out.
Terms = dict[Node, Node]


def factored_sum(indices: Sequence[Index], value: Node) -> Node:
    known: dict[Node, Terms] = {}

    def terms_of(node: Node, levels: int) -> Terms:
        if node.free.isdisjoint(indices):
            return {real(1): node}
        if node not in known:
            terms = _expand(node, levels) if isinstance(node, Call) and levels else None
            known[node] = terms if terms and _is_worthwhile(terms, node) else {node: real(1)}
        return known[node]

    def _expand(node: Call, levels: int) -> Terms | None:
        first = node.operands[0]
        if node.name == "negate":
            return {inner: negate(outer) for inner, outer in terms_of(first, levels - 1).items()}
        if node.name == "divide" and node.operands[1].free.isdisjoint(indices):
            return _product(terms_of(first, levels - 1), {real(1): divide(real(1), node.operands[1])})
        if node.name == "multiply":
            return _product(*(terms_of(operand, levels - 1) for operand in node.operands))
        # Opening `x - mean` would trade one exact difference for two large sums that cancel.
        if node.name in ("add", "subtract"):
            left, right = (terms_of(operand, levels - 1) for operand in node.operands)
            if real(1) not in left and real(1) not in right:
                return {
                    inner: call(node.name, left.get(inner, real(0)), right.get(inner, real(0)))
                    for inner in left | right
                }
        return None

    terms = terms_of(value, _DEEPEST)
    return fold(add, (multiply(outer, reduce("add", indices, TRUE, inner)) for inner, outer in terms.items()))


def _product(left: Terms, right: Terms) -> Terms:
    terms: Terms = {}
    for left_inner, left_outer in left.items():
        for right_inner, right_outer in right.items():
            inner = multiply(left_inner, right_inner)
            terms[inner] = add(terms.get(inner, real(0)), multiply(left_outer, right_outer))
    return terms


def _is_worthwhile(terms: Terms, whole: Node) -> bool:
    return len(terms) == 1 or (
        len(terms) <= _MOST_TERMS and max(inner.depth for inner in terms) < whole.depth
    )
