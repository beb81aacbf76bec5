"""Takes a reduction's value apart into what depends on the row and what depends on the column."""

from collections import defaultdict
from functools import reduce as fold
from typing import NamedTuple

from ..ir.algebra import add, divide, multiply, negate, real, select
from ..ir.logic import TRUE, all_of, any_of, conjuncts, negation
from ..ir.nodes import Call, Index, Node, walk
from .statements import Statement

_MOST_TERMS = 12
_DEEPEST = 16
_STEP_OPERATIONS = ("add", "subtract", "multiply", "maximum", "minimum", "negate")
_LONGEST_STEP = 4
_ONE = real(1)


class Term(NamedTuple):
    """`outside` does not depend on the reduced index, nor does `live`, without which the term is zero."""

    left: Node = _ONE
    right: Node = _ONE
    outside: Node = _ONE
    live: Node = TRUE

    @property
    def factors(self) -> tuple[Node, Node, Node]:
        return self.left, self.right, self.outside

    def times(self, other: "Term") -> "Term":
        left, right, outside = map(multiply, self.factors, other.factors)
        return Term(left, right, outside, all_of([self.live, other.live]))

    def finished(self, total: Node) -> Node:
        """The zeros in one operand do not cancel a NaN in the other."""
        return select(self.live, multiply(self.outside, total), real(0))


def sum_of_products(statement: Statement, row: Index, column: Index, depth: Index) -> list[Term] | None:
    """A sum's value as a sum of products. `x[m, k] - y[k, n]` stays closed, as opening it would cancel."""
    reduced = statement.space.difference(statement.target.indices)

    def where(condition: Node, terms: list[Term] | None) -> list[Term] | None:
        parts = conjuncts(condition)
        if terms is None or any({row, column} <= part.free and part.free & reduced for part in parts):
            return None
        return [fold(masked, parts, term) for term in terms]

    def masked(term: Term, condition: Node) -> Term:
        """Zeroes the factors that have the condition's indices already, or else one that may take them."""
        sides = [side for side in (0, 1) if condition.free <= term[side].free]
        if not condition.free & reduced:
            sides = sides[:1] + [2] * (term.outside is not _ONE)
        allowed = [column not in condition.free, row not in condition.free, True]
        sides = sides or [allowed.index(True)]
        factors = (
            select(condition, each, real(0)) if n in sides else each for n, each in enumerate(term.factors)
        )
        left, right, outside = factors
        return Term(
            left, right, outside, term.live if condition.free & reduced else all_of([term.live, condition])
        )

    def of(node: Node, levels: int) -> list[Term] | None:
        if column not in node.free:
            return [Term(left=node)]
        if row not in node.free:
            return [Term(right=node)]
        if node.free.isdisjoint(reduced):
            return [Term(outside=node)]
        if not isinstance(node, Call) or not levels:
            return None
        if node.name == "select" and real(0) in node.operands[1:]:
            condition, taken, otherwise = node.operands
            if otherwise is real(0):
                return where(condition, of(taken, levels - 1))
            return where(negation(condition), of(otherwise, levels - 1))
        if node.name == "divide":
            return of(multiply(node.operands[0], divide(real(1), node.operands[1])), levels - 1)
        if node.name not in ("negate", "multiply", "add", "subtract"):
            return None
        first, last = of(node.operands[0], levels - 1), of(node.operands[-1], levels - 1)
        if not first or not last:
            return None
        if node.name == "multiply":
            return _merged([a.times(b) for a in first for b in last])
        if node.name != "add":
            last = [term._replace(left=negate(term.left)) for term in last]
        terms = last if node.name == "negate" else [*first, *last]
        return _merged(terms) if node.name == "negate" or all(map(is_product, terms)) else None

    def is_product(term: Term) -> bool:
        return {row, depth} <= term.left.free and {depth, column} <= term.right.free

    terms = where(statement.guard, of(statement.value, _DEEPEST)) if statement.combine == "add" else None
    return terms if terms and all(map(is_product, terms)) else None


def _merged(terms: list[Term]) -> list[Term] | None:
    """Adds up the left operands of terms that differ in nothing else, and then the right ones."""
    for side in (0, 1):
        groups: dict[tuple[Node, Node], list[Term]] = defaultdict(list)
        for term in terms:
            groups[term[1 - side], term.outside].append(term)
        terms = []
        for (other, outside), group in groups.items():
            total = fold(add, (term[side] for term in group))
            left, right = (other, total) if side else (total, other)
            terms.append(Term(left, right, outside, any_of(term.live for term in group)))
    return terms if len(terms) <= _MOST_TERMS else None


def two_operands(statement: Statement, row: Index, column: Index, depth: Index) -> tuple[Node, Node] | None:
    """Those of a short step such as `a + b` or `(a - b)**2`."""
    inner = list(walk([statement.value], lambda node: {row, column} <= node.free))
    if statement.guard is not TRUE or len(inner) > _LONGEST_STEP:
        return None
    if not all(isinstance(node, Call) and node.name in _STEP_OPERATIONS for node in inner):
        return None
    operands = {operand for node in inner for operand in node.operands}.difference(inner)
    sides = [[each for each in operands if {index, depth} <= each.free] for index in (row, column)]
    return (sides[0][0], sides[1][0]) if len(operands) == 2 and all(sides) else None
