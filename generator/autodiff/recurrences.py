"""h[t] = f(h[t-k], x[t]) has the adjoint h̄[t] = (what others send) + g[t+k], with g[t] = h̄[t] · ∂f/∂h at t.

The carry g is computed at its own step and read at the next. So a step of the adjoint evaluates f's slopes
at one time only, and shares that work with the gradients of x.
"""

from collections import defaultdict

from ..ir.algebra import in_range, integer, subtract
from ..ir.linear import Linear
from ..ir.nodes import Index, Load, Node, State, states_below, walk
from .flow import Flow, merge
from .loads import Reads, gather_flows, onto_array


def flow_into(state: State, reads: Reads) -> Flow:
    axis = _time_axis(state)
    if axis is None:
        return gather_flows(state, reads)
    time = state.indices[axis]
    by_shift: dict[int, list[tuple[Load, Flow]]] = defaultdict(list)
    for load, flow in reads:
        step, shift = _stepped(load, axis)
        operands = list(load.operands)
        operands[1 + axis] = step
        by_shift[shift].append((load.with_operands(operands), flow))
    flows = [each for load, flow in by_shift.pop(0, []) for each in onto_array(state, load, flow)]
    for shift, unshifted in by_shift.items():
        sender = subtract(time, integer(shift))
        carry = gather_flows(state, unshifted).inside(state.indices)
        flows.append(carry.read_at({time: sender}, in_range(sender, time.extent)))
    return merge(flows)


def _stepped(load: Load, axis: int) -> tuple[Node, int]:
    """A subscript as an index of that axis plus a constant, or else as itself plus zero."""
    subscript = Linear.of(load.subscripts[axis])
    index, *others = subscript.terms or [load]
    is_step = isinstance(index, Index) and index.extent is load.array.indices[axis].extent
    if is_step and not others and subscript.terms[index] == 1:
        return index, int(subscript.constant)
    return load.subscripts[axis], 0


def _time_axis(state: State) -> int | None:
    """The first along which the recurrence reads itself at other steps, all on one side."""
    bodies = [state.body, *(each.body for each in states_below([state.body]))]
    loads = [node for node in walk(bodies) if isinstance(node, Load) and node.array is state]
    for axis in range(len(state.indices)):
        if len({shift > 0 for load in loads if (shift := _stepped(load, axis)[1])}) == 1:
            return axis
    return None
