"""One order of indices, outermost first, that all the loops of a pass follow."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import combinations, product
from typing import NamedTuple

from ..ir.nodes import BATCH, DATA, Argument, Array, Index, Node, in_order, is_call, walk
from .places import Picked
from .recurrences import axis_pairs, loop_pairs
from .statements import Statement, Temporary

Ranks = dict[Index, int]


class Order(NamedTuple):
    """That of the loops, and that of the axes of temporaries. They differ around windows and recurrences."""

    loops: Ranks
    axes: Ranks
    short: frozenset[Index]  # those that should have no lanes, such as the offsets within a window


def find_order(
    forward: Sequence[Statement],
    statements: Sequence[Statement],
    outermost: Index | None = None,
    *,
    most_tasks: bool = False,
) -> Order:
    """`outermost` goes just inside the batch. `loop_pairs` says what `most_tasks` does."""
    first = [(outermost, i) for s in statements for i in in_order(s.space)] if outermost else []
    by_layout = rank_indices(forward, statements, first, loops=False)
    in_steps = list(axis_pairs(statements, by_layout))
    around_steps = loop_pairs(statements, by_layout, most_tasks=most_tasks)
    return Order(
        rank_indices(forward, statements, [*first, *around_steps, *in_steps], loops=True),
        rank_indices(forward, statements, [*first, *in_steps], loops=False) if in_steps else by_layout,
        frozenset(offset for _, offset in _offset_pairs(forward)),
    )


def direct_order(
    forward: Sequence[Statement], statements: Sequence[Statement], position: frozenset[Index]
) -> Order:
    """For windows without products. Inside their position goes only what is summed and never kept."""
    sums = [each for each in statements if each.combine and each.value.traits & DATA]
    subscripts = [subscript for each in sums for _, access in each.accesses for subscript in access]
    sliding = position & frozenset().union(*(s.free for s in subscripts if len(s.free) > 1 and _may_slide(s)))
    others = frozenset().union(*(each.space for each in sums if sliding <= each.space)) - sliding
    kept = others & frozenset().union(*(subscript.free for each in sums for subscript in each.subscripts))
    given = [
        *product(in_order(kept), in_order(sliding)),
        *product(in_order(sliding), in_order(others - kept)),
    ]
    ranks = rank_indices(forward, statements, given, loops=False)
    return Order(ranks, ranks, others - kept)


def rank_indices(
    forward: Sequence[Statement],
    statements: Sequence[Statement],
    given: Iterable[tuple[Index, Index]] = (),
    *,
    loops: bool,
) -> Ranks:
    """What picks elements goes outside what it picks. Then the `given` pairs decide, then the arguments'
    layouts, the largest first, and then the forward pass's sums go innermost.
    """
    everything = [*forward, *statements]
    indices = list(
        dict.fromkeys(
            [BATCH, *(i for each in everything for i in (*in_order(each.space), *each.target.indices))]
        )
    )
    before: dict[Index, set[Index]] = {index: {BATCH} - {index} for index in indices}
    pairs = [
        *_picking_pairs(everything),
        *given,
        *_sliding_pairs(everything if loops else (), indices),
        *_offset_pairs(forward),
        *_layout_pairs(everything),
        *_picked_pairs(statements),
        *_reduction_pairs(forward),
    ]
    for outer, inner in dict.fromkeys(pairs):
        if outer is not inner and inner not in before[outer]:
            for index in indices:
                if index is inner or inner in before[index]:
                    before[index] |= before[outer] | {outer}
    return {index: rank for rank, index in enumerate(sorted(indices, key=lambda index: len(before[index])))}


def picked_axes(statements: Sequence[Statement]) -> Picked:
    picked: dict[Array, set[int]] = defaultdict(set)
    for array, subscripts in (access for statement in statements for access in statement.accesses):
        for axis, subscript in enumerate(subscripts):
            if subscript.traits & DATA and not isinstance(array, Argument):
                picked[array].add(axis)
    return dict(picked)


def axis_orders(statements: Sequence[Statement], picked: Picked, ranks: Ranks) -> dict[Array, list[int]]:
    """The temporaries whose axes must be in a certain order, slowest first.

    Those that data picks from follow the ranks, and so do those of products, apart from what they fix.
    """
    factors = (factor.array for each in statements if each.product for factor in each.factors)
    arrays = (*picked, *factors, *(each.target for each in statements if each.product))

    def order(array: Array) -> list[int]:
        fastest = array.fastest if isinstance(array, Temporary) else ()
        keys = [(fastest.index(i) if i in fastest else -1, ranks.get(i, 0)) for i in array.indices]
        return sorted(range(len(keys)), key=keys.__getitem__)

    return {array: order(array) for array in arrays if not isinstance(array, Argument)}


def window_readers(statements: Sequence[Statement]) -> Iterator[tuple[frozenset[Index], frozenset[Index]]]:
    """Where many sums read one window, as in a convolution: its position, and what tells those sums apart."""
    positions: set[Index] = set()
    for statement in (each for each in statements if each.combine):
        kept = frozenset().union(*(subscript.free for subscript in statement.subscripts)) - {BATCH}
        # A scatter of windows, as in a transposed convolution, is their adjoint and has the same position.
        scattered = frozenset().union(
            *(s.free for s in statement.subscripts if len(s.free) > 1 and _may_slide(s))
        )
        for access in statement.loads if positions.isdisjoint(statement.space - kept) else ():
            slides = any(s.free & kept and s.free - kept and _may_slide(s) for s in access.subscripts)
            spreads = not positions and BATCH in access.free and access.free & scattered
            readers = kept - access.free - scattered
            if (slides or spreads) and readers:
                positions |= kept & access.free
                yield kept & access.free, readers


def _sliding_pairs(
    statements: Sequence[Statement], indices: Sequence[Index]
) -> Iterator[tuple[Index, Index]]:
    """The position of a window that many sums read goes outside everything."""
    positions: set[Index] = set()
    for position, _ in window_readers(statements):
        positions |= position
        yield from product(in_order(position), (index for index in indices if index not in positions))


def _is_clipped(extent: Node) -> bool:
    return is_call(extent, "minimum") or is_call(extent, "maximum")


def _may_slide(subscript: Node) -> bool:
    """Not if data decides it, or if it counts through groups of n as n·g + r does."""
    scales = {each for term in walk([subscript]) if is_call(term, "multiply") for each in term.operands}
    extents = [index.extent for index in subscript.free]
    sizes = {*extents, *(each for extent in extents if _is_clipped(extent) for each in extent.operands)}
    return not subscript.traits & DATA and scales.isdisjoint(sizes)


def _offset_pairs(forward: Sequence[Statement]) -> Iterator[tuple[Index, Index]]:
    """A window's positions, and the offsets within it. Those are few, so they go inside."""
    sums = (each for each in forward if each.combine and each.value.traits & DATA)
    reduced = {index for each in sums for index in each.space.difference(each.target.indices)}
    for access in (access for statement in forward for access in statement.loads):
        subscripts = (each.free for each in access.subscripts if _may_slide(each))
        indices = frozenset().union(*(free for free in subscripts if free & reduced and free - reduced))
        yield from product(in_order(indices - reduced), in_order(indices & reduced))


