"""The language's operators. An integer or a truth value is Python's own; a real is a SymPy expression."""

import ast
import operator
from collections.abc import Callable
from typing import TypeAlias

import sympy

from .symbols import Expression, Number, frozen, opaque, precise, settle, value_of

Value: TypeAlias = int | str | Expression


def real(value: Value | float) -> Expression:
    if isinstance(value, float):
        return sympy.Rational(value) if precise.isfinite(value) else frozen(value)
    return sympy.Integer(int(value)) if isinstance(value, int) else value


def number(value: Value) -> Number:
    """What comparisons are decided on."""
    return value if isinstance(value, int | str) else value_of(value)


def is_nan(value: Value) -> bool:
    return bool(precise.isnan(number(value)))


def wrap(integer: int) -> int:
    return (integer + 2**63) % 2**64 - 2**63


def power(base: Value, exponent: Value) -> Value:
    if isinstance(base, int) and isinstance(exponent, int) and exponent >= 0:
        return wrap(pow(base, exponent, 2**64))
    base, exponent = real(base), real(exponent)
    stays_rational = base.is_Rational and exponent.is_Integer and base != 0
    return settle(sympy.Pow(base if stays_rational else opaque(base), exponent))


def divide(numerator: Value, denominator: Value) -> Expression:
    reciprocal = power(denominator, -1)
    if number(numerator) == 0 and number(denominator) == 0:
        return frozen(precise.nan)
    return settle(real(numerator) * reciprocal)


def rounded(rounding: Callable[[Number], Number], value: Value) -> Value:
    """A step function, which is a constant near the point."""
    if isinstance(value, int):
        return value
    step = rounding(number(value))
    return sympy.Integer(int(step)) if precise.isfinite(step) else frozen(step)


def _binary(
    on_integers: Callable[[int, int], int],
    on_reals: Callable[[Expression, Expression], Expression] | None = None,
) -> Callable[[Value, Value], Value]:
    def apply(left: Value, right: Value) -> Value:
        if isinstance(left, int) and isinstance(right, int):
            return wrap(on_integers(left, right))
        return settle((on_reals or on_integers)(real(left), real(right)))

    return apply


def _floor_divide(left: Expression, right: Expression) -> Expression:
    return rounded(precise.floor, divide(left, right))


add = _binary(operator.add)
subtract = _binary(operator.sub)
multiply = _binary(operator.mul)

OPERATORS: dict[type[ast.operator], Callable[[Value, Value], Value]] = {
    ast.Add: add,
    ast.Sub: subtract,
    ast.Mult: multiply,
    ast.Div: divide,
    ast.Pow: power,
    ast.FloorDiv: _binary(operator.floordiv, _floor_divide),
    ast.Mod: _binary(operator.mod, lambda left, right: left - right * _floor_divide(left, right)),
    ast.BitAnd: _binary(operator.and_),
    ast.BitOr: _binary(operator.or_),
    ast.LShift: _binary(operator.lshift),
    ast.RShift: _binary(operator.rshift),
}

COMPARISONS: dict[type[ast.cmpop], Callable[[Number, Number], bool]] = {
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
}
