"""What a check enforces need not be tested again to compute a value.

If the check fails the call raises, so only memory is at stake, and each access keeps its own bounds test.
A target may drop even that, by giving up on any step in which a check fails.
"""

from collections.abc import Sequence
from dataclasses import replace

from ..ir.binding import rebuild, rewrite
from ..ir.logic import FALSE, TRUE, conjuncts
from ..ir.nodes import DATA, Node, Parameter, is_call, is_constant, walk
from ..ir.program import Piece, Program
from .statements import inherit_names


def assume_checks(program: Program) -> Program:
    known: set[Node] = set()
    checks = []
    for check in program.checks:
        unknown = [part for part in conjuncts(check.failure) if part not in known]
        unknown = [part for part in unknown if not _is_nonempty(part, besides=unknown)]
        if len(unknown) == 1 and (enforced := enforced_by(unknown[0])):
            check = replace(check, failure=FALSE if known.issuperset(enforced) else unknown[0])
            known.update(enforced)
        checks.append(check)
    if not known:
        return program

    new = rewrite(program.roots, lambda node, operands: TRUE if node in known else rebuild(node, operands))
    inherit_names(program.names, new)
    results = (
        replace(result, pieces=tuple(Piece(piece.subscripts, new[piece.value]) for piece in result.pieces))
        for result in program.results
    )
    return replace(program, results=tuple(results), checks=tuple(checks))


def enforced_by(failure: Node) -> tuple[Node, ...]:
    """The conditions on data that hold everywhere unless the failure is reported."""
    parts = conjuncts(failure.operands[0]) if is_call(failure, "not") else ()
    return parts if all(part.traits & DATA for part in parts) else ()


def _is_nonempty(condition: Node, besides: Sequence[Node]) -> bool:
    """Whether it says that some other axis has elements. A bad subscript is a fault even if it has none."""
    if not is_call(condition, "less") or not is_constant(condition.operands[0], 0):
        return False
    size = condition.operands[1]
    others = walk(each for each in besides if each is not condition)
    return isinstance(size, Parameter) and size.is_size and size not in others
