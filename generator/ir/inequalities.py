"""Conditions on integers as sums that are not negative, and proofs that several cannot hold together."""

from itertools import combinations_with_replacement, product
from math import prod

from .linear import Linear
from .nodes import Call, Constant, Node, is_call

# Alternatives, each a list of sums that are all at least zero.
Alternatives = list[list[Linear]]
_ANYTHING: Alternatives = [[]]
_MOST_ALTERNATIVES, _MOST_SUMS = 32, 24


def is_comparison(node: Node) -> bool:
    compares = isinstance(node, Call) and node.name in ("less", "less_equal", "equal")
    return compares and node.operands[0].kind == "int"


def alternatives(condition: Node, holds: bool = True) -> Alternatives:
    """What follows from the condition, or from its failing. What is not about integers is left out."""
    if isinstance(condition, Constant):
        return _ANYTHING if condition.value == holds else []
    if is_call(condition, "not"):
        return alternatives(condition.operands[0], not holds)
    if is_comparison(condition):
        gap = Linear.of(condition.operands[1]).plus(Linear.of(condition.operands[0]), -1)
        if is_call(condition, "equal"):
            return [[gap, gap.times(-1)]] if holds else [[gap.shifted(-1)], [_opposite(gap)]]
        gap = gap.shifted(-1) if is_call(condition, "less") else gap
        return [[gap if holds else _opposite(gap)]]
    if not is_call(condition, "and") and not is_call(condition, "or"):
        return _ANYTHING
    parts = [alternatives(operand, holds) for operand in condition.operands]
    if is_call(condition, "or") == holds:
        return [each for part in parts for each in part]
    if prod(map(len, parts)) > _MOST_ALTERNATIVES:
        parts = [part for part in parts if len(part) < 2]
    return [[each for sums in choice for each in sums] for choice in product(*parts)]


def _opposite(nonnegative: Linear) -> Linear:
    return nonnegative.times(-1).shifted(-1)


def is_impossible(condition: Node) -> bool:
    """False means only that no proof was found."""
    return all(
        any(
            _opposite(a.plus(b)).is_nonnegative()
            for a, b in combinations_with_replacement(sums[:_MOST_SUMS], 2)
        )
        for sums in alternatives(condition)
    )
