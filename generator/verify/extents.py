"""Finds the shapes of temporaries and the ranges of indices, which a formula mostly leaves implicit."""

import ast
from collections.abc import Callable, Iterator, Mapping, Set

import numpy as np

from .calls import Call, call_at, has_call
from .functions import CONSTANTS
from .reading import Op, Statement, items

Shape = tuple[int, ...]


class Extents:
    def __init__(
        self,
        op: Op,
        given: Mapping[str, Shape],
        integer: Callable[[ast.expr], int],
        result: Callable[[Call, dict[str, Shape], Set[str]], Shape],
    ) -> None:
        """`given` has the shapes of a call's values, and `integer` evaluates an expression of sizes.

        `result` gives the shape of an op's output from those of its inputs and the indices in scope.
        """
        self._op = op
        self._given = given
        self._integer = integer
        self._known: dict[tuple[str, int], int] = {}
        self._pending: set[tuple[str, int]] = set()
        self._result = result
        self._appended: dict[Statement, Shape | None] = {}

    def rank(self, name: str) -> int:
        if name in self._given:
            return len(self._given[name])
        if declared := self._op.inputs.get(name) or self._op.outputs.get(name):
            return len(declared.shape)
        if name not in self._op.statements:
            return 0
        statement = self._op.statements[name][0]
        return len(statement.subscripts) + len(self.appended(statement) or ())

    def of_array(self, name: str) -> tuple[int, ...]:
        return tuple(_found(self._of_axis(name, axis), name) for axis in range(self.rank(name)))

    def appended(self, statement: Statement) -> Shape | None:
        """The axes that a statement's value adds to those on its left; None while they are being found."""
        if not has_call(self._op, statement.value):
            return _list_shape(statement.value)
        if statement not in self._appended:
            self._appended[statement] = None
            self._appended[statement] = self.of_value(statement.value, self._indices(statement))
        return self._appended[statement]

    def of_value(self, node: ast.expr, indices: Set[str]) -> Shape | None:
        """The shape of an expression, or None where that depends on one that is being found."""
        if call := call_at(self._op, node):
            inputs = {
                name: self.of_value(each, indices)
                for name, each in call.arguments.items()
                if name in call.op.inputs
            }
            known = {name: shape for name, shape in inputs.items() if shape is not None}
            return self._result(call, known, indices) if len(known) == len(inputs) else None
        match node:
            case ast.Name(name):
                return () if name in indices else self._remaining(name, 0)
            case ast.Subscript(ast.Name(name), subscripts):
                return self._remaining(name, len(items(subscripts)))
            case ast.Subscript(array, subscripts):
                return (shape := self.of_value(array, indices)) and shape[len(items(subscripts)) :]
            case ast.GeneratorExp(term, clauses):
                return self.of_value(term, indices | {ast.unparse(clause.target) for clause in clauses})
            case ast.Attribute() | ast.Constant():
                return ()
            case ast.Compare(left, [ast.In() | ast.NotIn()]):
                return self.of_value(left, indices)
        operands = node.args if isinstance(node, ast.Call) else ast.iter_child_nodes(node)
        shapes = [self.of_value(each, indices) for each in operands if isinstance(each, ast.expr)]
        found = [shape for shape in shapes if shape is not None]
        if None in shapes and not any(found):
            return None
        listed = (len(shapes),) if isinstance(node, ast.List | ast.Tuple) else ()
        return listed + np.broadcast_shapes(*found)

    def _remaining(self, name: str, used: int) -> Shape | None:
        is_temporary = name in self._op.statements and name not in self._op.outputs
        if is_temporary and self.appended(self._op.statements[name][0]) is None:
            return None
        extents = [self._of_axis(name, axis) for axis in range(used, self.rank(name))]
        return None if None in extents else tuple(extent or 0 for extent in extents)

    def _indices(self, statement: Statement) -> set[str]:
        return set(
            self._free_indices(statement) if statement.adds else map(ast.unparse, statement.subscripts)
        )

    def of_scatter(self, name: str, statement: Statement) -> dict[str, int]:
        """The range of each index that a `+=` runs over."""
        extents = {}
        for index in self._free_indices(statement):
            axes = [axis for axis, entry in enumerate(statement.subscripts) if _is_name(entry, index)]
            extent = self._of_axis(name, axes[0]) if axes else self._of_index(index, statement)
            extents[index] = _found(extent, index)
        return extents

    def _of_axis(self, name: str, axis: int) -> int | None:
        key = (name, axis)
        # In a recurrence the search comes back to where it began; another subscript then has the answer.
        if key not in self._known and key not in self._pending:
            self._pending.add(key)
            extent = next((found for found in self._candidates(name, axis) if found is not None), None)
            self._pending.remove(key)
            if extent is not None:
                self._known[key] = extent
        return self._known.get(key)

    def _candidates(self, name: str, axis: int) -> Iterator[int | None]:
        if name in self._given:
            yield self._given[name][axis]
        if declared := self._op.inputs.get(name) or self._op.outputs.get(name):
            yield self._integer(declared.shape[axis])
        for statement in self._op.statements[name]:
            if axis >= len(statement.subscripts):
                yield (self.appended(statement) or ())[axis - len(statement.subscripts)]
            elif extent := statement.extents[axis]:
                yield self._integer(extent)
        for statement in self._op.statements[name]:
            if axis < len(statement.subscripts) and isinstance(index := statement.subscripts[axis], ast.Name):
                yield self._of_index(index.id, statement)

    def _of_index(self, index: str, statement: Statement) -> int | None:
        for node, bound in _walk(statement):
            if not isinstance(node, ast.Subscript) or index in bound:
                continue
            for axis in [axis for axis, entry in enumerate(items(node.slice)) if _is_name(entry, index)]:
                if isinstance(node.value, ast.Name):
                    extent = self._of_axis(node.value.id, axis)
                else:
                    shape = self.of_value(node.value, bound | self._indices(statement))
                    extent = shape[axis] if shape else None
                if extent is not None:
                    return extent
        return None

    def _free_indices(self, statement: Statement) -> list[str]:
        known = {*self._given, *self._op.inputs, *self._op.statements, *self._op.attrs, *CONSTANTS}
        # Only in a statement that calls an op is the bare name of an array that array.
        values = (
            known if has_call(self._op, statement.value) else {name for name in known if self.rank(name) == 0}
        )
        names = (
            node.id for node, bound in _walk(statement) if isinstance(node, ast.Name) and node.id not in bound
        )
        return [name for name in dict.fromkeys(names) if name not in values]


