"""From the syntax of an expression to its node."""

from __future__ import annotations

import ast
import math
from collections import ChainMap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import reduce as fold

import mpmath

from ..errors import Location, SpecError, suggestion
from ..ir import algebra
from ..ir.algebra import call, checked, convert, equal, in_range, integer, real, select
from ..ir.folding import approximate, wrap
from ..ir.logic import FALSE, TRUE, negation
from ..ir.nodes import Constant, Node, Parameter
from ..ir.program import Fault
from .functions import FUNCTIONS
from .generators import read_generator
from .idioms import stable_call
from .reductions import REDUCTIONS
from .syntax import Source, subscripted
from .variables import Cells, NotStaticError, Variable, is_static

MOST_OPERATIONS = 500_000
BUILT_IN_CONSTANTS: dict[str, Node | Variable] = {
    "pi": real(approximate(lambda: +mpmath.pi)),
    "inf": real(math.inf),
}

_ARITHMETIC = {ast.Add: "add", ast.Sub: "subtract", ast.Mult: "multiply", ast.Div: "divide"}
_BITWISE = {ast.BitAnd: "bit_and", ast.BitOr: "bit_or", ast.LShift: "shift_left", ast.RShift: "shift_right"}
# The primitive, whether its operands are swapped, and whether it is negated.
_COMPARISONS = {
    ast.Lt: ("less", False, False),
    ast.LtE: ("less_equal", False, False),
    ast.Gt: ("less", True, False),
    ast.GtE: ("less_equal", True, False),
    ast.Eq: ("equal", False, False),
    ast.NotEq: ("equal", False, True),
}


@dataclass(frozen=True)
class Helper:
    parameters: tuple[str, ...]
    source: Source
    body: ast.expr


@dataclass
class Shared:
    """What all the expressions of one op have in common."""

    constants: Mapping[str, Node | Variable]
    helpers: Mapping[str, Helper]
    names: dict[Node, str] = field(default_factory=dict)
    helper_results: dict[tuple[str, tuple[Node, ...]], Node] = field(default_factory=dict)
    operations: int = 0


