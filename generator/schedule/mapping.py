"""Cuts the loop nests into kernels, and decides which loops become tasks and which become lanes."""

from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from itertools import groupby

from ..ir.cost import is_large
from ..ir.nodes import BATCH, Argument, Array, Index
from .fusion import Nest, statements_in
from .places import Layout
from .statements import Alarm, Statement


@dataclass
class KernelNest:
    """`blocks` are the outermost loops, each the whole body of the last, that workers share out."""

    body: list[Nest | Statement]
    blocks: list[Nest]


@dataclass(frozen=True)
class Mapping:
    layout: Callable[[Array], Layout]
    arguments: Sequence[tuple[Index, ...]]
    is_ordered: Callable[[Array], bool]  # whether a temporary's layout is fixed already
    short: Collection[Index]  # too short for lanes
    stripes: bool = False  # whether lanes go along the batch, inside its strips
    innermost: bool = False  # whether they go on the innermost loop that is not short

    def kernels(self, items: Sequence[Nest | Statement], *, split: bool) -> list[KernelNest]:
        kernels = []
        for parallel, group in groupby(items, _is_parallel):
            body = list(group)
            for nest in (item for item in body if isinstance(item, Nest)):
                self._choose_lanes(nest, ())
                if parallel:
                    kernel = KernelNest([nest], _blocks([nest]))
                    kernels += self._split(kernel) if split else [kernel]
            if not parallel:
                kernels.append(KernelNest(body, []))
        return kernels

    def _choose_lanes(self, nest: Nest, enclosing: tuple[Index, ...]) -> bool:
        """Lanes go on the outermost loop that reads memory well. Says whether any loop here has them.

        A view of an argument has lanes either along the batch or along its own axes, never both.
        """
        in_batch = BATCH in enclosing
        if _has_strips(nest) or (in_batch and (nest.index is BATCH) != self.stripes):
            for child in nest.children:
                self._choose_lanes(child, (*enclosing, nest.index))
            return True
        if nest.direction or (nest.children and not self._suits_lanes(nest, enclosing)):
            inner = [self._choose_lanes(child, (*enclosing, nest.index)) for child in nest.children]
            if any(inner) or nest.direction:
                nest.lanes = False
                return any(inner)
        _clear_lanes(nest)
        nest.lanes = True
        return True

    def _suits_lanes(self, nest: Nest, enclosing: tuple[Index, ...]) -> bool:
        """Whether more accesses prefer this loop than an inner one, or none prefers an inner one.

        An access that an enclosing loop repeats does not count, as it can use a transposed copy. It
        does in a sweep where nothing else speaks for this loop.
        """
        if self.innermost:
            return all(index in self.short for child in nest.children for index in _inner(child))
        votes: Counter[bool] = Counter()
        everything = statements_in([nest])
        is_free = any(each.sweep for each in everything) and not any(
            isinstance(array, Argument)
            and self.layout(array).locate(subscripts, nest.index)[0].form in ("run", "row")
            for each in everything
            for array, subscripts in each.accesses
        )
        for child in nest.children:
            statements = statements_in([child])
            if any(nest.index in bound.free for each in statements for bound in each.bounds.values()):
                return False
            for array, subscripts in dict.fromkeys(access for each in statements for access in each.accesses):
                if isinstance(array, Argument) or self.is_ordered(array):
                    layout = self.layout(array)
                    place, _ = layout.locate(subscripts, nest.index)
                    repeated = not place.free.issuperset(enclosing) and not is_large(
                        place.free, self.arguments
                    )
                    inner = [
                        layout.locate(subscripts, index)[0]
                        for index in place.free & _inner(child)
                        if index not in self.short
                    ]
                    if inner and nest.index in place.free and (is_free or not repeated):
                        suits_inner = not all(each.is_gathered for each in inner)
                        votes[suits_inner] += suits_inner == place.is_gathered
        return votes[False] > votes[True] or not votes[True]

    def _split(self, kernel: KernelNest) -> list[KernelNest]:
        """Makes a kernel of each loop inside the blocks, which can then be shared out too."""
        innermost = kernel.blocks[-1]
        enclosing = tuple(block.index for block in kernel.blocks)
        parts = [
            part
            for is_loop, group in groupby(innermost.body, lambda item: isinstance(item, Nest))
            for part in ([[item] for item in group] if is_loop else [list(group)])
        ]
        if (
            innermost.by_strips
            or not any(map(_is_parallel, innermost.body))
            or self._passes_large_arrays(parts)
        ):
            return [kernel]
        kernels = []
        for part in parts:
            blocks: list[Nest] = []
            for index in reversed(enclosing):
                blocks.insert(0, Nest(index, 0, [blocks[0]] if blocks else part))
            if isinstance(part[0], Nest) and _is_parallel(part[0]):
                self._choose_lanes(part[0], enclosing)
                blocks.append(part[0])
            else:
                self._choose_lanes(blocks[-1], enclosing[:-1])
            kernels.append(KernelNest([blocks[0]], blocks))
        return kernels

    def _passes_large_arrays(self, parts: list[list[Nest | Statement]]) -> bool:
        for part in parts:
            own = {statement.target for statement in statements_in(part)}
            for load in (load for statement in statements_in(part) for load in statement.loads):
                if load.array not in own and is_large(load.array.indices, self.arguments):
                    return True
        return False


def _inner(nest: Nest) -> frozenset[Index]:
    return frozenset([nest.index]).union(*map(_inner, nest.children))


def _has_strips(nest: Nest) -> bool:
    """A sweep's chunks do not count: lanes may go around them."""
    return (
        (nest.by_strips and not nest.direction)
        or any(each.product for each in statements_in([nest]))
        or any(map(_has_strips, nest.children))
    )


def _clear_lanes(nest: Nest) -> None:
    for child in nest.children:
        child.lanes = False
        _clear_lanes(child)


def _is_parallel(item: Nest | Statement) -> bool:
    return isinstance(item, Nest) and not item.direction and not item.index.is_ragged


def _blocks(blocks: list[Nest]) -> list[Nest]:
    """Takes in further loops while that makes no more statements cross from block to block."""
    last = blocks[-1]
    if last.lanes or last.by_strips or len(last.body) != 1 or not _is_parallel(last.body[0]):
        return blocks
    (child,) = last.children
    if child.lanes and not child.children:
        return blocks
    for statement in statements_in([child]):
        kept = [statement.axis_of(nest.index) is not None for nest in (*blocks, child)]
        if all(kept[:-1]) and not kept[-1] and not isinstance(statement.target, Alarm):
            return blocks
    return _blocks([*blocks, child])
