"""Finds the expressions that are cheaper stored than computed wherever they are used."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence

from ..ir.cost import EXPENSIVE, cost_of, is_large
from ..ir.nodes import DATA, Argument, Array, Call, Index, Load, Node, is_call, walk
from .fusion import Nest, placed, statements_in
from .mapping import KernelNest
from .places import Layout
from .statements import Statement, roots_of

# An invariant is computed once for many steps of an outer loop, so far less repays its store.
_WORTH_HOISTING = 6


def worth_storing(
    kernels: Sequence[KernelNest], layout: Callable[[Array], Layout], arguments: Sequence[tuple[Index, ...]]
) -> set[Node]:
    items = [item for kernel in kernels for item in kernel.body]
    invariants = set(_invariants(items, layout, arguments))
    shared = _shared_by_loops([item for item in items if isinstance(item, Nest)], (), arguments)
    return invariants | {node for node in shared if not any(index.is_ragged for index in node.free)}


def _invariants(
    items: Sequence[Nest | Statement],
    layout: Callable[[Array], Layout],
    arguments: Sequence[tuple[Index, ...]],
) -> Iterator[Node]:
    """Costly values, and loads that lanes reach badly, which ignore a loop outside one that they use."""
    by_path = defaultdict(list)
    for statement, path in placed(items):
        if not statement.product:
            by_path[tuple(nest for nest in path if not nest.by_strips)].append(statement)
    for path, statements in by_path.items():
        prefixes = [frozenset(nest.index for nest in path[:length]) for length in range(len(path) + 1)]
        lane = next((nest.index for nest in path if nest.lanes), None)
        costs: dict[Node, int] = {}
        roots = roots_of(statements)
        for node in (node for node in walk(roots) if node.free not in prefixes):
            if isinstance(node, Load) and isinstance(node.array, Argument):
                form = layout(node.array).locate(node.subscripts, lane)[0].form
                costs[node] = 0 if form in ("uniform", "run") else _WORTH_HOISTING
            elif isinstance(node, Call) and (
                node.kind == "real" or node.traits & DATA or node.free == {lane}
            ):
                costs[node] = min(
                    cost_of(node) + sum(costs.get(each, 0) for each in node.operands), EXPENSIVE
                )
        worthy = {
            node
            for node, cost in costs.items()
            if cost >= _WORTH_HOISTING
            and _is_better_loaded(node)
            and not is_large(node.free - max(filter(node.free.issuperset, prefixes), key=len), arguments)
        }
        # Only the last of a chain is stored.
        used = (each for node in walk(roots) if node not in worthy for each in node.operands)
        yield from worthy.intersection([*roots, *used])


def _is_better_loaded(node: Node) -> bool:
    """An index's arithmetic must stay in sight, as it makes runs of loads. A pattern of lanes need not."""
    if node.traits & DATA or node.kind == "real":
        return node.kind != "bool"
    return node.kind == "bool" and any(
        is_call(each, "modulo") or is_call(each, "floor_divide") for each in walk([node]) if each.free
    )


def _shared_by_loops(
    nests: Sequence[Nest], enclosing: tuple[Index, ...], arguments: Sequence[tuple[Index, ...]]
) -> Iterator[Node]:
    """Costly values that several loops over one row compute."""
    for nest in nests:
        outer = enclosing if nest.by_strips else (*enclosing, nest.index)
        is_chunk = nest.by_strips and nest.direction
        counts: Counter[Node] = Counter()
        for child in () if nest.lanes else nest.children:
            nodes = walk(roots_of(statements_in([child])))
            inner = (node for node in nodes if child.index in node.free)
            counts.update(
                n
                for n in inner
                if is_chunk or len(n.free.difference(outer)) == 1 or not is_large(n.free, arguments)
            )
        costs: dict[Node, int] = {}
        for node in (node for node, count in counts.items() if count > 1 and isinstance(node, Call)):
            costs[node] = cost_of(node) + sum(costs.get(operand, 0) for operand in set(node.operands))
            if costs[node] >= EXPENSIVE and node.kind == "real" and node.free.issuperset(outer):
                costs[node] = 0
                yield node
        inside = [child for child in nest.children if child.direction or not nest.lanes]
        yield from _shared_by_loops(inside, outer, arguments)
