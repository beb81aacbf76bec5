"""A scheduled pass: kernels made of loops and instructions, the same for every target."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, NamedTuple

from ..ir.algebra import equal, select
from ..ir.logic import TRUE, all_of, negation
from ..ir.nodes import Array, Combine, Index, Node
from .liveness import Liveness
from .places import Place
from .specialising import Settings
from .storage import Buffer

Mode = Literal["lanes", "serial", "reversed", "strips", "reversed_strips", "flush", "reversed_flush"]
ScheduleKind = Literal["rows", "split", "chunks", "direct", "columns", "stripes"]


class Accumulator(Node):
    """A reduction's register. As a value it is the result; its operands are the loops around it."""

    __slots__ = ()
    array = property(lambda self: self.detail[0])
    combine = property(lambda self: self.detail[1])
    # The lane index that it reduces, if any, and whether each lane has a result of its own.
    across = property(lambda self: self.detail[2])
    is_varying = property(lambda self: self.detail[3])


@dataclass(frozen=True)
class Let:
    node: Node


@dataclass(frozen=True)
class Declare:
    accumulator: Accumulator


@dataclass(frozen=True)
class Accumulate:
    accumulator: Accumulator
    value: Node


@dataclass(frozen=True)
class Flush:
    accumulator: Accumulator


@dataclass(frozen=True)
class Write:
    """A row takes one value per column."""

    how: Literal["store", "update", "scatter"]
    place: Place
    values: tuple[Node, ...]
    combine: Combine | None = None


@dataclass(frozen=True)
class Report:
    """With `gives_up` the target may skip the rest of the step, where the condition is then `assured`."""

    number: int
    condition: Node
    lane: Index | None
    gives_up: bool = False


class Matrix(NamedTuple):
    """`place` is that of the first element."""

    place: Place
    row_step: Node
    column_step: Node


@dataclass(frozen=True)
class Contract:
    """A matrix product. `step` is what it combines, in terms of `factors`: an element of each operand."""

    target: Matrix
    left: Matrix
    right: Matrix
    indices: tuple[Index, ...]
    extents: tuple[Node, ...]  # of rows, columns and depth
    combine: Combine
    replaces: bool
    step: Node
    factors: tuple[Node, Node]


@dataclass(frozen=True)
class Prefetch:
    place: Place
    length: Node


@dataclass(frozen=True)
class Open:
    """Opens a window on the columns from `first` up to `end` of the lanes' rows, which lie `step` apart.

    One that is not a result's is filled. `direction` says which stretch will be next.
    """

    row: Place
    step: Node
    lane: Index
    first: Node
    end: Node
    columns: int
    is_result: bool
    direction: int


@dataclass(frozen=True)
class WriteBack:
    window: Open


@dataclass(frozen=True)
class Barrier:
    pass


@dataclass(frozen=True)
class Loop:
    """A `tiled` loop covers only its task's tile. `flushed` lists the sums that it adds to.

    A loop over `strips` has further loops over each. A `flush` is no loop of its own: the body runs
    every so many steps of the loop over the index.
    """

    index: Index
    begin: Node
    end: Node
    mode: Mode
    tiled: bool
    body: list[Instruction]
    flushed: list[Accumulator] = field(default_factory=list)
    strip: Node | None = None
    level: int = 0  # of a strip within another


@dataclass(frozen=True)
class Interior:
    """Stands first in a lane loop, and replaces the rest of any step that lies within the bounds."""

    index: Index
    applies: Node
    begin: Node
    end: Node
    body: list[Instruction]


Instruction = (
    Let
    | Declare
    | Accumulate
    | Flush
    | Write
    | Contract
    | Report
    | Prefetch
    | Open
    | WriteBack
    | Barrier
    | Loop
    | Interior
)


@dataclass(frozen=True)
class Kernel:
    """`setup` runs once per worker and `body` once per task. Without blocks there is one of each."""

    blocks: tuple[Index, ...]
    setup: list[Instruction]
    body: list[Instruction]
    targets: tuple[Array, ...]

    @property
    def instructions(self) -> list[Instruction]:
        return list(all_instructions([*self.setup, *self.body]))

    @property
    def loops(self) -> list[Loop]:
        return [instruction for instruction in self.instructions if isinstance(instruction, Loop)]

    @property
    def multiplies(self) -> bool:
        return any(isinstance(each, Contract) for each in self.instructions)

    @cached_property
    def arrays(self) -> list[Array]:
        """Those that it reads or writes in memory."""
        used = (node for instruction in self.instructions for node in uses(instruction))
        return list(dict.fromkeys(node.array for node in used if isinstance(node, Place)))


@dataclass(frozen=True)
class Schedule:
    kind: ScheduleKind
    settings: Settings
    kernels: list[Kernel]
    buffers: dict[Array, Buffer]  # by bundle
    liveness: dict[Array, Liveness]
    condition: Node = TRUE

    @property
    def applies(self) -> Node:
        switches = (
            equal(attribute, value) if attribute.choices else select(value, attribute, negation(attribute))
            for attribute, value in self.settings.items()
        )
        return all_of([self.condition, *switches])


def all_instructions(body: Sequence[Instruction]) -> Iterator[Instruction]:
    for instruction in body:
        yield instruction
        if isinstance(instruction, Loop | Interior):
            yield from all_instructions(instruction.body)


def uses(instruction: Instruction) -> Sequence[Node]:
    match instruction:
        case Let(Accumulator()):
            return ()
        case Let(node):
            return node.operands
        case Accumulate(_, value) | Report(_, value):
            return (value,)
        case Prefetch(place, length):
            return (place, length)
        case Open(row, step, _, first, end):
            return (row, step, first, end)
        case Loop(_, begin, end, strip=strip):
            return (begin, end, strip) if strip else (begin, end)
        case Contract(target, left, right, _, extents):
            return (*target, *left, *right, *extents)
        case Write(_, place, values):
            return (place, *values)
        case Interior(_, applies, begin, end):
            return (applies, begin, end)
    return ()
