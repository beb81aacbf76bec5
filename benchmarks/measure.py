"""Measures one case: each pass is compiled, checked and only then timed."""

import time
from dataclasses import dataclass

import torch

from benchmarks import contenders, memory
from benchmarks.case import Array, Case
from benchmarks.comparison import OUR_TOLERANCE, PEER_TOLERANCE, compare
from benchmarks.libraries import to_numpy
from benchmarks.problem import PASSES, Problem, as_tuple
from benchmarks.results import OURS, PassResult
from benchmarks.timing import Call, median_seconds, other_processes_seconds


@dataclass(frozen=True)
class Plan:
    device: str
    interface: str
    peers: tuple[str, ...]
    rounds: int
    with_memory: bool = False


def measure_case(case: Case, size: int, plan: Plan) -> dict[str, PassResult]:
    problem = Problem(case, size, plan.device)
    return {pass_name: measure_pass(problem, pass_name, plan) for pass_name in PASSES}


def measure_pass(problem: Problem, pass_name: str, plan: Plan) -> PassResult:
    label = f"{problem.case.name}.{pass_name}"
    expected = reference(problem, pass_name, plan.device)
    bytes_read = sum(array.nbytes for array in problem.arguments[pass_name])
    bytes_written = sum(4 * array.size for array in expected)
    result = PassResult(bytes_read + bytes_written)

    calls = {OURS: contenders.ours(problem, pass_name, plan.device, plan.interface)}
    result.errors[OURS] = compare(f"{label}, {OURS}", results_of(calls[OURS]), expected, OUR_TOLERANCE)
    for peer in plan.peers:
        if peer in problem.case.skip:
            continue
        try:
            call = contenders.PEERS[peer](problem, pass_name, plan.device)
            results = results_of(call)
        except RuntimeError as error:  # No back end for the device, no compiler, or too little memory.
            result.unavailable[peer] = f"{type(error).__name__}: {error}".splitlines()[0]
        else:
            result.errors[peer] = compare(f"{label}, {peer}", results, expected, PEER_TOLERANCE)
            calls[peer] = call

    start, others_start = time.perf_counter(), other_processes_seconds()
    result.seconds = median_seconds(calls, plan.device, plan.rounds)
    result.other_load = (other_processes_seconds() - others_start) / (time.perf_counter() - start)
    if plan.with_memory:
        result.extra_bytes = {
            name: max(0, memory.peak_bytes(call) - bytes_written) for name, call in calls.items()
        }
    return result


def reference(problem: Problem, pass_name: str, device: str) -> list[Array]:
    """Eager mode in float64, so that a difference is the fault of the contender."""
    try:
        return results_of(contenders.eager(problem, pass_name, device, torch.float64))
    except torch.OutOfMemoryError:
        pass  # Retrying in this block would keep the failed attempt's arrays alive.
    return results_of(contenders.eager(problem, pass_name, "cpu", torch.float64))


def results_of(call: Call) -> list[Array]:
    results = [to_numpy(array) for array in as_tuple(call.run())]
    # PyTorch keeps the GPU memory that it has freed, where the other contenders cannot get at it.
    torch.cuda.empty_cache()
    return results
