"""How each array library holds data, waits for its work and differentiates."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import compress

import jax
import numpy
import torch

from benchmarks import namespace
from benchmarks.case import Array, Case, Formula

Pass = Callable[..., tuple[Array, ...]]


@dataclass(frozen=True)
class NumPy:
    device: str

    def convert(self, array: Array) -> Array:
        return array

    def wait(self, results: object) -> None:
        pass


@dataclass(frozen=True)
class Torch:
    device: str
    precision: torch.dtype = torch.float32

    def convert(self, array: Array) -> Array:
        dtype = self.precision if array.dtype.kind == "f" else None
        return torch.tensor(array, dtype=dtype, device=self.device)

    def wait(self, results: object) -> None:
        if self.device == "cuda":
            torch.cuda.synchronize()

    def formula(self, case: Case, order: int) -> Formula:
        if order == 2 and case.torch_second_order:
            return case.torch_second_order
        return case.torch or partial(case.formula, namespace.TORCH)

    def differentiate(self, function: Pass, differentiable: Sequence[bool]) -> Pass:
        """The backward pass of `function`, from its results' gradients and its arguments."""

        def backward(*arrays: Array) -> tuple[Array, ...]:
            gradients, arguments = split_gradients(arrays, len(differentiable))
            # Recording the backward pass takes time, so only do so when it is being differentiated.
            nested = any(array.requires_grad for array in arrays)
            if not nested:
                arguments = [
                    argument.detach().requires_grad_(wanted)
                    for argument, wanted in zip(arguments, differentiable, strict=True)
                ]
            variables = list(compress(arguments, differentiable))
            return torch.autograd.grad(
                function(*arguments), variables, gradients, create_graph=nested, materialize_grads=True
            )

        return backward


@dataclass(frozen=True)
class Jax:
    device: str

    def convert(self, array: Array) -> Array:
        return jax.device_put(array, jax.devices(self.device)[0])

    def wait(self, results: object) -> None:
        jax.block_until_ready(results)

    def formula(self, case: Case, order: int) -> Formula:
        return case.jax or partial(case.formula, namespace.JAX)

    def differentiate(self, function: Pass, differentiable: Sequence[bool]) -> Pass:
        """The backward pass of `function`, from its results' gradients and its arguments."""

        def backward(*arrays: Array) -> tuple[Array, ...]:
            gradients, arguments = split_gradients(arrays, len(differentiable))

            def of_variables(*variables: Array) -> tuple[Array, ...]:
                remaining = iter(variables)
                pairs = zip(arguments, differentiable, strict=True)
                return function(*(next(remaining) if wanted else argument for argument, wanted in pairs))

            _, pull_back = jax.vjp(of_variables, *compress(arguments, differentiable))
            return pull_back(tuple(gradients))

        return backward


Library = NumPy | Torch | Jax
INTERFACES: dict[str, type[Library]] = {"numpy": NumPy, "torch": Torch, "jax": Jax}


def split_gradients(arrays: Sequence[Array], argument_count: int) -> tuple[Sequence[Array], Sequence[Array]]:
    return arrays[:-argument_count], arrays[-argument_count:]


def to_numpy(array: Array) -> Array:
    return array.numpy(force=True) if isinstance(array, torch.Tensor) else numpy.asarray(array)
