"""Random arguments for a call of any size. The formula says what an index array may hold."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy
from numpy.random import Generator

from ..errors import UnsupportedError
from ..ir.linear import Linear
from ..ir.nodes import Argument, Index, Load, Node, is_call, states_below, walk
from ..ir.program import Hints
from ..runtime.binding import Shape
from .workload import Workload

# For an integer that indexes nothing.
_SMALL_INTEGERS = 8


def hinted(hints: Hints, array: Argument, shape: Shape, random: Generator) -> Any:
    """Floats are exact in float32, and so the same in either precision."""
    if array.name in hints.arrays:
        values = numpy.broadcast_to(hints.arrays[array.name], shape)
    elif array.kind == "real":
        values = random.uniform(*hints.ranges[array.name], shape)
    else:
        low, high = map(int, hints.ranges[array.name])
        values = random.integers(low, high, shape, endpoint=True)
    if array.kind == "real":
        return numpy.array(values, numpy.float32).astype(float)
    return numpy.array(values, numpy.int64 if array.kind == "int" else bool)


def draw_inputs(workload: Workload, floats: tuple[float, float], dtype: str) -> list[Any]:
    op, random = workload.version(), numpy.random.default_rng(0)
    nodes = list(walk([*op.forward.roots, *(state.body for state in states_below(op.forward.roots))]))
    limits: dict[Node, list[int]] = defaultdict(list)
    for subscript, extent in _bounded(nodes):
        line = Linear.of(subscript)
        for term, step in line.terms.items():
            if isinstance(term, Load) and step > 0:
                with suppress(UnsupportedError):  # if data decides the extent
                    limits[term.array].append(
                        -(-(workload.value(extent) - max(int(line.constant), 0)) // int(step))
                    )
    inputs = []
    for array in op.forward.inputs:
        shape = workload.shapes[array.name]
        limit = max(min(limits[array], default=_SMALL_INTEGERS), 1)
        if array.name in op.hints.inputs:
            values = hinted(op.hints, array, shape, random)
        elif array.kind == "real":
            values = random.uniform(*floats, shape)
        elif array.kind == "bool":
            values = random.random(shape) < 0.5
        elif shape and _holds_offsets(array, nodes):
            values = numpy.sort(random.integers(0, limit, shape, endpoint=True))
        else:
            values = random.integers(0, limit, shape)
        inputs.append(numpy.asarray(values, dtype if array.kind == "real" else None))
    return inputs


def _bounded(nodes: list[Node]) -> Iterator[tuple[Node, Node]]:
    """Integers with the extents that they should stay below."""
    for node in nodes:
        if isinstance(node, Load):
            yield from zip(node.subscripts, (index.extent for index in node.array.indices), strict=True)
        elif is_call(node, "equal"):
            for one, other in (node.operands, node.operands[::-1]):
                if isinstance(other, Index):
                    yield one, other.extent


def _holds_offsets(array: Argument, nodes: list[Node]) -> bool:
    """Whether the difference of two of its entries is taken, as for the length of a range."""
    differences = (
        Linear.of(node).terms for node in nodes if is_call(node, "subtract") and node.kind == "int"
    )
    return any(
        sorted(step for term, step in terms.items() if isinstance(term, Load) and term.array is array)
        == [-1, 1]
        for terms in differences
    )
