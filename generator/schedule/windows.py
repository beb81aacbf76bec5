"""The arguments that a serial loop walks along while each lane has a row of its own.

Lanes would gather such elements one by one. So the loop goes a few steps at a time, and the stretch of the
rows that those steps touch is transposed as a whole.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

from ..ir.algebra import integer
from ..ir.linear import Linear
from ..ir.logic import TRUE
from ..ir.nodes import DATA, Argument, Array, Constant, Index, Node
from .fusion import Nest, statements_in
from .places import Layout, Place

WINDOW_STEPS = 32
_MOST_COLUMNS = 300


@dataclass(frozen=True)
class Window:
    """Each step has `width` elements, of which lanes read from `behind` steps back to `ahead` steps on.

    `row` holds the subscripts of the first element of a lane's row, whose steps lie along `axis`.
    """

    array: Argument
    time: Index
    row: tuple[Node, ...]
    axis: int
    width: int
    behind: int
    ahead: int
    is_result: bool

    @property
    def columns(self) -> int:
        return (self.behind + WINDOW_STEPS + self.ahead) * self.width

    def holds(self, subscripts: Sequence[Node]) -> bool:
        return self.time in subscripts[self.axis].free

    def locate(self, subscripts: Sequence[Node], gathered: Place, layout: Layout) -> Place:
        within = [*[integer(0)] * self.axis, *subscripts[self.axis :]]
        column = layout.locate(within, None)[0].offset
        return Place.make("int", (self.array, "window", gathered.lane, 1), (column, *gathered.operands[1:]))


def find_windows(
    nest: Nest, lane: Index, enclosing: Collection[Index], layout: Callable[[Array], Layout]
) -> dict[Array, Window]:
    accesses: dict[Argument, set[tuple[Node, ...]]] = defaultdict(set)
    statements = statements_in([nest])
    for array, subscripts in (access for statement in statements for access in statement.accesses):
        if (
            isinstance(array, Argument)
            and array.kind == "real"
            and any(nest.index in s.free for s in subscripts)
        ):
            accesses[array].add(subscripts)
    results = {statement.target for statement in statements}
    windows = (
        _window(array, list(each), nest.index, lane, layout(array), array in results)
        for array, each in accesses.items()
    )
    return {
        each.array: each
        for each in windows
        if each and all(subscript.free.issubset(enclosing) for subscript in each.row)
    }


def _window(
    array: Argument,
    accesses: Sequence[tuple[Node, ...]],
    time: Index,
    lane: Index,
    layout: Layout,
    is_result: bool,
) -> Window | None:
    axis = next(axis for axis, subscript in enumerate(accesses[0]) if time in subscript.free)
    leading, width = accesses[0][:axis], layout.strides[axis]
    row = (*leading, *[integer(0)] * (len(array.indices) - axis))
    steps = [Linear.of(subscripts[axis]) for subscripts in accesses]
    if not isinstance(width, Constant) or [each for each in leading if lane in each.free] != [lane]:
        return None
    if (
        not layout.locate(accesses[0], lane)[0].is_gathered
        or layout.valid(row[:axis] + array.indices[axis:]) is not TRUE
    ):
        return None
    if any(
        subscripts[:axis] != leading or any(each.traits & DATA for each in subscripts)
        for subscripts in accesses
    ):
        return None
    if any(step.terms != {time: 1} for step in steps):
        return None
    trailing = [subscript for subscripts in accesses for subscript in subscripts[axis + 1 :]]
    if any(not isinstance(subscript, Constant) for subscript in trailing):
        return None
    shifts = [int(step.constant) for step in steps]
    window = Window(
        array, time, row, axis, int(width.value), max(0, -min(shifts)), max(0, *shifts), is_result
    )
    # A result is written back whole, so the loop must make every element of it.
    is_whole = len(accesses) == window.width and not any(shifts)
    return window if 0 < window.columns <= _MOST_COLUMNS and (is_whole or not is_result) else None