def _picking_pairs(statements: Sequence[Statement]) -> Iterator[tuple[Index, Index]]:
    for statement in statements:
        for inner, bound in statement.bounds.items():
            yield from ((outer, inner) for outer in in_order(bound.free))
    for _, subscripts in (access for statement in statements for access in statement.accesses):
        picking = frozenset().union(*(each.free for each in subscripts if each.traits & DATA))
        others = frozenset().union(*(each.free for each in subscripts)) - picking
        yield from ((outer, inner) for outer in in_order(picking) for inner in in_order(others))


def _picked_pairs(statements: Sequence[Statement]) -> Iterator[tuple[Index, Index]]:
    """A pick should find its elements side by side."""
    for array, picked in picked_axes(statements).items():
        others = [index for axis, index in enumerate(array.indices) if axis not in picked]
        yield from ((array.indices[axis], inner) for axis in sorted(picked) for inner in others)


def _layout_pairs(statements: Sequence[Statement]) -> Iterator[tuple[Index, Index]]:
    accesses = [each.subscripts for each in statements if isinstance(each.target, Argument)]
    accesses += [
        load.subscripts for each in statements for load in each.loads if isinstance(load.array, Argument)
    ]
    axes = dict.fromkeys(tuple(in_order(s.free) for s in subscripts if s.free) for subscripts in accesses)
    for access in sorted(axes, key=len, reverse=True):
        for slower, faster in combinations(access, 2):
            yield from ((outer, inner) for outer in slower for inner in faster)


def _reduction_pairs(statements: Sequence[Statement]) -> Iterator[tuple[Index, Index]]:
    for statement in statements:
        kept = statement.space.intersection(statement.subscripts)
        for inner in in_order(statement.space - kept) if statement.combine else ():
            yield from ((outer, inner) for outer in in_order(kept))
