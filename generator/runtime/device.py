"""What the launcher needs from a processor. `cpu.py` and `cuda.py` each provide one."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Hashable
from contextlib import AbstractContextManager, nullcontext
from typing import Any, NamedTuple

from .description import Fault, Kernel

CLEAR_ENTRY = -1
MERGE_ENTRY = -2


class Demand(NamedTuple):
    """One kernel at one call's sizes. It has `groups` tasks per tile of an axis of `extent` steps.

    Both are positive. `lane_extent` and `work` are the values of the kernel's formulas.
    """

    kernel: Kernel
    groups: int
    extent: int
    lane_extent: int
    work: int

    @property
    def width(self) -> int:
        """How many lanes it could keep busy."""
        return self.groups * self.extent * (1 if self.kernel.tiles_lanes else max(1, self.lane_extent))


class Launch(NamedTuple):
    """The struct of this name in `common/arguments.h`."""

    workers: int = 0
    tasks: int = 0
    tiles: int = 0
    tile: int = 0
    extent: int = 0
    outboxes: int = 0
    outbox_bytes: int = 0


class Region(NamedTuple):
    """The struct of this name in `common/arguments.h`."""

    offset: int = 0
    elements: int = 0
    copies: int = 0
    copy_step: int = 0
    combine: int = 0
    integer: int = 0


class Step(NamedTuple):
    """A kernel by its number, with its `launch` and `lanes`, or a clear or merge of a non-empty `region`.

    A region has the `launch` of its kernel.
    """

    entry: int
    launch: Launch = Launch()
    region: Region = Region()
    lanes: int = 0


class Job(NamedTuple):
    """One pass, ready to run but for its arguments. `source` begins with the variant's `#define` lines.

    There is at least one step. The faults' messages already name the op.
    """

    name: str
    source: str
    steps: tuple[Step, ...]
    workspace_bytes: int
    faults: tuple[Fault, ...]


# `runner(words, workspace)` runs a job, and may be called from several threads at once. `words` is the
# kernel's `Pass` struct without its first two fields, the workspace and fault addresses, which the runner
# puts in front. `workspace` is the address of the caller's own, or None for one that the device provides,
# aligned to 64 bytes. The runner raises any fault, at this call or a later one.
Runner = Callable[[bytes, int | None], None]


class Device(ABC):
    """A processor with its memory. Its arrays hold bfloat16 as uint16."""

    name: str  # for messages, such as "cuda:0"
    suffix: str  # of the source files that it compiles
    library: Any  # NumPy or CuPy, for the copies and sums around a launch
    copies_budget = 256 << 20  # bytes that one kernel's workers may hold in private copies
    outbox_bytes = 0  # what each worker needs to take part in a shared scatter
    serial_work = 0  # a call with less work than this does not depend on `settings`

    @abstractmethod
    def address(self, array: Any) -> int:
        """Where the first element of one of `library`'s arrays lies."""

    @abstractmethod
    def wrap(self, address: int, size: int, owner: object) -> Any:
        """A uint8 array of `library` over `size` bytes (at least one), which keeps `owner` alive."""

    def activate(self, stream: int | None) -> AbstractContextManager[object]:
        """Makes this device current, and the stream with that handle if there is one.

        The launcher plans, uses `library` and calls runners only inside this context, except for
        arrays in host memory.
        """
        return nullcontext()

    def synchronize(self) -> None:  # noqa: B027
        """Waits for the current stream, on behalf of a framework that does not share its own."""

    @abstractmethod
    def settings(self) -> Hashable:
        """Whatever else a plan depends on, such as the thread count. A change makes a new plan."""

    @abstractmethod
    def lanes(self, demand: Demand) -> int:
        """The most lanes that a worker of this kernel has."""

    @abstractmethod
    def share(self, demand: Demand, most_workers: int) -> Launch:
        """Cuts a kernel into `demand.groups * tiles` tasks, for 1 to `most_workers` workers."""

    @abstractmethod
    def is_underfilled(self, demand: Demand) -> bool:
        """Whether a kernel has much work but too few tasks, so that a `split` schedule is better."""

    @abstractmethod
    def prefers_chunks(self, demand: Demand) -> bool:
        """Whether a kernel is so long and narrow that a `chunks` schedule repays its threefold work."""

    def prefers_stripes(self, demand: Demand) -> bool:
        """Whether a `stripes` schedule is better than this kernel of a `columns` one."""
        return False

    @abstractmethod
    def shares_scatters(self, demand: Demand, target_bytes: int) -> bool:
        """Whether all workers should scatter into one copy, whose `worker_step` is then zero."""

    @abstractmethod
    def prefers_library(self, rows: int, columns: int, depth: int) -> bool:
        """Whether `library.matmul` beats a kernel at a matrix product of this shape."""

    @abstractmethod
    def macros(self, demands: Collection[Demand], shares_scatters: bool) -> dict[str, int]:
        """What the target's headers need to know of a call."""

    @abstractmethod
    def prepare(self, job: Job) -> Runner:
        """Compiles and loads the job's source, once for all jobs that have the same."""
