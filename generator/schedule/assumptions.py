"""What a check enforces need not be tested again to compute a value.

If the check fails the call raises, so only memory is at stake, and each access keeps its own bounds test.
"""

from dataclasses import replace

from ..ir.binding import rebuild, rewrite
from ..ir.logic import TRUE, conjuncts
from ..ir.nodes import DATA, Node, Parameter, is_call, is_constant
from ..ir.program import Piece, Program
from .statements import inherit_names


def assume_checks(program: Program) -> Program:
    known: set[Node] = set()
    for check in program.checks:
        unknown = [part for part in conjuncts(check.failure) if part not in known and not _is_nonempty(part)]
        if len(unknown) == 1 and is_call(unknown[0], "not"):
            known.update(part for part in conjuncts(unknown[0].operands[0]) if part.traits & DATA)
    if not known:
        return program

    new = rewrite(program.roots, lambda node, operands: TRUE if node in known else rebuild(node, operands))
    inherit_names(program.names, new)
    results = (
        replace(result, pieces=tuple(Piece(piece.subscripts, new[piece.value]) for piece in result.pieces))
        for result in program.results
    )
    return replace(program, results=tuple(results))


def _is_nonempty(condition: Node) -> bool:
    """Whether it says that an axis has elements. Without any, nothing is computed along it."""
    if not is_call(condition, "less") or not is_constant(condition.operands[0], 0):
        return False
    size = condition.operands[1]
    return isinstance(size, Parameter) and bool(size.is_size)
