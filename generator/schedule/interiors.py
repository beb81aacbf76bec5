"""The stretches of a lane loop over which its tests of indices all come out one way.

A stencil's interior is one, and so is each side of `d < D // 2`. Which outcomes are the usual ones is
guessed from typical sizes. The stretch's ends are exact, so a wrong guess costs only speed.
"""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import reduce as fold
from itertools import product

from ..ir.algebra import call, constant, integer, less_equal, multiply, real, select, subtract
from ..ir.binding import load, rebuild, rewrite, substitute
from ..ir.inequalities import alternatives, is_comparison
from ..ir.linear import Linear
from ..ir.logic import FALSE, TRUE, all_of
from ..ir.nodes import Array, Call, Constant, Index, Load, Node, Parameter, in_order, is_call, walk
from ..ir.piecewise import linear_cases
from .fusion import Nest, statements_in
from .places import Layout
from .statements import roots_of

_LONG, _SHORT = 1200, 4
_MOST_INNER_INDICES = 3


@dataclass(frozen=True)
class Stretch:
    """If `applies`, each test has its outcome from `begin` up to `end`."""

    outcomes: dict[Node, Node]
    applies: Node
    begin: Node
    end: Node

    def until(self, end: Node) -> "Stretch":
        return replace(self, end=call("minimum", self.end, end))


def decided(condition: Node, outcomes: Mapping[Node, Node]) -> Node:
    if outcomes and isinstance(condition, Call) and condition.name in ("and", "or", "not"):
        return rebuild(condition, [decided(operand, outcomes) for operand in condition.operands])
    return outcomes.get(condition, condition)


def simplified(node: Node, outcomes: Mapping[Node, Node]) -> Node:
    """Drops a branch that is not taken, and the zero that it leaves in a sum."""
    if is_call(node, "select"):
        condition = decided(node.operands[0], outcomes)
        if isinstance(condition, Constant):
            return node.operands[1 if condition.value else 2]
        return node.with_operands([condition, *node.operands[1:]])
    if node.kind == "bool":
        return decided(node, outcomes)
    if isinstance(node, Call) and node.operands[-1] is real(0) and node.name in ("add", "subtract", "fma"):
        return (
            Call.make("real", ("multiply", None), node.operands[:2])
            if node.name == "fma"
            else node.operands[0]
        )
    return node.operands[1] if is_call(node, "add") and node.operands[0] is real(0) else node


def as_runs(node: Load, lane: Index) -> Node:
    """A load across a clamped or wrapped border as a choice between loads that lanes reach well."""
    for axis, subscript in enumerate(node.subscripts):
        *cases, last = linear_cases(subscript, lane, unwrap=True)
        if last[1] is not subscript:
            before, after = node.subscripts[:axis], node.subscripts[axis + 1 :]
            value = load(node.array, [*before, last[1], *after])
            for condition, linear in reversed(cases):
                value = select(condition, load(node.array, [*before, linear, *after]), value)
            return value
    return node


def find_stretches(
    nest: Nest, enclosing: Collection[Index], layout: Callable[[Array], Layout]
) -> list[Stretch]:
    lane = nest.index
    tests = [test for test in _tests(nest, layout) if _is_predictable(test, lane, enclosing)]
    times = {each.sweep.index for each in statements_in([nest]) if each.sweep} - {lane}
    # A test of the time alone is a branch that the processor predicts, and hard to guess here.
    tests = [test for test in tests if not test.free <= times or _is_near_an_end(test)]
    if all(test.free <= times for test in tests) or lane.is_ragged:
        return []
    stretches: list[Stretch] = []
    for thirds in (1, 2):
        typical = _typical_values(tests, lane, thirds)
        outcomes = {test: typical[test] for test in tests}
        if all(outcomes != stretch.outcomes for stretch in stretches):
            stretches.append(_stretch(outcomes, typical, lane, enclosing))
    return [stretch for stretch in stretches if stretch.applies is not FALSE]


def _is_near_an_end(test: Node) -> bool:
    """Whether it compares an index with a constant or its extent, and with nothing else."""
    known = set(walk(index.extent for index in test.free))
    return all(node in known for node in walk([test]) if isinstance(node, Parameter))


