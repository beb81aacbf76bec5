"""From the syntax of an expression to its node."""

from __future__ import annotations

import ast
import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING

import mpmath

from ..errors import FollowOnError, LimitError, Location, SpecError, counted, suggestion
from ..ir.algebra import checked, convert, in_range, integer, real, select
from ..ir.binding import positions
from ..ir.folding import approximate
from ..ir.logic import FALSE, TRUE, negation
from ..ir.nodes import Constant, Index, Load, Node, walk
from ..ir.program import Fault, Quoted
from .calls import check_calls, evaluate_call, is_function
from .context import Caller, Shared
from .lists import list_shape
from .operators import binary, comparison, unary
from .powers import as_integer
from .shapes import Shape, aligned, shape_of
from .syntax import Located, Source, names_in, subscripted
from .unrolling import NotStaticError, is_static
from .variables import AxisName, Cells, Choice, Computed, Variable

if TYPE_CHECKING:
    from .files import File
    from .op_calls import Output

MOST_OPERATIONS = 500_000
TOO_MANY_OPERATIONS = f"an op may unroll to at most {MOST_OPERATIONS:,} operations"
BUILT_IN_CONSTANTS: dict[str, Node | Variable] = {
    "pi": real(approximate(lambda: +mpmath.pi)),
    "inf": real(math.inf),
}


