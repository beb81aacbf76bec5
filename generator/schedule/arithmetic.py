"""Cheaper forms of primitives, for after differentiation, when their identity no longer matters."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from fractions import Fraction

from ..ir.algebra import add, call, divide, equal, in_range, integer, multiply, negate, real, select, subtract
from ..ir.binding import load, positions, rebuild, substitute, table
from ..ir.cost import EXPENSIVE, cost_of
from ..ir.linear import Linear
from ..ir.logic import all_of, conjuncts
from ..ir.nodes import (
    DATA,
    PARAMETERS,
    Argument,
    Call,
    Constant,
    Load,
    Node,
    Parameter,
    in_order,
    is_call,
    walk,
)
from .statements import Statement, rewritten, roots_of

_LARGEST_TABLE = 4096
_HIGHEST_EXPANDED_POWER = 64
_ROUNDINGS = ("floor", "ceil", "round")
_DOUBLE_ARITHMETIC = ("add", "subtract", "multiply", "divide", "negate")


class AttributeValue(Node):
    """Arithmetic on `float` attrs alone, held in `detail`. It is done in double: `1 - beta` loses nothing."""

    __slots__ = ()

    def finish(self) -> None:
        self.traits = PARAMETERS


def expand(statements: Sequence[Statement], names: dict[Node, str]) -> list[Statement]:
    """Spells out what targets have no function for, and tabulates what is known at build time."""

    def rule(node: Node, operands: list[Node]) -> Node:
        if is_call(node, "norm"):
            return call("sqrt", *operands)
        if is_call(node, "to_real") and (whole := _without_round_trip(operands[0])):
            return whole
        if is_call(node, "select") and _repeats_bounds(*operands):
            return operands[1]
        if is_call(node, "logaddexp"):
            gap = select(equal(*operands), real(0), call("abs", subtract(*operands)))
            return add(call("maximum", *operands), call("softplus", negate(gap)))
        if is_call(node, "pow") and isinstance(operands[1], Constant):
            return _power(operands[0], operands[1])
        return rebuild(node, operands)

    tables = _tables(statements, names)
    return rewritten(statements, lambda node, operands: tables.get(node) or rule(node, operands), names)


def _repeats_bounds(condition: Node, taken: Node, otherwise: Node) -> bool:
    """Whether a branch only gives the zero that its load gives anyway."""
    if not isinstance(taken, Load) or otherwise is not real(0) or not isinstance(taken.array, Argument):
        return False
    inside = all_of(map(in_range, taken.subscripts, (index.extent for index in taken.array.indices)))
    return taken.array.default is None and set(conjuncts(condition)) <= set(conjuncts(inside))


def _without_round_trip(number: Node) -> Node | None:
    """`int(floor(x)) + 1` as a real, with no conversion to an integer and back."""
    whole = Linear.of(number)
    term, *further = whole.terms or [number]
    if further or not is_call(term, "to_integer") or whole.terms[term] != 1:
        return None
    rounded = term.operands[0]
    return add(rounded, real(whole.constant)) if any(is_call(rounded, each) for each in _ROUNDINGS) else None


def _power(base: Node, exponent: Constant) -> Node:
    value = exponent.value
    if not isinstance(value, Fraction) or value.denominator > 2 or abs(value) > _HIGHEST_EXPANDED_POWER:
        return call("pow", base, exponent)
    if value < 0:
        root = call("rsqrt", base) if value.denominator == 2 else divide(real(1), base)
        return _power(root, real(-value.numerator))
    if value.denominator == 2:
        return multiply(_power(base, real(value // 1)), call("sqrt", base))
    if value < 2:
        return base if value else real(1)
    half = _power(base, real(value // 2))
    return multiply(multiply(half, half), base if value % 2 else real(1))


def _tables(statements: Sequence[Statement], names: dict[Node, str]) -> dict[Node, Node]:
    tables: dict[Node, Node] = {}

    def enter(node: Node) -> bool:
        indices = in_order(node.free)
        shape = [index.extent for index in indices]
        if node.traits or node.kind != "real" or not all(isinstance(extent, Constant) for extent in shape):
            return True
        if not 0 < math.prod(extent.detail for extent in shape) <= _LARGEST_TABLE:
            return True
        if sum(map(cost_of, walk([node]))) >= EXPENSIVE:
            points = (dict(zip(indices, map(integer, at), strict=True)) for at in positions(shape))
            entries = [substitute(node, point) for point in points]
            tables[node] = load(table(names.get(node, "table"), shape, entries), indices)
        return False

    for _ in walk(roots_of(statements), enter):
        pass
    return tables


def select_instructions(statements: Sequence[Statement], names: dict[Node, str]) -> list[Statement]:
    """The last rewrite. Its nodes are for the printer, and cannot be simplified or folded."""
    nodes = list(walk(roots_of(statements)))
    exact = _compared_values(statements)
    uses = Counter([*roots_of(statements), *(operand for node in nodes for operand in node.operands)])
    inverted = {n.operands[1] for n in nodes if is_call(n, "divide") and n.operands[0] is real(1)}
    families: dict[tuple[str, Node], list[int]] = defaultdict(list)
    for node in nodes:
        if isinstance(node, Call) and (member := _family_member(node)):
            families[member[0], node.operands[0]].append(member[1])

    def rule(node: Node, operands: list[Node]) -> Node:
        if isinstance(node, Parameter) and node.kind == "real":
            return AttributeValue.make("real", node)
        if not isinstance(node, Call) or node.kind != "real":
            return node.with_operands(operands)
        if node.name in _DOUBLE_ARITHMETIC and all(
            isinstance(o, AttributeValue | Constant) for o in operands
        ):
            return AttributeValue.make("real", node)
        if node.name == "pow" and isinstance(operands[1], AttributeValue):
            return Call.make("real", ("pow_of_attribute", None), operands)
        if member := _family_member(node):
            family, order = member
            orders = families[family, node.operands[0]]
            if family != "sincos" or len(orders) == 2:
                row = Call.make("real", (family, (min(orders), max(orders))), operands)
                return Call.make("real", ("column", order - min(orders)), (row,))
        if (
            node.name == "divide"
            and node.operands[1] in inverted
            and node not in exact
            and operands[0] is not real(1)
        ):
            return Call.make(
                "real", ("multiply", None), (operands[0], node.with_operands([real(1), operands[1]]))
            )
        if node.name in ("add", "subtract"):
            for side in (1, 0):
                term = node.operands[side]
                if is_call(operands[side], "multiply") and uses[term] == 1 and term not in exact:
                    return _fused(node.name, side, operands)
        return node.with_operands(operands)

    return rewritten(statements, rule, names)


def with_range_tests(condition: Node) -> Node:
    """Makes one test of each `0 <= i and i < size` on data."""
    parts = dict.fromkeys(conjuncts(condition))
    for part in [part for part in parts if is_call(part, "less") and part.operands[0].traits & DATA]:
        index, size = part.operands
        if size.kind == "int" and not size.free and not size.traits & DATA:
            lower = Call.make("bool", ("less_equal", None), (integer(0), index))
            if lower in conjuncts(condition):
                del parts[part]
                parts.pop(lower, None)
                parts[Call.make("bool", ("in_range", None), (index, call("maximum", size, integer(0))))] = (
                    None
                )
    return all_of(parts)


def _family_member(node: Call) -> tuple[str, int] | None:
    """Functions that are cheaper computed together, and this one's position among them."""
    if node.name in ("sin", "cos"):
        return "sincos", int(node.name == "cos")
    return None if node.setting is None else (node.name, node.setting)


