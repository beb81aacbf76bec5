"""The reductions of the language, in terms of sums, products, maxima and minima."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass

from ..ir.algebra import add, call, convert, divide, equal, identity, real, select, subtract, widest
from ..ir.binding import first_extreme, reduce
from ..ir.logic import TRUE, all_of
from ..ir.nodes import Combine, Index, Node

Transform = Callable[[Node], Node]


@dataclass(frozen=True)
class Term:
    """The terms of a generator expression: one `value`, or `parts` in turn, for each value of `index`."""

    guard: Node = TRUE
    value: Node | None = None
    parts: tuple[Term, ...] = ()
    index: Index | None = None

    @property
    def nodes(self) -> list[Node]:
        own = [self.guard] if self.value is None else [self.guard, self.value]
        return own + [node for part in self.parts for node in part.nodes]


def combine_terms(term: Term, combine: Combine, transform: Transform = lambda value: value) -> Node:
    indices, guard = [] if term.index is None else [term.index], term.guard
    # Sums may be reordered, so their clauses make one reduction; the scheduler picks the order.
    while combine == "add" and len(term.parts) == 1:
        term = term.parts[0]
        indices += [] if term.index is None else [term.index]
        guard = all_of([guard, term.guard])
    if term.value is not None:
        value = transform(term.value)
        value = convert(value, widest(["int", value.kind]))
    else:
        value = _in_turn(combine, [(part, transform) for part in term.parts])
    return reduce(combine, indices, guard, value)


def _in_turn(combine: Combine, parts: list[tuple[Term, Transform]]) -> Node:
    values = [combine_terms(part, combine, transform) for part, transform in parts]
    if not values:
        return identity(combine, "int" if combine in ("add", "multiply") else "real")
    kind = widest(value.kind for value in values)
    total = values[0]
    for value in values[1:]:
        if combine in ("add", "multiply"):
            total = call(combine, total, value)
        else:
            total = first_extreme(combine, *(_as_kind(each, combine, kind) for each in (total, value)))
    return total


def _as_kind(value: Node, combine: Combine, kind: str) -> Node:
    """An integer's identity stands for a real's, not for ±2⁶³."""
    return identity(combine, "real") if kind == "real" and value is identity(combine, "int") else value


def _real(value: Node) -> Node:
    return convert(value, "real")


def _mean(term: Term) -> Node:
    return divide(combine_terms(term, "add", _real), combine_terms(term, "add", lambda _: real(1)))


def _norm(term: Term) -> Node:
    return call("norm", combine_terms(term, "add", lambda value: call("pow", value, real(2))))


def _logsumexp(term: Term) -> Node:
    top = call("stop_gradient", combine_terms(term, "max", _real))
    # An infinite maximum is the result, and would make NaN of every difference.
    shift = select(equal(call("abs", top), real(math.inf)), real(0), top)
    total = combine_terms(term, "add", lambda value: call("exp", subtract(value, shift)))
    return select(equal(top, real(-math.inf)), top, add(shift, call("log", total)))


REDUCTIONS: dict[str, Callable[[Term], Node]] = {
    "sum": lambda term: combine_terms(term, "add"),
    "prod": lambda term: combine_terms(term, "multiply"),
    "max": lambda term: combine_terms(term, "max"),
    "min": lambda term: combine_terms(term, "min"),
    "mean": _mean,
    "norm": _norm,
    "logsumexp": _logsumexp,
}
