"""Values that no kernel computes: folded constants, and expressions of sizes and attrs."""

import builtins
import itertools
import math
from fractions import Fraction

import adjgen
import numpy as np
import pytest
from adjgen.emit.formulas import python_value
from adjgen.ir.algebra import call, integer, real
from adjgen.ir.nodes import Parameter
from adjgen.spec.functions import FUNCTIONS

TINY, HUGE = Fraction(1, 10**400), Fraction(10**400)


@pytest.mark.parametrize(
    ("name", "operands", "expected"),
    [
        ("divide", (math.inf, TINY), math.inf),
        ("divide", (-TINY, 0), -math.inf),
        ("divide", (HUGE, 0), math.inf),
        ("divide", (HUGE, math.inf), 0),
        ("multiply", (math.inf, -TINY), -math.inf),
        ("multiply", (math.inf, 0), math.nan),
        ("subtract", (HUGE, math.inf), -math.inf),
        ("minimum", (HUGE, math.inf), HUGE),
        ("pow", (math.inf, 0), 1),
        ("pow", (math.inf, TINY), math.inf),
        ("pow", (-2, -math.inf), 0),
        ("hypot", (math.inf, math.nan), math.inf),
        ("atan2", (math.inf, math.inf), math.pi / 4),
        ("atan2", (math.inf, math.nan), math.nan),
    ],
)
def test_folding_beyond_the_floats(name, operands, expected):
    assert call(name, *map(real, operands)) is real(expected)


@pytest.mark.parametrize("order", [0, 1, 5])
def test_bessel_functions_vanish_at_infinity(order):
    jn = FUNCTIONS["jn"].apply
    assert jn(order, real(math.inf)) is jn(order, real(-math.inf)) is real(0)
    assert jn(order, real(math.nan)) is real(math.nan)


def test_a_product_too_long_to_keep_wraps():
    assert call("multiply", integer(2**3000 + 3), integer(2**3000 - 5)) is integer(-15)


def test_a_power_of_sizes_in_a_window():
    # The scheduler tries typical sizes in the subscript, which squares the base 63 times.
    spec = """
        ops:
          f:
            inputs: {x: "float[N]"}
            attrs: {base: int, G: int}
            outputs: {y: "float[N]"}
            formula: |
              j[i:N] = i - (N // base)**G
              y[i] = x[j[i]] if 0 <= j[i] < N else 0
    """
    assert adjgen.loads(spec).f(np.arange(1.0, 8.0), 3, 2).tolist() == [0, 0, 0, 0, 1, 2, 3]


@pytest.mark.parametrize("name", [name for name, each in FUNCTIONS.items() if not each.static])
def test_a_function_of_attrs_is_the_function_of_constants(name):
    function = FUNCTIONS[name]
    names = "abc"[: function.arity or 2]
    kind, number = ("int", integer) if function.takes_integers else ("real", real)
    code = python_value(function.apply(*(Parameter.attribute(each, kind) for each in names)))
    for values in itertools.product([-600, -8, -0.75, 0, 1e-20, 0.25, 1.5, 600], repeat=len(names)):
        constants = [number(value) for value in values]
        expected = float(function.apply(*constants).value)
        scope = {
            each: float(c.value) if kind == "real" else c.value
            for each, c in zip(names, constants, strict=True)
        }
        if math.isfinite(expected):
            result = eval(code, {"_math": math, "_builtins": builtins, **scope})
            assert result == pytest.approx(expected, rel=1e-13, abs=1e-55), values


def test_functions_in_defaults_sizes_and_requirements():
    spec = """
        ops:
          f:
            inputs: {x: "float[D]"}
            attrs:
              scale: float = rsqrt(D)
              shift: float = -D**-0.5
            sizes:
              SIDE: int(sqrt(D))
            requires:
              - log2(D) >= 2
            outputs: {y: "float[SIDE]"}
            formula: y[i] = scale * x[i] + shift
    """
    op = adjgen.loads(spec).f
    assert op(np.arange(16.0)).tolist() == [-0.25, 0, 0.25, 0.5]
    with pytest.raises(ValueError, match=r"`log2\(D\) >= 2` is required, but D = 3"):
        op(np.ones(3))