def _tests(nest: Nest, layout: Callable[[Array], Layout]) -> list[Node]:
    statements, lane = statements_in([nest]), nest.index
    loads = [each for statement in statements for each in statement.loads if lane in each.free]
    nodes = walk([*roots_of(statements), *(as_runs(each, lane) for each in loads)])
    conditions: list[Node] = []
    for node in (node for node in nodes if lane in node.free):
        if isinstance(node, Load):
            conditions.append(layout(node.array).valid(node.subscripts))
        elif node.kind == "bool" or is_call(node, "select"):
            conditions.append(node if node.kind == "bool" else node.operands[0])
    conditions += [layout(each.target).valid(each.subscripts) for each in statements]
    return [node for node in walk(conditions, lambda node: node.kind == "bool") if is_comparison(node)]


def _slope(value: Linear, index: Index) -> tuple[int, Node] | None:
    """If it is linear in the index: by what number, and by what attr or else 1, that is multiplied."""
    if (coefficient := value.coefficient(index)) is not None:
        return coefficient, integer(1)
    term, *others = (term for term in value.terms if index in term.free)
    scales = [each for each in term.operands if isinstance(each, Parameter) and not each.is_size]
    is_scaled = not others and is_call(term, "multiply") and index in term.operands and scales
    return (int(value.terms[term]), scales[0]) if is_scaled else None


def _is_predictable(test: Node, lane: Index, enclosing: Collection[Index]) -> bool:
    if not test.free or any(node.kind == "real" or isinstance(node, Load) for node in walk([test])):
        return False
    gap = Linear.of(subtract(*test.operands))
    inner = test.free.difference(enclosing)
    is_linear = all(_slope(gap, index) for index in inner)
    return is_linear and len(inner) <= _MOST_INNER_INDICES and not any(index.is_ragged for index in test.free)


def _typical_values(tests: Iterable[Node], lane: Index, thirds: int) -> dict[Node, Node]:
    """Indices are midway, and attrs that are no extent are 1. Sizes are long, but for those of windows."""
    extents = [index.extent for test in tests for index in test.free]

    def values(roots: Iterable[Node], short: Collection[Node]) -> dict[Node, Node]:
        def rule(node: Node, operands: list[Node]) -> Node:
            if isinstance(node, Index):
                extent = values([node.extent], short)[node.extent].detail
                return integer(extent * thirds // 3 if node is lane else extent // 2)
            if isinstance(node, Parameter):
                is_size = node.is_size or node in extents
                return constant(node.kind, 1 if not is_size else _SHORT if node in short else _LONG)
            return rebuild(node, operands)

        return rewrite(roots, rule)

    usual = values(extents, ())
    sizes = [node for node in usual if isinstance(node, Parameter) and node.is_size]
    shortened = {size: values(extents, [size]) for size in sizes}
    windows = [size for size in sizes if any(shortened[size][e].detail > usual[e].detail for e in extents)]
    return values(tests, windows)


def _stretch(
    outcomes: dict[Node, Node], typical: dict[Node, Node], lane: Index, enclosing: Collection[Index]
) -> Stretch:
    begins: list[Node] = [integer(0)]
    ends, conditions = [lane.extent], []
    for test, outcome in outcomes.items():
        options = alternatives(test, outcome is TRUE)
        # An equation fails on two sides, of which the typical one is kept.
        left, right = (typical[operand].detail for operand in test.operands)
        for bound in options[-1 if left > right else 0]:
            for corner in _at_corners(bound.node(), in_order(test.free.difference(enclosing) - {lane})):
                slope, scale = _slope(corner, lane) or (0, integer(1))
                rest = substitute(corner.node(), {lane: integer(0)})
                steps = call("floor_divide", rest, multiply(integer(abs(slope) or 1), scale))
                conditions.append(less_equal(integer(1), scale))
                if slope > 0:
                    begins.append(call("negate", steps))
                elif slope < 0:
                    ends.append(call("add", steps, integer(1)))
                else:
                    conditions.append(less_equal(integer(0), rest))
    return Stretch(outcomes, all_of(conditions), _extreme("maximum", begins), _extreme("minimum", ends))


def _at_corners(value: Node, indices: Collection[Index]) -> Iterator[Linear]:
    """What is linear in the indices of inner loops is least at one of these."""
    for corner in product(*((integer(0), subtract(index.extent, integer(1))) for index in indices)):
        yield Linear.of(substitute(value, dict(zip(indices, corner, strict=True))))


def _extreme(name: str, bounds: Iterable[Node]) -> Node:
    kept: list[Node] = []
    for bound in bounds:
        if all(call(name, bound, other) is not other for other in kept):
            kept = [*(other for other in kept if call(name, bound, other) is not bound), bound]
    return fold(lambda left, right: call(name, left, right), kept)