def _fused(name: str, side: int, operands: list[Node]) -> Node:
    (left, right), other = operands[side].operands, operands[1 - side]
    if name == "subtract" and side == 1:
        left = negate(left) if isinstance(left, Constant) else Call.make("real", ("negate", None), (left,))
    elif name == "subtract":
        other = (
            negate(other) if isinstance(other, Constant) else Call.make("real", ("negate", None), (other,))
        )
    return Call.make("real", ("fma", None), (left, right, other))


def _compared_values(statements: Sequence[Statement]) -> set[Node]:
    """Every copy of what a maximum is taken over, or a branch decided by. These must round as written.

    A fused product is not rounded, so `x*s - max(x*s)` would not reach zero.
    """
    nodes = list(walk(roots_of(statements)))
    pattern: dict[Node, int] = {}
    for node in nodes:
        operands = node.operands[:1] if isinstance(node, Load) else node.operands
        pattern[node] = hash((node.detail if operands else node, *sorted(pattern[each] for each in operands)))
    extremes = [each.value for each in statements if each.combine in ("max", "min")]
    if any(each.sweep and each.sweep.is_replay for each in statements) and any(
        n.traits & DATA for n in extremes
    ):
        return set(nodes)  # a winner is found by comparing a replay with the original, so they must agree
    compared = {pattern[node] for node in walk(extremes)}
    deciding = walk(node for node in nodes if node.kind != "real")
    return {node for node in nodes if pattern[node] in compared} | {
        n for n in deciding if is_call(n, "divide")
    }
