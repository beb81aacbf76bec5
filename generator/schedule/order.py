"""One order of indices, outermost first, that all the loops of a pass follow."""

from collections.abc import Iterator, Sequence
from itertools import combinations

from ..ir.nodes import BATCH, Argument, Index, in_order
from .statements import Statement

Ranks = dict[Index, int]


def rank_indices(forward: Sequence[Statement], statements: Sequence[Statement]) -> Ranks:
    """Follows the arguments' layouts, the largest first. Then the forward pass's sums go innermost."""
    everything = [*forward, *statements]
    indices = list(dict.fromkeys([BATCH, *(i for each in everything for i in in_order(each.space))]))
    before: dict[Index, set[Index]] = {index: {BATCH} - {index} for index in indices}
    for outer, inner in dict.fromkeys([*_layout_pairs(everything), *_reduction_pairs(forward)]):
        if outer is not inner and inner not in before[outer]:
            for index in indices:
                if index is inner or inner in before[index]:
                    before[index] |= before[outer] | {outer}
    return {index: rank for rank, index in enumerate(sorted(indices, key=lambda index: len(before[index])))}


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
