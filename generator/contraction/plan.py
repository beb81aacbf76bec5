"""A contraction as a tree of generated ops. Its derivatives are theirs, joined by the chain rule."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from ..runtime import Tensor
from .libraries import Library
from .subscripts import Shape
from .views import View


class Step:
    """One op, on views of earlier values. Operands are numbered from 0, and each step's result follows."""

    def __init__(
        self,
        op: Any,
        attributes: Mapping[str, Any],
        sources: Sequence[int],
        views: Sequence[View],
        library: Library,
        packed: Sequence[bool],
    ) -> None:
        self.sources, self.views, self._library = sources, views, library
        self.forward, self.bwd, self.bwd_bwd = (
            partial(function, **attributes) if attributes else function
            for function in (op.__call__, op.bwd, op.bwd_bwd)
        )
        self._readers = list(zip(sources, map(self._reader, views, packed), strict=True))

    def _reader(self, view: View, packed: bool) -> Callable[[Tensor], Tensor]:
        library = self._library
        if view.is_identity:
            return library.pack if packed else lambda array: array
        if packed:
            return lambda array: library.pack(view.apply(array, library))
        return partial(view.apply, library=library)

    def take(self, values: list[Tensor]) -> list[Tensor]:
        """The op's arguments. Each value has one reader, so it is released. None stays None."""
        arguments = []
        for source, read in self._readers:
            value, values[source] = values[source], None
            arguments.append(value if value is None else read(value))
        return arguments

    def give(self, gradients: Sequence[Tensor], values: list[Tensor]) -> None:
        for source, view, gradient in zip(self.sources, self.views, gradients, strict=True):
            values[source] = None if gradient is None else view.restore(gradient, self._library)


@dataclass(frozen=True)
class Plan:
    """`output` leads from the caller's result to the last step's, so it is used in reverse."""

    steps: Sequence[Step]
    output: View
    zero: float
    library: Library

    def forward(self, operands: Sequence[Tensor]) -> Tensor:
        values = list(operands)
        for step in self.steps:
            values.append(step.forward(*step.take(values)))
        return self.output.restore(values[-1], self.library, self.zero)

    def backward(self, d_output: Tensor, operands: Sequence[Tensor]) -> list[Tensor]:
        arguments = self._arguments(operands)
        gradients = [None] * (len(operands) + len(self.steps) - 1) + [
            self.output.apply(d_output, self.library)
        ]
        for step in reversed(self.steps):
            step.give(step.bwd(gradients.pop(), *arguments.pop()), gradients)
        return gradients

    def backward_backward(
        self, d_d_operands: Sequence[Tensor], d_output: Tensor, operands: Sequence[Tensor]
    ) -> tuple[Tensor, list[Tensor]]:
        """Reverse mode over `backward`, which runs up the tree and then down. None stands for zeros."""
        count = len(operands)
        arguments = self._arguments(operands)
        gradients = [None] * (count + len(self.steps) - 1) + [self.output.apply(d_output, self.library)]
        nodes = list(zip(range(count, len(gradients)), self.steps, arguments, strict=True))
        for result, step, given in reversed(nodes):
            if max(step.sources) >= count:
                step.give(step.bwd(gradients[result], *given), gradients)

        # The adjoint of the way down goes up, and leaves each step's own share of its arguments' gradients.
        d_d_values, shares = list(d_d_operands), []
        for result, step, given in nodes:
            incoming = step.take(d_d_values)
            if any(each is not None for each in incoming):
                d_d_value, *share = step.bwd_bwd(*incoming, gradients[result], *given)
            else:
                d_d_value, share = None, [None] * len(given)
            d_d_values.append(d_d_value)
            shares.append(share)

        # The adjoint of the way up carries those shares down to the operands.
        totals: list[Tensor] = [None] * len(gradients)
        for _, step, given in reversed(nodes):
            share = shares.pop()
            if (total := totals.pop()) is not None:
                share = list(map(self._add, share, step.bwd(total, *given)))
            step.give(share, totals)
        d_d_output = d_d_values[-1]
        return (None if d_d_output is None else self.output.restore(d_d_output, self.library)), totals

    def _arguments(self, operands: Sequence[Tensor]) -> list[list[Tensor]]:
        """Those of every step, for which the last need not run."""
        values, arguments = list(operands), []
        for step in self.steps:
            arguments.append(step.take(values))
            if step is not self.steps[-1]:
                values.append(step.forward(*arguments[-1]))
        return arguments

    def _add(self, share: Tensor, gradient: Tensor) -> Tensor:
        return gradient if share is None else gradient + share


@dataclass(frozen=True)
class Rearrangement:
    """A contraction with no arithmetic, such as a transposition. Gradients are copied, so they are new."""

    operand: View
    output: View
    zero: float
    library: Library

    def forward(self, operands: Sequence[Tensor]) -> Tensor:
        return self.output.restore(self.operand.apply(operands[0], self.library), self.library, self.zero)

    def backward(self, d_output: Tensor, operands: Sequence[Tensor]) -> list[Tensor]:
        gradient = self.library.copy(self.output.apply(d_output, self.library))
        return [self.operand.restore(gradient, self.library)]

    def backward_backward(
        self, d_d_operands: Sequence[Tensor], d_output: Tensor, operands: Sequence[Tensor]
    ) -> tuple[Tensor, list[Tensor]]:
        if d_d_operands[0] is None:
            return None, [None]
        tangent = self.library.copy(self.operand.apply(d_d_operands[0], self.library))
        return self.output.restore(tangent, self.library), [None]


@dataclass(frozen=True)
class Empty:
    """A contraction with an axis of size 0, which has no terms whatever the other operands hold."""

    shape: Shape
    zero: float
    library: Library

    def forward(self, operands: Sequence[Tensor]) -> Tensor:
        return self.library.constant(self.shape, self.zero, operands)

    def backward(self, d_output: Tensor, operands: Sequence[Tensor]) -> list[Tensor]:
        return [None] * len(operands)

    def backward_backward(
        self, d_d_operands: Sequence[Tensor], d_output: Tensor, operands: Sequence[Tensor]
    ) -> tuple[Tensor, list[Tensor]]:
        return None, [None] * len(operands)


AnyPlan = Plan | Rearrangement | Empty
