"""A contraction on a tape: one node for the whole network, and one for its backward pass."""

from collections.abc import Callable, Collection, Sequence
from typing import TYPE_CHECKING, Any

from ..runtime import Tensor
from ..runtime.recording import OPEN_TAPES, needs_tape, plain
from .prepared import Contraction

if TYPE_CHECKING:
    from ..runtime.tape import Pull

# Finds the contraction for some operands.
Find = Callable[[Sequence[Tensor]], Contraction]


def forward(find: Find, operands: Sequence[Tensor]) -> Tensor:
    def pull(operands: Sequence[Any], cotangents: Sequence[Any], wanted: Collection[int]) -> Sequence[Any]:
        return backward(find, cotangents[0], operands)

    return _recorded(lambda values: [find(values).forward(values)], pull, operands)[0]


def backward(find: Find, d_output: Tensor, operands: Sequence[Tensor]) -> list[Tensor]:
    def pull(arguments: Sequence[Any], cotangents: Sequence[Any], wanted: Collection[int]) -> Sequence[Any]:
        d_d_output, gradients = backward_backward(find, cotangents, arguments[0], arguments[1:])
        return [d_d_output, *gradients]

    def function(values: Sequence[Any]) -> Sequence[Any]:
        return find(values[1:]).backward(values[0], values[1:])

    return list(_recorded(function, pull, [d_output, *operands]))


def backward_backward(
    find: Find, d_d_operands: Sequence[Tensor], d_output: Tensor, operands: Sequence[Tensor]
) -> tuple[Tensor, list[Tensor]]:
    count = len(operands)

    def pull(*_: Any) -> Sequence[Any]:
        raise NotImplementedError("einsum has no third derivative: write it as an op with `order: 3`")

    def function(values: Sequence[Any]) -> Sequence[Any]:
        operands = values[count + 1 :]
        d_d_output, gradients = find(operands).backward_backward(values[:count], values[count], operands)
        return [d_d_output, *gradients]

    d_d_output, *gradients = _recorded(function, pull, [*d_d_operands, d_output, *operands])
    return d_d_output, gradients


def _recorded(function: Callable[[Sequence[Any]], Sequence[Any]], pull: "Pull", arrays: Sequence[Any]) -> Any:
    if (tapes := OPEN_TAPES.get()) and needs_tape(arrays):
        return tapes[-1].record(function, pull, arrays, allocates=True)
    return function(plain(arrays))
