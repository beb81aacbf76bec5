"""The public functions."""

from collections.abc import Sequence
from typing import Any

import numpy

from ..runtime import Tensor
from ..runtime.opaque import Opaque
from ..runtime.recording import OPEN_TAPES
from . import recording
from .operands import describe
from .prepared import Contraction, prepare
from .subscripts import Shape, Terms, split_lists

_ONLY_NUMPY = {numpy.ndarray}  # the commonest call, which has nothing to do with a tape


def einsum(*arguments: Any, algebra: str = "standard", optimize: str | bool = "auto") -> Tensor:
    """Contracts arrays: `einsum("ij,jk->ik", a, b)` or `einsum(a, [0, 1], b, [1, 2], [0, 2])`.

    `algebra` is "standard", "maxplus", "minplus", "maxmul" or "log". `optimize` names the strategy by which
    opt_einsum orders the steps; NumPy's True and False both mean "auto".
    """
    return _contract(arguments, algebra, optimize)


class _Contract(Opaque):
    def __call__(self, arguments: tuple[Any, ...], algebra: str, optimize: str | bool) -> Tensor:
        subscripts, operands = _split(arguments)
        if not OPEN_TAPES.get() and _ONLY_NUMPY.issuperset(map(type, operands)):
            return prepare(subscripts, algebra, optimize, *map(describe, operands)).forward(operands)
        return recording.forward(
            lambda values: prepare(subscripts, algebra, optimize, *map(describe, values)), operands
        )


_contract = _Contract()


def einsum_with_grad(
    *arguments: Any, algebra: str = "standard", optimize: str | bool = "auto"
) -> tuple[Tensor, "EinsumGradient"]:
    """The result of `einsum`, and an object that differentiates it."""
    subscripts, operands = _split(arguments)
    shapes = [describe(operand)[1] for operand in operands]
    return _contract(arguments, algebra, optimize), EinsumGradient(subscripts, algebra, optimize, shapes)


class EinsumGradient:
    """The derivatives of one contraction. It keeps no arrays, so it serves any inputs of the same shapes."""

    def __init__(
        self, subscripts: str | Terms, algebra: str, optimize: str | bool, shapes: Sequence[Shape]
    ) -> None:
        self._settings = subscripts, algebra, optimize
        self._shapes = shapes

    def backward(self, d_output: Tensor, inputs: Sequence[Tensor]) -> list[Tensor]:
        """A gradient per input. Under a max or min, one winning assignment takes each output's gradient."""
        self._check_list(inputs, "inputs")
        return recording.backward(self._contraction, d_output, inputs)

    def backward_backward(
        self, d_d_inputs: Sequence[Tensor | None], d_output: Tensor, inputs: Sequence[Tensor]
    ) -> tuple[Tensor, list[Tensor]]:
        """The backward pass of `backward`: from its results' gradients to `(d_d_output, d_inputs)`.

        None in `d_d_inputs` stands for zeros.
        """
        self._check_list(d_d_inputs, "d_d_inputs")
        self._check_list(inputs, "inputs")
        return recording.backward_backward(self._contraction, d_d_inputs, d_output, inputs)

    def _contraction(self, inputs: Sequence[Tensor]) -> Contraction:
        descriptions = list(map(describe, inputs))
        for number, ((_, shape, _, dtype), expected) in enumerate(
            zip(descriptions, self._shapes, strict=True)
        ):
            # What is no array at all gets a better message from `prepare`.
            if shape != expected and dtype is not None:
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