@dataclass(frozen=True)
class Evaluator:
    """`indices` holds the indices and helper parameters in scope. `copies` counts unrolled positions.

    An expression whose value is an array is evaluated at the `trailing` subscripts. Unless it `takes_arrays`,
    as a statement that calls an op does, the only such expression is a list.
    """

    shared: Shared
    file: File
    source: Source
    values: Mapping[str, Node | Variable]
    caller: Caller = field(default_factory=Caller)
    indices: Mapping[str, Node] = field(default_factory=dict)
    copies: int = 1
    ranges: Mapping[str, ast.expr] = field(default_factory=dict)  # those that data decides, by index
    trailing: tuple[Node, ...] = ()
    takes_arrays: bool = False

    def binding(self, indices: Mapping[str, Node], copies: int = 1) -> Evaluator:
        return replace(self, indices={**self.indices, **indices}, copies=self.copies * copies)

    def at(self, trailing: Sequence[Node]) -> Evaluator:
        return replace(self, trailing=tuple(trailing)) if trailing or self.trailing else self

    def indices_in(self, node: ast.expr) -> frozenset[Index]:
        """Those on which the expression may depend."""
        mentioned = [self.indices[each.id] for each in names_in(node) if each.id in self.indices]
        return self.caller.indices.union(*(value.free for value in (*mentioned, *self.trailing)))

    def error(self, node: Located, message: str) -> SpecError:
        """For a mistake that a caller's arguments may have caused, which is shown at its call."""
        return SpecError(self.caller.location or self.source.locate(node), message)

    def require(
        self, node: Located, condition: Node, text: str, callee: str = "", sizes: Sequence[Node] = ()
    ) -> None:
        """Adds to the op's `requires`. If it says that two `sizes` are equal, an error shows them."""
        callee = callee or self.caller.name
        required = f"`{text}` is required" + f" by `{callee}`" * bool(callee)
        if condition is FALSE:
            known = dict.fromkeys(str(size.value) for size in sizes if isinstance(size, Constant))
            found = f"the sizes {' and '.join(known)} differ" if len(known) == 2 else "does not hold"
            raise self.error(node, f"{required}, but {found}")
        if condition.free and is_static(condition):
            raise NotStaticError(condition.free)
        if condition.free or any(isinstance(each, Load) for each in walk([condition])):
            raise self.error(node, f"{required}, so it cannot depend on an index or a table")
        if condition is not TRUE:
            self.shared.requires.setdefault(condition, Quoted(text, condition, callee))

    def check(self, root: ast.expr, bound: Collection[str] = ()) -> None:
        """Finds wrong calls and names, even where a constant keeps them from being evaluated."""
        has_right_calls = check_calls(self.file, self.source, root)
        self.check_names(root, bound)
        if not has_right_calls:
            raise FollowOnError

    def check_names(self, root: ast.expr, bound: Collection[str]) -> None:
        """An unknown name is reported at its first use in an op."""
        broken, names = self.shared.broken, [name for name in names_in(root) if name.id not in bound]
        for name in names:
            if name.id not in broken:
                with self.file.mistakes.apart(partial(broken.add, name.id)):
                    self.lookup(name)
        if any(name.id in broken for name in names):
            raise FollowOnError

    def count(self, node: ast.expr) -> None:
        self.shared.operations += 1
        if self.shared.operations > MOST_OPERATIONS:
            raise LimitError(self.caller.location or self.source.locate(node), TOO_MANY_OPERATIONS)

    def evaluate(self, node: ast.expr) -> Node:
        self.count(node)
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
            case ast.List(entries) | ast.Tuple(entries) if self.trailing:
                return self._entry(node, entries)
            case ast.Call() | ast.Attribute() if output := self.op_call(node, is_final=True):
                return output.read(self.trailing)
            case ast.Call():
                return evaluate_call(self, node)
            case ast.Attribute() if isinstance(rank := self.values.get(ast.unparse(node)), Node):
                return rank
        raise self.source.error(node, _explain(node))

    def _entry(self, node: ast.expr, entries: Sequence[ast.expr]) -> Node:
        rank = 1 + len(shape_of(self, entries[0]) or ()) if self.takes_arrays else len(self.trailing)
        if rank > len(self.trailing):
            raise self.source.error(node, _explain(node))
        pick, inside = self.trailing[-rank], self.at(self.trailing[len(self.trailing) + 1 - rank :])
        if isinstance(pick, Constant) or len(entries) == 1:
            return inside._evaluate(entries[pick.detail if len(entries) > 1 else 0])
        return Cells.of("list", [len(entries)], [inside.evaluate(entry) for entry in entries]).read([pick])

    def op_call(self, node: ast.expr, *, is_final: bool = False) -> Output | None:
        """The output that `op(...)` or `op(...).name` means. Once shapes are final, a call is remembered."""
        call = node.value if isinstance(node, ast.Attribute) else node
        if not isinstance(call, ast.Call) or not (callee := self.file.callee(self.source, call)):
            return None
        if not self.caller.chain:
            raise self.source.error(call, "only a formula can call an op")
        key = (call, id(self.values), *(self.indices.get(each.id) for each in names_in(call)))
        found = self.shared.op_calls.get(key) or callee.called(replace(self, takes_arrays=True), call)
        if is_final:
            self.shared.op_calls[key] = found
        return found.output(node)

    def computed(self, node: ast.expr, shape: Shape) -> Variable:
        return Computed(
            ast.unparse(node),
            shape,
            lambda subscripts: self.at(subscripts).evaluate(node),
            self.at(()).indices_in(node),
            self.shared.arguments,
        )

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
            if node.id in self.file.broken_constants:
                raise FollowOnError
            hint = (
                f"; call it as `{node.id}(...)`"
                if is_function(self.file, node.id) or node.id in self.file.ops
                else suggestion(node.id, {*self.values, *self.indices} - {node.id})
            )
            raise self.source.error(node, f"unknown name `{node.id}`{hint}")
        return self.values[node.id]

    def literal(self, name: str, node: ast.expr) -> Cells:
        shape = list_shape(self.source, node)
        entries = [self.at([*map(integer, at)]).evaluate(node) for at in positions(map(integer, shape))]
        return Cells.of(name, shape, entries)

    def _variable(self, node: ast.expr, base: ast.expr) -> Node | Variable:
        if isinstance(base, ast.Name):
            variable = self.indices.get(base.id) or self.lookup(base)
            if isinstance(variable, Choice) and not variable.shape:
                raise self.source.error(node, f'test a choice as `{base.id} == "{variable.options[0]}"`')
            if isinstance(variable, AxisName):
                raise self.source.error(node, f"`{base.id}` has no value here; index its axis as usual")
            return variable
        if self.takes_arrays:
            return self.computed(base, shape_of(self, base) or ())
        if isinstance(base, ast.List):
            return self.literal("list", base)
        raise self.source.error(node, "only a name, a list or a call of an op can have subscripts")

    def _read(self, node: ast.expr) -> Node:
        base, subscripts = subscripted(node)
        variable = self._variable(node, base)
        if isinstance(variable, Node):
            if subscripts:
                raise self.source.error(
                    node, f"`{ast.unparse(base)}` is a single value and takes no subscript"
                )
            return variable
        self.check_subscripts(node, variable, len(subscripts), len(self.trailing) * self.takes_arrays)
        values = [self.at(()).integer(subscript, "a subscript") for subscript in subscripts]
        inside = [in_range(value, extent) for value, extent in zip(values, variable.shape, strict=False)]
        values += aligned(variable.shape[len(values) :], self.trailing)
        value = integer(0) if FALSE in inside else variable.read(values)
        for subscript, condition in zip(subscripts, inside, strict=True):
            value = checked(value, condition, self.subscript_fault(variable.name, subscript))
        return value

    def check_subscripts(self, node: ast.expr, variable: Variable, count: int, spare: int) -> None:
        """Up to `spare` may be left out."""
        if not 0 <= len(variable.shape) - count <= spare:
            needed = counted(len(variable.shape), "subscript")
            raise self.source.error(node, f"`{variable.name}` takes {needed} but has {count}")

    def subscript_fault(self, array: str, subscript: ast.expr) -> tuple[Fault, Location]:
        message = f"the subscript `{ast.unparse(subscript)}` is out of range for `{array}`"
        for name in dict.fromkeys(each.id for each in names_in(subscript) if each.id in self.ranges):
            message += f", with `{name}` in `{ast.unparse(self.ranges[name])}`"
        message += f", in `{self.caller.name}`" * bool(self.caller.name)
        return Fault("IndexError", message), self.caller.location or self.source.locate(subscript)

    def _logic(self, is_and: bool, operands: Sequence[ast.expr]) -> Node:
        decided = FALSE if is_and else TRUE
        result: Node = negation(decided)
        for operand in operands:
            if result is not decided:
                later = self.condition(operand)
                result = select(result, later, FALSE) if is_and else select(result, TRUE, later)
        return result

    def branch(self, test: ast.expr, taken: ast.expr, otherwise: ast.expr) -> Node:
        condition = (self if self.takes_arrays else self.at(())).condition(test)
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
        case ast.Attribute(_, "ndim"):
            return "`ndim` is for the inputs in `requires`"
        case ast.Constant(value) if value is Ellipsis:
            return "batch axes take no subscript; leave `...` out"
    return f"`{ast.unparse(node)[:40]}` has no meaning in a formula"
