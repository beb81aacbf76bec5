"""z = f(x, y) sends z̄ · ∂f/∂x to x. SymPy derives each primitive's partials, once.

SymPy never sees more than one primitive, so it cannot regroup a user's formula.
"""

import math
from collections.abc import Callable
from fractions import Fraction
from functools import cache
from functools import reduce as fold

import sympy

from ..ir import primitives
from ..ir.algebra import add, call, divide, equal, less, less_equal, multiply, real, select
from ..ir.folding import approximate
from ..ir.logic import TRUE, all_of, negation
from ..ir.nodes import Call, Node
from ..ir.primitives import PRIMITIVES
from .flow import Flow

_result = sympy.Symbol("result", positive=True)


def _is_zero(node: Node) -> Node:
    return equal(node, real(0))


def _at_origin(position: int, *operands: Node) -> Node:
    return all_of(map(_is_zero, operands))


def _power_is_flat(position: int, base: Node, exponent: Node) -> Node:
    return all_of([_is_zero(base), less_equal(real(0), exponent) if position else _is_zero(exponent)])


# Where a primitive's derivatives are zero by definition, though its formula for them is not finite.
_FLAT: dict[str, Callable[..., Node]] = {
    "abs": _at_origin,
    "norm": _at_origin,
    "hypot": _at_origin,
    "atan2": _at_origin,
    "pow": _power_is_flat,
    "logaddexp": lambda _, *operands: all_of(equal(operand, real(-math.inf)) for operand in operands),
}


def is_differentiable(node: Call) -> bool:
    return node.name in PRIMITIVES or node.name in ("select", "maximum", "minimum")


def pull_back(node: Call, position: int, flow: Flow) -> Flow:
    """The flow into one operand."""
    if node.name == "select":
        return flow.where(node.operands[0] if position == 1 else negation(node.operands[0]))
    if node.name in ("maximum", "minimum"):
        own, other = node.operands[position], node.operands[1 - position]
        loses = less(own, other) if node.name == "maximum" else less(other, own)
        return flow.times(select(equal(own, other), real(Fraction(1, 2)), real(1))).where(negation(loses))
    symbols = dict(zip((primitives.x, primitives.y), node.operands, strict=False)) | {_result: node}
    slope = _translate(partial(node.name, position, node.setting), symbols)
    smooth = negation(_FLAT[node.name](position, *node.operands)) if node.name in _FLAT else TRUE
    return flow.times(slope).where(smooth)


@cache
def partial(name: str, position: int, order: int | None) -> sympy.Expr:
    """A partial derivative, in terms of the primitive's own result where that saves work."""
    primitive = PRIMITIVES[name]
    if primitive.slopes:
        return primitive.slopes[position].subs(primitives.order, order or 0)
    slope = primitive.definition.diff(primitive.variables[position])
    return slope if primitive.definition.is_Add else slope.subs(primitive.definition, _result)


def _translate(expression: sympy.Expr, symbols: dict[sympy.Symbol, Node]) -> Node:
    if expression.is_Symbol:
        return symbols[expression]
    if expression.is_Rational:
        return real(Fraction(expression.p, expression.q))
    if expression.is_number:
        return real(approximate(lambda: expression.evalf(50)))
    if expression.is_Mul:
        number, rest = expression.as_independent(*symbols)
        product = fold(multiply, (_translate(factor, symbols) for factor in rest.as_ordered_factors()))
        return multiply(_translate(number, symbols), product)
    operands = [_translate(operand, symbols) for operand in expression.args]
    if expression.is_Add:
        return fold(add, operands)
    if expression.is_Pow:
        return divide(real(1), operands[0]) if expression.exp == -1 else call("pow", *operands)
    name = expression.func.__name__
    if name in PRIMITIVES and PRIMITIVES[name].definition.has(primitives.order):
        return call(name, operands[0], setting=int(expression.args[1]))
    return call(name, *operands)