@dataclass(frozen=True)
class Evaluator:
    """`indices` holds the indices and helper parameters in scope. `copies` counts unrolled positions."""

    shared: Shared
    source: Source
    values: Mapping[str, Node | Variable]
    indices: Mapping[str, Node] = field(default_factory=dict)
    copies: int = 1
    callers: tuple[str, ...] = ()

    def binding(self, indices: Mapping[str, Node], copies: int = 1) -> Evaluator:
        return replace(self, indices={**self.indices, **indices}, copies=self.copies * copies)

    def evaluate(self, node: ast.expr) -> Node:
        self.shared.operations += 1
        if self.shared.operations > MOST_OPERATIONS:
            raise self.source.error(node, f"an op may unroll to at most {MOST_OPERATIONS:,} operations")
        match node:
            case ast.Constant(bool(value)):
                return TRUE if value else FALSE
            case ast.Constant(int(value)):
                return integer(value)
            case ast.Constant(float()):
                return real(self.source.exact(node))
            case ast.Name(name) if name in self.indices:
                return self.indices[name]
            case ast.Name() | ast.Subscript():
                return self._read(node)
            case ast.BinOp():
                return self._binary(node)
            case ast.UnaryOp(operator, operand):
                return self._unary(node, operator, self.evaluate(operand))
            case ast.BoolOp(operator, operands):
                return self._logic(isinstance(operator, ast.And), operands)
            case ast.Compare():
                return self._comparison(node)
            case ast.IfExp(test, taken, otherwise):
                return self._branch(test, taken, otherwise)
            case ast.Call():
                return self._call(node)
        raise self.source.error(node, _explain(node))

    def condition(self, node: ast.expr) -> Node:
        return convert(self.evaluate(node), "bool")

    def integer(self, node: ast.expr, what: str) -> Node:
        value = self.evaluate(node)
        if value.kind == "real":
            raise self.source.error(
                node, f"{what} must be an integer; divide with `//`, or round with `int()`"
            )
        return convert(value, "int")

    def lookup(self, node: ast.Name) -> Node | Variable:
        if node.id not in self.values:
            called = node.id in FUNCTIONS or node.id in REDUCTIONS or node.id in self.shared.helpers
            hint = (
                f"; call it as `{node.id}(...)`"
                if called
                else suggestion(node.id, [*self.values, *self.indices])
            )
            raise self.source.error(node, f"unknown name `{node.id}`{hint}")
        return self.values[node.id]

    def literal(self, name: str, node: ast.expr) -> Cells:
        shape = list_shape(self.source, node)
        elements = [node]
        for _ in shape:
            elements = [element for row in elements for element in list_elements(row)]
        return Cells.of(name, shape, [self.evaluate(element) for element in elements])

    def _read(self, node: ast.expr) -> Node:
        base, subscripts = subscripted(node)
        if not isinstance(base, ast.Name | ast.List):
            raise self.source.error(node, "only a name or a list can have subscripts")
        variable = self.lookup(base) if isinstance(base, ast.Name) else self.literal("list", base)
        if isinstance(variable, Node):
            if subscripts:
                raise self.source.error(
                    node, f"`{ast.unparse(base)}` is a single value and takes no subscript"
                )
            if isinstance(variable, Parameter) and variable.choices:
                raise self.source.error(
                    node, f'test a choice as `{variable.name} == "{variable.choices[0]}"`'
                )
            return variable
        if len(subscripts) != len(variable.shape):
            needed = f"{len(variable.shape)} subscript{'' if len(variable.shape) == 1 else 's'}"
            raise self.source.error(node, f"`{variable.name}` takes {needed} but has {len(subscripts)}")
        values = [self.integer(subscript, "a subscript") for subscript in subscripts]
        inside = [in_range(value, extent) for value, extent in zip(values, variable.shape, strict=True)]
        value = integer(0) if FALSE in inside else variable.read(values)
        for subscript, condition in zip(subscripts, inside, strict=True):
            value = checked(value, condition, self.subscript_fault(variable.name, subscript))
        return value

    def subscript_fault(self, array: str, subscript: ast.expr) -> tuple[Fault, Location]:
        message = f"the subscript `{ast.unparse(subscript)}` is out of range for `{array}`"
        return Fault("IndexError", message), self.source.locate(subscript)

    def _unary(self, node: ast.expr, operator: ast.unaryop, value: Node) -> Node:
        if isinstance(operator, ast.Not) or (isinstance(operator, ast.Invert) and value.kind == "bool"):
            return negation(convert(value, "bool"))
        if isinstance(operator, ast.Invert):
            self._require_integers(node, "~", [value])
            return algebra.subtract(integer(-1), value)
        return algebra.negate(value) if isinstance(operator, ast.USub) else value

    def _binary(self, node: ast.BinOp) -> Node:
        left, right, operator = self.evaluate(node.left), self.evaluate(node.right), type(node.op)
        if operator in _ARITHMETIC:
            return stable_call(_ARITHMETIC[operator], left, right)
        if operator is ast.Pow:
            return self._power(node, left, right)
        if operator in (ast.FloorDiv, ast.Mod):
            return self._division(node, left, right)
        if operator not in _BITWISE:
            raise self.source.error(node, "`@` is not supported; write a product as a `sum` over an index")
        if left.kind == right.kind == "bool" and operator in (ast.BitAnd, ast.BitOr):
            return call("and" if operator is ast.BitAnd else "or", left, right)
        self._require_integers(node, "a bitwise operator", [left, right])
        return call(_BITWISE[operator], left, right)

    def _require_integers(self, node: ast.expr, what: str, values: Sequence[Node]) -> None:
        if any(value.kind == "real" for value in values):
            raise self.source.error(
                node, f"{what} takes integers; join conditions with `and`, `or` and `not`"
            )

    def _power(self, node: ast.BinOp, base: Node, exponent: Node) -> Node:
        if "real" in (base.kind, exponent.kind):
            return stable_call("pow", base, exponent)
        if self.source.is_caret(node) and not (is_static(base) and is_static(exponent)):
            raise self.source.error(node, "`^` between integers is ambiguous; write `a ** b` or `xor(a, b)`")
        if not isinstance(exponent, Constant):
            if is_static(exponent):
                raise NotStaticError(exponent.free)
            return call("pow", base, exponent)
        result = call("pow", base, exponent)
        if exponent.value < 0 or result is real(math.inf):
            return result
        if isinstance(result, Constant):
            return integer(int(result.value))
        result = integer(1)
        for bit in f"{wrap(int(exponent.value)):b}":
            result = algebra.multiply(algebra.multiply(result, result), base if bit == "1" else integer(1))
        return result

    def _division(self, node: ast.BinOp, left: Node, right: Node) -> Node:
        if "real" in (left.kind, right.kind):
            quotient = call("floor", algebra.divide(left, right))
            return (
                quotient
                if isinstance(node.op, ast.FloorDiv)
                else algebra.subtract(left, algebra.multiply(right, quotient))
            )
        fault = Fault("ZeroDivisionError", f"`{ast.unparse(node)}` divides by zero")
        value = call("floor_divide" if isinstance(node.op, ast.FloorDiv) else "modulo", left, right)
        return checked(value, convert(right, "bool"), (fault, self.source.locate(node)))

    def _logic(self, is_and: bool, operands: Sequence[ast.expr]) -> Node:
        decided = FALSE if is_and else TRUE
        result: Node = negation(decided)
        for operand in operands:
            if result is not decided:
                later = self.condition(operand)
                result = select(result, later, FALSE) if is_and else select(result, TRUE, later)
        return result

    def _comparison(self, node: ast.Compare) -> Node:
        sides = [node.left, *node.comparators]
        results = []
        for operator, left, right in zip(node.ops, sides, sides[1:], strict=False):
            if type(operator) not in _COMPARISONS:
                raise self.source.error(node, "`in` and `is` are not supported; use `==` and `or`")
            name, swapped, negated = _COMPARISONS[type(operator)]
            result = self._choice(left, right) or self._choice(right, left) if name == "equal" else None
            if result is None:
                operands = [self.evaluate(left), self.evaluate(right)]
                result = call(name, *(operands[::-1] if swapped else operands))
            results.append(negation(result) if negated else result)
        return fold(lambda earlier, later: select(earlier, later, FALSE), results)

    def _choice(self, name: ast.expr, text: ast.expr) -> Node | None:
        if not (
            isinstance(name, ast.Name) and isinstance(text, ast.Constant) and isinstance(text.value, str)
        ):
            return None
        attribute = self.lookup(name)
        if not isinstance(attribute, Parameter) or not attribute.choices:
            raise self.source.error(name, f"`{name.id}` is not a choice, so it cannot equal text")
        if text.value not in attribute.choices:
            raise self.source.error(text, f"`{name.id}` is one of {', '.join(attribute.choices)}")
        return equal(attribute, integer(attribute.choices.index(text.value)))

    def _branch(self, test: ast.expr, taken: ast.expr, otherwise: ast.expr) -> Node:
        condition = self.condition(test)
        if isinstance(condition, Constant):
            return self.evaluate(taken if condition.value else otherwise)
        return select(condition, self.evaluate(taken), self.evaluate(otherwise))

    def _call(self, node: ast.Call) -> Node:
        if not isinstance(node.func, ast.Name):
            hint = suggestion(node.func.attr, FUNCTIONS) if isinstance(node.func, ast.Attribute) else ""
            raise self.source.error(node, f"unknown function `{ast.unparse(node.func)}`{hint}")
        name, arguments = node.func.id, node.args
        if node.keywords:
            raise self.source.error(node, f"`{name}` takes no keyword arguments")
        if name in REDUCTIONS and len(arguments) == 1 and isinstance(arguments[0], ast.GeneratorExp):
            return REDUCTIONS[name](read_generator(self, arguments[0], stored=name == "prod"))
        if name in self.shared.helpers:
            return self._helper(node, name)
        if name == "where":
            self._count_arguments(node, name, 3)
            return self._branch(*arguments)
        if name not in FUNCTIONS:
            if name in REDUCTIONS:
                raise self.source.error(node, f"`{name}` takes a generator, as in `{name}(x[k] for k in K)`")
            hint = suggestion(name, [*FUNCTIONS, *REDUCTIONS, *self.shared.helpers])
            raise self.source.error(node, f"unknown function `{name}`{hint}")
        function = FUNCTIONS[name]
        self._count_arguments(node, name, function.arity)
        static = [self._static(name, *pair) for pair in zip(arguments, function.static, strict=False)]
        values = [self.evaluate(argument) for argument in arguments[len(static) :]]
        if name == "xor":
            self._require_integers(node, "`xor`", values)
        return function.apply(*static, *values)

    def _count_arguments(self, node: ast.Call, name: str, arity: int | None) -> None:
        if len(node.args) != arity if arity is not None else len(node.args) < 2:
            needed = "a generator, or two or more arguments" if arity is None else f"{arity} argument(s)"
            raise self.source.error(node, f"`{name}` takes {needed} but has {len(node.args)}")

    def _static(self, function: str, node: ast.expr, limits: tuple[int, int]) -> int:
        value = self.evaluate(node)
        if not isinstance(value, Constant):
            if is_static(value):
                raise NotStaticError(value.free)
            raise self.source.error(node, f"this argument of `{function}` must be known at build time")
        if not limits[0] <= value.value <= limits[1] or value.value % 1:
            raise self.source.error(
                node, f"`{function}` takes an integer from {limits[0]} to {limits[1]} here"
            )
        return int(value.value)

    def _helper(self, node: ast.Call, name: str) -> Node:
        helper = self.shared.helpers[name]
        if name in self.callers:
            raise self.source.error(node, f"`{name}` calls itself; functions cannot be recursive")
        self._count_arguments(node, name, len(helper.parameters))
        arguments = tuple(map(self.evaluate, node.args))
        if (name, arguments) not in self.shared.helper_results:
            indices = dict(zip(helper.parameters, arguments, strict=True))
            values = ChainMap(dict(self.shared.constants), BUILT_IN_CONSTANTS)
            inside = Evaluator(
                self.shared, helper.source, values, indices, self.copies, (*self.callers, name)
            )
            self.shared.helper_results[name, arguments] = inside.evaluate(helper.body)
        return self.shared.helper_results[name, arguments]


