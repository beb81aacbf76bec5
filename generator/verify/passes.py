"""The expected result of each pass of an op.

`bwd` is the gradient of the scalar S(d_y, x) = Σ d_y · f(x). The next pass is the gradient of
Σ d_d_x · ∂S/∂x, and that sum is dS(d_y, x + t·d_d_x)/dt at t = 0. So every further pass moves some
arguments along its incoming gradients, differentiates once more by the step t, and takes one gradient.
"""

import contextlib
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import numpy as np
import sympy
from numpy.typing import NDArray

from .binding import as_values, expand
from .expansion import Values
from .reading import Op
from .symbols import Variable, share, value_of, variable

Numbers: TypeAlias = NDArray[Any]


@dataclass(frozen=True)
class Case:
    """The arguments of a forward call. What is missing from either mapping takes its default."""

    inputs: Mapping[str, Numbers]
    attrs: Mapping[str, Any] = field(default_factory=dict)


def pass_names(op: Op) -> list[str]:
    if not op.differentiable or op.order == 0:
        return ["op"]
    return ["op", *("_".join(["bwd"] * order) for order in range(1, op.order + 1)), "jvp"]


def incoming_layout(op: Op, name: str) -> list[list[str]]:
    """The input or output that each incoming gradient of a pass is shaped like, one list per order.

    The list for the highest order comes first, as in the pass's signature.
    """
    if name == "jvp":
        return [op.differentiable]
    layout: list[list[str]] = []
    results, arguments = list(op.outputs), op.differentiable
    for _ in range(name.count("bwd")):
        layout.insert(0, results)
        results, arguments = arguments, results + arguments
    return layout


@contextlib.contextmanager
def deep_recursion() -> Iterator[None]:
    """Expanding and differentiating both recurse, by some ten frames for each step of a recurrence."""
    limit = sys.getrecursionlimit()
    sys.setrecursionlimit(max(limit, 10_000))
    try:
        yield
    finally:
        sys.setrecursionlimit(limit)


@deep_recursion()
def expected(op: Op, name: str, case: Case, incoming: Sequence[Numbers | None] = ()) -> list[Numbers | None]:
    """What the pass `name` returns, in float64, when `incoming` are its leading positional arguments.

    An incoming `None` stands for zeros. The gradient of an omitted input is `None`.
    """
    constants = {key: as_values(array) for key, array in case.inputs.items() if key not in op.differentiable}

    def outputs_at(arguments: Sequence[Values | None]) -> list[Values]:
        named = zip(op.differentiable, arguments[len(arguments) - len(op.differentiable) :], strict=True)
        return expand(op, constants | {key: array for key, array in named if array is not None}, case.attrs)

    arguments = [_variables(array) for array in (*incoming, *map(case.inputs.get, op.differentiable))]
    if name == "op":
        return [_evaluate(output) for output in outputs_at(arguments)]
    counts = [len(group) for group in incoming_layout(op, name)]
    if name == "jvp":
        step = variable(0)
        moved = _move(arguments[counts[0] :], arguments[: counts[0]], step)
        return [_evaluate(_map(lambda element: element.diff(step), output)) for output in outputs_at(moved)]

    differentiated = arguments[counts[0] :]
    steps = [variable(0) for _ in counts[:-1]]
    for count, step in zip(counts, steps, strict=False):
        arguments = _move(arguments[count:], arguments[:count], step)
    pairs = zip(arguments, outputs_at(arguments), strict=False)
    scalar = share(
        sympy.Add(
            *(term for weight, output in pairs if weight is not None for term in np.ravel(weight * output))
        )
    )
    for step in steps:
        scalar = scalar.diff(step)
    return [None if array is None else _evaluate(_map(scalar.diff, array)) for array in differentiated]


def _move(
    arguments: Sequence[Values | None], directions: Sequence[Values | None], step: Variable
) -> list[Values | None]:
    """Moves the last of `arguments` along `directions`."""
    padded = [None] * (len(arguments) - len(directions)) + list(directions)
    return [
        array
        if array is None or direction is None
        else _map(lambda start, slope: share(start + step * slope), array, direction)
        for array, direction in zip(arguments, padded, strict=True)
    ]


def _map(function: Callable[..., Any], *arrays: Values) -> Values:
    results = np.empty(arrays[0].shape, object)
    for index in np.ndindex(results.shape):
        results[index] = function(*(array[index] for array in arrays))
    return results


def _variables(array: Numbers | None) -> Values | None:
    return None if array is None else _map(variable, np.asarray(array, float))


def _evaluate(array: Values) -> Numbers:
    return _map(lambda element: float(value_of(element)), array).astype(float)
