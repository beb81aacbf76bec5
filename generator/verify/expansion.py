"""Expands a formula into SymPy expressions, for one batch element.

An element is expanded when something first reads it. That alone puts a recurrence in order and keeps a
branch that is not taken from being looked at.
"""

import ast
import functools
import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence, Set
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
import sympy
from numpy.typing import NDArray

from .arithmetic import COMPARISONS, OPERATORS, Value, multiply, number, real
from .calls import Call, call_at
from .extents import Extents, Shape
from .functions import CONSTANTS, FUNCTIONS, REDUCTIONS
from .reading import Op, Statement, items
from .symbols import share

if TYPE_CHECKING:
    from .binding import Binding

Index: TypeAlias = tuple[int, ...]
Values: TypeAlias = NDArray[Any]  # An array of objects, each a `Value`.
# Indices, and a helper's arguments, which wait until the helper reads them.
Scope: TypeAlias = Mapping[str, int | Callable[[], Value]]


class OutOfRangeError(IndexError):
    """A subscript left its array. `names` are those that the subscript was computed from."""

    def __init__(self, array: str, index: Index, subscripts: Sequence[ast.expr]) -> None:
        super().__init__(f"{array}{list(index)} is out of range")
        self.names = {
            node.id for entry in subscripts for node in ast.walk(entry) if isinstance(node, ast.Name)
        }


