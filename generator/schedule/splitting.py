"""Splits an innermost index at its `// c` and `% c`: d becomes c·p + r, with r unrolled.

Accesses such as `x[d + 1 - 2 * (d % 2)]` and `angle[d // 2]` then become rows and runs, not gathers.
"""

import math
from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import reduce as fold

from ..ir.algebra import add, call, equal, identity, integer, multiply, select
from ..ir.binding import load, substitute
from ..ir.logic import TRUE
from ..ir.nodes import BATCH, DATA, Argument, Constant, Index, Node, is_call, walk
from .order import Ranks
from .statements import COMBINERS, Statement, Temporary

_LARGEST_FACTOR = 8


def split_indices(statements: Sequence[Statement], ranks: Ranks, facts: Collection[Node]) -> list[Statement]:
    """`facts` are conditions that hold at every call."""
    return [part for statement in statements for part in _split(statement, ranks, facts)]


def _split(statement: Statement, ranks: Ranks, facts: Collection[Node]) -> list[Statement]:
    index = max(statement.space, key=ranks.__getitem__, default=None)
    if index is None or index is BATCH or index.is_ragged:
        return [statement]
    if not 1 < (factor := _factor(statement, index)) <= _LARGEST_FACTOR:
        return [statement]
    size = integer(factor)
    whole, left_over = call("floor_divide", index.extent, size), call("modulo", index.extent, size)
    others = statement.space - {index}
    group, extra = Index.unused(whole, others), Index.unused(left_over, others)
    phases = [_at(statement, index, group, add(multiply(size, group), integer(r))) for r in range(factor)]
    divides = equal(left_over, integer(0))
    tail = (
        []
        if divides is TRUE or divides in facts
        else [_at(statement, index, extra, add(multiply(size, whole), extra))]
    )

    if isinstance(statement.target, Argument):
        return [*phases, *tail]
    if statement.combine is None or len({phase.subscripts for phase in phases}) > 1:
        return [statement]  # a temporary has one statement
    return _combined(statement, phases, tail)


def _factor(statement: Statement, index: Index) -> int:
    """A reduction is split only for a load that changes at every term. Any other is copied beforehand."""
    roots = statement.roots
    if statement.combine:
        roots = [
            *statement.subscripts,
            *(each for each in statement.loads if statement.space - {BATCH} <= each.free),
        ]
    divisors = [
        int(node.operands[1].value) * 2 ** is_call(node, "bit_xor")
        for node in walk(roots, lambda node: index in node.free)
        if any(is_call(node, name) for name in ("floor_divide", "modulo", "bit_xor"))
        and node.free == {index}
        and not node.traits & DATA
        and isinstance(node.operands[1], Constant)
    ]
    return math.lcm(*divisors)


def _at(statement: Statement, index: Index, new_index: Index, value: Node) -> Statement:
    moved = statement.mapped(lambda node: substitute(node, {index: value}))
    return replace(moved, space=statement.space - {index} | {new_index})


def _combined(statement: Statement, phases: list[Statement], tail: list[Statement]) -> list[Statement]:
    assert statement.combine
    target, empty = statement.target, identity(statement.combine, statement.value.kind)

    def combine(left: Node, right: Node) -> Node:
        return call(COMBINERS[statement.combine or "add"], left, right)

    value = fold(combine, (select(phase.guard, phase.value, empty) for phase in phases))
    main = replace(phases[0], value=value, guard=TRUE)
    if main.subscripts == target.indices and main.space == frozenset(target.indices):
        main = replace(main, combine=None)  # each element now has one term
    if not tail:
        return [main]
    parts = [
        replace(each, target=Temporary.make_distinct(target.kind, target.detail)) for each in (main, *tail)
    ]
    total = fold(combine, (load(each.target, target.indices) for each in parts))
    return [*parts, Statement(target, target.indices, total, frozenset(target.indices))]
