"""Conditions. `and` and `or` take any number of operands, in a canonical order."""

from collections.abc import Iterable
from itertools import combinations

from .nodes import Call, Constant, Node, is_call

TRUE: Node = Constant.make("bool", True)
FALSE: Node = Constant.make("bool", False)
# Merging alternatives takes time in the square of their number.
_MOST_ALTERNATIVES_TO_MERGE = 24


def negation(condition: Node) -> Node:
    if isinstance(condition, Constant):
        return FALSE if condition.value else TRUE
    if is_call(condition, "not"):
        return condition.operands[0]
    return Call.make("bool", ("not", None), (condition,))


def conjuncts(condition: Node) -> tuple[Node, ...]:
    if condition is TRUE:
        return ()
    return condition.operands if is_call(condition, "and") else (condition,)


def _joined(name: str, operands: Iterable[Node], empty: Node) -> Node:
    ordered = sorted(set(operands), key=lambda operand: operand.digest)
    if len(ordered) < 2:
        return ordered[0] if ordered else empty
    return Call.make("bool", (name, None), ordered)


def all_of(conditions: Iterable[Node]) -> Node:
    parts = {part for condition in conditions for part in conjuncts(condition)}
    denied = (conjuncts(part.operands[0]) for part in parts if is_call(part, "not"))
    if FALSE in parts or any(map(parts.issuperset, denied)):
        return FALSE
    implied = {part for part in parts if is_call(part, "or") and not parts.isdisjoint(part.operands)}
    return _joined("and", parts - implied, TRUE)


def any_of(conditions: Iterable[Node]) -> Node:
    """Recognises the alternatives of a branch, which together are no condition at all."""
    flat = [
        part
        for condition in conditions
        for part in (condition.operands if is_call(condition, "or") else (condition,))
        if part is not FALSE
    ]
    if TRUE in flat:
        return TRUE
    alternatives = [frozenset(conjuncts(part)) for part in dict.fromkeys(flat)]
    while len(alternatives) <= _MOST_ALTERNATIVES_TO_MERGE and _merge_a_pair(alternatives):
        pass
    if not alternatives:
        return FALSE
    common = frozenset.intersection(*alternatives)
    return all_of([*common, _joined("or", (all_of(parts - common) for parts in alternatives), FALSE)])


def _merge_a_pair(alternatives: list[frozenset[Node]]) -> bool:
    for first, second in combinations(alternatives, 2):
        only_first, only_second = first - second, second - first
        if not only_first or not only_second or all_of(only_first) is negation(all_of(only_second)):
            alternatives.remove(first)
            alternatives.remove(second)
            alternatives.append(first & second)
            return True
    return False
