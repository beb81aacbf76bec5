"""Orders straight-line code so that few values are alive at once.

Taken result by result, a pass would compute every costly function for its first result and hold
them all for the second. So whatever follows from a costly value is computed straight after it.
"""

from collections import Counter
from collections.abc import Sequence
from itertools import groupby

from ..ir.cost import EXPENSIVE, cost_of
from ..ir.nodes import Node, walk
from .loops import Accumulate, Instruction, Let, Report, Write, uses
from .places import Place

# A value with more uses than this stays alive anyway, and pulls nothing forward.
_MANY_USES = 8


def order_for_registers(body: Sequence[Instruction]) -> list[Instruction]:
    runs = groupby(body, _is_straight)
    return [each for straight, run in runs for each in (_reorder(list(run)) if straight else run)]


def _is_straight(instruction: Instruction) -> bool:
    return (
        not instruction.gives_up
        if isinstance(instruction, Report)
        else isinstance(instruction, Let | Accumulate | Write)
    )


def _reorder(run: list[Instruction]) -> list[Instruction]:
    nodes = dict.fromkeys(each.node for each in run if isinstance(each, Let))
    counts = Counter(operand for node in nodes for operand in node.operands)
    time: dict[Node, int] = {}
    anchored: dict[Node, None] = {}
    for position, node in enumerate(nodes):
        costly = cost_of(node) >= EXPENSIVE
        time[node] = position if costly else max((time.get(each, -1) for each in node.operands), default=-1)
        if costly or any(each in anchored and counts[each] <= _MANY_USES for each in node.operands):
            anchored[node] = None

    effects = [each for each in run if not isinstance(each, Let)]
    roots = [
        *sorted(anchored, key=time.__getitem__),
        *(used for each in effects for used in uses(each)),
        *nodes,
    ]
    order = [
        node for node in walk(roots, lambda node: node in nodes or isinstance(node, Place)) if node in nodes
    ]
    # Memory is written only after all the loads, which the C++ compiler cannot tell apart from it.
    return [*map(Let, order), *effects]
