"""The part of the CUDA device that needs no GPU: block sizes, grids, arguments and faults.

`cuda.py` completes it with CuPy, and the tests with an emulator.
"""

import ctypes
import os
import struct
import sys
from abc import abstractmethod
from collections.abc import Callable, Collection
from typing import Any, NamedTuple

from .description import Fault
from .device import CLEAR_ENTRY, MERGE_ENTRY, Demand, Device, Job, Launch, Runner, Step

WARP = 32
MOST_LANES = 256  # `most_lanes` in cuda/lanes.h
TILE_SIDE = 64  # `side` in cuda/products.h
STEPS_PER_LANE = 4  # what a short lane loop is unrolled by
REGION_ELEMENTS_PER_BLOCK = 8 * MOST_LANES
REGIONS_SOURCE = '#define ADJGEN_REAL double\n#include "cuda/regions.h"\n'

# `function(blocks, threads, first, second)` queues a kernel with the bytes of its two arguments.
Function = Callable[[int, int, bytes, bytes], None]
# Finds a compiled source's kernel by name.
Module = Callable[[str], Function]


class _Call(NamedTuple):
    """A step with all that is known before the call. A region's kernel takes the workspace, not the pass."""

    function: Function
    blocks: int
    threads: int
    on_region: bool
    second_argument: bytes


class CudaGrid(Device):
    suffix = ".cu"
    processors: int
    threads_per_processor: int
    fewest_lanes = WARP
    # A block takes about ten microseconds over this many operations, which pays for a split's extra launches.
    long_task = 1 << 18

    def __init__(self) -> None:
        self._modules: dict[str, Module] = {}
        self._fault_words: dict[tuple[Fault, ...], ctypes.c_int64] = {}

    @abstractmethod
    def load(self, name: str, source: str) -> Module:
        """Compiles and loads a source."""

    @abstractmethod
    def allocate(self, size: int) -> Any:
        """A byte array of `library` that may be dropped as soon as its kernels are queued."""

    @abstractmethod
    def mapped_word(self) -> ctypes.c_int64:
        """A word of host memory that kernels can write at the same address."""

    def settings(self) -> bool:
        """Whether scatters must keep a fixed order."""
        torch = sys.modules.get("torch")
        return os.environ.get("ADJGEN_DETERMINISTIC", "0") not in ("", "0") or (
            torch is not None and bool(torch.are_deterministic_algorithms_enabled())
        )

    def shares_scatters(self, demand: Demand, target_bytes: int) -> bool:
        return not self.settings()

    def prefers_library(self, rows: int, columns: int, depth: int) -> bool:
        return min(rows, columns) >= TILE_SIDE or depth > TILE_SIDE**2

    def macros(self, demands: Collection[Demand], shares_scatters: bool) -> dict[str, int]:
        # The deterministic mode should not recompile the passes that it does not change.
        return {"ORDERED": 1} if self.settings() and any(each.kernel.scatters for each in demands) else {}

    def lanes(self, demand: Demand) -> int:
        """The largest block whose threads each get a few steps, or at least one if tasks are scarce."""
        if demand.kernel.multiplies:
            return MOST_LANES
        if demand.kernel.reduces_in_loop:
            return WARP
        lanes = MOST_LANES
        while lanes > self.fewest_lanes and self._is_too_wide(demand, lanes):
            lanes //= 2
        return lanes

    def share(self, demand: Demand, most_workers: int) -> Launch:
        lanes = self.lanes(demand)
        # Private copies are cleared and merged at every call. Once each processor has two blocks,
        # more are worth having only while the copies stay well within the budget, and so in cache.
        affordable = max(2 * self.processors, most_workers // 8)
        workers = min(self._resident_blocks(lanes), affordable, most_workers)
        grain = _grain(demand, lanes)
        tile = _divide_up(demand.extent, max(1, workers // demand.groups) * grain) * grain
        tiles = _divide_up(demand.extent, tile)
        tasks = demand.groups * tiles
        return Launch(min(workers, tasks), tasks, tiles, tile, demand.extent)

    def is_underfilled(self, demand: Demand) -> bool:
        tasks = _most_tasks(demand, self.lanes(demand))
        return tasks < self.processors and demand.work > tasks * self.long_task

    def prefers_chunks(self, demand: Demand) -> bool:
        return demand.width < self.processors * WARP and demand.work > demand.width * self.long_task // WARP

    def prepare(self, job: Job) -> Runner:
        calls = [self._call(job, step) for step in job.steps]
        fault_address = self._fault_address(job.faults)

        def run(words: bytes, workspace: int | None) -> None:
            self.raise_pending_fault()
            if workspace is None and job.workspace_bytes:
                allocation = self.allocate(job.workspace_bytes)
                workspace = self.address(allocation)
            workspace_word = struct.pack("Q", workspace or 0)
            instance = workspace_word + struct.pack("Q", fault_address) + words
            for function, blocks, threads, on_region, second_argument in calls:
                function(blocks, threads, workspace_word if on_region else instance, second_argument)

        return run

    def raise_pending_fault(self) -> None:
        """Raises what a finished kernel has reported. It does not wait for any."""
        for faults, word in tuple(self._fault_words.items()):
            if number := word.value:
                word.value = 0
                error, message = faults[number - 1]
                raise error(f"{message} (in an earlier call on {self.name}, whose results are incomplete)")

    def _is_too_wide(self, demand: Demand, lanes: int) -> bool:
        if demand.kernel.tiles_lanes:
            return demand.extent <= lanes // 2 or _most_tasks(demand, lanes) < self.processors
        if _most_tasks(demand, lanes) < self._resident_blocks(lanes):
            return demand.lane_extent <= lanes // 2
        return demand.lane_extent < lanes * STEPS_PER_LANE

    def _resident_blocks(self, lanes: int) -> int:
        # A processor runs out of block slots before it runs out of threads for one-warp blocks.
        return self.processors * max(1, self.threads_per_processor // max(lanes, 2 * WARP))

    def _module(self, name: str, source: str) -> Module:
        if source not in self._modules:
            self._modules[source] = self.load(name, source)
        return self._modules[source]

    def _call(self, job: Job, step: Step) -> _Call:
        if step.entry >= 0:
            function = self._module(job.name, job.source)(f"kernel_{step.entry}")
            return _Call(function, step.launch.workers, step.lanes, False, _pack(step.launch))
        name = {CLEAR_ENTRY: "clear_region", MERGE_ENTRY: "merge_region"}[step.entry]
        function = self._module("the kernels for regions", REGIONS_SOURCE)(name)
        wanted = _divide_up(step.region.elements * step.region.copies, REGION_ELEMENTS_PER_BLOCK)
        blocks = min(wanted, self._resident_blocks(MOST_LANES))
        return _Call(function, blocks, MOST_LANES, True, _pack(step.region))

    def _fault_address(self, faults: tuple[Fault, ...]) -> int:
        if not faults:
            return 0
        if faults not in self._fault_words:
            word = self.mapped_word()
            word.value = 0
            self._fault_words.setdefault(faults, word)
        return ctypes.addressof(self._fault_words[faults])


def _grain(demand: Demand, lanes: int) -> int:
    return lanes if demand.kernel.tiles_lanes else TILE_SIDE if demand.kernel.multiplies else 1


def _most_tasks(demand: Demand, lanes: int) -> int:
    return demand.groups * _divide_up(demand.extent, _grain(demand, lanes))


def _divide_up(count: int, size: int) -> int:
    return -(-count // size)


def _pack(words: tuple[int, ...]) -> bytes:
    return struct.pack(f"{len(words)}q", *words)
