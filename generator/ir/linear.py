"""Integer expressions as sums of terms, and proofs of their bounds."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from fractions import Fraction

from .nodes import Call, Constant, Index, Load, Node, Parameter, Table, is_call, is_constant

_PROOF_DEPTH = 8


@dataclass(frozen=True)
class Linear:
    """`constant` plus each term times its coefficient. Only proofs make fractions."""

    terms: Mapping[Node, int | Fraction]
    constant: int | Fraction = 0

    @staticmethod
    def of(node: Node) -> Linear:
        terms: dict[Node, int | Fraction] = {}
        constant = 0
        pending = [(node, 1)]
        while pending:
            node, scale = pending.pop()
            if isinstance(node, Constant):
                constant += scale * int(node.value)
            elif is_call(node, "add") or is_call(node, "subtract"):
                sign = 1 if is_call(node, "add") else -1
                pending += [(node.operands[0], scale), (node.operands[1], sign * scale)]
            elif is_call(node, "multiply") and isinstance(node.operands[0], Constant):
                pending.append((node.operands[1], scale * int(node.operands[0].value)))
            else:
                terms[node] = terms.get(node, 0) + scale
        return Linear(terms, constant)

    def plus(self, other: Linear, scale: int | Fraction = 1) -> Linear:
        terms = dict(self.terms)
        for term, coefficient in other.terms.items():
            terms[term] = terms.get(term, 0) + scale * coefficient
        return Linear({term: c for term, c in terms.items() if c}, self.constant + scale * other.constant)

    def times(self, scale: int | Fraction) -> Linear:
        return Linear({}).plus(self, scale)

    def shifted(self, amount: int | Fraction) -> Linear:
        return Linear(self.terms, self.constant + amount)

    def without(self, term: Node) -> Linear:
        return Linear({other: c for other, c in self.terms.items() if other is not term}, self.constant)

    def coefficient(self, index: Index) -> int | None:
        """None unless the sum is linear in the index."""
        if any(index in term.free and term is not index for term in self.terms):
            return None
        return int(self.terms.get(index, 0))

    def node(self) -> Node:
        """The one spelling of this sum, so that equal sums are the same node."""
        total: Node | None = None
        for term, coefficient in sorted(self.terms.items(), key=_spelling_order):
            if total is None and coefficient < 0:
                return self._subtracted_from_constant()
            size = abs(int(coefficient))
            part = term if size == 1 else _call("multiply", _integer(size), term)
            total = part if total is None else _call("add" if coefficient > 0 else "subtract", total, part)
        if total is None:
            return _integer(self.constant)
        if self.constant:
            return _call("add" if self.constant > 0 else "subtract", total, _integer(abs(int(self.constant))))
        return total

    def _subtracted_from_constant(self) -> Node:
        return _call("subtract", _integer(self.constant), Linear(self.terms).times(-1).node())

    def is_nonnegative(self, depth: int = _PROOF_DEPTH) -> bool:
        """Proves it by replacing terms with their bounds. False means only that no proof was found."""
        if not self.terms:
            return self.constant > -1  # the value is an integer
        if depth == 0:
            return False
        # Sizes go last, as the other terms' bounds may cancel them.
        term = max(
            self.terms, key=lambda term: (bool(term.free), not isinstance(term, Parameter), term.digest)
        )
        coefficient, rest = self.terms[term], self.without(term)
        bounds = _lower_bounds(term, depth - 1) if coefficient > 0 else _upper_bounds(term, depth - 1)
        return any(rest.plus(bound, coefficient).is_nonnegative(depth - 1) for bound in bounds)


def _spelling_order(item: tuple[Node, int | Fraction]) -> tuple[bool, bool, bool, int]:
    term, coefficient = item
    return coefficient < 0, not term.free, isinstance(term, Index), term.digest


def _integer(value: int | Fraction) -> Node:
    return Constant.make("int", int(value))


def _call(name: str, *operands: Node) -> Node:
    return Call.make("int", (name, None), operands)


def _positive_constant(node: Node) -> int:
    return max(int(node.value), 0) if isinstance(node, Constant) else 0


def _lower_bounds(term: Node, depth: int) -> Iterator[Linear]:
    zero = Linear({})
    if isinstance(term, Index) or (isinstance(term, Parameter) and term.is_size):
        yield zero
    elif isinstance(term, Load) and isinstance(term.array, Table):
        yield zero.shifted(int(min(0, *term.array.values)))
    elif is_call(term, "maximum"):
        yield from map(Linear.of, term.operands)
    elif isinstance(term, Call) and len(term.operands) == 2:
        left, right = map(Linear.of, term.operands)
        needed = {
            "multiply": (left, right),
            "floor_divide": (left, right),
            "minimum": (left, right),
            "modulo": (right,),
        }
        if term.name in needed and all(operand.is_nonnegative(depth) for operand in needed[term.name]):
            yield zero
        if term.name == "bit_and" and any(map(_positive_constant, term.operands)):
            yield zero
        if term.name == "floor_divide" and (divisor := _positive_constant(term.operands[1])):
            yield left.shifted(1 - divisor).times(Fraction(1, divisor))


def _upper_bounds(term: Node, depth: int) -> Iterator[Linear]:
    if isinstance(term, Index):
        # An extent is positive wherever its index has a value.
        clipped = is_call(term.extent, "maximum") and is_constant(term.extent.operands[1], 0)
        yield Linear.of(term.extent).shifted(-1)
        if clipped:
            yield Linear.of(term.extent.operands[0]).shifted(-1)
    elif isinstance(term, Load) and isinstance(term.array, Table):
        yield Linear({}, int(max(0, *term.array.values)))
    elif is_call(term, "minimum"):
        yield from map(Linear.of, term.operands)
    elif is_call(term, "bit_and"):
        yield from map(Linear.of, filter(_positive_constant, term.operands))
    elif is_call(term, "modulo") and (divisor := _positive_constant(term.operands[1])):
        yield Linear({}, divisor - 1)
    elif is_call(term, "modulo") and any(index.extent is term.operands[1] for index in term.free):
        yield Linear.of(term.operands[1]).shifted(-1)  # a divisor with an index of its own is positive
    elif is_call(term, "floor_divide") and (divisor := _positive_constant(term.operands[1])):
        yield Linear.of(term.operands[0]).times(Fraction(1, divisor))
