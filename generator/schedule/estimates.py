"""What the launcher needs to know of a kernel to share it out, as expressions of the sizes."""

from collections.abc import Sequence
from functools import reduce as fold

from ..ir.algebra import add, call, integer, multiply
from ..ir.cost import cost_of
from ..ir.nodes import Index, Node, is_call
from .loops import Instruction, Kernel, Let, Loop

_TYPICAL_RAGGED_EXTENT = integer(32)
_ACCESS_COST = 2


def _extent(index: Index) -> Node:
    return _TYPICAL_RAGGED_EXTENT if index.is_ragged else index.extent


def work(kernel: Kernel) -> Node:
    def of(body: Sequence[Instruction]) -> Node:
        total: Node = integer(
            sum(cost_of(each.node) if isinstance(each, Let) else _ACCESS_COST for each in body)
        )
        return fold(
            add,
            (multiply(_extent(each.index), of(each.body)) for each in body if isinstance(each, Loop)),
            total,
        )

    return fold(multiply, map(_extent, kernel.blocks[:-1]), of(kernel.body))


def lane_extent(kernel: Kernel) -> Node:
    extents = dict.fromkeys(_extent(loop.index) for loop in kernel.loops if loop.mode == "lanes")
    return fold(lambda left, right: call("maximum", left, right), extents or [integer(1)])


def reduces_in_loop(kernel: Kernel) -> bool:
    return any(isinstance(each, Let) and is_call(each.node, "across") for each in kernel.instructions)