class Expansion:
    def __init__(self, op: Op, given: Mapping[str, Values]) -> None:
        """`given` holds the sizes, the attrs and the inputs that were not omitted.

        It has an input's rank as `x.ndim`, and the string given for an `int[n]` attr as `padding.choice`.
        """
        self._op = op
        self._given = given
        shapes = {name: array.shape for name, array in given.items()}
        self._extents = Extents(op, shapes, self.integer, self._result_shape)
        self._shapes: dict[ast.expr, Shape] = {}
        self._calls: dict[object, dict[str, Values]] = {}
        self._elements: dict[tuple[str, Index], Value] = {}

    def output(self, name: str) -> Values:
        array = np.empty(self._extents.of_array(name), object)
        for index in np.ndindex(array.shape):
            array[index] = real(self._element(name, index))
        return array

    def check_scatters(self) -> None:
        """Reading elements finds what lands inside an array; this raises for what lands outside."""
        for name, statements in self._op.statements.items():
            for statement in statements:
                for scope in self._scatter_scopes(name, statement) if statement.adds else ():
                    self._locate(name, statement.subscripts, scope)

    def check_calls(self) -> None:
        """Raises `ValueError` if the sizes do not suit an op that the formula calls."""
        for statement in itertools.chain(*self._op.statements.values()):
            self._extents.appended(statement)

    def integer(self, node: ast.expr, scope: Scope | None = None) -> int:
        return int(number(self.evaluate(node, scope or {})))

    def holds(self, node: ast.expr, scope: Scope | None = None) -> bool:
        return bool(number(self.evaluate(node, scope or {})) != 0)

    def evaluate(self, node: ast.expr, scope: Scope, trailing: Index = ()) -> Value:
        """The value of `node`; if that is an array, of the element that broadcasts to `trailing`."""
        if trailing:
            shape = self._shape(node, scope)
            aligned = zip(shape, trailing[len(trailing) - len(shape) :], strict=True)
            trailing = tuple(0 if extent == 1 else position for extent, position in aligned)

        def value(operand: ast.expr, scope: Scope = scope) -> Value:
            return self.evaluate(operand, scope, trailing)

        def holds(operand: ast.expr) -> bool:
            return bool(number(value(operand)) != 0)

        if call := call_at(self._op, node):
            return self._call(call, scope)[call.output][trailing]
        match node:
            case ast.Constant(float(literal)):
                return sympy.Rational(repr(literal))
            case ast.Constant(literal):
                return literal
            case ast.Name(name) if name in scope:
                local = scope[name]
                return local() if callable(local) else local
            case ast.Name(name):
                is_choice = not trailing and f"{name}.choice" in self._given
                return self._element(f"{name}.choice" if is_choice else name, trailing)
            case ast.Attribute():
                return self._element(ast.unparse(node), ())
            case ast.Subscript(ast.Name(name), subscripts):
                return self._element(name, self._locate(name, items(subscripts), scope) + trailing)
            case ast.Subscript(array, subscripts):
                index = tuple(self.integer(entry, scope) for entry in items(subscripts))
                if not all(
                    0 <= place < n for place, n in zip(index, self._shape(array, scope), strict=False)
                ):
                    raise OutOfRangeError(ast.unparse(array), index, items(subscripts))
                return self.evaluate(array, scope, index + trailing)
            case ast.List(entries) | ast.Tuple(entries):
                return self.evaluate(entries[trailing[0]], scope, trailing[1:])
            case ast.IfExp(test, body, otherwise) | ast.Call(ast.Name("where"), [test, body, otherwise]) if (
                isinstance(node, ast.IfExp) or "where" not in self._op.helpers
            ):
                return value(body if holds(test) else otherwise)
            case ast.BoolOp(connective, operands):
                return (all if isinstance(connective, ast.And) else any)(map(holds, operands))
            case ast.Compare(left, [ast.In() | ast.NotIn() as relation], [listed]):
                is_listed = number(value(left)) in [number(value(entry)) for entry in items(listed)]
                return is_listed == isinstance(relation, ast.In)
            case ast.Compare(left, relations, rights):
                sides = itertools.pairwise(number(value(side)) for side in (left, *rights))
                return all(
                    COMPARISONS[type(kind)](*pair) for kind, pair in zip(relations, sides, strict=True)
                )
            case ast.UnaryOp(ast.Not(), operand):
                return not holds(operand)
            case ast.UnaryOp(ast.USub() | ast.UAdd() as sign, operand):
                return multiply(-1 if isinstance(sign, ast.USub) else 1, value(operand))
            case ast.BinOp(left, operator, right):
                return OPERATORS[type(operator)](value(left), value(right))
            case ast.Call(ast.Name(name), [ast.GeneratorExp(term, clauses)]):
                return REDUCTIONS[name]([value(term, inner) for inner in self._loop(clauses, scope)])
            case ast.Call(ast.Name(name), arguments) if name in self._op.helpers:
                helper = self._op.helpers[name]
                waiting = [
                    functools.cache(functools.partial(self._shared, entry, scope, trailing))
                    for entry in arguments
                ]
                return self.evaluate(helper.body, dict(zip(helper.parameters, waiting, strict=True)))
            case ast.Call(ast.Name(name), arguments) if name in FUNCTIONS:
                return FUNCTIONS[name](*map(value, arguments))
        raise NotImplementedError(f"the reference cannot expand `{ast.unparse(node)}`")

    def _shape(self, node: ast.expr, scope: Scope) -> Shape:
        if node not in self._shapes:
            self._shapes[node] = self._extents.of_value(node, scope.keys()) or ()
        return self._shapes[node]

    def _array(self, node: ast.expr, scope: Scope) -> Values:
        array = np.empty(self._shape(node, scope), object)
        for index in np.ndindex(array.shape):
            array[index] = self._shared(node, scope, index)
        return array

    def _call(self, call: Call, scope: Scope) -> dict[str, Values]:
        """The outputs of another op, which is expanded whole."""
        used = [scope.get(node.id) for node in ast.walk(call.node) if isinstance(node, ast.Name)]
        if (key := (call.node, *used)) not in self._calls:
            inputs = {
                name: self._array(each, scope)
                for name, each in call.arguments.items()
                if name in call.op.inputs
            }
            for name, array in inputs.items():
                for index in np.ndindex(array.shape) if call.op.inputs[name].kind == "float" else ():
                    is_constant = not call.op.inputs[name].differentiable
                    array[index] = (
                        FUNCTIONS["stop_gradient"](real(array[index])) if is_constant else real(array[index])
                    )
            binding = self._bind(call, {name: array.shape for name, array in inputs.items()}, scope)
            self._calls[key] = binding.expand(inputs)
        return self._calls[key]

    def _result_shape(self, call: Call, shapes: dict[str, Shape], indices: Set[str]) -> Shape:
        # An attr may depend on indices, but a shape may not.
        binding = self._bind(call, shapes, dict.fromkeys(indices, 1))
        binding.check()
        return binding.output_shape(call.output)

    def _bind(self, call: Call, shapes: dict[str, Shape], scope: Scope) -> "Binding":
        from .binding import Binding  # which in turn expands the other op

        attrs: dict[str, Any] = {}
        for name, attr in call.op.attrs.items():
            if (node := call.arguments.get(name)) is None:
                continue
            own = self._op.attrs.get(ast.unparse(node))
            if own and own.kind == "axis":
                attrs[name] = -1  # where the caller's own axis has been moved
            elif own and own.choices and (choice := self.evaluate(node, scope)):
                attrs[name] = choice
            elif self._shape(node, scope):
                attrs[name] = tuple(self._array(node, scope))
            else:
                single = self.evaluate(node, scope)
                attrs[name] = float(number(single)) if attr.kind == "float" else single
        return Binding(call.op, shapes, attrs)

    def _shared(self, node: ast.expr, scope: Scope, trailing: Index = ()) -> Value:
        value = self.evaluate(node, scope, trailing)
        return value if isinstance(value, int | str) else share(value)

    def _loop(self, clauses: Sequence[ast.comprehension], scope: Scope) -> Iterator[Scope]:
        if not clauses:
            yield scope
            return
        clause, *rest = clauses
        match clause.iter:
            case ast.Call(ast.Name("range"), bounds):
                steps = range(*(self.integer(bound, scope) for bound in bounds))
            case size:
                steps = range(self.integer(size, scope))
        for step in steps:
            inner = {**scope, ast.unparse(clause.target): step}
            if all(self.holds(condition, inner) for condition in clause.ifs):
                yield from self._loop(rest, inner)

    def _locate(self, name: str, subscripts: Sequence[ast.expr], scope: Scope) -> Index:
        index = tuple(self.integer(entry, scope) for entry in subscripts)
        for entry, position, extent in zip(subscripts, index, self._extents.of_array(name), strict=False):
            if not 0 <= position < extent:
                raise OutOfRangeError(name, index, [entry])
        return index

    def _element(self, name: str, index: Index) -> Value:
        if name in self._given:
            return self._given[name][index]
        if name in self._op.inputs and (default := self._op.inputs[name].default):
            return self.evaluate(default, {})
        if name not in self._op.statements:
            return CONSTANTS[name]
        if (name, index) not in self._elements:
            self._elements[name, index] = self._define(name, index)
        return self._elements[name, index]

    def _define(self, name: str, index: Index) -> Value:
        statements = self._op.statements[name]
        if statements[0].adds:
            return REDUCTIONS["sum"](
                [term for each in statements for term in self._landing(name, each, index)]
            )
        (statement,) = statements
        scope = {ast.unparse(entry): step for entry, step in zip(statement.subscripts, index, strict=False)}
        return self._shared(statement.value, scope, index[len(statement.subscripts) :])

    def _landing(self, name: str, statement: Statement, index: Index) -> Iterator[Value]:
        """What one scatter adds to the element at `index`."""
        # Bare indices go first: in a recurrence, another step's computed subscript may not exist yet.
        targets = sorted(
            zip(statement.subscripts, index, strict=False), key=lambda pair: not isinstance(pair[0], ast.Name)
        )
        for scope in self._scatter_scopes(name, statement):
            if all(self.integer(entry, scope) == position for entry, position in targets):
                yield self.evaluate(statement.value, scope, index[len(targets) :])

    def _scatter_scopes(self, name: str, statement: Statement) -> Iterator[Scope]:
        extents = self._extents.of_scatter(name, statement)
        for steps in itertools.product(*map(range, extents.values())):
            yield dict(zip(extents, steps, strict=True))
