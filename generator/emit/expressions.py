"""One node as C++, given the text of its operands."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

from ..ir.folding import INTEGER_MIN, wrap
from ..ir.nodes import DATA, Call, Constant, Kind, Node, Number, Parameter, is_constant

COMBINERS = {"add": "Add", "multiply": "Multiply", "max": "Max", "min": "Min"}
# Higher binds tighter. Whatever binds more loosely than a sum is always parenthesised as an operand.
ATOM, UNARY, PRODUCT, SUM, LOOSE = 4, 3, 2, 1, 0
_OPERATORS = {
    "add": ("+", SUM),
    "subtract": ("-", SUM),
    "multiply": ("*", PRODUCT),
    "divide": ("/", PRODUCT),
    "less": ("<", LOOSE),
    "less_equal": ("<=", LOOSE),
    "equal": ("==", LOOSE),
    "and": ("&", LOOSE),
    "or": ("|", LOOSE),
    "bit_and": ("&", LOOSE),
    "bit_or": ("|", LOOSE),
    "bit_xor": ("^", LOOSE),
}


class Code(NamedTuple):
    text: str
    binding: int = ATOM

    def within(self, binding: int) -> str:
        return self.text if self.binding >= binding else f"({self.text})"


def infix(symbol: str, binding: int, operands: Sequence[Code]) -> Code:
    """Keeps the grouping: in floating point, a + (b + c) is not a + b + c."""
    parts = [operands[0].within(max(binding, SUM)), *(each.within(binding + 1) for each in operands[1:])]
    return Code(f" {symbol} ".join(parts), binding)


def function(name: str, operands: Sequence[Code]) -> Code:
    return Code(f"{name}({', '.join(operand.text for operand in operands)})")


def to_float(value: Number) -> float:
    try:
        return float(value)
    except OverflowError:
        return math.inf if value > 0 else -math.inf


def number(kind: Kind, value: Number) -> Code:
    """A literal; a real one is a `double`."""
    if kind == "bool":
        return Code("true" if value else "false")
    if kind == "int":
        value = wrap(int(value))
        if value == INTEGER_MIN:
            return Code(f"{value + 1}LL - 1", SUM)
        text = f"{value}{'LL' * (abs(value) >= 2**31)}"
    else:
        text = repr(to_float(value)).replace("inf", "infinity").replace("nan", "not_a_number")
    return Code(text, UNARY if value < 0 else ATOM)


def literal(node: Constant) -> Code:
    code = number(node.kind, node.value)
    return function("real", [code]) if node.kind == "real" and math.isfinite(to_float(node.value)) else code


def in_double(node: Node, parameter: Callable[[Parameter], Code]) -> Code:
    if isinstance(node, Call):
        return operation(node, [in_double(operand, parameter) for operand in node.operands])
    return parameter(node) if isinstance(node, Parameter) else number(node.kind, node.detail)


def operation(node: Call, operands: Sequence[Code]) -> Code:
    name = node.name
    if name == "multiply" and node.kind == "int" and _may_overflow(node):
        return function("wrapping_multiply", operands)
    if name in _OPERATORS:
        return infix(*_OPERATORS[name], operands)
    if name in ("negate", "not"):
        return Code(("-" if name == "negate" else "!") + operands[0].within(ATOM), UNARY)
    if name == "column":
        return Code(f"{operands[0].text}[{node.setting}]")
    if name == "select" and node.kind == "real":
        # An absent gradient stays symbolic only beside a symbolic zero.
        operands = [
            Code("Zero()") if is_constant(n, 0) else c for n, c in zip(node.operands, operands, strict=True)
        ]
    elif name == "across":
        name = f"across<{COMBINERS[node.setting]}>"
    elif name == "load_row":
        name = f"load_row<{node.operands[0].detail[3]}>"
    elif name != "sincos" and node.setting:
        name = f"{name}<{node.setting[0]}, {node.setting[1]}>"
    return function(name, operands)


def _may_overflow(product: Call) -> bool:
    first = product.operands[0]
    return bool(product.traits & DATA) or (isinstance(first, Constant) and abs(int(first.value)) > 2**20)
