"""What the statements of one name define."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import reduce as fold

from ..errors import LimitError, Location, SpecError, counted
from ..ir.algebra import add, convert, integer, widest
from ..ir.binding import load, positions
from ..ir.linear import Linear
from ..ir.nodes import BATCH, Constant, Index, Kind, Load, Node, State, in_order
from ..ir.program import Piece
from .checks import Demand
from .expressions import MOST_OPERATIONS, TOO_MANY_OPERATIONS, Evaluator
from .scatters import Scatter
from .statements import Ranges, Statement
from .unrolling import NotStaticError
from .variables import Cells, Position, Variable

_MOST_UNROLLED_ELEMENTS = 64


@dataclass
class Guess:
    """What a recurrence must assume before its own value is known. Both fields only ever grow."""

    kind: Kind
    unrolled: set[int] = field(default_factory=set)


class WrongGuessError(Exception):
    """Asks for the formula to be read again, now that a guess has been corrected."""


@dataclass(frozen=True)
class Part:
    """One of an array's statements, with the names that it sees."""

    statement: Statement
    evaluator: Evaluator
    ranges: Ranges

    @property
    def location(self) -> Location:
        return self.evaluator.source.locate(self.statement.node)

    def error(self, message: str) -> SpecError:
        return SpecError(self.location, message)


class Array:
    """Each unrolled position is evaluated when first read."""

    def __init__(self, parts: Sequence[Part], guess: Guess) -> None:
        self.parts, self.guess = parts, guess
        self.name, shape = parts[0].statement.name, parts[0].ranges.shape
        arguments, outer = parts[0].evaluator.shared.arguments, parts[0].evaluator.caller.indices
        self.batch = in_order(outer | {BATCH} if any(BATCH in indices for indices in arguments) else outer)
        subscripted = len(parts[0].statement.subscripts)
        for part in parts:
            if len(part.statement.subscripts) != subscripted:
                raise part.error(f"every `+=` to `{self.name}` needs {counted(subscripted, 'subscript')}")
        lengths = [int(extent.value) if isinstance(extent, Constant) else math.inf for extent in shape]
        longest = parts[0].evaluator.shared.longest_unrolled
        short = {axis for axis, length in enumerate(lengths) if length <= longest}
        if math.prod(lengths[axis] for axis in short) > _MOST_UNROLLED_ELEMENTS:
            short = set()
        self.cells = Cells(self.name, shape, (), self._stored, arguments)
        self.states: dict[Position, State] = {}
        self.is_read_within_step = False
        is_listed = not all(part.evaluator.takes_arrays for part in parts)
        self._unroll(short | set(range(subscripted, len(shape)) if is_listed else ()))

    def _unroll(self, more: set[int]) -> None:
        self.guess.unrolled |= more
        axes: list[Index | None] = []
        for axis, extent in enumerate(self.cells.shape):
            axes.append(
                None
                if axis in self.guess.unrolled
                else Index.unused(extent, [*self.batch, *filter(None, axes)])
            )
        self.cells.axes = tuple(axes)
        self.copies = math.prod(extent.detail for extent in self.cells.unrolled_shape)
        if self.copies > MOST_OPERATIONS:
            raise LimitError(self.parts[0].location, TOO_MANY_OPERATIONS)
        self.values: dict[Position, Node | None] = {}
        self.scatter_checks: list[Demand] = []

    def evaluate(self) -> None:
        while True:
            try:
                for position in positions(self.cells.unrolled_shape):
                    self._cell(position)
                return
            except NotStaticError as request:
                asked = {axis for axis, index in enumerate(self.cells.axes) if index in request.indices}
                if not asked and not request.indices.isdisjoint(self.parts[0].evaluator.caller.indices):
                    raise
                if not asked:
                    message = "this statement needs an index at build time, which its range does not allow"
                    raise self.parts[0].error(message) from None
                self._unroll(asked)
                if self.states:  # other statements may hold them, in the old layout
                    raise WrongGuessError from None

    def _cell(self, position: Position) -> Node:
        first = self.parts[0]
        if position not in self.values:
            self.values[position] = None
            try:
                value = self._scattered(position) if first.statement.adds else self._assigned(position)
            finally:
                del self.values[position]
            self.values[position] = value
            if not isinstance(value, Index | Constant | Load):
                first.evaluator.shared.names.setdefault(value, self._label(position))
        known = self.values[position]
        if known is None:
            raise self.early_use(first.statement)
        return known

    def early_use(self, reader: Statement) -> SpecError:
        message = (
            f"`{self.name}` is read before it is defined; a recurrence reads another step, such as `t-1`"
        )
        return self.parts[0].evaluator.source.error(reader.node, message)

    def _label(self, position: Position) -> str:
        return "_".join([self.name, *map(str, position)])

    def _subscripts(self, position: Position) -> list[Node]:
        constants = map(integer, position)
        return [next(constants) if index is None else index for index in self.cells.axes]

    def _assigned(self, position: Position) -> Node:
        part, subscripts = self.parts[0], self._subscripts(position)
        indices = dict(zip(part.ranges.indices, subscripts, strict=False))
        for name, index in indices.items():
            if isinstance(index, Index):
                part.evaluator.shared.names.setdefault(index, name)
        return part.statement.element(part.evaluator.binding(indices, self.copies), subscripts)

    def _scattered(self, position: Position) -> Node:
        totals: list[Node] = [integer(0)]
        for part in self.parts:
            scatter = Scatter(
                part.statement, self.cells.shape, self._subscripts(position), self.scatter_checks
            )
            totals.append(scatter.total(part.evaluator, list(part.ranges.indices.items())))
        return fold(add, totals)

    def state(self, position: Position) -> Node:
        if position not in self.states:
            indices = (*self.batch, *filter(None, self.cells.axes))
            self.states[position] = State.new(self._label(position), self.guess.kind, indices)
        return load(self.states[position], self.states[position].indices)

    def close_recurrences(self) -> None:
        kind = widest([self.guess.kind, *(self._cell(position).kind for position in self.states)])
        if kind != self.guess.kind:
            self.guess.kind = kind
            raise WrongGuessError
        for position, state in self.states.items():
            state.body = convert(self._cell(position), kind)

    def pieces(self) -> list[Piece]:
        return [
            Piece((*self.batch, *self._subscripts(position)), convert(self._stored(position), "real"))
            for position in positions(self.cells.unrolled_shape)
        ]

    def _stored(self, position: Position) -> Node:
        """The position's value as others read it: from its recurrence, if it has one."""
        value = self._cell(position)
        return self.state(position) if position in self.states else value


@dataclass
class Recurrent(Variable):
    """An array as seen from its own statement or an earlier one, which must read another step of it."""

    array: Array
    reader: Statement

    def read(self, subscripts: Sequence[Node]) -> Node:
        array = self.array
        looped = [each for each, axis in zip(subscripts, array.cells.axes, strict=True) if axis is not None]
        if any(Linear.of(each).constant and each.free for each in looped):
            return replace(array.cells, cell=array.state, _tables={}).read(subscripts)
        if len(looped) < len(subscripts):
            array.is_read_within_step = True
            return array.cells.read(subscripts)
        raise array.early_use(self.reader)
