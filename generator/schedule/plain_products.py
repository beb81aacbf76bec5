"""Recognises a pass that is nothing but products of its arguments, which a BLAS library can run."""

from typing import NamedTuple

from ..ir.algebra import real
from ..ir.binding import nonempty
from ..ir.logic import TRUE, conjuncts
from ..ir.nodes import BATCH, Argument, Index, Load, Node, Reduce, is_call, walk
from ..ir.program import Program


class Factor(NamedTuple):
    array: Argument
    transposed: bool


Terms = list[tuple[Factor, Factor]]


def plain_products(program: Program) -> list[Terms]:
    """Empty unless every result is a sum of matrix products."""
    found = []
    for result in program.results:
        if len(result.pieces) != 1 or result.pieces[0].subscripts != result.array.indices:
            return []
        axes = [index for index in result.array.indices if index is not BATCH]
        terms = _terms(result.pieces[0].value, axes[0], axes[1]) if len(axes) == 2 else None
        if not terms or any(
            BATCH in f.array.indices and BATCH not in result.array.indices for t in terms for f in t
        ):
            return []
        found.append(terms)
    return [] if program.checks else found


def _terms(node: Node, row: Index, column: Index) -> Terms | None:
    if is_call(node, "add"):
        first, second = (_terms(operand, row, column) for operand in node.operands)
        return first and second and first + second
    if is_call(node, "select") and node.operands[2] is real(0):
        indices = [i for each in walk([node.operands[1]]) if isinstance(each, Reduce) for i in each.indices]
        is_trivial = set(conjuncts(node.operands[0])) <= set(conjuncts(nonempty([*indices, row, column])))
        return _terms(node.operands[1], row, column) if is_trivial else None
    if not isinstance(node, Reduce) or node.combine != "add" or node.guard is not TRUE:
        return None
    return _products(node.value, row, column, node.indices[0]) if len(node.indices) == 1 else None


def _products(node: Node, row: Index, column: Index, depth: Index) -> Terms | None:
    if is_call(node, "add"):
        first, second = (_products(operand, row, column, depth) for operand in node.operands)
        return first and second and first + second
    if not is_call(node, "multiply"):
        return None
    operands = sorted(node.operands, key=lambda operand: column in operand.free)
    left, right = _factor(operands[0], row, depth), _factor(operands[1], depth, column)
    return [(left, right)] if left and right else None


def _factor(node: Node, row: Index, column: Index) -> Factor | None:
    if not isinstance(node, Load) or not isinstance(node.array, Argument) or node.array.default is not None:
        return None
    pairs = [(s, i) for s, i in zip(node.subscripts, node.array.indices, strict=True) if i is not BATCH]
    subscripts = tuple(
        each for each, index in pairs if isinstance(each, Index) and each.extent is index.extent
    )
    is_matrix = len(pairs) == 2 and subscripts in ((row, column), (column, row))
    return Factor(node.array, subscripts[0] is column) if is_matrix else None
