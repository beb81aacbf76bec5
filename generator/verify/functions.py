"""The language's functions and reductions, by their textbook definitions: 50 digits absorb the cancellation.

A function with a kink is replaced by the smooth piece that holds at the point.
"""

import functools
import math
from collections.abc import Callable, Sequence

import sympy

from .arithmetic import Value, add, divide, is_nan, multiply, number, power, real, rounded, subtract, wrap
from .symbols import Expression, frozen, opaque, precise, settle, share


def _smooth(function: Callable[..., Expression]) -> Callable[..., Expression]:
    return lambda *arguments: settle(function(*(opaque(real(argument)) for argument in arguments)))


def _family(function: Callable[[int, Expression], Expression]) -> Callable[[Value, Value], Expression]:
    return lambda degree, x: _smooth(functools.partial(function, int(number(degree))))(x)


_exp = _smooth(sympy.exp)
_log = _smooth(sympy.log)
_sqrt = _smooth(sympy.sqrt)
_jn = _family(sympy.jn)


def _sign(x: Value) -> Value:
    if is_nan(x):
        return x
    sign = int(precise.sign(number(x)))
    return sign if isinstance(x, int) else real(sign)


def _abs(x: Value) -> Value:
    return multiply(_sign(x), x)


def _int(x: Value) -> int:
    if not precise.isfinite(number(x)):
        raise IndexError(f"int({number(x)}) is out of range")
    return int(number(x))


def _clamp(x: Value, low: Value, high: Value) -> Value:
    return _first_winner(min, [_first_winner(max, [x, low]), high])


def _atan2(y: Value, x: Value) -> Expression:
    return real(0) if number(y) == 0 and number(x) == 0 else _smooth(sympy.atan2)(y, x)


@functools.cache
def _jn_zero(degree: int, ordinal: int) -> Expression:
    return frozen(precise.besseljzero(degree + 0.5, ordinal))


def _count(count: int) -> Value:
    """Known at build time, so too large a count becomes a real rather than wrapping."""
    return count if count == wrap(count) else real(count)


def _first_winner(pick: Callable[..., Value], terms: Sequence[Value]) -> Value:
    if not terms:
        return frozen(-precise.inf if pick is max else precise.inf)
    return next(filter(is_nan, terms), pick(terms, key=number))


def _even_winner(pick: Callable[..., Value], *arguments: Value) -> Value:
    def of_two(left: Value, right: Value) -> Value:
        if number(left) == number(right) and not (isinstance(left, int) and isinstance(right, int)):
            return divide(add(left, right), 2)
        return _first_winner(pick, [left, right])

    return functools.reduce(of_two, arguments)


def _sum(terms: Sequence[Value]) -> Value:
    if all(isinstance(term, int) for term in terms):
        return wrap(sum(map(int, terms)))
    return share(settle(sympy.Add(*map(real, terms))))


def _norm(terms: Sequence[Value]) -> Expression:
    squares = _sum([power(real(term), 2) for term in terms])
    return real(0) if number(squares) == 0 else _sqrt(squares)


def _logsumexp(terms: Sequence[Value]) -> Expression:
    return _log(_sum([_exp(term) for term in terms]))


REDUCTIONS: dict[str, Callable[[Sequence[Value]], Value]] = {
    "sum": _sum,
    "mean": lambda terms: divide(_sum(terms), len(terms)),
    "prod": lambda terms: functools.reduce(multiply, [1, *terms]),
    "max": functools.partial(_first_winner, max),
    "min": functools.partial(_first_winner, min),
    "logsumexp": _logsumexp,
    "norm": _norm,
}

_AS_IN_SYMPY = ("sin", "cos", "tan", "asin", "acos", "atan", "erf", "erfc")
_HYPERBOLIC = ("sinh", "cosh", "tanh", "asinh", "acosh", "atanh")
_POLYNOMIALS = ("legendre", "chebyshevt", "hermite", "laguerre")

FUNCTIONS: dict[str, Callable[..., Value]] = {
    **{name: _smooth(getattr(sympy, name)) for name in (*_AS_IN_SYMPY, *_HYPERBOLIC)},
    **{name: _family(getattr(sympy, name)) for name in _POLYNOMIALS},
    "exp": _exp,
    "expm1": lambda x: subtract(_exp(x), 1),
    "log": _log,
    "log1p": lambda x: _log(add(1, x)),
    "log2": lambda x: divide(_log(x), _log(2)),
    "log10": lambda x: divide(_log(x), _log(10)),
    "sqrt": _sqrt,
    "rsqrt": lambda x: divide(1, _sqrt(x)),
    "cbrt": lambda x: multiply(_sign(x), power(_abs(x), sympy.Rational(1, 3))),
    "atan2": _atan2,
    "hypot": lambda *sides: _norm(sides),
    "abs": _abs,
    "sign": _sign,
    "floor": functools.partial(rounded, precise.floor),
    "ceil": functools.partial(rounded, precise.ceil),
    "round": functools.partial(rounded, precise.nint),
    "int": _int,
    "xor": lambda left, right: wrap(left ^ right),
    "max": functools.partial(_even_winner, max),
    "min": functools.partial(_even_winner, min),
    "clamp": _clamp,
    "relu": lambda x: _first_winner(max, [0, x]),
    "sigmoid": lambda x: divide(1, add(1, _exp(multiply(-1, x)))),
    "softplus": lambda x: _logsumexp([0, x]),
    "logaddexp": lambda *terms: _logsumexp(terms),
    "sinc": functools.partial(_jn, 0),
    "stop_gradient": lambda x: x if isinstance(x, int) else frozen(number(x)),
    "jn": _jn,
    "jn_zero": lambda degree, ordinal: _jn_zero(_int(degree), _int(ordinal)),
    "factorial": lambda n: _count(math.factorial(_int(n))),
    "binomial": lambda n, k: _count(int(sympy.binomial(_int(n), _int(k)))),
}

CONSTANTS: dict[str, Value] = {"pi": sympy.pi, "inf": frozen(precise.inf), "true": True, "false": False}
