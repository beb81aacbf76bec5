"""Versions of a pass for each setting of the `bool` and choice attrs that decide what memory it touches.

The C++ compiler drops the arithmetic of a branch on such an attr, but not its loops and buffers.
"""

import math
from collections.abc import Sequence
from itertools import product

from ..ir.algebra import constant
from ..ir.binding import rebuild
from ..ir.logic import FALSE
from ..ir.nodes import Argument, Node, Parameter
from ..ir.program import Op
from .statements import Alarm, Statement, reached_from, rewritten

Settings = dict[Parameter, Node]
_MOST_VERSIONS = 6


def specialise(op: Op, statements: Sequence[Statement]) -> list[tuple[Settings, list[Statement]]]:
    options: dict[Parameter, list[Node]] = {}
    footprint = _footprint(statements)
    for attribute in (each for each in op.attributes if each.kind in ("bool", "choice")):
        (parameter,) = attribute.parameters
        values: list[Node] = [constant(parameter.kind, n) for n in range(len(parameter.choices) or 2)]
        fits = math.prod(map(len, [values, *options.values()])) <= _MOST_VERSIONS
        if fits and any(_footprint(_with(statements, {parameter: value})) != footprint for value in values):
            options[parameter] = values
    versions = [dict(zip(options, values, strict=True)) for values in product(*options.values())]
    return [(settings, _with(statements, settings)) for settings in versions]


def _footprint(statements: Sequence[Statement]) -> tuple[int, int]:
    return len(statements), len({load for statement in statements for load in statement.loads})


def _with(statements: Sequence[Statement], settings: Settings) -> list[Statement]:
    def rule(node: Node, operands: list[Node]) -> Node:
        return settings.get(node, node) if isinstance(node, Parameter) else rebuild(node, operands)

    statements = rewritten(statements, rule) if settings else statements
    ends = [
        each for each in statements if isinstance(each.target, Argument | Alarm) and each.value is not FALSE
    ]
    needed = reached_from([each.target for each in ends], statements)
    return [each for each in statements if each.target in needed]
