"""Cuts short a range that data decides, where running on could only repeat an IndexError."""

from collections.abc import Iterator

from ..ir.algebra import add, call, integer, select
from ..ir.binding import nonempty
from ..ir.linear import Linear
from ..ir.logic import FALSE, TRUE, all_of, conjuncts
from ..ir.nodes import CHECKS, Index, Node, Reduce, is_call
from .reductions import Term


def clipped_count(count: Node, index: Index, body: Term) -> Node:
    limit, applies = step_limit(index, body)
    return select(applies, call("minimum", count, limit), count)


def step_limit(index: Index, body: Term) -> tuple[Node, Node]:
    """If every term reads a new element of an axis of length Z, one of the first Z + 1 is out of range.

    Gives that number, and the sizes for which it holds.
    """
    lengths = _lengths_swept(index, body)
    length, is_read = min(lengths, key=lambda found: found[1] is not TRUE, default=(integer(0), FALSE))
    return add(call("maximum", length, integer(0)), integer(1)), is_read


def _roots(term: Term) -> list[Node]:
    """What every step evaluates. An empty later clause leaves no terms, so it makes no difference."""
    if term.guard is not TRUE:
        return [term.guard]
    return [term.value] if term.value else [root for part in term.parts for root in _roots(part)]


def _lengths_swept(index: Index, body: Term) -> Iterator[tuple[Node, Node]]:
    """Each axis that the index moves along outside any branch, and the sizes for which it is read."""
    pending = [(root, TRUE) for root in _roots(body)]
    seen = set()
    while pending:
        node, is_read = visit = pending.pop()
        if visit in seen or index not in node.free or not node.traits & CHECKS:
            continue
        seen.add(visit)
        operands = node.operands
        if is_call(node, "checked"):
            for part in conjuncts(operands[1]):
                if is_call(part, "less") and Linear.of(part.operands[0]).coefficient(index):
                    yield part.operands[1], is_read
        elif isinstance(node, Reduce):
            is_read = all_of([is_read, nonempty(node.indices)])
            operands = (node.value if node.guard is TRUE else node.guard,)
        elif is_call(node, "select"):
            operands = operands[:1]
        pending += [(operand, is_read) for operand in operands]
