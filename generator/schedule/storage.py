"""Keeps each temporary inside the innermost loop that holds its statement and all its readers."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from ..errors import UnsupportedError
from ..ir.algebra import call, integer, multiply
from ..ir.nodes import Argument, Array, Combine, Load
from .dependence import Dependence
from .fusion import Nest, placed
from .mapping import KernelNest
from .places import Layout, Ring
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
        return "i64" if self.layout.array.kind == "int" else "double" if self.combine else "real"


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
    writers: dict[Array, list[Site]] = defaultdict(list)
    for site in sites:
        if not isinstance(site.statement.target, Argument | Alarm):
            writers[site.statement.target].append(site)
    buffers = {
        array: _buffer(each, readers[array], kernels[each[0].kernel].blocks, orders.get(array))
        for array, each in writers.items()
    }
    return {array: buffer for array, buffer in buffers.items() if buffer}


def _buffer(
    writers: list[Site], readers: list[tuple[Site, Load]], blocks: list[Nest], order: Sequence[int] | None
) -> Buffer | None:
    """Any writers after the first are its replays."""
    site = writers[0]
    statement, array = site.statement, site.statement.target
    scope: list[Nest] = []
    for depth, nest in enumerate(site.path):
        axis = statement.axis_of(nest.index)
        if axis is None or any(load.subscripts[axis] is not nest.index for _, load in readers):
            break
        if any(
            each.path[depth : depth + 1] != (nest,) for each in (*writers, *(each for each, _ in readers))
        ):
            break
        scope.append(nest)
    fixed = [nest.index for nest in scope if not nest.by_strips]
    axes = [axis for axis, index in enumerate(array.indices) if index not in fixed]
    strips = {axis: n.strip for n in scope if n.strip and (axis := statement.axis_of(n.index)) in axes}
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
    ring = _ring(writers, readers, len(scope))
    if ring:
        axes.sort(key=lambda axis: axis != ring.axis)
    layout = Layout.dense(array, axes, strips=strips, ring=ring, per_lane=per_lane)
    return Buffer(layout, role, site.kernel, statement.combine if combines else None)


def _ring(writers: list[Site], readers: list[tuple[Site, Load]], depth: int) -> Ring | None:
    """If the loop at that depth is a sweep, and each reader is in a writer's and only a few steps away."""
    statement, path = writers[0].statement, writers[0].path
    if depth == len(path) or not path[depth].direction:
        return None
    time, sweep = path[depth].index, statement.sweep
    distances = [Dependence(statement, load).distance(time) for _, load in readers]
    everyone = [*writers, *(reader for reader, _ in readers)]
    if (axis := statement.axis_of(time)) is None or None in distances:
        return None
    if any(each.statement.product and time in each.statement.product.indices for each in everyone):
        return None
    sweeps = {each.path[: depth + 1] for each in writers}
    if any(each.path[: depth + 1] not in sweeps for each in everyone):
        return None
    behind, ahead = (max(0, *(side * (each or 0) for each in distances)) for side in (-1, 1))
    if len(writers) > 1:
        assert sweep and sweep.chunk_bits
        chunk = call("shift_left", integer(1), sweep.chunk_bits)
        # The first sweep may take longer strips than chunks, which only its own loop can keep up with.
        own = [each for each in everyone if each.path[depth] is path[depth]]
        if path[depth].strip not in (None, chunk) and len({each.path[: depth + 2] for each in own}) > 1:
            return None
        return Ring(axis, chunk, sweep.chunk_bits, behind, ahead)
    length = integer(1 << (behind + ahead).bit_length())
    if (strip := path[depth].strip) and len({each.path[: depth + 2] for each in everyone}) > 1:
        return Ring(axis, multiply(integer(2), call("maximum", strip, length)))
    return Ring(axis, length)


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