def _walk(statement: Statement) -> Iterator[tuple[ast.AST, frozenset[str]]]:
    """Each node in value position, with the indices that reductions around it bind."""

    def visit(node: ast.AST, bound: frozenset[str]) -> Iterator[tuple[ast.AST, frozenset[str]]]:
        yield node, bound
        children: list[ast.AST] = list(ast.iter_child_nodes(node))
        match node:
            case ast.GeneratorExp(generators=clauses):
                bound |= {ast.unparse(clause.target) for clause in clauses}
            case ast.Call() | ast.Subscript(value=ast.Name()):
                del children[0]  # The name of the function or array.
        for child in children:
            yield from visit(child, bound)

    for root in (*statement.subscripts, statement.value):
        yield from visit(root, frozenset())


def _list_shape(node: ast.expr) -> tuple[int, ...]:
    match node:
        case ast.List(entries):
            return (len(entries), *_list_shape(entries[0]))
        case ast.IfExp(body=body, orelse=otherwise):
            return _list_shape(body) or _list_shape(otherwise)
    return ()


def _is_name(node: ast.expr, name: str) -> bool:
    return isinstance(node, ast.Name) and node.id == name


def _found(extent: int | None, name: str) -> int:
    if extent is None:
        raise ValueError(f"nothing gives the range of `{name}`")
    return extent
