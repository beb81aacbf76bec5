"""The shape of an expression, from its syntax.

Only a statement that calls an op computes with arrays. There an array with too few subscripts stands for
its remaining axes, and operands broadcast by NumPy's rules.
"""

from __future__ import annotations

import ast
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from ..ir.algebra import equal, integer
from ..ir.nodes import Constant, Index, Node, Parameter
from .syntax import bound_by, subscripted
from .variables import Variable

if TYPE_CHECKING:
    from .expressions import Evaluator

Shape = tuple[Node, ...]
# Stands for an index that has no value yet.
_ANY_INDEX = Index.unused(Parameter.size("_any"))


def with_indices(evaluator: Evaluator, names: Iterable[str]) -> Evaluator:
    return evaluator.binding(dict.fromkeys(names, _ANY_INDEX))


def shape_of(evaluator: Evaluator, node: ast.expr) -> Shape | None:
    """None if it depends on a recurrence whose own shape is still being worked out."""
    evaluator.count(node)
    if call := evaluator.op_call(node):
        return call.shape
    match node:
        case ast.Name(name):
            value = evaluator.indices.get(name) or evaluator.values.get(name)
            return value.shape if isinstance(value, Variable) else None if value is None else ()
        case ast.Subscript():
            base, subscripts = subscripted(node)
            shape = shape_of(evaluator, base)
            return shape and shape[len(subscripts) :]
        case ast.List(entries) | ast.Tuple(entries):
            shapes = [shape_of(evaluator, entry) for entry in entries]
            if not entries or len({len(shape) for shape in shapes if shape is not None}) > 1:
                raise evaluator.source.error(node, "a list must have entries, all of the same shape")
            return (integer(len(entries)), *(_common(evaluator, node, shapes) or ()))
        case ast.GeneratorExp(term):
            return shape_of(with_indices(evaluator, bound_by(node)), term)
    return _common(evaluator, node, [shape_of(evaluator, operand) for operand in _operands(node)])


def _operands(node: ast.expr) -> list[ast.expr]:
    if isinstance(node, ast.Call):
        return node.args
    if isinstance(node, ast.Attribute):
        return []
    if not isinstance(node, ast.Compare):
        return [child for child in ast.iter_child_nodes(node) if isinstance(child, ast.expr)]
    sides = [node.left]
    for operator, side in zip(node.ops, node.comparators, strict=True):
        sides += getattr(side, "elts", [side]) if isinstance(operator, ast.In | ast.NotIn) else [side]
    tests_a_choice = any(isinstance(side, ast.Constant) and isinstance(side.value, str) for side in sides)
    return [] if tests_a_choice else sides


def _common(evaluator: Evaluator, node: ast.expr, shapes: Sequence[Shape | None]) -> Shape | None:
    shape = broadcast(evaluator, node, [shape for shape in shapes if shape])
    return shape if shape or None not in shapes else None


def broadcast(evaluator: Evaluator, node: ast.expr, shapes: Sequence[Shape]) -> Shape:
    """Only a size that is 1 at build time is repeated. Any others must be equal at each call."""
    common: list[Node] = []
    for axis in range(-max(map(len, shapes), default=0), 0):
        extents = [shape[axis] for shape in shapes if len(shape) >= -axis and shape[axis] is not integer(1)]
        common.append(most_definite(extents or [integer(1)]))
        for extent in extents:
            require_equal(evaluator, node, common[-1], extent)
    return tuple(common)


def require_equal(evaluator: Evaluator, node: ast.expr | ast.stmt, first: Node, second: Node) -> None:
    if first is not second:
        text = f"equal sizes in {ast.unparse(node)}"
        evaluator.require(node, equal(first, second), text, sizes=(first, second))


def most_definite(extents: Sequence[Node]) -> Node:
    """Of sizes that have to be equal, a constant is the best, since it lets loops unroll."""
    return min(extents, key=lambda extent: not isinstance(extent, Constant))


def aligned(shape: Shape, subscripts: Sequence[Node]) -> list[Node]:
    """The last of the subscripts, for an array that is broadcast against their axes."""
    pairs = zip(shape, subscripts[len(subscripts) - len(shape) :], strict=True)
    return [integer(0) if extent is integer(1) else subscript for extent, subscript in pairs]
