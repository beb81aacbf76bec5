"""Powers of integers.

Such a power is an integer unless its exponent is negative. Where only a call can tell the sign, the
power is a real that branches on it, and `as_integer` recovers the integer for a place that needs one.
"""

import math

from ..errors import Location
from ..ir.algebra import call, checked, convert, equal, integer, less, less_equal, multiply, real, select
from ..ir.folding import wrap
from ..ir.logic import TRUE, negation
from ..ir.nodes import Call, Constant, Node, is_call, walk
from ..ir.program import Fault
from .checks import without_checks
from .unrolling import NotStaticError, is_static

_BITS = 64
_KEEP_INTEGERS = ("add", "subtract", "multiply", "negate", "abs", "maximum", "minimum", "select", "checked")
NEGATIVE_EXPONENT = Fault("IndexError", "a power that is used as an integer has a negative exponent")


def integer_power(base: Node, exponent: Node) -> Node:
    base, exponent = convert(base, "int"), convert(exponent, "int")
    if not isinstance(exponent, Constant) and is_static(exponent):
        raise NotStaticError(exponent.free)
    inexact = call("pow", base, exponent)
    if isinstance(exponent, Constant):
        if exponent.value < 0 or inexact in (real(math.inf), real(-math.inf)):
            return inexact
        if isinstance(base, Constant):
            return integer(int(inexact.detail))
    elif less_equal(exponent, integer(0)) is TRUE:
        return inexact
    whole, is_negative = _by_squaring(base, exponent), less(without_checks(exponent), integer(0))
    if isinstance(is_negative, Constant):
        return inexact if is_negative.value else whole
    return select(is_negative, inexact, whole)


def _by_squaring(base: Node, exponent: Node) -> Node:
    if base is integer(2):
        return call("shift_left", integer(1), exponent)
    result: Node = integer(1)
    for bit in range(int(exponent.value).bit_length() if isinstance(exponent, Constant) else _BITS - 1):
        rest = call("shift_right", exponent, integer(bit))
        if base is integer(0):
            return select(equal(rest, integer(0)), result, base)
        is_set = convert(call("bit_and", rest, integer(1)), "bool")
        result = _wrapping_product(result, select(is_set, base, integer(1)))
        base = _wrapping_product(base, base)
    return result


def _wrapping_product(left: Node, right: Node) -> Node:
    product = multiply(left, right)
    return integer(wrap(int(product.value))) if isinstance(product, Constant) else product


def as_integer(root: Node, location: Location) -> Node:
    """The root in integers, if it is real only because an exponent might be negative. Otherwise itself."""
    if root.kind != "real":
        return root
    whole: dict[Node, Node] = {}
    has_power = False
    pending = walk([root], lambda node: node.kind == "real" and not _is_integer_pow(node))
    for node in pending:
        operands = [whole.get(operand, operand) for operand in node.operands]
        if isinstance(node, Constant) and not isinstance(node.value, float) and node.value % 1 == 0:
            whole[node] = integer(int(node.value))
        elif is_call(node, "to_real"):
            whole[node] = operands[0]
        elif is_call(node, "select") and _is_integer_pow(operands[1]) and operands[2].kind == "int":
            whole[node] = checked(operands[2], negation(operands[0]), (NEGATIVE_EXPONENT, location))
            has_power = True
        elif isinstance(node, Call) and node.name in _KEEP_INTEGERS:
            if any(operand.kind == "real" for operand in operands):
                return root
            whole[node] = call(node.name, *operands, setting=node.setting)
        else:
            return root
    return whole[root] if has_power else root


def _is_integer_pow(node: Node) -> bool:
    return is_call(node, "pow") and is_call(node.operands[1], "to_real")
