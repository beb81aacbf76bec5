"""Keeps each temporary inside the innermost loop that holds its statement and all its readers."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from ..errors import UnsupportedError
from ..ir.nodes import Argument, Array, Combine, Load
from .fusion import Nest, placed
from .mapping import KernelNest
from .places import Layout
from .statements import Alarm, Statement

Role = Literal["shared", "scratch", "lane_scratch", "partial", "scattered"]


@dataclass(frozen=True)
class Buffer:
    """A temporary in memory. The runtime's `Buffer` describes the roles."""

    layout: Layout
    role: Role
    kernel: int
    combine: Combine | None  # None if each element is written once
    absorbed: bool = False  # its terms go into a column that is read as another array

    @property
    def is_cleared_by_kernel(self) -> bool:
        """The launcher clears those that cross tasks."""
        return bool(self.combine) and self.role not in ("partial", "scattered") and not self.absorbed

    @property
    def element(self) -> str:
        return "i64" if self.layout.array.kind != "real" else "double" if self.combine else "real"


@dataclass(frozen=True)
class Site:
    statement: Statement
    kernel: int
    path: tuple[Nest, ...]


def reduced_in_registers(statement: Statement, path: Sequence[Nest], blocks: Sequence[Nest]) -> int:
    """How many of the innermost loops only add to one element, which a register can hold meanwhile."""
    kept = frozenset().union(*(subscript.free for subscript in statement.subscripts))
    count = 0
    for nest in reversed(
        path[max(len(blocks) - 1, 0) :] if statement.combine and not statement.product else ()
    ):
        if nest.index in kept:
            break
        count += 1
    return count


def allocate(kernels: Sequence[KernelNest], orders: Mapping[Array, Sequence[int]]) -> dict[Array, Buffer]:
    """The buffers. A temporary that is not among them is a register. `orders` fixes some arrays' axes."""
    sites = [Site(each, number, path) for number, k in enumerate(kernels) for each, path in placed(k.body)]
    readers: dict[Array, list[tuple[Site, Load]]] = defaultdict(list)
    for site in sites:
        for load in site.statement.loads:
            readers[load.array].append((site, load))
    buffers = {
        array: _buffer(site, readers[array], kernels[site.kernel].blocks, orders.get(array))
        for site in sites
        if not isinstance(array := site.statement.target, Argument | Alarm)
    }
    return {array: buffer for array, buffer in buffers.items() if buffer}


def _buffer(
    site: Site, readers: list[tuple[Site, Load]], blocks: list[Nest], order: Sequence[int] | None
) -> Buffer | None:
    statement, array = site.statement, site.statement.target
    scope: list[Nest] = []
    for depth, nest in enumerate(site.path):
        axis = statement.axis_of(nest.index)
        if axis is None or any(
            reader.path[depth : depth + 1] != (nest,) or load.subscripts[axis] is not nest.index
            for reader, load in readers
        ):
            break
        scope.append(nest)
    fixed = [nest.index for nest in scope if not nest.by_strips]
    axes = [axis for axis, index in enumerate(array.indices) if index not in fixed]
    strips = {axis: nest.strip for nest in scope if (axis := statement.axis_of(nest.index)) in axes}
    if not axes and all(reader.kernel == site.kernel for reader, _ in readers):
        return None
    if any(array.indices[axis].is_ragged for axis in axes):
        raise UnsupportedError(
            f"`{array.name}` would have to be stored along a range whose length data decides"
        )

    outer = site.path[: len(site.path) - reduced_in_registers(statement, site.path, blocks)]
    crosses = any(statement.axis_of(nest.index) is None for nest in blocks)
    combines = crosses or any(statement.axis_of(nest.index) is None for nest in outer)
    per_lane = any(nest.lanes for nest in scope)
    role: Role = "lane_scratch" if per_lane else "scratch" if scope else "shared"
    if crosses:
        role = "scattered" if statement.is_scatter else "partial"
    axes = [axis for axis in order if axis in axes] if order else _lanes_last(axes, site, readers)
    layout = Layout.dense(array, axes, strips=strips, per_lane=per_lane)
    return Buffer(layout, role, site.kernel, statement.combine if combines else None)


def _lanes_last(axes: list[int], site: Site, readers: list[tuple[Site, Load]]) -> list[int]:
    """Orders the axes like the loops of the busiest access, but with its lanes on the fastest."""
    accesses = [(site, site.statement.subscripts), *((reader, load.subscripts) for reader, load in readers)]
    busiest, subscripts = max(accesses, key=lambda access: len(access[0].path))

    def speed(axis: int) -> tuple[bool, int]:
        loops = enumerate(busiest.path)
        return max(
            ((n.lanes, depth) for depth, n in loops if n.index in subscripts[axis].free), default=(False, -1)
        )

    return sorted(axes, key=speed)
