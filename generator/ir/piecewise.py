"""Subscripts that are linear piece by piece, as at a stencil's clamped, mirrored or wrapped border."""

from .algebra import add, call, equal, integer, less, less_equal, negate, subtract
from .inequalities import alternatives, is_impossible
from .linear import Linear
from .logic import TRUE, all_of, conjuncts, negation
from .nodes import DATA, Call, Index, Node, is_call

# A condition, and the subscript's value where it holds.
Case = tuple[Node, Node]
_MOST_CASES = 8
_WIDEST_BORDER = 4


def linear_cases(subscript: Node, index: Index, *, unwrap: bool = False) -> list[Case]:
    """Cases that are linear in the index, or else the one case that is the subscript itself."""
    cases = None if subscript.traits & DATA else _cases(subscript, index, unwrap)
    return cases or [(TRUE, subscript)]


def _cases(subscript: Node, index: Index, unwrap: bool) -> list[Case] | None:
    whole = Linear.of(subscript)
    bent = next((term for term in whole.terms if index in term.free and term is not index), None)
    if bent is None:
        return [(TRUE, subscript)]
    sides = _sides(bent, index, unwrap)
    if sides is None:
        return None
    condition, taken, otherwise = sides
    cases: list[Case] = []
    for holds, value in ((condition, taken), (negation(condition), otherwise)):
        inner = _cases(whole.without(bent).plus(Linear.of(value), whole.terms[bent]).node(), index, unwrap)
        if inner is None:
            return None
        cases += [(all_of([holds, further]), linear) for further, linear in inner]
    cases = [case for case in cases if not is_impossible(case[0])]
    return cases if len(cases) <= _MOST_CASES else None


def _sides(term: Node, index: Index, unwrap: bool) -> tuple[Node, Node, Node] | None:
    """The term as a branch: its condition and its two values."""
    if not isinstance(term, Call):
        return None
    first, last = term.operands[0], term.operands[-1]
    if term.name == "select":
        return first, term.operands[1], last
    if term.name in ("minimum", "maximum"):
        return (less_equal(first, last) if term.name == "minimum" else less_equal(last, first)), first, last
    if term.name == "abs":
        return less_equal(integer(0), first), first, negate(first)
    if unwrap and (shift := rotation(term, index)):
        position = add(index, call("modulo", shift, last))
        return less(position, last), position, subtract(position, last)
    return None


def rotation(term: Node, index: Index) -> Node | None:
    """The s of `(i + s) % N`, where N is the extent of i."""
    if is_call(term, "modulo") and term.operands[1] is index.extent:
        dividend = Linear.of(term.operands[0])
        if dividend.coefficient(index) == 1:
            return dividend.without(index).node()
    return None


def at_the_border(condition: Node, index: Index) -> list[Node]:
    """The condition as exclusive alternatives, each with an equation if it leaves the index few values."""
    last = subtract(index.extent, integer(1))
    for part in conjuncts(condition):
        options = alternatives(part)
        for bound in options[0] if len(options) == 1 else ():
            slope = bound.coefficient(index)
            end = integer(0) if slope == -1 else last
            room = bound.without(index).plus(Linear.of(end), slope or 0)
            if slope in (1, -1) and not room.terms and room.constant < _WIDEST_BORDER:
                values = (subtract(end, integer(slope * step)) for step in range(int(room.constant) + 1))
                return [all_of([condition, equal(index, value)]) for value in values]
    return [condition]
