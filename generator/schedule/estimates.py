"""What the launcher and the printer need to know of a kernel's size."""

from collections.abc import Sequence
from functools import reduce as fold

from ..ir.algebra import add, call, integer, multiply, product
from ..ir.cost import EXPENSIVE, cost_of
from ..ir.linear import Linear
from ..ir.nodes import BATCH, Index, Node, Parameter, is_call
from .loops import Contract, Instruction, Interior, Kernel, Let, Loop, Schedule, all_instructions, uses
from .places import Place

_TYPICAL_RAGGED_EXTENT = integer(32)
_ACCESS_COST = 2
LONG_BODY, _HUGE_BODY = 400, 500


def _extent(index: Index) -> Node:
    return _TYPICAL_RAGGED_EXTENT if index.is_ragged else index.extent


def _own_cost(body: Sequence[Instruction]) -> int:
    return sum(cost_of(each.node) if isinstance(each, Let) else _ACCESS_COST for each in body)


def _loops(body: Sequence[Instruction]) -> list[Loop]:
    return [each for each in body if isinstance(each, Loop) and not each.mode.endswith("flush")]


def work(kernel: Kernel) -> Node:
    def of(body: Sequence[Instruction]) -> Node:
        # What is inside a strip counts for the whole of its index.
        inner = (multiply(integer(1) if e.strip else _extent(e.index), of(e.body)) for e in _loops(body))
        products = (product(map(_extent, e.indices)) for e in body if isinstance(e, Contract))
        return fold(add, [integer(_own_cost(body)), *inner, *products])

    return product([*map(_extent, kernel.blocks[:-1]), of(kernel.body)])


def code_size(loop: Loop) -> int:
    return _own_cost(list(all_instructions([each for each in loop.body if not isinstance(each, Interior)])))


def register_parts(schedule: Schedule) -> int:
    """How many SIMD registers a CPU steps by.

    More make independent chains, which short inner loops and the polynomials of functions need. A long
    body has enough of its own, and would only spill and outgrow the instruction cache.
    """
    loops = [loop for kernel in schedule.kernels for loop in kernel.loops if loop.mode == "lanes"]
    largest = max(map(code_size, loops), default=0)
    if largest > _HUGE_BODY:
        return 1
    return 4 if largest < LONG_BODY and any(map(_waits_on_chains, loops)) else 2


def _waits_on_chains(loop: Loop) -> bool:
    functions = [cost_of(each.node) for each in loop.body if isinstance(each, Let)]
    is_mostly_functions = 2 * sum(cost for cost in functions if cost >= EXPENSIVE) > _own_cost(loop.body)
    return bool(_loops(loop.body)) or is_mostly_functions


def lane_extent(kernel: Kernel) -> Node:
    extents = dict.fromkeys(_extent(loop.index) for loop in kernel.loops if loop.mode == "lanes")
    return fold(lambda left, right: call("maximum", left, right), extents or [integer(1)])


def inner_sizes(kernels: Sequence[Kernel]) -> list[Parameter]:
    """The extents of inner loops and the steps between lanes, which compile to less if they are known."""
    loops = (loop for kernel in kernels for loop in kernel.loops if loop.index not in kernel.blocks[:1])
    extents = [loop.index.extent for loop in loops if loop.index is not BATCH]
    extents = [each.operands[0] if is_call(each, "maximum") else each for each in extents]
    used = (node for kernel in kernels for instruction in kernel.instructions for node in uses(instruction))
    steps = [
        factor
        for place in used
        if isinstance(place, Place) and place.form == "spaced"
        for term in Linear.of(place.offset).terms
        if place.lane in term.operands
        for factor in term.operands
    ]
    return [each for each in dict.fromkeys([*extents, *steps]) if isinstance(each, Parameter)]


def reduces_in_loop(kernel: Kernel) -> bool:
    return any(isinstance(each, Let) and is_call(each.node, "across") for each in kernel.instructions)
