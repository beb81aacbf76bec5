"""Elementwise constructors. They fold constants and drop identities, and keep the grouping of reals."""

import math
from collections.abc import Callable, Iterable
from fractions import Fraction
from functools import lru_cache, reduce
from typing import Any

from .folding import INTEGER_MAX, INTEGER_MIN, fold
from .linear import Linear
from .logic import FALSE, TRUE, all_of, any_of, negation
from .nodes import CHECKS, DATA, Call, Combine, Constant, Kind, Node, Number, is_call, is_constant

_REMEMBERED_CALLS = 1 << 16  # the scheduler asks for the same offsets and bounds again and again
_COMPARISONS = ("less", "less_equal", "equal")
_COMMUTATIVE = ("add", "multiply", "equal", "maximum", "minimum", "bit_and", "bit_or", "bit_xor")
_INTEGER_ONLY = ("floor_divide", "modulo", "bit_and", "bit_or", "bit_xor", "shift_left", "shift_right")
_INTEGER_OR_REAL = ("add", "subtract", "multiply", "negate", "abs", "maximum", "minimum", *_COMPARISONS)


def constant(kind: Kind, value: Number) -> Constant:
    if kind != "real":
        return Constant.make(kind, bool(value) if kind == "bool" else int(value))
    if isinstance(value, float) and not math.isfinite(value):
        return Constant.make(kind, math.nan if value != value else value)
    return Constant.make(kind, Fraction(value))


def integer(value: int) -> Constant:
    return constant("int", value)


def real(value: Number) -> Constant:
    return constant("real", value)


def identity(combine: Combine, kind: Kind) -> Constant:
    least, greatest = (-math.inf, math.inf) if kind == "real" else (INTEGER_MIN, INTEGER_MAX)
    return constant(kind, {"add": 0, "multiply": 1, "max": least, "min": greatest}[combine])


def convert(node: Node, kind: Kind) -> Node:
    if node.kind == kind:
        return node
    if kind == "bool":
        return negation(equal(node, integer(0)))
    if node.kind == "bool":
        return select(node, constant(kind, 1), constant(kind, 0))
    return call("to_real" if kind == "real" else "to_integer", node)


def widest(kinds: Iterable[Kind]) -> Kind:
    return max(kinds, key=("bool", "int", "real").index)


@lru_cache(_REMEMBERED_CALLS)
def call(name: str, *operands: Node, setting: Any = None) -> Node:
    """Applies any primitive, converting the operands to the kind that it takes."""
    if name in _STRUCTURAL:
        return _STRUCTURAL[name](operands, setting)
    kind: Kind = "int" if name in _INTEGER_ONLY or name == "to_real" else "real"
    if name in _INTEGER_OR_REAL:
        kind = widest(["int", *(operand.kind for operand in operands)])
    operands = tuple(convert(operand, kind) for operand in operands)
    conversions: dict[str, Kind] = {"to_real": "real", "to_integer": "int"}
    result = "bool" if name in _COMPARISONS else conversions.get(name, kind)

    values = [operand.value for operand in operands if isinstance(operand, Constant)]
    if len(values) == len(operands):
        return constant(result, fold(name, values, setting))
    if name in _COMMUTATIVE:
        # Constants lead a product and end anything else, as people write them.
        leading = name == "multiply"
        operands = tuple(
            sorted(operands, key=lambda node: (isinstance(node, Constant) != leading, node.digest))
        )
    simpler = (_simplify_integers if kind == "int" else _simplify_reals)(name, *operands)
    return simpler or Call.make(result, (name, setting), operands)


def _simplify_integers(name: str, left: Node, right: Node | None = None) -> Node | None:
    if right is None:
        return Linear.of(left).times(-1).node() if name == "negate" else None
    if name == "add":
        return Linear.of(left).plus(Linear.of(right)).node()
    if name == "multiply":
        return Linear.of(right).times(int(left.value)).node() if isinstance(left, Constant) else None
    if name == "modulo" and (simpler := _simplify_rotation(Linear.of(left), right)):
        return simpler
    if name in ("floor_divide", "modulo") and isinstance(right, Constant) and right.value > 0:
        return _simplify_division(name, Linear.of(left), int(right.value))
    if name in ("shift_right", "bit_and", "bit_xor") and isinstance(right, Constant):
        return _simplify_bits(name, left, int(right.value))
    if name not in ("subtract", "maximum", "minimum", *_COMPARISONS):
        return None
    excess = Linear.of(left).plus(Linear.of(right), -1)
    if name == "subtract":
        return excess.node()
    margin = 0 if name in ("maximum", "minimum", "less") else 1
    above = excess.shifted(-margin).is_nonnegative()
    below = excess.times(-1).shifted(-1 if name in ("less", "equal") else 0).is_nonnegative()
    if name in ("maximum", "minimum"):
        return (left if above == (name == "maximum") else right) if above or below else None
    if name == "equal":
        return TRUE if left is right else FALSE if above or below else None
    return FALSE if above else TRUE if below else None


def _simplify_rotation(dividend: Linear, divisor: Node) -> Node | None:
    """`((i + 1) % n - 1) % n` is `i`. Data is left alone, as its sums may wrap."""
    if any(term.traits & DATA for term in dividend.terms):
        return None
    for term, coefficient in dividend.terms.items():
        if term is divisor:
            return call("modulo", dividend.without(term).node(), divisor)
        if is_call(term, "modulo") and term.operands[1] is divisor and coefficient in (1, -1):
            unwrapped = dividend.without(term).plus(Linear.of(term.operands[0]), coefficient)
            return call("modulo", unwrapped.node(), divisor)
    fits = dividend.is_nonnegative() and Linear.of(divisor).plus(dividend, -1).shifted(-1).is_nonnegative()
    return dividend.node() if fits else None


