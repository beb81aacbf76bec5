"""Finds the serial loops that compute much outside their inner loops, such as an edge's length and cutoff.

That work is better done beforehand, or afterwards, with lanes along the serial loop's own index.
"""

from collections.abc import Iterator, Sequence

from ..ir.cost import EXPENSIVE, cost_of
from ..ir.nodes import BATCH, Index, Node, walk
from .fusion import Nest, statements_in
from .mapping import KernelNest
from .statements import roots_of

_WORTH_STORING = 6


def worth_spreading(kernels: Sequence[KernelNest]) -> tuple[set[Index], set[Node]]:
    """The loops' indices, and the values to compute beforehand."""
    indices: set[Index] = set()
    nodes: set[Node] = set()
    outermost = [item for kernel in kernels for item in kernel.body if isinstance(item, Nest)]
    for nest, outer in _serial_loops(outermost, frozenset()):
        early = _early_values(nest, outer)
        own = roots_of(each for each in statements_in([nest]) if each.space <= outer)
        if _cost([*early, *own], nest.index) >= EXPENSIVE:
            indices.add(nest.index)
            nodes.update(early)
    return indices, nodes


def _serial_loops(
    nests: Sequence[Nest], enclosing: frozenset[Index]
) -> Iterator[tuple[Nest, frozenset[Index]]]:
    """Each with the indices that its body knows."""
    for nest in (nest for nest in nests if not nest.lanes):
        if nest.children and not nest.direction and nest.index is not BATCH and not nest.index.is_ragged:
            yield nest, enclosing | {nest.index}
        yield from _serial_loops(nest.children, enclosing | {nest.index})


def _early_values(nest: Nest, outer: frozenset[Index]) -> list[Node]:
    """What the inner loops read that waits for none of them."""
    statements = statements_in([nest])
    made = {statement.target for statement in statements}
    inner = roots_of(each for each in statements if not each.space <= outer)
    early: set[Node] = set()
    for node in walk(inner):
        if node.free <= outer and node not in made and early.issuperset(node.operands):
            early.add(node)
    read = [*inner, *(each for node in walk(inner, lambda node: node not in early) for each in node.operands)]
    return [
        n for n in early.intersection(read) if n.kind == "real" and _cost([n], nest.index) >= _WORTH_STORING
    ]


def _cost(roots: Sequence[Node], index: Index) -> int:
    return sum(cost_of(node) for node in walk(roots, lambda node: index in node.free) if node.kind == "real")
