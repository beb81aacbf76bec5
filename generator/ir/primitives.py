"""The real functions. Folding, differentiation and the cost model all read this table."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import mpmath
import sympy

x, y, order = sympy.symbols("x y order", real=True)

# Stand-ins through which one entry's slopes name another entry.
sigmoid, sigmoid_slope, tanh_slope, power, bessel, bessel_of_square = sympy.symbols(
    "sigmoid sigmoid_slope tanh_slope pow bessel bessel_of_square", cls=sympy.Function
)


@dataclass(frozen=True)
class Primitive:
    """`definition` is in `x`, then `y`. `cost` counts multiplications' worth of time.

    `slopes` is given only where SymPy's form of the derivative overflows, cancels or divides by
    zero; the tests prove each one equal to SymPy's. `exact` replaces a definition that mpmath would
    take through complex numbers.
    """

    definition: sympy.Expr
    cost: int
    public: bool = True
    slopes: tuple[sympy.Expr, ...] = ()
    exact: Callable[..., Any] | None = None

    @property
    def variables(self) -> tuple[sympy.Symbol, ...]:
        return (x, y) if self.definition.has(y) else (x,)

    @cached_property
    def evaluate(self) -> Callable[..., Any]:
        return self.exact or sympy.lambdify(self.variables, self.definition, "mpmath")


def _bessel_of_square(square: Any, order: int) -> Any:
    return mpmath.hyp0f1(order + mpmath.mpf(3) / 2, -square / 4) / mpmath.fac2(2 * order + 1)


_logistic = 1 / (1 + sympy.exp(-x))

PRIMITIVES = {
    "add": Primitive(x + y, 1, public=False),
    "subtract": Primitive(x - y, 1, public=False),
    "multiply": Primitive(x * y, 1, public=False),
    "divide": Primitive(x / y, 6, public=False),
    "negate": Primitive(-x, 1, public=False),
    "pow": Primitive(x**y, 50, public=False, slopes=(y * power(x, y - 1), power(x, y) * sympy.log(x))),
    "abs": Primitive(sympy.Abs(x), 1),
    "sqrt": Primitive(sympy.sqrt(x), 8),
    "rsqrt": Primitive(1 / sympy.sqrt(x), 12),
    "cbrt": Primitive(sympy.cbrt(x), 30, exact=lambda x: mpmath.sign(x) * mpmath.cbrt(abs(x))),
    "hypot": Primitive(sympy.sqrt(x**2 + y**2), 20),
    "exp": Primitive(sympy.exp(x), 15),
    "expm1": Primitive(sympy.exp(x) - 1, 20, exact=mpmath.expm1),
    "log": Primitive(sympy.log(x), 20),
    "log1p": Primitive(sympy.log(1 + x), 25, exact=mpmath.log1p),
    "log2": Primitive(sympy.log(x, 2), 20),
    "log10": Primitive(sympy.log(x, 10), 20),
    "sin": Primitive(sympy.sin(x), 20),
    "cos": Primitive(sympy.cos(x), 20),
    "tan": Primitive(sympy.tan(x), 30),
    "asin": Primitive(sympy.asin(x), 30),
    "acos": Primitive(sympy.acos(x), 30),
    "atan": Primitive(sympy.atan(x), 30),
    "atan2": Primitive(sympy.atan2(x, y), 35),
    "sinh": Primitive(sympy.sinh(x), 30),
    "cosh": Primitive(sympy.cosh(x), 25),
    "tanh": Primitive(sympy.tanh(x), 30, slopes=(tanh_slope(x),)),
    "tanh_slope": Primitive(
        sympy.cosh(x) ** -2, 25, public=False, slopes=(-2 * sympy.tanh(x) * tanh_slope(x),)
    ),
    "asinh": Primitive(sympy.asinh(x), 40),
    "acosh": Primitive(sympy.acosh(x), 40),
    "atanh": Primitive(sympy.atanh(x), 35),
    "erf": Primitive(sympy.erf(x), 30),
    "erfc": Primitive(sympy.erfc(x), 40),
    "softplus": Primitive(sympy.log(1 + sympy.exp(x)), 35, slopes=(sigmoid(x),)),
    "sigmoid": Primitive(_logistic, 25, slopes=(sigmoid_slope(x),)),
    "sigmoid_slope": Primitive(
        _logistic * _logistic.subs(x, -x), 25, public=False, slopes=(sigmoid_slope(x) * (1 - 2 * sigmoid(x)),)
    ),
    "logaddexp": Primitive(
        sympy.log(sympy.exp(x) + sympy.exp(y)), 40, slopes=(sigmoid(x - y), sigmoid(y - x))
    ),
    # The root of a sum of squares. It differs from `sqrt` in having no slope at zero.
    "norm": Primitive(sympy.sqrt(x), 8, public=False),
    "bessel": Primitive(
        sympy.jn(order, x),
        60,
        public=False,
        slopes=(
            order / (2 * order + 1) * bessel(x, order - 1)
            - (order + 1) / (2 * order + 1) * bessel(x, order + 1),
        ),
        exact=lambda x, order: x**order * _bessel_of_square(x * x, order),
    ),
    # cos (order -1) and sinc (order 0) as functions of their argument's square, smooth at zero.
    "bessel_of_square": Primitive(
        sympy.jn(order, sympy.sqrt(x)) / sympy.sqrt(x) ** order,
        60,
        public=False,
        slopes=(-bessel_of_square(x, order + 1) / 2,),
        exact=_bessel_of_square,
    ),
}
