"""What each kernel of a pass does, by the scheduler's own estimates."""

from collections.abc import Iterable
from typing import NamedTuple

from ..ir.nodes import Argument, Array
from ..ir.program import Program
from ..runtime.elements import storage
from ..schedule import schedule_pass
from ..schedule.estimates import work
from .workload import Workload


class KernelCost(NamedTuple):
    """`bytes` counts once each array that it touches, but for those that belong to one worker."""

    reads: list[str]
    writes: list[str]
    bytes: int
    operations: int


class Costs(NamedTuple):
    """`least_bytes` is for reading each argument that the pass uses once, and writing each result."""

    kernels: list[KernelCost]
    least_bytes: int


def pass_costs(workload: Workload, program: Program, dtype: str) -> Costs:
    """For the `rows` schedule, which is the usual one."""
    schedules = schedule_pass(workload.version(), program)
    schedule = next(each for each in schedules if each.kind == "rows" and workload.value(each.applies))
    results = {result.array for result in program.results}

    def size(array: Array) -> int:
        if isinstance(array, Argument):
            return workload.bytes_of(program, array, dtype)
        buffer = schedule.buffers[array]
        return int(workload.value(buffer.layout.size)) * (
            storage(dtype).itemsize if buffer.element == "real" else 8
        )

    def names(arrays: Iterable[Array]) -> list[str]:
        found = (
            each.name if isinstance(each, Argument) else f"({each.name or 'temporary'})" for each in arrays
        )
        return list(dict.fromkeys(found))

    costs = []
    for kernel in schedule.kernels:
        kept = {array for array, buffer in schedule.buffers.items() if not buffer.role.endswith("scratch")}
        arrays = [each for each in kernel.arrays if isinstance(each, Argument) or each in kept]
        written = [each for each in arrays if each in results or each in kernel.targets]
        read = [each for each in arrays if each not in written]
        costs.append(
            KernelCost(
                names(read),
                names(written) or ["(checks)"],
                sum(map(size, arrays)),
                workload.value(work(kernel)),
            )
        )
    used = {array for kernel in schedule.kernels for array in kernel.arrays if isinstance(array, Argument)}
    return Costs(costs, sum(map(size, used)))