def list_shape(source: Source, node: ast.expr) -> tuple[int, ...]:
    """The axes that a list adds. A branch between lists is a list of branches."""
    if isinstance(node, ast.IfExp):
        shapes = {list_shape(source, node.body), list_shape(source, node.orelse)}
    elif isinstance(node, ast.List):
        shapes = {(len(node.elts), *list_shape(source, element)) for element in node.elts}
    else:
        return ()
    if len(shapes) != 1:
        raise SpecError(source.locate(node), "a list must have entries, all of the same shape")
    return shapes.pop()


def list_elements(node: ast.expr) -> list[ast.expr]:
    if isinstance(node, ast.IfExp):
        pairs = zip(list_elements(node.body), list_elements(node.orelse), strict=True)
        return [ast.copy_location(ast.IfExp(node.test, *pair), node) for pair in pairs]
    assert isinstance(node, ast.List)
    return node.elts


def _explain(node: ast.expr) -> str:
    match node:
        case ast.Slice():
            return "slices are not supported; give each axis an index, as in `x[i + 1]`"
        case ast.List() | ast.Tuple():
            return "expected one value; give a list a name of its own, as in `t = [a, b]`"
        case ast.GeneratorExp() | ast.ListComp():
            return "a `for` belongs in a reduction, as in `sum(x[k] for k in K)`; an array is `t[k:K] = ...`"
        case ast.Constant(value) if value is Ellipsis:
            return "batch axes take no subscript; leave `...` out"
    return f"`{ast.unparse(node)[:40]}` has no meaning in a formula"
