"""Finds the shapes of temporaries and the ranges of indices, which a formula mostly leaves implicit."""

import ast
from collections.abc import Callable, Iterator, Mapping

from .functions import CONSTANTS
from .reading import Op, Statement, items


class Extents:
    def __init__(
        self, op: Op, given: Mapping[str, tuple[int, ...]], integer: Callable[[ast.expr], int]
    ) -> None:
        """`given` has the shapes of a call's values, and `integer` evaluates an expression of sizes."""
        self._op = op
        self._given = given
        self._integer = integer
        self._known: dict[tuple[str, int], int] = {}
        self._pending: set[tuple[str, int]] = set()

    def rank(self, name: str) -> int:
        if name in self._given:
            return len(self._given[name])
        if declared := self._op.inputs.get(name) or self._op.outputs.get(name):
            return len(declared.shape)
        if name not in self._op.statements:
            return 0
        statement = self._op.statements[name][0]
        return len(statement.subscripts) + len(_list_shape(statement.value))

    def of_array(self, name: str) -> tuple[int, ...]:
        return tuple(_found(self._of_axis(name, axis), name) for axis in range(self.rank(name)))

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
                yield _list_shape(statement.value)[axis - len(statement.subscripts)]
            elif extent := statement.extents[axis]:
                yield self._integer(extent)
        for statement in self._op.statements[name]:
            if isinstance(index := statement.subscripts[axis], ast.Name):
                yield self._of_index(index.id, statement)

    def _of_index(self, index: str, statement: Statement) -> int | None:
        for node, bound in _walk(statement):
            if isinstance(node, ast.Subscript) and isinstance(node.value, ast.Name) and index not in bound:
                for axis, entry in enumerate(items(node.slice)):
                    if _is_name(entry, index) and (extent := self._of_axis(node.value.id, axis)) is not None:
                        return extent
        return None

    def _free_indices(self, statement: Statement) -> list[str]:
        known = {*self._given, *self._op.inputs, *self._op.statements, *CONSTANTS}
        scalars = {name for name in known if self.rank(name) == 0}
        names = (
            node.id for node, bound in _walk(statement) if isinstance(node, ast.Name) and node.id not in bound
        )
        return [name for name in dict.fromkeys(names) if name not in scalars]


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
