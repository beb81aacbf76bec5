"""Arithmetic, bitwise and comparison operators."""

from __future__ import annotations

import ast
from functools import reduce as fold
from typing import TYPE_CHECKING

from ..ir.algebra import call, checked, convert, divide, equal, integer, multiply, negate, select, subtract
from ..ir.logic import FALSE, TRUE, negation
from ..ir.nodes import Node
from ..ir.program import Fault
from .idioms import stable_call
from .powers import as_integer, integer_power
from .syntax import Source
from .unrolling import is_static
from .variables import Choice

if TYPE_CHECKING:
    from .expressions import Evaluator

_ARITHMETIC = {ast.Add: "add", ast.Sub: "subtract", ast.Mult: "multiply", ast.Div: "divide"}
_BITWISE = {ast.BitAnd: "bit_and", ast.BitOr: "bit_or", ast.LShift: "shift_left", ast.RShift: "shift_right"}
# The primitive, whether its operands are swapped, and whether it is negated.
_COMPARISONS = {
    ast.Lt: ("less", False, False),
    ast.LtE: ("less_equal", False, False),
    ast.Gt: ("less", True, False),
    ast.GtE: ("less_equal", True, False),
    ast.Eq: ("equal", False, False),
    ast.NotEq: ("equal", False, True),
}


def unary(evaluator: Evaluator, node: ast.UnaryOp) -> Node:
    value = evaluator.evaluate(node.operand)
    if isinstance(node.op, ast.Not) or (isinstance(node.op, ast.Invert) and value.kind == "bool"):
        return negation(convert(value, "bool"))
    if isinstance(node.op, ast.Invert):
        return subtract(integer(-1), *_bits(evaluator.source, node, value))
    return negate(value) if isinstance(node.op, ast.USub) else value


def binary(evaluator: Evaluator, node: ast.BinOp) -> Node:
    left, right, operator = evaluator.evaluate(node.left), evaluator.evaluate(node.right), type(node.op)
    if operator in _ARITHMETIC:
        return stable_call(_ARITHMETIC[operator], left, right)
    if operator is ast.Pow:
        return _power(evaluator, node, left, right)
    if operator in (ast.FloorDiv, ast.Mod):
        return _division(evaluator.source, node, left, right)
    if operator not in _BITWISE:
        raise evaluator.source.error(node, "`@` is not supported; write a product as a `sum` over an index")
    if left.kind == right.kind == "bool" and operator in (ast.BitAnd, ast.BitOr):
        return call("and" if operator is ast.BitAnd else "or", left, right)
    return call(_BITWISE[operator], *_bits(evaluator.source, node, left, right))


def _bits(source: Source, node: ast.expr, *operands: Node) -> list[Node]:
    values = [as_integer(operand, source.locate(node)) for operand in operands]
    if any(value.kind == "real" for value in values):
        raise source.error(
            node, "a bitwise operator takes integers; join conditions with `and`, `or` and `not`"
        )
    return values


def _power(evaluator: Evaluator, node: ast.BinOp, base: Node, exponent: Node) -> Node:
    if "real" in (base.kind, exponent.kind):
        return stable_call("pow", base, exponent)
    # A callee is checked on its own, where no caller's guess at a recurrence's kind can mislead.
    is_own = not evaluator.caller.location
    if is_own and evaluator.source.is_caret(node) and not (is_static(base) and is_static(exponent)):
        message = "`^` between integers is ambiguous; write `a ** b` or `xor(a, b)`"
        evaluator.shared.kind_errors.append(evaluator.source.error(node, message))
    return integer_power(base, exponent)


def _division(source: Source, node: ast.BinOp, left: Node, right: Node) -> Node:
    is_quotient, location = isinstance(node.op, ast.FloorDiv), source.locate(node)
    dividend, divisor = as_integer(left, location), as_integer(right, location)
    if "real" in (dividend.kind, divisor.kind):
        quotient = call("floor", divide(left, right))
        return quotient if is_quotient else subtract(left, multiply(right, quotient))
    fault = Fault("ZeroDivisionError", f"`{ast.unparse(node)}` divides by zero")
    value = call("floor_divide" if is_quotient else "modulo", dividend, divisor)
    return checked(value, convert(divisor, "bool"), (fault, location))


def comparison(evaluator: Evaluator, node: ast.Compare) -> Node:
    sides = [node.left, *node.comparators]
    results = [_compared(evaluator, node, *each) for each in zip(node.ops, sides, sides[1:], strict=False)]
    return fold(lambda earlier, later: select(earlier, later, FALSE), results)


def _compared(
    evaluator: Evaluator, node: ast.Compare, operator: ast.cmpop, left: ast.expr, right: ast.expr
) -> Node:
    if isinstance(operator, ast.In | ast.NotIn) and isinstance(right, ast.Tuple | ast.List):
        tests = [_compared(evaluator, node, ast.Eq(), left, entry) for entry in right.elts]
        found = fold(lambda earlier, later: select(earlier, TRUE, later), tests, FALSE)
        return found if isinstance(operator, ast.In) else negation(found)
    if type(operator) not in _COMPARISONS:
        raise evaluator.source.error(node, "use `==`, or `in` with values listed, as in `N in (2, 3)`")
    name, swapped, negated = _COMPARISONS[type(operator)]
    result = None
    if name == "equal":
        result = _choice(evaluator, left, right) or _choice(evaluator, right, left)
    if result is None:
        operands = [evaluator.evaluate(left), evaluator.evaluate(right)]
        result = call(name, *(operands[::-1] if swapped else operands))
    return negation(result) if negated else result


def _choice(evaluator: Evaluator, name: ast.expr, text: ast.expr) -> Node | None:
    if not (isinstance(name, ast.Name) and isinstance(text, ast.Constant) and isinstance(text.value, str)):
        return None
    choice = None if name.id in evaluator.indices else evaluator.lookup(name)
    if not isinstance(choice, Choice):
        raise evaluator.source.error(name, f"`{name.id}` is not a choice, so it cannot equal text")
    if not text.value or text.value not in choice.options:
        raise evaluator.source.error(text, f"`{name.id}` is one of {', '.join(filter(None, choice.options))}")
    return equal(choice.number, integer(choice.options.index(text.value)))
