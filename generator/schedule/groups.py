"""Splits an index at its `// n`, for an n that is known only at the call: f becomes n·g + r.

What `f // n` picks, such as a convolution's group or a shared head, then no longer depends on r.
"""

from collections.abc import Collection, Sequence
from dataclasses import replace

from ..ir.algebra import add, call, equal, integer, less, multiply, subtract
from ..ir.binding import load, rebuild, rewrite
from ..ir.linear import Linear
from ..ir.logic import TRUE, all_of
from ..ir.nodes import (
    BATCH,
    PARAMETERS,
    Array,
    Index,
    Load,
    Node,
    Parameter,
    State,
    in_order,
    is_call,
    is_constant,
    walk,
)
from .statements import Alarm, Statement, Temporary, rewritten, roots_of


def split_groups(
    statements: Sequence[Statement], facts: Collection[Node], names: dict[Node, str]
) -> list[Statement]:
    """`facts` are conditions that hold at every call."""
    if not any(isinstance(statement.target, State) for statement in statements):
        for node in (node for node in walk(roots_of(statements)) if is_call(node, "floor_divide")):
            index, size = node.operands
            if (
                isinstance(index, Index)
                and index is not BATCH
                and not index.is_ragged
                and _is_count(size, facts)
            ):
                return split_groups(_split(statements, index, size, facts, names), facts, names)
    return list(statements)


def _is_count(size: Node, facts: Collection[Node]) -> bool:
    if size.traits != PARAMETERS or size.free:
        return False
    bounded = {each.operands[1] for each in facts if _is_lower_bound(each)}
    as_sizes = rewrite(
        [size],
        lambda node, operands: Parameter.size(repr(node)) if node in bounded else rebuild(node, operands),
    )
    return Linear.of(as_sizes[size]).is_nonnegative()


def _is_lower_bound(fact: Node) -> bool:
    compares = is_call(fact, "less") or is_call(fact, "less_equal")
    return compares and any(is_constant(fact.operands[0], bound) for bound in (0, 1))


def _full_groups(extent: Node, size: Node, facts: Collection[Node]) -> Node | None:
    """The number of groups, if all are known to be full."""
    if is_call(extent, "multiply") and size in extent.operands:
        return extent.operands[extent.operands[0] is size]
    is_share = is_call(size, "floor_divide") and size.operands[0] is extent
    divisors = [size, size.operands[1]] if is_share else [size]
    divides = any(equal(call("modulo", extent, each), integer(0)) in facts for each in divisors)
    return call("floor_divide", extent, size) if divides else None


def _split(
    statements: Sequence[Statement], index: Index, size: Node, facts: Collection[Node], names: dict[Node, str]
) -> list[Statement]:
    taken = {each for statement in statements for each in (*statement.space, *statement.target.indices)}
    full = _full_groups(index.extent, size, facts)
    # A size of zero is legal where a branch keeps the division from counting.
    step = size if full else call("maximum", size, integer(1))
    rounded_up = call("floor_divide", subtract(add(index.extent, step), integer(1)), step)
    group = Index.unused(full or rounded_up, taken)
    member = Index.unused(size if full else call("minimum", step, index.extent), [*taken, group])
    position = add(multiply(step, group), member)
    inside = TRUE if full else less(position, index.extent)
    names.setdefault(group, f"{names.get(index, 'i')}_group")
    names.setdefault(member, names.get(index, "i"))

    split: dict[Node, Array] = {}
    for each in statements:
        if isinstance(each.target, Temporary) and each.axis_of(index) is not None:
            indices = in_order({*each.target.indices, group, member} - {index})
            split[each.target] = each.target.make_distinct(
                each.target.kind, (each.target.name, indices, *each.target.detail[2:])
            )

    def divided(name: str, value: Node) -> Node:
        if value is not position:
            return call(name, value, step)
        return group if name == "floor_divide" else member

    def moved(array: Array, subscripts: Sequence[Node]) -> list[Node]:
        at: dict[Index, Node] = dict(zip(array.indices, subscripts, strict=True))
        at |= {group: divided("floor_divide", at[index]), member: divided("modulo", at[index])}
        return [at[each] for each in split[array].indices]

    def rule(node: Node, operands: list[Node]) -> Node:
        if isinstance(node, Load) and node.array in split:
            return load(split[node.array], moved(node.array, operands[1:]))
        if (is_call(node, "floor_divide") or is_call(node, "modulo")) and operands == [position, size]:
            return divided(node.detail[0], operands[0])
        return position if node is index else rebuild(node, operands)

    def finished(each: Statement) -> Statement:
        if index not in each.space:
            return each
        each = replace(each, space=each.space - {index} | {group, member})
        if each.target in split:
            return replace(
                each, target=split[each.target], subscripts=tuple(moved(each.target, each.subscripts))
            )
        if isinstance(each.target, Alarm):
            return replace(each, value=all_of([each.value, inside]))
        return replace(each, guard=all_of([each.guard, inside])) if each.combine else each

    return [finished(each) for each in rewritten(statements, rule, names)]
