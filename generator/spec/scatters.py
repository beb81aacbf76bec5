"""`y[s(i)] += v(i)` as an expression for one element: y[n] = Σᵢ [n = s(i)] v(i)."""

import ast
from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce as fold

from ..ir.algebra import add, checked, convert, equal, in_range, integer, widest
from ..ir.binding import reduce
from ..ir.logic import FALSE, all_of
from ..ir.nodes import Index, Node
from .checks import Demand, without_checks
from .expressions import Evaluator
from .statements import Statement
from .unrolling import loop_or_unroll


@dataclass(frozen=True)
class Scatter:
    """What one statement adds to the element at `targets`. Its subscripts' checks go into `checks`."""

    statement: Statement
    shape: Sequence[Node]
    targets: Sequence[Node]
    checks: list[Demand]

    def total(self, evaluator: Evaluator, indices: Sequence[tuple[str, Node]]) -> Node:
        """The sum over the named indices, which `evaluator` has yet to bind."""
        if not indices:
            return self._term(evaluator)
        (name, extent), rest = indices[0], indices[1:]

        def given(value: Node, copies: int = 1) -> Node:
            return self.total(evaluator.binding({name: value}, copies), rest)

        for written, target, size in self._axes():
            if getattr(written, "id", None) == name and size is extent:
                return given(target)
        index = Index.unused(
            extent, [*evaluator.caller.indices, *_only_indices([*evaluator.indices.values(), *self.targets])]
        )

        def looped() -> Node:
            evaluator.shared.names.setdefault(index, name)
            return given(index)

        def unrolled(length: int) -> Node:
            return fold(add, [integer(0), *(given(integer(value), length) for value in range(length))])

        return loop_or_unroll(
            index, extent, evaluator.copies, evaluator.shared.longest_unrolled, looped, unrolled
        )

    def _axes(self) -> list[tuple[ast.expr, Node, Node]]:
        return list(zip(self.statement.subscripts, self.targets, self.shape, strict=False))

    def _term(self, evaluator: Evaluator) -> Node:
        looped = _only_indices(list(evaluator.indices.values()))
        guards = []
        for written, target, extent in self._axes():
            subscript = evaluator.integer(written, "a subscript")
            fault = evaluator.subscript_fault(self.statement.name, written)
            self.checks.append((checked(subscript, in_range(subscript, extent), fault), looped))
            guards.append(equal(target, without_checks(subscript)))
        if (guard := all_of(guards)) is FALSE:
            return integer(0)
        value = self.statement.element(evaluator, self.targets)
        summed = [index for index in looped if index not in self.targets]
        return reduce("add", summed, guard, convert(value, widest(["int", value.kind])))


def _only_indices(nodes: Sequence[Node]) -> list[Index]:
    return [node for node in nodes if isinstance(node, Index)]
