"""The built-in functions of single values."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from functools import reduce as fold

from ..ir.algebra import (
    call,
    constant,
    convert,
    divide,
    integer,
    less_equal,
    multiply,
    real,
    select,
    subtract,
)
from ..ir.binding import first_extreme, load, table
from ..ir.folding import INTEGER_MAX, bessel_zero
from ..ir.nodes import Constant, Node
from ..ir.primitives import PRIMITIVES
from .idioms import stable_call

HIGHEST_ORDER = 64
HIGHEST_DEGREE = 1000


@dataclass(frozen=True)
class Function:
    """`static` gives the range of each leading argument that must be an integer known at build time.

    `arity` is None for a function of two or more values.
    """

    apply: Callable[..., Node]
    arity: int | None
    static: tuple[tuple[int, int], ...] = ()
    takes_integers: bool = False


def _rounding(name: str) -> Function:
    return Function(lambda x: call(name, x) if x.kind == "real" else convert(x, "int"), 1)


def _sign(x: Node) -> Node:
    return call("sign", x) if x.kind == "real" else _clamp(x, integer(-1), integer(1))


def _clamp(x: Node, low: Node, high: Node) -> Node:
    return first_extreme("min", first_extreme("max", x, low), high)


def _polynomial(step: Callable[[int, Node, Node, Node], Node]) -> Function:
    """An orthogonal polynomial by its three-term recurrence, which unlike its coefficients is stable."""

    def apply(degree: int, x: Node) -> Node:
        previous: Node = real(0)
        current: Node = real(1)
        for n in range(degree):
            previous, current = current, step(n, x, current, previous)
        return current

    return Function(apply, 2, ((0, HIGHEST_DEGREE),))


def _ratio(numerator: int, denominator: int, node: Node) -> Node:
    return multiply(divide(real(numerator), real(denominator)), node)


def _legendre(n: int, x: Node, current: Node, previous: Node) -> Node:
    return subtract(_ratio(2 * n + 1, n + 1, multiply(x, current)), _ratio(n, n + 1, previous))


def _chebyshev(n: int, x: Node, current: Node, previous: Node) -> Node:
    return subtract(multiply(_ratio(2 if n else 1, 1, x), current), previous)


def _hermite(n: int, x: Node, current: Node, previous: Node) -> Node:
    return subtract(multiply(_ratio(2, 1, x), current), _ratio(2 * n, 1, previous))


def _laguerre(n: int, x: Node, current: Node, previous: Node) -> Node:
    return subtract(
        _ratio(1, n + 1, multiply(subtract(real(2 * n + 1), x), current)), _ratio(n, n + 1, previous)
    )


def _counts(*values: int) -> list[Constant]:
    """They are exact at build time, so too large a count becomes a real rather than wrapping."""
    return [constant("int" if max(values) <= INTEGER_MAX else "real", value) for value in values]


def _binomial(n: int, k: Node) -> Node:
    if isinstance(k, Constant):
        return _counts(math.comb(n, int(k.value)) if k.value >= 0 else 0)[0]
    row = _counts(*(math.comb(n, each) for each in range(n + 1)))
    return load(table("binomial", [integer(n + 1)], row), [k])  # zero outside the row


FUNCTIONS = {
    name: Function(partial(stable_call, name), len(primitive.variables))
    for name, primitive in PRIMITIVES.items()
    if primitive.public
} | {
    "floor": _rounding("floor"),
    "ceil": _rounding("ceil"),
    "round": _rounding("round"),
    "sign": Function(_sign, 1),
    "int": Function(lambda x: convert(x, "int"), 1),
    "xor": Function(partial(call, "bit_xor"), 2, takes_integers=True),
    "min": Function(lambda *values: fold(partial(call, "minimum"), values), None),
    "max": Function(lambda *values: fold(partial(call, "maximum"), values), None),
    "clamp": Function(_clamp, 3),
    "relu": Function(lambda x: select(less_equal(x, integer(0)), constant(x.kind, 0), x), 1),
    "sinc": Function(partial(stable_call, "bessel", setting=0), 1),
    "stop_gradient": Function(lambda x: call("stop_gradient", x) if x.kind == "real" else x, 1),
    "jn": Function(lambda order, x: stable_call("bessel", x, setting=order), 2, ((0, HIGHEST_ORDER),)),
    "jn_zero": Function(
        lambda order, count: real(bessel_zero(order, count)), 2, ((0, HIGHEST_ORDER), (1, 256))
    ),
    "legendre": _polynomial(_legendre),
    "chebyshevt": _polynomial(_chebyshev),
    "hermite": _polynomial(_hermite),
    "laguerre": _polynomial(_laguerre),
    "factorial": Function(lambda n: _counts(math.factorial(n))[0], 1, ((0, 170),)),
    "binomial": Function(_binomial, 2, ((0, HIGHEST_DEGREE),), takes_integers=True),
}
