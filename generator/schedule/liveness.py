"""When a temporary is needed at all, given which results are wanted and which gradients come in."""

from collections.abc import Sequence
from dataclasses import dataclass

from ..ir.nodes import Argument, Array, Call, Load, Node, is_constant, walk
from ..ir.program import Program
from .statements import Alarm, Statement, reached_from

# Alternatives, each a set of incoming gradients that must all be present.
Presence = frozenset[frozenset[Node]]
ALWAYS: Presence = frozenset([frozenset()])
_NEVER: Presence = frozenset()


@dataclass(frozen=True)
class Liveness:
    """`wanted_by` lists the results that need the array, or is empty if a check does."""

    wanted_by: tuple[Argument, ...]
    nonzero: Presence


def find_liveness(program: Program, statements: Sequence[Statement]) -> dict[Array, Liveness]:
    nonzero = _nonzero(program, statements)
    targets = dict.fromkeys(statement.target for statement in statements)
    checked = reached_from([target for target in targets if isinstance(target, Alarm)], statements)
    needs = {result.array: reached_from([result.array], statements) for result in program.results}
    return {
        target: Liveness(
            ()
            if target in checked
            else tuple(result for result, needed in needs.items() if target in needed),
            nonzero.get(target) or ALWAYS,
        )
        for target in targets
    }


def either(parts: Sequence[Liveness]) -> Liveness:
    """That of one array which holds several with the same `wanted_by`."""
    return Liveness(parts[0].wanted_by, _minimal(frozenset().union(*(part.nonzero for part in parts))))


def _minimal(alternatives: Presence) -> Presence:
    return frozenset(each for each in alternatives if not any(other < each for other in alternatives))


def _nonzero(program: Program, statements: Sequence[Statement]) -> dict[Node, Presence]:
    """A derivative is linear in each incoming gradient, so an absent one makes whole terms vanish."""
    sums = [each for each in statements if each.combine in (None, "add") and each.target.kind == "real"]
    presence: dict[Node, Presence] = {each.target: _NEVER for each in sums}
    presence |= {array: frozenset([frozenset([array])]) for array in program.incoming}
    changed = bool(program.incoming)
    while changed:
        changed = False
        values: dict[Node, Presence] = {}
        for statement in sums:
            for node in walk([statement.value], lambda node: node not in values):  # noqa: B023
                values[node] = _presence_of(node, values, presence)
            merged = _minimal(presence[statement.target] | values[statement.value])
            changed |= merged != presence[statement.target]
            presence[statement.target] = merged
    return presence


def _presence_of(node: Node, values: dict[Node, Presence], arrays: dict[Node, Presence]) -> Presence:
    if isinstance(node, Load):
        return arrays.get(node.array, ALWAYS)
    if not isinstance(node, Call) or node.kind != "real":
        return _NEVER if is_constant(node, 0) else ALWAYS
    operands = [values[operand] for operand in node.operands]
    if node.name in ("multiply", "fma"):
        product = frozenset(left | right for left in operands[0] for right in operands[1])
        return _minimal(product.union(*operands[2:]))
    if node.name in ("add", "subtract", "select"):
        return _minimal(operands[-2] | operands[-1])
    return operands[0] if node.name in ("negate", "divide") else ALWAYS
