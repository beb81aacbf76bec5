"""Arithmetic on constants: exact where the result is rational, and to 40 digits elsewhere."""

import math
import operator
from collections.abc import Callable
from fractions import Fraction
from functools import cache
from typing import Any

import mpmath

from .nodes import Number
from .primitives import PRIMITIVES

INTEGER_MIN, INTEGER_MAX = -(2**63), 2**63 - 1
_WORKING_DIGITS, _KEPT_DIGITS = 60, 40
# Numbers are rounded past this many bits, so that a tower of powers cannot fill the memory.
_EXACT_BITS = 4096
_ARITHMETIC = ("add", "subtract", "multiply", "divide")
# mpmath does not follow IEEE 754 for these at infinities and NaN.
_IEEE: dict[str, Callable[..., float]] = {"pow": math.pow, "hypot": math.hypot, "atan2": math.atan2}


def wrap(value: int) -> int:
    return (value - INTEGER_MIN) % 2**64 + INTEGER_MIN


def _truncate(value: Number) -> int:
    return int(value) if INTEGER_MIN <= value <= INTEGER_MAX else INTEGER_MIN


def _sign(value: Number) -> Number:
    return value if value != value else (value > 0) - (value < 0)


def _divide(left: Number, right: Number) -> Number:
    return left / right if right else _sign(left) * math.inf


def _rounding(function: Callable[[Any], int]) -> Callable[[Number], Number]:
    return lambda value: value if isinstance(value, float) else function(value)


_EXACT: dict[str, Callable[..., Any]] = {
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "divide": _divide,
    "negate": operator.neg,
    "abs": abs,
    "sign": _sign,
    "floor": _rounding(math.floor),
    "ceil": _rounding(math.ceil),
    "round": _rounding(round),
    "maximum": lambda left, right: right if right != right else max(left, right),
    "minimum": lambda left, right: right if right != right else min(left, right),
    "less": operator.lt,
    "less_equal": operator.le,
    "equal": operator.eq,
    "floor_divide": lambda left, right: left // right if right else 0,
    "modulo": lambda left, right: left % right if right else 0,
    "bit_and": lambda left, right: wrap(left & right),
    "bit_or": lambda left, right: wrap(left | right),
    "bit_xor": lambda left, right: wrap(left ^ right),
    "shift_left": lambda value, count: wrap(value << count) if 0 <= count < 64 else 0,
    "shift_right": lambda value, count: wrap(value) >> (count if 0 <= count < 64 else 63),
    "to_real": lambda value: value,
    "to_integer": _truncate,
    "stop_gradient": lambda value: value,
}


def _to_mpmath(value: Number) -> Any:
    return mpmath.mpf(value) if isinstance(value, float) else mpmath.mpf(value.numerator) / value.denominator


def _from_mpmath(value: Any) -> Number:
    if mpmath.im(value) or mpmath.isnan(value):
        return math.nan
    value = mpmath.re(value)
    if not value or mpmath.mag(value) < -_EXACT_BITS // 2:
        return 0
    if mpmath.mag(value) > _EXACT_BITS // 2:
        return math.inf if value > 0 else -math.inf
    return Fraction(mpmath.nstr(value, _KEPT_DIGITS))


def approximate(function: Callable[..., Any], *values: Number) -> Number:
    with mpmath.workdps(_WORKING_DIGITS):
        try:
            return _from_mpmath(function(*map(_to_mpmath, values)))
        except ZeroDivisionError:
            return math.inf
        except (ValueError, OverflowError):
            return math.nan


def _bits(value: Number) -> int:
    return (
        0 if isinstance(value, float) else max(value.numerator.bit_length(), value.denominator.bit_length())
    )


def _fold_exactly(name: str, values: list[Number]) -> Number:
    if name in _ARITHMETIC and any(isinstance(value, float) for value in values):
        # Beside an infinity only the sign counts, and the number itself may not fit a float.
        values = [value if isinstance(value, float) else _sign(value) for value in values]
    result: Number = _EXACT[name](*values)
    if _bits(result) <= _EXACT_BITS:
        return result
    is_integer = name != "to_real" and all(isinstance(value, int) for value in values)
    return wrap(int(result)) if is_integer else approximate(mpmath.mpf, result)


def _within_range(value: Number) -> Number:
    """Keeps a finite number from becoming infinite or zero as a float."""
    if isinstance(value, float):
        return value
    return _sign(value) * min(max(abs(Fraction(value)), Fraction(1, 2**1000)), Fraction(2**1000))


def _bessel_limit(name: str, value: float, order: int) -> Number:
    """mpmath's series takes no infinity or NaN. Order -1 is the cosine, which has no limit."""
    if name == "bessel_of_square" and value < 0:
        return math.inf
    return math.nan if math.isnan(value) or order < 0 else 0


def fold(name: str, values: list[Number], setting: Any) -> Number:
    if name in _EXACT:
        return _fold_exactly(name, values)
    if name in _IEEE and any(isinstance(value, float) for value in values):
        return _IEEE[name](*map(_within_range, values))
    if name in ("bessel", "bessel_of_square") and isinstance(values[0], float):
        return _bessel_limit(name, values[0], setting)
    if name == "pow" and values[0] and values[1] == int(values[1]):
        base, exponent = Fraction(values[0]), int(values[1])
        if _bits(base) * abs(exponent) <= _EXACT_BITS:
            return base**exponent
    function = PRIMITIVES[name].evaluate
    settings = () if setting is None else (setting,)
    return approximate(lambda *arguments: function(*arguments, *settings), *values)


@cache
def bessel_zero(order: int, count: int) -> Number:
    """The `count`-th positive zero of the spherical Bessel function."""
    bessel = PRIMITIVES["bessel"].evaluate
    with mpmath.workdps(15):
        # Zeros lie above the order and at least π apart, so steps of 3 miss none.
        start = order + 1 if count == 1 else float(bessel_zero(order, count - 1)) + 3
        low = mpmath.mpf(start)
        while bessel(low, order) * bessel(low + 3, order) > 0:
            low += 3
    return approximate(lambda: mpmath.findroot(lambda x: bessel(x, order), (low, low + 3), solver="anderson"))