def _simplify_division(name: str, dividend: Linear, divisor: int) -> Node | None:
    """`(c*i + r) // c` is `i` where `r` is known to be a remainder."""
    multiples = {term: c // divisor for term, c in dividend.terms.items() if c % divisor == 0}
    if any(not _is_small(term) for term in multiples) and divisor != 1:
        return None  # the product may have wrapped
    quotient = Linear(multiples, dividend.constant // divisor)
    remainder = dividend.plus(quotient, -divisor)
    if remainder.is_nonnegative() and remainder.times(-1).shifted(divisor - 1).is_nonnegative():
        return (quotient if name == "floor_divide" else remainder).node()
    return None


def _simplify_bits(name: str, value: Node, bits: int) -> Node | None:
    """Low bits are a remainder, about which bounds can be proved."""
    if name == "shift_right":
        return call("floor_divide", value, integer(1 << bits)) if 0 <= bits < 63 else None
    if not 0 < bits < 2**62:
        return None
    low = call("modulo", value, integer(1 << bits.bit_length()))
    if name == "bit_and":
        return low if (bits + 1).bit_count() == 1 else None
    return (
        add(subtract(value, low), call("bit_xor", low, integer(bits))) if isinstance(low, Constant) else None
    )


def _is_small(term: Node) -> bool:
    return not isinstance(term, Call) and not term.operands


def _simplify_reals(name: str, left: Node, right: Node | None = None) -> Node | None:
    """Signs move outwards, where they cancel or become a subtraction."""
    bare_left = left.operands[0] if is_call(left, "negate") else None
    if right is None:
        if name == "to_integer" and is_call(left, "to_real"):
            return left.operands[0]
        return bare_left if name == "negate" else None
    bare_right = right.operands[0] if is_call(right, "negate") else None
    if name in ("add", "subtract"):
        if is_constant(right, 0):
            return left
        if is_constant(left, 0):
            return negate(right)
        if bare_right:
            return call("subtract" if name == "add" else "add", left, bare_right)
        if bare_left:
            return subtract(right, bare_left) if name == "add" else negate(add(bare_left, right))
    elif name in ("multiply", "divide"):
        if bare_left or bare_right:
            product = call(name, bare_left or left, bare_right or right)
            return product if bare_left and bare_right else negate(product)
        if is_constant(left, 0):
            return left
        if name == "divide":
            return multiply(divide(real(1), right), left) if _is_power_of_two(right) else None
        return _simplify_scaling(left, right) if isinstance(left, Constant) else None
    elif name == "pow" and isinstance(right, Constant) and right.value in (0, 1):
        return left if right.value else real(1)
    return None


def _simplify_scaling(scale: Constant, other: Node) -> Node | None:
    if scale.value == 1:
        return other
    if scale.value < 0:
        return negate(multiply(real(-scale.value), other))
    if is_call(other, "multiply") and isinstance(inner := other.operands[0], Constant):
        exact = _is_power_of_two(scale) or _is_power_of_two(inner)
        return multiply(multiply(scale, inner), other.operands[1]) if exact else None
    return None


def _is_power_of_two(node: Node) -> bool:
    if not isinstance(node, Constant) or not isinstance(node.value, Fraction):
        return False
    product = abs(node.value.numerator) * node.value.denominator
    return product.bit_count() == 1 and product.bit_length() < 32


def select(condition: Node, taken: Node, otherwise: Node) -> Node:
    kind = widest([taken.kind, otherwise.kind])
    taken, otherwise = convert(taken, kind), convert(otherwise, kind)
    if isinstance(condition, Constant):
        return taken if condition.value else otherwise
    if taken is otherwise:
        return taken
    if is_call(condition, "not"):
        return select(condition.operands[0], otherwise, taken)
    # A check must stay in its branch until the checks have been collected.
    if kind == "bool" and not (taken.traits | otherwise.traits) & CHECKS:
        if taken is TRUE or otherwise is TRUE:
            return any_of([condition, otherwise] if taken is TRUE else [negation(condition), taken])
        return any_of([all_of([condition, taken]), all_of([negation(condition), otherwise])])
    return Call.make(kind, ("select", None), (condition, taken, otherwise))


def checked(value: Node, condition: Node, fault: Any) -> Node:
    """The value, with a fault to raise wherever it is needed and the condition fails."""
    return value if condition is TRUE else Call.make(value.kind, ("checked", fault), (value, condition))


_STRUCTURAL: dict[str, Callable[[tuple[Node, ...], Any], Node]] = {
    "select": lambda operands, _: select(*operands),
    "and": lambda operands, _: all_of(operands),
    "or": lambda operands, _: any_of(operands),
    "not": lambda operands, _: negation(*operands),
    "checked": lambda operands, fault: checked(operands[0], operands[1], fault),
}


def _binary(name: str) -> Callable[[Node, Node], Node]:
    return lambda left, right: call(name, left, right)


add, subtract, multiply, divide = map(_binary, ("add", "subtract", "multiply", "divide"))
less, less_equal, equal = map(_binary, _COMPARISONS)


def product(factors: Iterable[Node]) -> Node:
    return reduce(multiply, [integer(1), *factors])


def negate(node: Node) -> Node:
    return call("negate", node)


def is_nan(node: Node) -> Node:
    return negation(equal(node, node))


@lru_cache(_REMEMBERED_CALLS)
def in_range(subscript: Node, extent: Node) -> Node:
    return all_of([less_equal(integer(0), subscript), less(subscript, extent)])
