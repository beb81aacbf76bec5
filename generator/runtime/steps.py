"""Shares out a schedule's kernels at one call's sizes, and lays out their buffers in one workspace."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Set
from itertools import accumulate
from math import prod
from typing import Any

from .batching import Batching
from .binding import evaluate
from .description import Buffer, Kernel, Schedule
from .device import CLEAR_ENTRY, MERGE_ENTRY, Demand, Device, Launch, Region, Step
from .layout import ALIGNMENT

_COMBINES = ("add", "multiply", "max", "min")
_PARTIAL_BYTES = 8


def is_needed(part: Kernel | Buffer, wanted: Set[str]) -> bool:
    return bool(wanted) and not (part.wanted_by and wanted.isdisjoint(part.wanted_by))


def has_lanes_on_batch(schedule: Schedule, values: Mapping[str, Any], wanted: Set[str]) -> bool:
    return any(
        kernel.batched and kernel.tiles_lanes and not evaluate(kernel.blocks, values)
        for kernel in schedule.kernels
        if is_needed(kernel, wanted)
    )


def find_demands(
    schedule: Schedule, values: Mapping[str, Any], wanted: Set[str], batching: Batching
) -> dict[int, Demand]:
    """The kernels that have something to do, by number."""
    demands = {}
    for number, kernel in enumerate(schedule.kernels):
        if not is_needed(kernel, wanted):
            continue
        batch = (*batching.outer, batching.inner) if kernel.batched else (1,)
        extents = (*batch, *evaluate(kernel.blocks, values))
        if min(extents) > 0:
            lane_extent, work = (max(0, int(evaluate(f, values))) for f in (kernel.lane_extent, kernel.work))
            groups = prod(extents[:-1])
            demands[number] = Demand(kernel, groups, extents[-1], lane_extent, work)
    return demands


class Steps:
    """`steps` in order, the workspace's size, and in `places` the fields of each buffer."""

    def __init__(
        self,
        schedule: Schedule,
        demands: Mapping[int, Demand],
        values: Mapping[str, Any],
        wanted: Set[str],
        real_bytes: int,
        device: Device,
    ) -> None:
        self.steps: list[Step] = []
        self.workspace_bytes = 0
        self.places = dict.fromkeys(schedule.buffers, (0, 0, 0))
        self._values, self._real_bytes, self._device = values, real_bytes, device

        needed = [buffer for buffer in schedule.buffers if is_needed(buffer, wanted)]
        targets: Counter[int] = Counter()
        for buffer in (
            buffer for buffer in needed if buffer.role == "scattered" and buffer.kernel in demands
        ):
            targets[buffer.kernel] += self._bytes(buffer, lanes=0)
        self.shares_scatters = any(device.shares_scatters(demands[n], size) for n, size in targets.items())

        owned: dict[int, list[Buffer]] = defaultdict(list)
        for buffer in needed:
            if buffer.role == "shared":
                self._reserve([buffer], lanes=0, workers=1)
            else:
                owned[buffer.kernel].append(buffer)
        for number in range(len(schedule.kernels)):
            self._add_kernel(number, demands.get(number), owned[number])

    def most_workers(self) -> int:
        return max([1, *(step.launch.workers for step in self.steps)])

    def _add_kernel(self, number: int, demand: Demand | None, buffers: list[Buffer]) -> None:
        launch, lanes = Launch(workers=1), 0
        if demand:
            lanes = self._device.lanes(demand)
            worker_bytes = sum(self._bytes(buffer, lanes) for buffer in buffers if self._is_private(buffer))
            launch = self._device.share(demand, max(1, self._device.copies_budget // max(1, worker_bytes)))
            if self.shares_scatters and any(buffer.role == "scattered" for buffer in buffers):
                launch = launch._replace(
                    outboxes=self.workspace_bytes, outbox_bytes=self._device.outbox_bytes
                )
                self.workspace_bytes += launch.workers * launch.outbox_bytes

        runs: dict[tuple[str, str, str], list[Buffer]] = defaultdict(list)
        for buffer in buffers:
            runs[buffer.role, buffer.element, buffer.combine].append(buffer)
        regions = []
        for (role, element, combine), run in runs.items():
            offset, size, copies = self._reserve(run, lanes, launch.workers)
            if size and role in ("partial", "scattered"):
                elements = size // _PARTIAL_BYTES
                regions.append(
                    Region(offset, elements, copies, elements, _COMBINES.index(combine), element == "i64")
                )

        self.steps += [Step(CLEAR_ENTRY, launch, region) for region in regions]
        if demand:
            self.steps.append(Step(number, launch, lanes=lanes))
        self.steps += [Step(MERGE_ENTRY, launch, region) for region in regions if region.copies > 1]

    def _reserve(self, run: list[Buffer], lanes: int, workers: int) -> tuple[int, int, int]:
        """Puts like buffers side by side, per worker. Returns the offset, size and number of the copies."""
        start, is_private = self.workspace_bytes, self._is_private(run[0])
        sizes = [self._bytes(buffer, lanes) for buffer in run]
        worker_step = sum(sizes) // self._item_size(run[0]) if is_private else 0
        for buffer, size, offset in zip(run, sizes, accumulate(sizes, initial=start), strict=False):
            self.places[buffer] = offset, worker_step, size // self._item_size(buffer)
        copies = workers if is_private else 1
        self.workspace_bytes += sum(sizes) * copies
        return start, sum(sizes), copies

    def _is_private(self, buffer: Buffer) -> bool:
        return buffer.role != "shared" and not (buffer.role == "scattered" and self.shares_scatters)

    def _item_size(self, buffer: Buffer) -> int:
        return self._real_bytes if buffer.element == "real" else _PARTIAL_BYTES

    def _bytes(self, buffer: Buffer, lanes: int) -> int:
        """The size of one copy, in whole cache lines so that workers share none."""
        elements = max(0, int(evaluate(buffer.elements, self._values)))
        size = elements * self._item_size(buffer) * (lanes if buffer.role == "lane_scratch" else 1)
        return size + -size % ALIGNMENT
