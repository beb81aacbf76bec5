"""The derivatives of every pass in terms of the op's other passes, for any framework.

Pass k is the gradient of ⟨c, pass k-1⟩ in that pass's operands a, where c are its own leading arguments. So
it is linear in c, and its derivative in a is a Hessian, which is symmetric. All the rules follow from these
two facts. An operand is an incoming gradient or a `@Diff` input, and None stands for zeros throughout.
"""

from collections.abc import Callable, Collection, Sequence
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .launcher import Launcher

# `apply(launcher, arrays, attributes, wrt)` runs a pass in a way that the framework can differentiate again.
Apply = Callable[["Launcher", tuple[Any, ...], Any, tuple[str, ...] | None], Sequence[Any]]
Vector = Sequence[Any]


def _call(launcher: "Launcher", arrays: tuple[Any, ...], attributes: Any, wrt: Any) -> Sequence[Any]:
    return launcher(arrays, attributes, wrt, None)


class Derivatives:
    """Those of one call of a pass. Each is computed by `apply`, and only where it is wanted."""

    def __init__(
        self, launcher: "Launcher", arrays: Sequence[Any], attributes: Any, apply: Apply = _call
    ) -> None:
        self._apply, self._launcher, self._attributes = apply, launcher, attributes
        count = len(launcher.planner.description.incoming)
        self._incoming, self._inputs = tuple(arrays[:count]), tuple(arrays[count:])
        self._chain = launcher.chain
        self._operands = operand_positions(launcher)

    def gradients(self, cotangents: Vector, wanted: Collection[int]) -> list[Any]:
        """From a gradient per result to one per argument, of which `wanted` has the positions."""
        gradients = [None] * (len(self._incoming) + len(self._inputs))
        if not wanted or _is_zero(cotangents):
            return gradients
        self._check_operands(wanted)
        numbers = [number for number, position in enumerate(self._operands) if position in wanted]
        if self._launcher in self._chain:
            found = self._reverse(self._chain.index(self._launcher), self._incoming, cotangents, numbers)
        else:
            linear, others = _split(numbers, len(self._incoming))
            found = self._run(1, cotangents, linear) + self._curvature(1, cotangents, self._incoming, others)
        for position, gradient in zip(self._operands, found, strict=True):
            gradients[position] = gradient
        return gradients

    def tangents(self, tangents: Vector, wanted: Collection[int]) -> list[Any]:
        """From a tangent per argument to one per result, of which `wanted` has the positions."""
        self._check_operands([position for position, tangent in enumerate(tangents) if tangent is not None])
        tangents = [tangents[position] for position in self._operands]
        if self._launcher in self._chain:
            return self._forward(self._chain.index(self._launcher), self._incoming, tangents, wanted)
        # `jvp` is the part of `bwd_bwd` that does not read the outputs' gradients.
        count, zeros = len(self._incoming), [None] * self._count(0)
        along = self._forward(0, (), tangents[:count], wanted)
        if _is_zero(tangents[count:]):
            return along
        across = self._curvature(2, (*self._incoming, *zeros), zeros + tangents[count:], wanted)
        return _add(along, across[: len(zeros)])

    def _reverse(
        self, order: int, incoming: Vector, cotangents: Vector, wanted: Collection[int]
    ) -> list[Any]:
        if order + 1 < len(self._chain):
            return self._run(order + 1, (*cotangents, *incoming), wanted)
        if order == 0:
            raise self._too_far(1)
        count = self._count(order - 1)
        linear, others = _split(wanted, count)
        return self._forward(order - 1, incoming[count:], cotangents, linear) + self._curvature(
            order, incoming, cotangents, others
        )

    def _forward(self, order: int, incoming: Vector, tangents: Vector, wanted: Collection[int]) -> list[Any]:
        if not wanted or _is_zero(tangents):
            return [None] * self._count(order)
        if order == 0:
            if not self._launcher.jvp:
                raise self._too_far(1)
            return list(self._apply(self._launcher.jvp, (*tangents, *self._inputs), self._attributes, None))
        count = self._count(order - 1)
        along = self._run(order, (*tangents[:count], *incoming[count:]), wanted)
        return _add(along, self._curvature(order, incoming, tangents[count:], wanted))

    def _curvature(self, order: int, incoming: Vector, vector: Vector, wanted: Collection[int]) -> list[Any]:
        """The Hessian of ⟨c, pass `order - 1`⟩ times a vector."""
        count = self._count(order - 1)
        if not wanted or _is_zero(vector) or _is_zero(incoming[:count]):
            return [None] * len(vector)
        if order + 1 < len(self._chain):
            return self._run(order + 1, (*vector, *incoming), [count + number for number in wanted])[count:]
        # The last pass is linear in the leading arguments of the one before, too.
        linear = self._count(order - 2) if order > 1 else 0
        if not _is_zero(vector[linear:]):
            raise self._too_far(order + 1)
        incoming = (*incoming[:count], *vector[:linear], *incoming[count + linear :])
        return self._run(order, incoming, [number for number in wanted if number >= linear])

    def _run(self, order: int, incoming: Vector, wanted: Collection[int]) -> list[Any]:
        if not wanted or _is_zero(incoming[: self._count(order - 1)]):
            return [None] * self._count(order)
        launcher = self._chain[order]
        results = launcher.planner.description.results
        wrt = tuple([results[number].of for number in wanted])
        return list(self._apply(launcher, (*incoming, *self._inputs), self._attributes, wrt))

    def _count(self, order: int) -> int:
        """The number of a pass's results."""
        return len(self._chain[order].planner.description.results)

    def _check_operands(self, positions: Collection[int]) -> None:
        for position in positions:
            if position not in self._operands:
                raise no_gradient(self._launcher, position)

    def _too_far(self, order: int) -> NotImplementedError:
        return NotImplementedError(
            f"{self._launcher.planner.signature.name}: this derivative needs a pass beyond the op's order, "
            f"{len(self._chain) - 1}: add `order: {order}` to its spec"
        )


def operand_positions(launcher: "Launcher") -> list[int]:
    """The arguments of a pass that have a gradient."""
    count, inputs = len(launcher.planner.description.incoming), launcher.planner.signature.inputs
    return [*range(count), *(count + number for number, each in enumerate(inputs) if each.differentiable)]


def no_gradient(launcher: "Launcher", position: int) -> NotImplementedError:
    planner = launcher.planner
    return NotImplementedError(
        f"{planner.signature.name}: `{planner.arguments[position].name}` has no gradient: add `@Diff` to it "
        "in the spec, or detach it"
    )


def no_attribute_gradient(launcher: "Launcher", position: int) -> NotImplementedError:
    signature = launcher.planner.signature
    return NotImplementedError(
        f"{signature.name}: the attr `{signature.attributes[position].name}` has no gradient: make it an "
        "input with `@Diff` in the spec, or detach it"
    )


def _is_zero(vector: Vector) -> bool:
    return all(entry is None for entry in vector)


def _add(left: Vector, right: Vector) -> list[Any]:
    return [a if b is None else b if a is None else a + b for a, b in zip(left, right, strict=True)]


def _split(numbers: Collection[int], count: int) -> tuple[list[int], list[int]]:
    """The numbers below `count`, and the others counted from there."""
    return [each for each in numbers if each < count], [each - count for each in numbers if each >= count]
