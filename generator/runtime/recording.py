"""Where a call finds the open tapes. Every copy of this runtime shares them, so any tape serves any op."""

import sys
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from typing import Any

Linear = Callable[[Sequence[Any]], Sequence[Any]]

# The tapes that are recording in this thread, outermost first.
OPEN_TAPES: ContextVar[tuple[Any, ...]] = vars(sys).setdefault(
    "_adjgen_open_tapes", ContextVar("open_tapes", default=())
)


def is_recorded(array: Any) -> bool:
    """Whether this is a tape's result. Each copy of the runtime has its own class of those."""
    return hasattr(type(array), "_recorded_value")


def needs_tape(arrays: Sequence[Any]) -> bool:
    """Whether a call on these arrays must go through `linear`, or another of a tape's methods."""
    # PyTorch and JAX follow their own arrays. Dynamo can trace this test, but not a context variable.
    if any(hasattr(array, "requires_grad") or hasattr(array, "aval") for array in arrays):
        return False
    return bool(OPEN_TAPES.get()) or any(map(is_recorded, arrays))


def linear(function: Linear, adjoint: Linear, arrays: Sequence[Any]) -> Sequence[Any]:
    """`function(arrays)`, recorded on the open tapes to any order.

    Both functions get plain arrays while no tape records, and their results may alias those. `adjoint` takes
    a gradient per result, never None. It returns one per array, or None for an array that gives only a shape.
    """
    if tapes := OPEN_TAPES.get():
        return tapes[-1].record_linear(function, adjoint, arrays)  # type: ignore[no-any-return]
    return function(plain(arrays))


def plain(arrays: Sequence[Any]) -> tuple[Any, ...]:
    """The values of tapes' results, which refuse while their tape is open, and other arrays as they are."""
    return tuple([array.released() if is_recorded(array) else array for array in arrays])
