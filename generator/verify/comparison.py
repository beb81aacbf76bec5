"""Runs a pass of a generated op and compares it with the reference."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from .cases import draw_incoming
from .passes import Case, Numbers, expected
from .reading import Op

# Relative to the largest entry of a result, or to 1 if that is more: a result that cancels to zero
# still carries the rounding of its terms, and a case's inputs are of size 1.
TOLERANCES = {"float64": 1e-12, "float32": 5e-5}


class MismatchError(AssertionError):
    """A generated pass disagrees with the reference."""


@dataclass(frozen=True)
class Expectation:
    """One call of one pass with its right results. It can be checked against any number of builds."""

    op: Op
    name: str
    case: Case
    incoming: Sequence[Numbers | None]
    results: Sequence[Numbers | None]

    def check(self, generated: Any, dtype: DTypeLike = np.float64) -> None:
        """Raises `MismatchError` unless `generated`, an op on NumPy arrays, gives these results."""

        def cast(array: Numbers | None) -> Numbers | None:
            return array.astype(dtype) if array is not None and array.dtype.kind == "f" else array

        function = generated if self.name == "op" else getattr(generated, self.name)
        arguments = [*self.incoming, *map(self.case.inputs.get, self.op.inputs)]
        returned = function(*map(cast, arguments), **self.case.attrs)
        results = returned if isinstance(returned, tuple) else (returned,)
        where = f"{self.op.name}.{self.name}"
        if len(results) != len(self.results):
            raise MismatchError(f"{where} returned {len(results)} results, not {len(self.results)}")
        labels = getattr(returned, "_fields", None) or [f"result {place}" for place in range(len(results))]
        faults = [
            f"{label} {fault}"
            for label, result, right in zip(labels, results, self.results, strict=True)
            if (fault := _fault(result, right, np.dtype(dtype)))
        ]
        if faults:
            shapes = {name: array.shape for name, array in self.case.inputs.items()}
            raise MismatchError("\n  ".join([f"{where} with {shapes} and {self.case.attrs}:", *faults]))


def expect(op: Op, name: str, case: Case, seed: int = 0) -> Expectation:
    """What the pass `name` must return for `case` and random incoming gradients."""
    incoming = draw_incoming(op, name, case, seed)
    return Expectation(op, name, case, incoming, expected(op, name, case, incoming))


def _fault(result: Numbers | None, right: Numbers | None, dtype: np.dtype[Any]) -> str | None:
    if result is None or right is None:
        return None if result is right else f"should {'' if right is None else 'not '}be None"
    if (result.shape, result.dtype) != (right.shape, dtype):
        return f"is {result.dtype}{list(result.shape)}, not {dtype}{list(right.shape)}"
    scale = np.abs(right[np.isfinite(right)]).max(initial=1)
    wrong = ~np.isclose(result, right, rtol=0, atol=TOLERANCES[dtype.name] * scale, equal_nan=True)
    if not wrong.any():
        return None
    index = tuple(np.argwhere(wrong)[0].tolist())
    return (
        f"has {result[index]} for {right[index]} at {list(index)} ({wrong.sum()} of {wrong.size} are wrong)"
    )
