"""Timing that holds up on a busy machine."""

import gc
import math
import os
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

import torch

from benchmarks.libraries import Torch

# A sample is a run of calls and one wait. It lasts long enough to hide the cost of the clock and the wait.
SAMPLE_SECONDS = {"cpu": 1e-4, "cuda": 2e-3}
TURN_SECONDS = 0.04
# Longer than a scheduler tick, which is how often other threads' processor time is counted.
IDLE_CHECK_SECONDS = 0.012
IDLE_CHECKS = 40
# Far more than a cache holds.
COPY_BYTES = 2**28
PROCESSOR_STATISTICS = Path("/proc/stat")


@dataclass(frozen=True)
class Call:
    """A function bound to its arguments, and the way to wait for its results."""

    run: partial[Any]
    wait: Callable[[object], None]

    def seconds(self, repeats: int = 1) -> float:
        """The mean time of a run of calls, each of which can reuse the memory of the last one's results."""
        run = self.run
        start = time.perf_counter()
        for _ in range(repeats - 1):
            run()
        self.wait(run())
        return (time.perf_counter() - start) / repeats


def median_seconds(calls: Mapping[str, Call], device: str, rounds: int) -> dict[str, float]:
    """Time calls that are already compiled. They take turns, so that a busy spell hits all of them."""
    turns: dict[str, list[float]] = {name: [] for name in calls}
    gc.disable()
    try:
        for _ in range(rounds):
            for name, call in calls.items():
                wait_until_idle()
                turns[name].append(take_turn(call, SAMPLE_SECONDS[device]))
    finally:
        gc.enable()
    return {name: median(times) for name, times in turns.items()}


def take_turn(call: Call, sample_seconds: float) -> float:
    # The first call wakes the threads and fills the caches, which only a slow call does not notice.
    first = call.seconds()
    if first > 2 * TURN_SECONDS:
        return first
    deadline = time.perf_counter() + TURN_SECONDS
    samples = [call.seconds()]
    repeats = math.ceil(sample_seconds / samples[0])
    while time.perf_counter() < deadline:
        samples.append(call.seconds(repeats))
    return median(samples)


def wait_until_idle() -> None:
    """A library's threads spin for a while after its last call, on the cores that the next one needs."""
    for _ in range(IDLE_CHECKS):
        before = time.process_time()
        time.sleep(IDLE_CHECK_SECONDS)
        if time.process_time() - before < IDLE_CHECK_SECONDS / 10:
            return


def other_processes_seconds() -> float:
    """The processor time that everything but this process has used, where the system tells."""
    if not PROCESSOR_STATISTICS.exists():
        return 0
    _, user, niced, system, *_ = PROCESSOR_STATISTICS.read_text().split()
    return (int(user) + int(niced) + int(system)) / os.sysconf("SC_CLK_TCK") - time.process_time()


def copy_bandwidth(device: str, rounds: int) -> float:
    """Bytes read plus bytes written per second, by a threaded copy."""
    source = torch.ones(COPY_BYTES // 4, dtype=torch.float32, device=device)
    copy = Call(partial(source.clone().copy_, source), Torch(device).wait)
    return 2 * COPY_BYTES / median_seconds({"copy": copy}, device, rounds)["copy"]
