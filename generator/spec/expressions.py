"""From the syntax of an expression to its node."""

from __future__ import annotations

import ast
import math
from collections import ChainMap
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace

import mpmath

from ..errors import Location, SpecError, counted, suggestion
from ..ir.algebra import checked, convert, in_range, integer, real, select
from ..ir.folding import approximate
from ..ir.logic import FALSE, TRUE, negation
from ..ir.nodes import Constant, Node, Parameter
from ..ir.program import Fault
from .calls import check_calls, evaluate_call, is_function
from .helpers import Helper
from .lists import list_elements, list_shape
from .operators import binary, comparison, unary
from .powers import as_integer
from .syntax import Source, names_in, subscripted
from .variables import Cells, Variable

MOST_OPERATIONS = 500_000
BUILT_IN_CONSTANTS: dict[str, Node | Variable] = {
    "pi": real(approximate(lambda: +mpmath.pi)),
    "inf": real(math.inf),
}


@dataclass
class Shared:
    """What all the expressions of one op have in common.

    `kind_errors` wait until every recurrence's kind is known, since a wider kind may clear them.
    """

    constants: dict[str, Node | Variable]
    helpers: Mapping[str, Helper]
    ops: Collection[str]
    names: dict[Node, str] = field(default_factory=dict)
    helper_results: dict[tuple[str, tuple[Node, ...]], Node] = field(default_factory=dict)
    kind_errors: list[SpecError] = field(default_factory=list)
    operations: int = 0

    def fork(self) -> Shared:
        """A copy for work that may be thrown away."""
        return replace(self, names=dict(self.names), helper_results={}, kind_errors=list(self.kind_errors))

    def evaluator(self, source: Source) -> Evaluator:
        """One that sees only the constants."""
        return Evaluator(self, source, ChainMap(self.constants, BUILT_IN_CONSTANTS))


@dataclass(frozen=True)
class Evaluator:
    """`indices` holds the indices and helper parameters in scope. `copies` counts unrolled positions."""

    shared: Shared
    source: Source
    values: Mapping[str, Node | Variable]
    indices: Mapping[str, Node] = field(default_factory=dict)
    copies: int = 1
    ranges: Mapping[str, ast.expr] = field(default_factory=dict)  # those that data decides, by index

    def binding(self, indices: Mapping[str, Node], copies: int = 1) -> Evaluator:
        return replace(self, indices={**self.indices, **indices}, copies=self.copies * copies)

    def check(self, root: ast.expr, bound: Collection[str] = ()) -> None:
        """Finds wrong calls and names, even where a constant keeps them from being evaluated."""
        check_calls(self.shared, self.source, root)
        self.check_names(root, bound)

    def check_names(self, root: ast.expr, bound: Collection[str]) -> None:
        for name in names_in(root):
            if name.id not in bound:
                self.lookup(name)

    def evaluate(self, node: ast.expr) -> Node:
        self.shared.operations += 1
        if self.shared.operations > MOST_OPERATIONS:
            raise self.source.error(node, f"an op may unroll to at most {MOST_OPERATIONS:,} operations")
        try:
            return self._evaluate(node)
        except (OverflowError, ValueError):  # the second is Python's limit on an integer's digits
            raise self.source.error(node, "this number is too large to hold exactly") from None

    def _evaluate(self, node: ast.expr) -> Node:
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
                return binary(self, node)
            case ast.UnaryOp():
                return unary(self, node)
            case ast.BoolOp(operator, operands):
                return self._logic(isinstance(operator, ast.And), operands)
            case ast.Compare():
                return comparison(self, node)
            case ast.IfExp(test, taken, otherwise):
                return self.branch(test, taken, otherwise)
            case ast.Call():
                return evaluate_call(self, node)
        raise self.source.error(node, _explain(node))

    def condition(self, node: ast.expr) -> Node:
        return convert(self.evaluate(node), "bool")

    def integer(self, node: ast.expr, what: str) -> Node:
        value = as_integer(self.evaluate(node), self.source.locate(node))
        if value.kind == "real":
            raise self.source.error(
                node, f"{what} must be an integer; divide with `//`, or round with `int()`"
            )
        return convert(value, "int")

    def lookup(self, node: ast.Name) -> Node | Variable:
        if node.id not in self.values:
            hint = (
                f"; call it as `{node.id}(...)`"
                if is_function(self.shared, node.id)
                else suggestion(node.id, {*self.values, *self.indices} - {node.id})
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
        variable: Node | Variable
        if isinstance(base, ast.List):
            variable = self.literal("list", base)
        else:
            variable = self.indices.get(base.id) or self.lookup(base)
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
            needed = counted(len(variable.shape), "subscript")
            raise self.source.error(node, f"`{variable.name}` takes {needed} but has {len(subscripts)}")
        values = [self.integer(subscript, "a subscript") for subscript in subscripts]
        inside = [in_range(value, extent) for value, extent in zip(values, variable.shape, strict=True)]
        value = integer(0) if FALSE in inside else variable.read(values)
        for subscript, condition in zip(subscripts, inside, strict=True):
            value = checked(value, condition, self.subscript_fault(variable.name, subscript))
        return value

    def subscript_fault(self, array: str, subscript: ast.expr) -> tuple[Fault, Location]:
        message = f"the subscript `{ast.unparse(subscript)}` is out of range for `{array}`"
        for name in dict.fromkeys(each.id for each in names_in(subscript) if each.id in self.ranges):
            message += f", with `{name}` in `{ast.unparse(self.ranges[name])}`"
        return Fault("IndexError", message), self.source.locate(subscript)

    def _logic(self, is_and: bool, operands: Sequence[ast.expr]) -> Node:
        decided = FALSE if is_and else TRUE
        result: Node = negation(decided)
        for operand in operands:
            if result is not decided:
                later = self.condition(operand)
                result = select(result, later, FALSE) if is_and else select(result, TRUE, later)
        return result

    def branch(self, test: ast.expr, taken: ast.expr, otherwise: ast.expr) -> Node:
        condition = self.condition(test)
        if isinstance(condition, Constant):
            return self.evaluate(taken if condition.value else otherwise)
        return select(condition, self.evaluate(taken), self.evaluate(otherwise))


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
