"""Turns the `checked` marks of a formula into run-time checks, or into build errors where they must fail.

A mark counts only where its value is needed, so a subscript in a branch not taken is never at fault.
"""

from collections import defaultdict
from collections.abc import Sequence

from ..errors import SpecError
from ..ir.algebra import integer, subtract
from ..ir.binding import assume_nonempty, exists, nonempty, rebuild, substitute
from ..ir.logic import FALSE, TRUE, all_of, any_of, negation
from ..ir.nodes import CHECKS, Definition, Index, Node, Reduce, in_order, is_call, walk
from ..ir.program import Check, Fault

# A value, and the indices over which it is needed.
Demand = tuple[Node, Sequence[Index]]


def _has_checks(node: Node) -> bool:
    return bool(node.traits & CHECKS)


def unmarked(roots: Sequence[Node]) -> list[Node]:
    new: dict[Node, Node] = {}
    for node in walk(roots, _has_checks):
        operands = [new.get(operand, operand) for operand in node.operands]
        new[node] = operands[0] if is_call(node, "checked") else rebuild(node, operands)
    return [new.get(root, root) for root in roots]


def without_checks(node: Node) -> Node:
    return unmarked([node])[0]


def collect_checks(demands: Sequence[Demand], *, may_be_skipped: bool = False) -> tuple[Check, ...]:
    """Demands that `may_be_skipped` lie inside branches unknown here, so no fault of theirs is certain."""
    needed: dict[Node, list[Node]] = defaultdict(list)

    def demand(node: Node, condition: Node, space: frozenset[Index]) -> None:
        if _has_checks(node):
            # How far a ragged index goes depends on the others, so they stay.
            others = () if any(index.is_ragged for index in node.free) else in_order(space - node.free)
            known = assume_nonempty(exists(others, condition), node.free)
            needed[node].append(all_of([known, nonempty(space - node.free - known.free - {*others})]))

    for value, indices in demands:
        demand(value, TRUE, value.free.union(indices))
    failures: dict[tuple[Fault, frozenset[Index]], list[Node]] = defaultdict(list)
    for node in reversed(list(walk([value for value, _ in demands], _has_checks))):
        condition = any_of(needed.pop(node, []))
        space = node.free | condition.free
        branches: list[Node] = [TRUE] * len(node.operands)
        if is_call(node, "select"):
            test = without_checks(node.operands[0])
            branches = [TRUE, test, negation(test)]
        elif isinstance(node, Reduce):
            branches, space = [TRUE, without_checks(node.guard)], space.union(node.indices)
        elif isinstance(node, Definition):
            space = frozenset(node.indices)
        elif is_call(node, "checked"):
            fault, location = node.detail[1]
            holds = without_checks(node.operands[1])
            if not may_be_skipped and _is_unconditional(condition) and _fails_at_an_end(holds):
                raise SpecError(location, fault.message)
            failure = all_of([condition, negation(holds)])
            failure = all_of([failure, nonempty(node.free - failure.free)])
            if failure is not FALSE:
                failures[fault, failure.free].append(failure)
        for operand, branch in zip(node.operands, branches, strict=True):
            demand(operand, all_of([condition, branch]), space)
    return tuple(Check(any_of(parts), fault) for (fault, _), parts in failures.items())


def _is_unconditional(condition: Node) -> bool:
    """Whether it says at most that some sizes are not zero."""
    parts = condition.operands if is_call(condition, "and") else [condition]
    return all(
        part is TRUE
        or (is_call(part, "less") and part.operands[0] is integer(0) and _is_size(part.operands[1]))
        for part in parts
    )


def _is_size(node: Node) -> bool:
    return bool(getattr(node, "is_size", False))


def _fails_at_an_end(condition: Node) -> bool:
    first: dict[Index, Node] = dict.fromkeys(condition.free, integer(0))
    last = {index: subtract(index.extent, integer(1)) for index in condition.free}
    corners = [first, last, *({**first, i: last[i]} for i in first), *({**last, i: first[i]} for i in first)]
    return any(substitute(condition, corner) is FALSE for corner in corners)
