"""The CPU: a worker is an OpenMP thread, and a whole job is one foreign call."""

import ctypes
import struct
import threading
from collections.abc import Collection
from functools import cached_property
from math import gcd
from typing import Any

import numpy

from .compiler import Compiler
from .device import Demand, Device, Job, Launch, Runner
from .layout import Layout, aligned_empty, host_address, host_view

_LANES, _FEW_LANES = 32, 2
_MANY_TASKS = 8  # per worker: an odd one out then costs little
# Workers that share a scatter's target keep waiting for one another, so they copy it while copies are
# small, or few, or take little together.
_SMALL_TARGET_BYTES, _HUGE_TARGET_BYTES, _FREE_COPIES_BYTES = 1 << 20, 64 << 20, 16 << 20
# Walking down a column touches a page for each row, of which the processor remembers only so many.
_MANY_COLUMNS, _TALL_COLUMN_WORK = 256, 500
# Our kernel is quicker than BLAS at a deep product with a small result.
_LARGE_PRODUCT, _SMALL_RESULT = 128**3, 32**2
_POOLED_BYTES = 1 << 30  # a thread keeps no larger workspace
_ADDRESSES = struct.Struct("=QQ")


class _Workspaces(threading.local):
    """Each thread's workspace and its address. Reusing it spares its page faults."""

    def __init__(self) -> None:
        self.grow(0)

    def grow(self, size: int) -> tuple[Any, int]:
        """A new workspace and its address."""
        array = aligned_empty(Layout((size,), (1,), "uint8"), numpy.uint8)
        if size <= _POOLED_BYTES:
            self.pooled = array, host_address(array)
        return array, host_address(array)


class Cpu(Device):
    name = "cpu"
    suffix = ".cpp"
    library = numpy
    outbox_bytes = 1 << 20
    serial_work = 400_000  # about 20 µs, below which waking other threads saves little

    def __init__(self) -> None:
        self._entries: dict[str, Any] = {}
        self._workspaces = _Workspaces()

    @cached_property
    def _compiler(self) -> Compiler:
        return Compiler()

    def address(self, array: Any) -> int:
        return host_address(array)

    def wrap(self, address: int, size: int, owner: object) -> Any:
        return host_view(address, Layout((size,), (1,), "uint8"), owner)

    def settings(self) -> int:
        return int(self._compiler.thread_count())

    def lanes(self, demand: Demand) -> int:
        return _LANES

    def share(self, demand: Demand, most_workers: int) -> Launch:
        workers = min(self._useful_workers(demand), most_workers)
        # The fewest tiles that give each worker the same number of tasks, or many.
        tiles = min(workers // gcd(demand.groups, workers), _divide_up(_MANY_TASKS * workers, demand.groups))
        granule = _LANES if demand.kernel.tiles_lanes else 1
        tile = _divide_up(demand.extent, tiles * granule) * granule
        tiles = _divide_up(demand.extent, tile)
        tasks = demand.groups * tiles
        return Launch(min(workers, tasks), tasks, tiles, tile, demand.extent)

    def is_underfilled(self, demand: Demand) -> bool:
        workers = self._useful_workers(demand)
        launch = self.share(demand, workers)
        busiest = _divide_up(launch.tasks, workers) * min(launch.tile, demand.extent)
        return demand.groups * demand.extent < 0.8 * busiest * workers

    def prefers_chunks(self, demand: Demand) -> bool:
        return demand.work >= self.serial_work and demand.width <= _FEW_LANES * self._useful_workers(demand)

    def prefers_stripes(self, demand: Demand) -> bool:
        is_tall = demand.work >= _TALL_COLUMN_WORK * demand.groups * demand.extent
        return demand.kernel.batched and demand.extent >= _MANY_COLUMNS and is_tall

    def shares_scatters(self, demand: Demand, target_bytes: int) -> bool:
        further_copies = self.share(demand, self.settings()).workers - 1
        if further_copies < 2:
            return further_copies * target_bytes > _HUGE_TARGET_BYTES
        return target_bytes > _SMALL_TARGET_BYTES and further_copies * target_bytes > _FREE_COPIES_BYTES

    def prefers_library(self, rows: int, columns: int, depth: int) -> bool:
        return rows * columns > _SMALL_RESULT and rows * columns * depth >= _LARGE_PRODUCT

    def macros(self, demands: Collection[Demand], shares_scatters: bool) -> dict[str, int]:
        return {"SHARED_SCATTERS": 1} if shares_scatters else {}

    def prepare(self, job: Job) -> Runner:
        if job.source not in self._entries:
            self._entries[job.source] = entry = self._compiler.load(job.source, job.name).run
            entry.restype = None
        entry, workspaces = self._entries[job.source], self._workspaces
        numbers = [number for step in job.steps for number in (step.entry, *step.launch, *step.region)]
        steps, count = struct.pack(f"={len(numbers)}q", *numbers), ctypes.c_int64(len(job.steps))
        no_addresses = _ADDRESSES.pack(0, 0)

        def run_bare(words: bytes, workspace: int | None) -> None:
            entry(no_addresses + words, steps, count)

        def run(words: bytes, workspace: int | None) -> None:
            if workspace is None:
                held, workspace = workspaces.pooled
                if len(held) < job.workspace_bytes:
                    held, workspace = workspaces.grow(job.workspace_bytes)
            fault = ctypes.c_int64()
            entry(_ADDRESSES.pack(workspace, ctypes.addressof(fault)) + words, steps, count)
            if fault.value:
                error, message = job.faults[fault.value - 1]
                raise error(message)

        return run if job.workspace_bytes or job.faults else run_bare

    def _useful_workers(self, demand: Demand) -> int:
        return max(1, min(self.settings(), 2 * demand.work // self.serial_work))


def _divide_up(amount: int, divisor: int) -> int:
    return -(-amount // divisor)
