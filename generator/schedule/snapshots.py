"""Moves the readers of a recurrence onto its own time, so that its states need not be kept for them.

A read of one step, such as the last, becomes a snapshot that the sweep takes as it passes. A statement
that goes over some of the steps by an index of its own takes the recurrence's index.
"""

from collections.abc import Collection, Sequence
from dataclasses import replace

from ..ir.algebra import constant, equal, in_range, integer, less, less_equal, select, subtract
from ..ir.binding import load, rebuild, rewrite, substitute
from ..ir.linear import Linear
from ..ir.logic import FALSE, TRUE, all_of, any_of, negation
from ..ir.nodes import Argument, Array, Index, Load, Node, is_call, is_constant, walk
from .statements import Alarm, Statement, Temporary, roots_of

_MOST_END_STEPS = 4


def along_time(
    statements: Sequence[Statement], time: Index, outer: frozenset[Index], facts: Collection[Node]
) -> list[Statement]:
    """`outer` holds the indices of the loops around the time's."""
    axes: dict[Array, int] = {
        each.target: axis
        for each in statements
        if not each.sweep and outer <= each.space and (axis := each.axis_of(time)) is not None
    }
    snapshots: dict[tuple[Array, Node], Statement] = {}

    def rule(node: Node, operands: list[Node]) -> Node:
        new = node.with_operands(operands)
        if not isinstance(new, Load) or new.array not in axes or new.kind == "bool":
            return new
        array, subscripts = new.array, list(new.subscripts)
        step = subscripts.pop(axes[array])
        others = tuple(index for index in array.indices if index is not time)
        if not step.free <= {index for index, each in zip(others, subscripts, strict=True) if index is each}:
            return new
        if (array, step) not in snapshots:
            target = Temporary.make_distinct(array.kind, (f"{array.name}_snapshot", others, step.digest, ()))
            whole = load(array, array.indices)
            snapshots[array, step] = Statement(target, others, whole, whole.free, "add", equal(time, step))
        return load(snapshots[array, step].target, subscripts)

    readers = [each for each in statements if not each.product and not each.sweep]
    new = rewrite(roots_of(readers), rule)
    moved = {each: _moved(each.mapped(new.__getitem__), time, axes, facts) for each in readers}
    return [*(moved.get(each, each) for each in statements), *snapshots.values()]


def at_few_steps(statement: Statement, time: Index, outer: frozenset[Index]) -> Node:
    """The steps at which a sum has any terms, if those are few, as for a snapshot or the start's gradient."""
    ends = [(integer(steps), subtract(time.extent, integer(1 + steps))) for steps in range(_MOST_END_STEPS)]
    usual = {test: TRUE for first, last in ends for test in (less(first, time), less(time, last))}
    usual |= {
        test: TRUE for first, last in ends for test in (less_equal(first, time), less_equal(time, last))
    }
    outcomes = {
        node: usual.get(node, FALSE)
        for node in walk(statement.roots if statement.combine == "add" else ())
        if (node in usual or (is_call(node, "equal") and time in node.operands))
        and node.free <= {time, *outer}
        and all(isinstance(each.array, Argument) for each in walk([node]) if isinstance(each, Load))
    }
    term = select(statement.guard, statement.value, constant(statement.value.kind, 0))
    if not outcomes or not is_constant(
        rewrite([term], lambda n, new: outcomes.get(n) or rebuild(n, new))[term], 0
    ):
        return TRUE
    return any_of(negation(test) if outcome is TRUE else test for test, outcome in outcomes.items())


def _moved(statement: Statement, time: Index, axes: dict[Array, int], facts: Collection[Node]) -> Statement:
    steps = [Linear.of(each.subscripts[axes[each.array]]) for each in statement.loads if each.array in axes]
    if not steps or time in statement.space or statement.bounds or isinstance(statement.target, Alarm):
        return statement
    index = next(iter(steps[0].terms), None)
    if not isinstance(index, Index) or any(step.terms != {index: 1} for step in steps):
        return statement
    lead = integer(max(0, *(int(step.constant) for step in steps)))
    fits = (
        less_equal(each, subtract(time.extent, lead)) for each in (index.extent, _unclipped(index.extent))
    )
    if not any(each is TRUE or each in facts for each in fits):
        return statement
    position = subtract(time, lead)
    moved = statement.mapped(lambda node: substitute(node, {index: position}))
    guard = all_of([moved.guard, in_range(position, index.extent)]) if statement.combine else TRUE
    return replace(moved, space=statement.space - {index} | {time}, guard=guard)


def _unclipped(extent: Node) -> Node:
    is_clipped = extent.detail == ("maximum", None) and extent.operands[1] is integer(0)
    return extent.operands[0] if is_clipped else extent
