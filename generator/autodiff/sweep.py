"""The reverse sweep.

A node stands for an array over its free indices, and so does its adjoint. An operand with fewer
indices was broadcast, so what it receives is summed over the rest.

A recurrence h = f(h) has the adjoint recurrence h̄ = (what its readers send), and f is one of those
readers, seeded with h̄. Since f reads an earlier step, h̄ reads a later one.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import product

from ..ir.binding import load, substitute
from ..ir.inequalities import is_impossible
from ..ir.logic import TRUE, all_of, conjuncts, negation
from ..ir.nodes import (
    Argument,
    Array,
    Call,
    Definition,
    Index,
    Load,
    Node,
    Reduce,
    State,
    in_order,
    is_call,
    states_below,
    walk,
)
from ..ir.program import Piece
from . import elementwise, reductions
from .flow import Flow, merge
from .loads import gather_flows, gradient_pieces
from .recurrences import flow_into

Seeds = Sequence[tuple[Node, Node]]
# The indices to sum a flow over, and the equations that spare doing so. Flows on one route share the sum.
Route = tuple[tuple[Index, ...], Node]
_LINEAR = ("add", "subtract", "multiply", "negate", "select")


def gradients(
    seeds: Seeds, targets: Sequence[Argument], names: dict[Node, str], order: int
) -> list[tuple[Piece, ...]]:
    """Each target's gradient, given pairs of a value and its incoming gradient. Adds to `names`.

    `order` counts the derivatives that will be taken of the values, this one included.
    """
    states = [state for state in states_below([value for value, _ in seeds]) if state.kind == "real"]
    # A second, boolean recurrence records which steps a gradient reaches, unless it reaches all.
    partly_reached: dict[State, frozenset[Index]] = {}
    while True:
        sweep = _Sweep(seeds, targets, states, partly_reached, order)
        if not sweep.found_partly_reached:
            break
        partly_reached |= sweep.found_partly_reached
    for node, adjoint in sweep.adjoints.items():
        if node in names and isinstance(adjoint, Call | Reduce):
            names.setdefault(adjoint, f"d_{names[node]}")
    return [gradient_pieces(target, sweep.reads[target][::-1]) for target in targets]


class _Sweep:
    def __init__(
        self,
        seeds: Seeds,
        targets: Sequence[Argument],
        states: list[State],
        partly_reached: Mapping[State, frozenset[Index]],
        order: int,
    ) -> None:
        self.order = order
        nodes = list(walk([*(value for value, _ in seeds), *(state.body for state in states)]))
        self.position = {node: position for position, node in enumerate(nodes)}
        self.active = _active(nodes, {*targets, *states})
        self.arrivals: dict[Node, dict[frozenset[Index], dict[Route, list[Flow]]]] = defaultdict(
            lambda: defaultdict(lambda: defaultdict(list))
        )
        self.reads: dict[Array, list[tuple[Load, Flow]]] = defaultdict(list)
        self.adjoints: dict[Node, Node] = {}

        adjoint = {state: State.new(f"d_{state.name}", "real", state.indices) for state in states}
        reached = {
            state: State.new(f"{state.name}_reached", "bool", tuple(i for i in state.indices if i in indices))
            for state, indices in partly_reached.items()
        }
        for value, gradient in reversed(seeds):
            self.send(value, Flow(gradient), gradient.free)
        for state in states:
            is_reached = load(reached[state], reached[state].indices) if state in reached else TRUE
            self.send(state.body, Flow(load(adjoint[state], state.indices), TRUE, is_reached), state.indices)

        for node in reversed(nodes):
            self.visit(node)

        self.found_partly_reached: dict[State, frozenset[Index]] = {}
        for state in states:
            flow = flow_into(state, self.reads[state]).inside(state.indices)
            adjoint[state].body, indices = flow.masked(), flow.condition.free
            if state in reached:
                reached[state].body = flow.condition
                if not indices <= partly_reached[state]:
                    self.found_partly_reached[state] = partly_reached[state] | indices
            elif not is_impossible(negation(flow.condition)):
                self.found_partly_reached[state] = indices

    def send(self, node: Node, flow: Flow, space: Iterable[Index]) -> None:
        if node in self.active and not flow.is_dead:
            space = frozenset(space)
            node, flow = self.to_twin(node, flow, space)
            kept = node.free | _bounding(node, flow.guard)
            extra = in_order(set(space) - kept)
            pins = [part for part in conjuncts(flow.guard) if is_call(part, "equal") and part.free - kept]
            self.arrivals[node][kept][extra, all_of(pins)].append(flow.inside(space))

    def to_twin(self, node: Node, flow: Flow, space: frozenset[Index]) -> tuple[Node, Flow]:
        """In Σ g[i, j]·z[i]·z[j], z gets Σⱼ (g[i, j] + g[j, i])·z[j], and so goes back once and not twice."""
        for own, other in product(in_order(node.free), in_order(space - node.free)):
            if own.extent is other.extent and isinstance(node, Call) and _is_gram(flow, own, other):
                swap: dict[Index, Node] = {own: other, other: own}
                twin = substitute(node, swap)
                if twin in self.active and self.position[twin] < self.position[node]:
                    return twin, flow.renamed(swap)
        return node, flow

    def visit(self, node: Node) -> None:
        if isinstance(node, Definition) and node in self.reads:
            self.send(node.body, gather_flows(node, self.reads[node]), node.indices)
        for space, routes in self.arrivals.pop(node, {}).items():
            # Terms add up in the formula's order, so that each can be dropped soon after it is made.
            totals = (merge(flows[::-1]).summed(extra) for (extra, _), flows in routes.items())
            self.pass_on(node, merge([total.inside(space) for total in totals]), space)

    def pass_on(self, node: Node, flow: Flow, space: frozenset[Index]) -> None:
        self.adjoints[node] = flow.value
        if isinstance(node, Load):
            self.reads[node.array].append((node, flow))
        elif isinstance(node, Reduce):
            self.send(node.value, reductions.pull_back(node, flow, self.order), space.union(node.indices))
        elif isinstance(node, Call):
            for position, operand in enumerate(node.operands):
                if operand in self.active:
                    self.send(operand, elementwise.pull_back(node, position, flow), space)


def _is_gram(flow: Flow, *pair: Index) -> bool:
    """Whether it has both indices only in a matrix that is given, and that many rows are multiplied by."""
    both = list(walk([flow.value, flow.condition], lambda node: node.free.issuperset(pair)))
    given = [node for node in both if isinstance(node, Load) and isinstance(node.array, Argument)]
    is_product = all(node in given or (isinstance(node, Call) and node.name in _LINEAR) for node in both)
    return bool(given) and is_product and all(node.free < flow.value.free for node in given)


def _bounding(node: Node, guard: Node) -> frozenset[Index]:
    """If the node has a ragged index: any other such, and the indices that bound or pin it.

    A sum over them would have to be stored along a ragged index, so it waits for the scatter into an array.
    """
    ragged = [index for index in node.free if index.is_ragged]
    bounds = (part.free for part in conjuncts(guard) if any(each in ragged for each in part.operands))
    others = frozenset(index for index in guard.free if ragged and index.is_ragged)
    return others.union(*bounds).difference(node.indices if isinstance(node, Reduce) else ())


def _active(nodes: list[Node], sources: set[Node]) -> set[Node]:
    """The nodes through which a gradient can reach a source."""
    active = set(sources)
    for node in nodes:
        passes = node.kind == "real" and (not isinstance(node, Call) or elementwise.is_differentiable(node))
        if passes and not active.isdisjoint(node.operands):
            active.add(node)
    return active
