"""Whether an index stays a loop, or is replaced by each of its values in turn."""

from collections.abc import Callable, Iterable
from typing import TypeVar

from ..ir.nodes import Constant, Index, Node

Terms = TypeVar("Terms")

# A fixed axis is unrolled up to this length, while its statement stays within so many copies.
LONGEST_UNROLLED, LONGEST_UNROLLED_STATE = 16, 8
_MOST_COPIES = 512
# A longer one is unrolled only where its index is needed at build time.
_MOST_STATIC_VALUES = 4096


class NotStaticError(Exception):
    """Asks whoever made these indices to unroll them and start again."""

    def __init__(self, indices: Iterable[Index]) -> None:
        self.indices = frozenset(indices)


def can_unroll(count: Node) -> bool:
    return isinstance(count, Constant) and count.value <= _MOST_STATIC_VALUES


def is_static(node: Node) -> bool:
    """Whether unrolling would make the node a constant."""
    return not node.traits and all(can_unroll(index.extent) for index in node.free)


def loop_or_unroll(
    index: Index,
    count: Node,
    copies: int,
    longest: int,
    looped: Callable[[], Terms],
    unrolled: Callable[[int], Terms],
) -> Terms:
    """Unrolls a short range at once, and a longer one if its loop asks for `index` at build time."""
    length = int(count.value) if isinstance(count, Constant) else 0
    if not isinstance(count, Constant) or length > longest or length * copies > _MOST_COPIES:
        try:
            return looped()
        except NotStaticError as request:
            if index in request.indices and count.free and is_static(count):
                raise NotStaticError(count.free) from None
            if index not in request.indices or not can_unroll(count):
                raise
    return unrolled(length)
