"""Expands a formula into SymPy expressions, for one batch element.

An element is expanded when something first reads it. That alone puts a recurrence in order and keeps a
branch that is not taken from being looked at.
"""

import ast
import functools
import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
import sympy
from numpy.typing import NDArray

from .arithmetic import COMPARISONS, OPERATORS, Value, multiply, number, real
from .extents import Extents
from .functions import CONSTANTS, FUNCTIONS, REDUCTIONS
from .reading import Op, Statement, items
from .symbols import share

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
        """`given` holds the sizes, the attrs and the inputs that were not omitted."""
        self._op = op
        self._given = given
        self._extents = Extents(op, {name: array.shape for name, array in given.items()}, self.integer)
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

    def integer(self, node: ast.expr, scope: Scope | None = None) -> int:
        return int(number(self.evaluate(node, scope or {})))

    def holds(self, node: ast.expr, scope: Scope | None = None) -> bool:
        return bool(number(self.evaluate(node, scope or {})) != 0)

    def evaluate(self, node: ast.expr, scope: Scope, trailing: Index = ()) -> Value:
        """The value of `node`; if that is a list, of its entry at `trailing`."""
        match node:
            case ast.Constant(float(literal)):
                return sympy.Rational(repr(literal))
            case ast.Constant(literal):
                return literal
            case ast.Name(name) if name in scope:
                local = scope[name]
                return local() if callable(local) else local
            case ast.Name(name):
                return self._element(name, trailing[: self._extents.rank(name)])
            case ast.Subscript(ast.Name(name), subscripts):
                return self._element(name, self._locate(name, items(subscripts), scope) + trailing)
            case ast.Subscript(array, subscripts):
                index = tuple(self.integer(entry, scope) for entry in items(subscripts))
                return self.evaluate(array, scope, index + trailing)
            case ast.List(entries) | ast.Tuple(entries):
                return self.evaluate(entries[trailing[0]], scope, trailing[1:])
            case ast.IfExp(test, body, otherwise) | ast.Call(ast.Name("where"), [test, body, otherwise]) if (
                isinstance(node, ast.IfExp) or "where" not in self._op.helpers
            ):
                return self.evaluate(body if self.holds(test, scope) else otherwise, scope, trailing)
            case ast.BoolOp(connective, operands):
                combine = all if isinstance(connective, ast.And) else any
                return combine(self.holds(operand, scope) for operand in operands)
            case ast.Compare(left, relations, rights):
                sides = itertools.pairwise(number(self.evaluate(side, scope)) for side in (left, *rights))
                return all(
                    COMPARISONS[type(kind)](*pair) for kind, pair in zip(relations, sides, strict=True)
                )
            case ast.UnaryOp(ast.Not(), operand):
                return not self.holds(operand, scope)
            case ast.UnaryOp(ast.USub() | ast.UAdd() as sign, operand):
                return multiply(-1 if isinstance(sign, ast.USub) else 1, self.evaluate(operand, scope))
            case ast.BinOp(left, operator, right):
                return OPERATORS[type(operator)](self.evaluate(left, scope), self.evaluate(right, scope))
            case ast.Call(ast.Name(name), [ast.GeneratorExp(term, clauses)]):
                return REDUCTIONS[name]([self.evaluate(term, inner) for inner in self._loop(clauses, scope)])
            case ast.Call(ast.Name(name), arguments) if name in self._op.helpers:
                helper = self._op.helpers[name]
                waiting = [
                    functools.cache(functools.partial(self._shared, entry, scope)) for entry in arguments
                ]
                return self.evaluate(helper.body, dict(zip(helper.parameters, waiting, strict=True)))
            case ast.Call(ast.Name(name), arguments) if name in FUNCTIONS:
                return FUNCTIONS[name](*(self.evaluate(entry, scope) for entry in arguments))
        raise NotImplementedError(f"the reference cannot expand `{ast.unparse(node)}`")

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
