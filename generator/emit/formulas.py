"""Expressions of sizes and attrs as Python lambdas, which the launcher evaluates."""

import math
from collections.abc import Sequence

from ..errors import UnsupportedError
from ..ir.nodes import Call, Constant, Node, Parameter, walk
from ..ir.primitives import PRIMITIVES
from .expressions import LOOSE, PRODUCT, SUM, UNARY, Code, function, infix, to_float

_OPERATORS = {
    "add": ("+", SUM),
    "subtract": ("-", SUM),
    "multiply": ("*", PRODUCT),
    "divide": ("/", PRODUCT),
    "floor_divide": ("//", PRODUCT),
    "modulo": ("%", PRODUCT),
    "less": ("<", LOOSE),
    "less_equal": ("<=", LOOSE),
    "equal": ("==", LOOSE),
    "and": ("and", LOOSE),
    "or": ("or", LOOSE),
    "bit_and": ("&", LOOSE),
    "bit_or": ("|", LOOSE),
    "bit_xor": ("^", LOOSE),
    "shift_left": ("<<", LOOSE),
    "shift_right": (">>", LOOSE),
}
# Qualified, because an op or attr may be called `max`.
_FUNCTIONS = {
    "maximum": "_builtins.max",
    "minimum": "_builtins.min",
    "abs": "_builtins.abs",
    "round": "_builtins.round",
    "to_real": "_builtins.float",
    "stop_gradient": "_builtins.float",
    "to_integer": "_math.trunc",
    "floor": "_math.floor",
    "ceil": "_math.ceil",
    "norm": "_math.sqrt",
} | {name: f"_math.{name}" for name in PRIMITIVES if hasattr(math, name)}
# What Python has no function for, in forms that do not overflow.
_FORMS = {
    "not": "not {0}",
    "select": "{1} if {0} else {2}",
    "negate": "-{0}",
    "sign": "({0} > 0) - ({0} < 0)",
    "rsqrt": "1 / _math.sqrt({0})",
    "sigmoid": "_math.exp(_builtins.min({0}, 0)) / (1 + _math.exp(-_math.fabs({0})))",
    "softplus": "_builtins.max({0}, 0) + _math.log1p(_math.exp(-_math.fabs({0})))",
    "logaddexp": "_builtins.max({0}, {1}) + _math.log1p(_math.exp({0} != {1} and -_math.fabs({0} - {1})))",
}
_SINC = "_math.sin({0}) / {0} if {0} else 1.0"
_LONGEST = 100_000


def python_lambda(value: Node | Sequence[Node]) -> str:
    roots = [value] if isinstance(value, Node) else value
    needed = dict.fromkeys(node.name for node in walk(roots) if isinstance(node, Parameter))
    return f"lambda{' ' * bool(needed)}{', '.join(needed)}: {python_value(value)}"


def python_value(value: Node | Sequence[Node]) -> str:
    if not isinstance(value, Node):
        return python_tuple([python_value(each) for each in value])
    code: dict[Node, Code] = {}
    for node in walk([value]):
        code[node] = _code(node, [code[operand] for operand in node.operands])
        if len(code[node].text) > _LONGEST:
            raise UnsupportedError("an expression of sizes and attrs is too long")
    return code[value].text


def python_tuple(items: Sequence[str]) -> str:
    return f"({', '.join(items)}{',' * (len(items) == 1)})"


def _code(node: Node, operands: list[Code]) -> Code:
    if isinstance(node, Constant):
        value = to_float(node.value) if node.kind == "real" else node.value
        text = repr(value)
        if node.kind == "real" and not math.isfinite(value):
            text = text.replace("inf", "_math.inf").replace("nan", "_math.nan")
        return Code(text, UNARY)
    if isinstance(node, Parameter):
        if node.choices:
            return Code(f"{node.choices!r}.index({node.name})")
        return Code(node.name if node.element < 0 else f"{node.name}[{node.element}]")
    if not isinstance(node, Call):
        raise UnsupportedError("a lookup in a table cannot decide a shape, a default or a condition")
    if node.name in _OPERATORS:
        return infix(*_OPERATORS[node.name], operands)
    if node.name in _FUNCTIONS:
        return function(_FUNCTIONS[node.name], operands)
    form = _SINC if node.detail == ("bessel", 0) else _FORMS.get(node.name)
    if form is None:
        raise UnsupportedError("`jn` cannot be used in a size, default or condition")
    return Code(form.format(*(operand.within(UNARY + 1) for operand in operands)), LOOSE)
