"""z[i] = a[s(i)] sends Σᵢ [j = s(i)] z̄[i] to a[j].

The equation is solved for i where it can be, which gives a plain or shifted read. Otherwise it
stays in the sum's guard, and the scheduler makes a scatter of it.
"""

from collections import defaultdict
from collections.abc import Sequence
from itertools import permutations, product

from ..ir.algebra import add, equal, in_range, integer, multiply
from ..ir.binding import positions
from ..ir.logic import all_of
from ..ir.nodes import Array, Constant, Index, Load, Node, in_order, is_call
from ..ir.piecewise import at_the_border, linear_cases
from ..ir.program import Piece
from .flow import Flow, merge

Reads = Sequence[tuple[Load, Flow]]
_MOST_UNREAD_POSITIONS = 16
_MOST_PIECES = 1024


def gather_flows(array: Array, reads: Reads, fixed: Sequence[int] = ()) -> Flow:
    """The flow into the array, over its own indices, leaving out the `fixed` axes."""
    return merge([each for load, flow in reads for each in onto_array(array, load, flow, fixed)])


def onto_array(array: Array, load: Load, flow: Flow, fixed: Sequence[int] = ()) -> list[Flow]:
    space = load.free | flow.guard.free | flow.value.free
    renaming: dict[Index, Node] = {}
    equations = []
    digits, joined = _digits(array, load)
    for axis, (own, subscript) in enumerate(zip(array.indices, load.subscripts, strict=True)):
        if axis in fixed or axis in digits:
            continue
        if isinstance(subscript, Index) and subscript.extent is own.extent and subscript not in renaming:
            renaming[subscript] = own
        else:
            position = Index.unused(own.extent, [*space, *renaming])
            renaming[position] = own
            equations.append(_equations(position, subscript))
    summed = in_order(space.difference(renaming, joined))
    flows = [flow.where(all_of(case)).summed(summed) for case in product(*equations)]
    if joined:
        inside = all_of(in_range(value, index.extent) for index, value in joined.items())
        return [each.read_at(renaming | joined, inside) for each in flows]
    return [each.renamed(renaming) for each in flows]


def _digits(array: Array, load: Load) -> tuple[tuple[int, ...], dict[Index, Node]]:
    """Two axes that are read as one, at `t // L` and `t % L`, and t in terms of their own indices."""
    subscripts = load.subscripts
    for high, low in permutations(range(len(subscripts)), 2):
        if is_call(subscripts[high], "floor_divide") and is_call(subscripts[low], "modulo"):
            index, size = subscripts[high].operands
            is_pair = subscripts[low].operands == (index, size) and size is array.indices[low].extent
            if is_pair and isinstance(index, Index) and sum(index in each.free for each in subscripts) == 2:
                return (high, low), {index: add(multiply(array.indices[high], size), array.indices[low])}
    return (), {}


def _equations(position: Index, subscript: Node) -> list[Node]:
    """The exclusive ways for a subscript to reach a position. At a clamped border, each can be solved."""
    if len(subscript.free) != 1:
        return [equal(position, subscript)]
    (index,) = subscript.free
    return [
        all_of([part, equal(position, value)])
        for condition, value in linear_cases(subscript, index)
        for part in ([condition] if index in value.free else at_the_border(condition, index))
    ]


def gradient_pieces(array: Array, reads: Reads) -> tuple[Piece, ...]:
    """An argument's gradient, unrolled along the axes that were only read at constant subscripts."""
    fixed: list[int] = []
    pieces = 1
    for axis, index in enumerate(array.indices):
        used = {load.subscripts[axis] for load, _ in reads}
        if isinstance(index.extent, Constant) and all(isinstance(subscript, Constant) for subscript in used):
            extent = int(index.extent.value)
            if extent <= 2 * len(used) + _MOST_UNREAD_POSITIONS and 0 < pieces * extent <= _MOST_PIECES:
                fixed.append(axis)
                pieces *= extent
    by_position = defaultdict(list)
    for load, flow in reads:
        by_position[tuple(load.subscripts[axis].detail for axis in fixed)].append((load, flow))
    result = []
    for position in positions(array.indices[axis].extent for axis in fixed):
        constants = dict(zip(fixed, map(integer, position), strict=True))
        subscripts = tuple(constants.get(axis, index) for axis, index in enumerate(array.indices))
        flow = gather_flows(array, by_position[position], fixed).inside(array.indices)
        result.append(Piece(subscripts, flow.masked()))
    return tuple(result)
