"""A gradient on its way back, with the branches that it came through.

A branch that is not taken must contribute nothing, even where its slope is infinite. Masking the
gradient and then multiplying would give 0·∞, so the mask travels beside the gradient and is applied
last: where flows meet, or where one is summed.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import reduce as fold

from ..ir.algebra import add, multiply, real, select
from ..ir.binding import (
    assume_nonempty,
    eliminate,
    exists,
    nonempty,
    read_whole,
    reduce,
    split_guard,
    substitute,
)
from ..ir.logic import FALSE, TRUE, all_of, any_of, conjuncts, negation
from ..ir.nodes import DATA, Constant, Index, Load, Node
from .factoring import factored_sum


@dataclass(frozen=True)
class Flow:
    """`value` is meaningless where `guard` fails, and a clean zero where only `reached` fails."""

    value: Node
    guard: Node = TRUE
    reached: Node = TRUE

    @property
    def is_dead(self) -> bool:
        return self.value is real(0) or self.condition is FALSE

    @property
    def condition(self) -> Node:
        return all_of([self.guard, self.reached])

    def masked(self) -> Node:
        return select(self.guard, self.value, real(0))

    def where(self, condition: Node) -> Flow:
        return Flow(self.value, all_of([self.guard, condition]), self.reached)

    def times(self, slope: Node) -> Flow:
        value = multiply(self.value, slope)
        if isinstance(slope, Constant):
            return Flow(value, self.guard, self.reached)
        return Flow(value, self.condition)

    def inside(self, indices: Iterable[Index]) -> Flow:
        return Flow(self.value, assume_nonempty(self.guard, indices), assume_nonempty(self.reached, indices))

    def renamed(self, mapping: dict[Index, Node]) -> Flow:
        parts = (self.value, self.guard, self.reached)
        return Flow(*(substitute(part, mapping, repeat_reductions=False) for part in parts))

    def read_at(self, mapping: dict[Index, Node], inside: Node) -> Flow:
        """Like `renamed`, but computed over its own indices and then loaded, where that is `inside` them."""

        def moved(node: Node) -> Node:
            is_computed = node.traits & DATA and not isinstance(node, Load)
            return (read_whole if is_computed and not node.free.isdisjoint(mapping) else substitute)(
                node, mapping
            )

        parts = conjuncts(self.condition)
        on_data = all_of(part for part in parts if part.traits & DATA)
        reached = all_of([inside, moved(on_data), *(moved(part) for part in parts if not part.traits & DATA)])
        return Flow(select(inside, moved(self.masked()), real(0)), TRUE, reached)

    def summed(self, indices: Sequence[Index]) -> Flow:
        if not indices:
            return self
        reached = exists(indices, self.condition)
        indices, guard, value = eliminate(indices, self.guard, self.value)
        outside, inside = split_guard(guard, indices)
        if inside is TRUE and self.reached is TRUE and indices:
            # A factor outside an empty sum must not turn its zero into NaN.
            return Flow(factored_sum(indices, value), all_of([outside, nonempty(indices)]))
        remaining = [part for part in conjuncts(reached) if part not in conjuncts(outside)]
        return Flow(reduce("add", indices, inside, value), outside, all_of(remaining))


def merge(flows: Sequence[Flow]) -> Flow:
    if len(flows) < 2:
        return flows[0] if flows else Flow(real(0), TRUE, FALSE)
    common = set.intersection(*(set(conjuncts(flow.guard)) for flow in flows))
    totals: dict[Node, Node] = {}
    reached = []
    for flow in flows:
        own = all_of(part for part in conjuncts(flow.guard) if part not in common)
        totals[own] = add(totals.get(own, real(0)), flow.value)
        reached.append(all_of([own, flow.reached]))
    terms = []
    while totals:
        own = next(iter(totals))
        terms.append(select(own, totals.pop(own), totals.pop(negation(own), real(0))))
    return Flow(fold(add, terms), all_of(common), any_of(reached))
