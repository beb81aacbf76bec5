"""The public functions."""

from collections.abc import Sequence
from typing import Any

from ..runtime import Tensor
from .operands import describe
from .prepared import Contraction, prepare
from .subscripts import Shape, Terms, split_lists


def einsum(*arguments: Any, algebra: str = "standard", optimize: str | bool = "auto") -> Tensor:
    """Contracts NumPy or CuPy arrays: `einsum("ij,jk->ik", a, b)` or `einsum(a, [0, 1], b, [1, 2], [0, 2])`.

    `algebra` is "standard", "maxplus", "minplus", "maxmul" or "log". `optimize` names the strategy by which
    opt_einsum orders the steps; NumPy's True and False both mean "auto".
    """
    subscripts, operands = _split(arguments)
    return prepare(subscripts, algebra, optimize, *map(describe, operands)).forward(operands)


def einsum_with_grad(
    *arguments: Any, algebra: str = "standard", optimize: str | bool = "auto"
) -> tuple[Tensor, "EinsumGradient"]:
    """The result of `einsum`, and an object that differentiates it."""
    subscripts, operands = _split(arguments)
    descriptions = list(map(describe, operands))
    result = prepare(subscripts, algebra, optimize, *descriptions).forward(operands)
    return result, EinsumGradient(subscripts, algebra, optimize, [shape for _, shape, _, _ in descriptions])


class EinsumGradient:
    """The derivatives of one contraction. It keeps no arrays, so it serves any inputs of the same shapes."""

    def __init__(
        self, subscripts: str | Terms, algebra: str, optimize: str | bool, shapes: Sequence[Shape]
    ) -> None:
        self._settings = subscripts, algebra, optimize
        self._shapes = shapes

    def backward(self, d_output: Tensor, inputs: Sequence[Tensor]) -> list[Tensor]:
        """A gradient per input. Under a max or min, one winning assignment takes each output's gradient."""
        return self._contraction(inputs).backward(d_output, inputs)

    def backward_backward(
        self, d_d_inputs: Sequence[Tensor | None], d_output: Tensor, inputs: Sequence[Tensor]
    ) -> tuple[Tensor, list[Tensor]]:
        """The backward pass of `backward`: from its results' gradients to `(d_d_output, d_inputs)`.

        None in `d_d_inputs` stands for zeros.
        """
        self._check_list(d_d_inputs, "d_d_inputs")
        return self._contraction(inputs).backward_backward(d_d_inputs, d_output, inputs)

    def _contraction(self, inputs: Sequence[Tensor]) -> Contraction:
        self._check_list(inputs, "inputs")
        descriptions = list(map(describe, inputs))
        for number, ((_, shape, _, dtype), expected) in enumerate(
            zip(descriptions, self._shapes, strict=True)
        ):
            # What is no array at all gets a better message from `prepare`.
            if shape != expected and not dtype.hasobject:
                raise ValueError(f"einsum: operand {number} had shape {expected}, but now has shape {shape}")
        return prepare(*self._settings, *descriptions)

    def _check_list(self, arrays: object, name: str) -> None:
        if not isinstance(arrays, list | tuple):
            raise TypeError(f"einsum: `{name}` must be a list, but is {type(arrays).__name__}")
        if len(arrays) != len(self._shapes):
            raise ValueError(f"einsum: `{name}` must have {len(self._shapes)} entries, but has {len(arrays)}")


def _split(arguments: tuple[Any, ...]) -> tuple[str | Terms, tuple[Any, ...]]:
    if arguments and isinstance(arguments[0], str):
        return arguments[0], arguments[1:]
    return split_lists(arguments)
