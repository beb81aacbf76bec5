"""SymPy expressions that know their value at one point, to 50 digits.

Written out as a tree, a recurrence or a normalisation grows exponentially. `Shared` is a pair of
brackets that SymPy differentiates through but does not open, so each shared part is differentiated
and evaluated once.
"""

import itertools
from collections.abc import Callable
from typing import Any, TypeAlias

import mpmath
import sympy

Expression: TypeAlias = Any  # sympy.Expr; neither library ships types.
Number: TypeAlias = Any  # mpmath.mpf

# A context of our own leaves the precision of other mpmath users alone.
precise = mpmath.MPContext()
precise.dps = 50


class Variable(sympy.Dummy):  # type: ignore[misc]
    """A symbol to differentiate by."""

    value: Number


class Shared(sympy.Expr):  # type: ignore[misc]
    """An expression that SymPy handles as one atom."""

    is_commutative = True
    is_number = False
    # Unknown, which SymPy would otherwise search long to find out for each new atom.
    is_zero = is_finite = is_infinite = is_extended_real = is_extended_positive = is_extended_negative = None
    _serials = itertools.count()

    def __new__(cls, definition: Expression, value: Number) -> "Shared":
        shared: Shared = super().__new__(cls)
        return shared

    def __init__(self, definition: Expression, value: Number) -> None:
        self.value = value
        self._serial = next(self._serials)
        self._terms = [(term, term.free_symbols) for term in sympy.Add.make_args(definition)]
        self._variables = set().union(*(variables for _, variables in self._terms))
        self._derivatives: dict[Variable, Expression] = {}

    @property
    def free_symbols(self) -> set[Variable]:
        return self._variables

    def _hashable_content(self) -> tuple[int]:
        return (self._serial,)

    def _eval_derivative(self, variable: Variable) -> Expression:
        if variable not in self._derivatives:
            slopes = [_slope(term, variable) for term, used in self._terms if variable in used]
            self._derivatives[variable] = share(sympy.Add(*slopes))
        return self._derivatives[variable]

    def diff(self, by: Variable | tuple[Variable, int]) -> Expression:
        """A short cut for the two ways that SymPy's rules ask for a derivative."""
        symbol, count = by if isinstance(by, tuple) else (by, 1)
        derivative = self
        for _ in range(count):
            derivative = derivative._eval_derivative(symbol)
        return derivative


def _slope(expression: Expression, variable: Variable) -> Expression:
    """SymPy's rules themselves, without `diff`'s slow attempts to prove each result zero."""
    if not expression.is_Mul:
        return expression._eval_derivative(variable)
    factors = expression.args
    places = [place for place, factor in enumerate(factors) if variable in factor.free_symbols]
    return sympy.Add(
        *(
            sympy.Mul(*factors[:place], _slope(factors[place], variable), *factors[place + 1 :])
            for place in places
        )
    )


def variable(value: float) -> Variable:
    symbol = Variable()
    symbol.value = precise.mpf(value)
    return symbol


def frozen(value: Number) -> Expression:
    """A number with no derivative, which may be infinite or NaN."""
    return Shared(sympy.S.Zero, precise.mpf(value))


def share(expression: Expression) -> Expression:
    return Shared(expression, value_of(expression)) if expression.args else expression


def opaque(expression: Expression) -> Expression:
    """Hides even a number, so that SymPy has no chance to make `log(-1)` complex or to factor a root."""
    return share(expression) if expression.args or expression.free_symbols else frozen(value_of(expression))


def settle(expression: Expression) -> Expression:
    """Freezes what is not finite before SymPy can cancel it away, as it would in `sqrt(x)**2`."""
    value = value_of(expression)
    return expression if precise.isfinite(value) else frozen(value)


def value_of(expression: Expression) -> Number:
    """The real value at the point; NaN where mpmath would go complex."""
    if isinstance(expression, Variable | Shared):
        return expression.value
    if expression.is_Rational:
        return precise.mpf(expression.p) / expression.q
    if expression.is_NumberSymbol:
        return precise.mpf(expression.evalf(precise.dps))
    name = type(expression).__name__
    function = _NUMERIC.get(name) or getattr(precise, name)
    try:
        value = function(*map(value_of, expression.args))
    except ZeroDivisionError:
        return precise.inf
    return precise.nan if value.imag else value.real


def _spherical_bessel(degree: Number, x: Number) -> Number:
    # Unlike the form with a half-integer Bessel function, this holds at zero and for negative x.
    return x**degree / precise.fac2(2 * degree + 1) * precise.hyp0f1(degree + 1.5, -x * x / 4)


# The other functions have the same name in SymPy and mpmath.
_NUMERIC: dict[str, Callable[..., Number]] = {
    "Add": lambda *terms: precise.fsum(terms),
    "Mul": lambda *factors: precise.fprod(factors),
    "Pow": precise.power,
    "jn": _spherical_bessel,
}
