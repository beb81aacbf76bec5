"""The slopes that the table of primitives gives by hand are SymPy's derivatives of the definitions."""

import itertools

import pytest
import sympy
from adjgen.ir.primitives import PRIMITIVES, order
from sympy.core.function import AppliedUndef

POINTS = [sympy.Rational(-7, 3), sympy.Rational(1, 5), sympy.Rational(13, 2)]
CASES = [
    (name, position, level)
    for name, primitive in PRIMITIVES.items()
    for position in range(len(primitive.variables) if primitive.slopes else 0)
    for level in ([-1, 0, 1, 2, 5] if primitive.definition.has(order) else [0])
]


def definition_of(stand_in):
    primitive = PRIMITIVES[stand_in.func.__name__]
    arguments = dict(zip((*primitive.variables, order), stand_in.args, strict=False))
    return primitive.definition.subs(arguments, simultaneous=True)


@pytest.mark.parametrize(("name", "position", "level"), CASES)
def test_slope(name, position, level):
    primitive = PRIMITIVES[name]
    given = primitive.slopes[position].subs(order, level)
    given = given.replace(lambda part: isinstance(part, AppliedUndef), definition_of)
    # In sines and cosines, so that SymPy does not use the recurrence that is being tested.
    derived = sympy.expand_func(primitive.definition.subs(order, level)).diff(primitive.variables[position])
    for point in itertools.product(POINTS, repeat=len(primitive.variables)):
        values = dict(zip(primitive.variables, point, strict=True))
        actual, expected = (sympy.expand_func(each).subs(values).evalf(50) for each in (given, derived))
        assert abs(actual - expected) <= 1e-40 * abs(expected), point
