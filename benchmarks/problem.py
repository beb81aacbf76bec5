"""A case at one size: the arguments of its passes, and each pass as a library computes it."""

from collections.abc import Sequence
from functools import cached_property, partial

import adjgen
import numpy

from benchmarks.case import Array, Case, Draw, Formula
from benchmarks.libraries import Jax, Library, Pass, Torch

PASSES = ("forward", "bwd", "bwd_bwd")


def as_tuple(results: Array | tuple[Array, ...]) -> tuple[Array, ...]:
    return results if isinstance(results, tuple) else (results,)


class Problem:
    """Each pass takes a gradient for each result of the previous pass, then that pass's arguments."""

    def __init__(self, case: Case, size: int, device: str) -> None:
        draw = Draw()
        given = case.arguments(draw, size)
        inputs = {name: value for name, value in given.items() if isinstance(value, numpy.ndarray)}
        self.case = case
        self.attributes = {name: value for name, value in given.items() if name not in inputs}
        self.differentiable = [
            array.dtype.kind == "f" and name not in case.without_gradient for name, array in inputs.items()
        ]

        forward = list(inputs.values())
        self.peer_inputs = [
            case.for_peers[name](array) if name in case.for_peers else array for name, array in inputs.items()
        ]
        torch = Torch(device)
        outputs = self.peer_forward(torch)(*map(torch.convert, self.peer_inputs))
        d_outputs = [draw.normal(*output.shape) for output in outputs]
        d_d_inputs = [
            draw.normal(*array.shape)
            for array, wanted in zip(forward, self.differentiable, strict=True)
            if wanted
        ]
        self.output_count = len(outputs)
        self.arguments = {
            "forward": forward,
            "bwd": d_outputs + forward,
            "bwd_bwd": d_d_inputs + d_outputs + forward,
        }

    @cached_property
    def our_passes(self) -> dict[str, Formula]:
        op = getattr(adjgen.load(self.case.spec), self.case.op or self.case.name)
        return by_pass([partial(function, **self.attributes) for function in (op, op.bwd, op.bwd_bwd)])

    def peer_passes(self, library: Torch | Jax) -> dict[str, Formula]:
        forward = self.peer_forward(library)
        bwd = library.differentiate(forward, self.differentiable)
        inner = library.differentiate(self.peer_forward(library, order=2), self.differentiable)
        bwd_bwd = library.differentiate(inner, [True] * self.output_count + self.differentiable)
        return by_pass([forward, bwd, bwd_bwd])

    def peer_forward(self, library: Torch | Jax, order: int = 1) -> Pass:
        formula = library.formula(self.case, order)
        keywords = self.attributes | {
            name: library.convert(table) for name, table in self.case.tables.items()
        }
        return lambda *inputs: as_tuple(formula(*inputs, **keywords))

    def arguments_in(self, library: Library, pass_name: str) -> list[Array]:
        return [library.convert(array) for array in self.arguments[pass_name]]

    def peer_arguments_in(self, library: Torch | Jax, pass_name: str) -> list[Array]:
        gradients = self.arguments[pass_name][: -len(self.peer_inputs)]
        return [library.convert(array) for array in gradients + self.peer_inputs]


def by_pass(functions: Sequence[Formula]) -> dict[str, Formula]:
    return dict(zip(PASSES, functions, strict=True))
