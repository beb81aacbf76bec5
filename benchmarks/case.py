"""What a benchmark case consists of."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy
from numpy.typing import NDArray

LIBRARY_SPECS = Path(__file__).parent.parent / "specs"
BENCHMARK_SPECS = Path(__file__).parent / "specs"

Array = Any  # Of NumPy, PyTorch or JAX.
Formula = Callable[..., Any]


class Draw:
    """Random arrays that are the same in every run."""

    def __init__(self) -> None:
        self.generator = numpy.random.default_rng(0)

    def normal(self, *shape: int) -> NDArray[numpy.float32]:
        return self.generator.standard_normal(shape, dtype=numpy.float32)

    def uniform(self, low: float, high: float, *shape: int) -> NDArray[numpy.float32]:
        return numpy.asarray(self.generator.uniform(low, high, shape), dtype=numpy.float32)

    def integers(self, stop: int, *shape: int) -> NDArray[numpy.int64]:
        return self.generator.integers(stop, size=shape)


def rounded(array: NDArray[numpy.float32], bits: int) -> NDArray[numpy.float32]:
    """Rounded down to a multiple of 2**-bits.

    Short sums and products of such numbers are exact, so float32 and the reference take the same side
    of a kink.
    """
    return numpy.floor(array * 2**bits) / 2**bits


@dataclass(frozen=True)
class Case:
    """An op, its arguments, and the same op as a user of PyTorch or JAX would write it."""

    name: str
    spec: Path
    # The extent that `--scale` multiplies. The work is linear in it.
    size: int
    # From a `Draw` and the size, the op's arguments by name: arrays in the spec's order, then any attrs.
    arguments: Callable[[Draw, int], dict[str, Any]]
    # Takes a `Namespace`, the arrays, and then the attrs and `tables` by keyword.
    formula: Formula | None = None
    # These replace `formula` where a library has a better way of its own, and take no namespace.
    torch: Formula | None = None
    jax: Formula | None = None
    # This replaces `torch` in `bwd_bwd`, where the quickest built-in has no second derivative.
    torch_second_order: Formula | None = None
    # The op's name in the spec, if it is not the case's.
    op: str | None = None
    # The float inputs that are not `@Diff`.
    without_gradient: tuple[str, ...] = ()
    # Constants that the peers keep on the device, as a module keeps its buffers.
    tables: Mapping[str, Array] = field(default_factory=dict)
    # By name, how to turn an integer input into the form that the peers prefer. This is not timed.
    for_peers: Mapping[str, Callable[[Array], Array]] = field(default_factory=dict)
    # Peers that do not take part.
    skip: tuple[str, ...] = ()
