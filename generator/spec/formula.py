"""From a formula's statements to the expressions of its outputs."""

from __future__ import annotations

import ast
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from ..ir.algebra import add, checked, convert, equal, in_range, integer
from ..ir.binding import load, positions, reduce
from ..ir.linear import Linear
from ..ir.logic import TRUE, all_of
from ..ir.nodes import BATCH, Argument, Constant, Index, Load, Node, State, states_below
from ..ir.program import Check, Piece, Result
from .checks import Demand, collect_checks, unmarked
from .expressions import Evaluator, list_elements
from .generators import LONGEST_UNROLLED, MOST_COPIES
from .statements import Ranges, Statement, find_ranges, read_statement
from .variables import MOST_STATIC_VALUES, Cells, Input, NotStaticError, Position, Variable

_MOST_UNROLLED_ELEMENTS = 64


def read_formula(
    evaluator: Evaluator, outputs: Sequence[Argument]
) -> tuple[tuple[Result, ...], tuple[Check, ...]]:
    formula = _Formula(evaluator, outputs)
    arrays = [formula.array(name) for name in formula.statements]
    for array in arrays:
        array.evaluate()
    for array in arrays:
        array.close_recurrences()

    pieces = {output: formula.array(output.name).pieces() for output in outputs}
    everything = [piece for each in pieces.values() for piece in each]
    states = states_below([piece.value for piece in everything])
    demands: list[Demand] = [
        (piece.value, [i for s in piece.subscripts for i in s.free]) for piece in everything
    ]
    demands += [(state.body, state.indices) for state in states]
    checks = collect_checks([*demands, *(demand for array in arrays for demand in array.scatter_checks)])

    names = evaluator.shared.names
    marked = [*(value for value, _ in demands), *names]
    plain = dict(zip(marked, unmarked(marked), strict=True))
    for node, name in list(names.items()):
        names.setdefault(plain[node], name)
    for state in states:
        state.body = plain[state.body]
    results = [
        Result(output, tuple(replace(piece, value=plain[piece.value]) for piece in each), output.name)
        for output, each in pieces.items()
    ]
    return tuple(results), checks


class _Formula:
    def __init__(self, evaluator: Evaluator, outputs: Sequence[Argument]) -> None:
        self.evaluator = evaluator
        self.source = evaluator.source
        self.declared = {
            array.name: tuple(i.extent for i in array.indices if i is not BATCH) for array in outputs
        }
        inputs = [value.array for value in evaluator.values.values() if isinstance(value, Input)]
        self.arguments = [array.indices for array in (*inputs, *outputs)]
        self.batch = [BATCH] if BATCH in outputs[0].indices else []
        self.statements: dict[str, list[Statement]] = {}
        self.arrays: dict[str, _Array | None] = {}
        for node in self.source.statements():
            self._add(read_statement(self.source, node))
        for name in self.declared:
            if name not in self.statements:
                raise self.source.text.error(f"the formula never defines the output `{name}`")
        self.order = {name: number for number, name in enumerate(self.statements)}
        self.scalars = {name for name, (first, *_) in self.statements.items() if not first.subscripts}

    def _add(self, statement: Statement) -> None:
        name, shared = statement.name, self.evaluator.shared
        given = self.evaluator.values.get(name)
        if given is not None and name not in shared.constants and not isinstance(given, Constant):
            raise self.source.error(
                statement.node, f"`{name}` is an input, attr or size, and cannot be assigned"
            )
        earlier = self.statements.pop(name, [])
        if earlier and not (statement.adds and earlier[0].adds):
            line = self.source.locate(earlier[0].node).line
            message = (
                f"`{name}` is already defined on line {line}; use a new name, or `+=` in every statement"
            )
            raise self.source.error(statement.node, message)
        # An array is complete, and takes its place in the order, at its last statement.
        self.statements[name] = [*earlier, statement]

    def array(self, name: str) -> _Array:
        array = self.find(name)
        assert array is not None
        return array

    def find(self, name: str) -> _Array | None:
        """None while the array's own shape is being worked out."""
        if name not in self.arrays:
            self.arrays[name] = None
            self.arrays[name] = _Array(self, name)
        return self.arrays[name]


@dataclass(frozen=True)
class _Scope(Mapping[str, Node | Variable]):
    """The names that one statement sees."""

    formula: _Formula
    statement: Statement

    def __getitem__(self, name: str) -> Node | Variable:
        formula, own = self.formula, self.statement.name
        earlier = name in formula.order and formula.order[name] < formula.order[own]
        if name not in formula.order or (not earlier and name in formula.evaluator.values):
            return formula.evaluator.values[name]
        array = formula.find(name)
        if array is None:
            raise KeyError(name)
        return array.cells if earlier else _Recurrent(name, array.cells.shape, array, self.statement)

    def __iter__(self) -> Iterator[str]:
        return iter([*self.formula.evaluator.values, *self.formula.statements])

    def __len__(self) -> int:
        return len(list(iter(self)))


@dataclass
class _Recurrent(Variable):
    """An array as seen from its own statement or an earlier one, which must read another step of it."""

    array: _Array
    reader: Statement

    def read(self, subscripts: Sequence[Node]) -> Node:
        array = self.array
        looped = [each for each, axis in zip(subscripts, array.cells.axes, strict=True) if axis is not None]
        if any(Linear.of(each).constant and each.free for each in looped):
            return replace(array.cells, cell=array.state, _tables={}).read(subscripts)
        if len(looped) < len(subscripts):
            return array.cells.read(subscripts)
        raise array.early_use(self.reader)


class _Array:
    """What the statements of one name define. Each unrolled position is evaluated when first read."""

    def __init__(self, formula: _Formula, name: str) -> None:
        self.formula, self.name = formula, name
        self.parts: list[tuple[Statement, Evaluator, Ranges]] = []
        shape = formula.declared.get(name)
        for statement in formula.statements[name]:
            evaluator = replace(formula.evaluator, values=_Scope(formula, statement))
            ranges = find_ranges(evaluator, statement, shape, formula.scalars)
            self.parts.append((statement, evaluator, ranges))
            shape = ranges.shape
        assert shape is not None
        self.listed = len(shape) - len(self.parts[0][0].subscripts)
        lengths = [int(extent.value) if isinstance(extent, Constant) else math.inf for extent in shape]
        short = {axis for axis, length in enumerate(lengths) if length <= LONGEST_UNROLLED}
        if math.prod(lengths[axis] for axis in short) > _MOST_UNROLLED_ELEMENTS:
            short = set()
        self.cells = Cells(name, shape, (), self.stored, formula.arguments)
        self.states: dict[Position, State] = {}
        self.unroll(short | set(range(len(shape) - self.listed, len(shape))))

    def unroll(self, unrolled: set[int]) -> None:
        axes: list[Index | None] = []
        for axis, extent in enumerate(self.cells.shape):
            axes.append(None if axis in unrolled else Index.unused(extent, filter(None, axes)))
        self.cells.axes = tuple(axes)
        self.values: dict[Position, Node | None] = {}
        self.scatter_checks: list[Demand] = []

    def evaluate(self) -> None:
        while True:
            try:
                for position in positions(self.cells.unrolled_shape):
                    self.cell(position)
                return
            except NotStaticError as request:
                asked = {axis for axis, index in enumerate(self.cells.axes) if index in request.indices}
                if not asked or self.states:
                    message = "this statement needs an index at build time, which its range does not allow"
                    raise self.formula.source.error(self.parts[0][0].node, message) from None
                self.unroll(asked | {axis for axis, index in enumerate(self.cells.axes) if index is None})

    def cell(self, position: Position) -> Node:
        if position not in self.values:
            self.values[position] = None
            try:
                value = self._scattered(position) if self.parts[0][0].adds else self._assigned(position)
            finally:
                del self.values[position]
            self.values[position] = value
            if not isinstance(value, Index | Constant | Load):
                self.formula.evaluator.shared.names.setdefault(value, self._label(position))
        known = self.values[position]
        if known is None:
            raise self.early_use(self.parts[0][0])
        return known

    def early_use(self, reader: Statement) -> Exception:
        message = (
            f"`{self.name}` is read before it is defined; a recurrence reads another step, such as `t-1`"
        )
        return self.formula.source.error(reader.node, message)

    def _label(self, position: Position) -> str:
        return "_".join([self.name, *map(str, position)])

    def _subscripts(self, position: Position) -> list[Node]:
        constants = map(integer, position)
        return [next(constants) if index is None else index for index in self.cells.axes]

    def _assigned(self, position: Position) -> Node:
        statement, evaluator, ranges = self.parts[0]
        subscripts = self._subscripts(position)
        indices = dict(zip(ranges.indices, subscripts, strict=False))
        for name, index in indices.items():
            if isinstance(index, Index):
                evaluator.shared.names.setdefault(index, name)
        copies = math.prod(extent.detail for extent in self.cells.unrolled_shape)
        return evaluator.binding(indices, copies).evaluate(_element(statement, subscripts))

    def _scattered(self, position: Position) -> Node:
        total: Node = integer(0)
        for statement, evaluator, ranges in self.parts:
            if len(statement.subscripts) + self.listed != len(ranges.shape):
                raise evaluator.source.error(statement.node, "every `+=` to an array must use lists alike")
            total = add(total, self._terms(statement, evaluator, list(ranges.indices.items()), position))
        return total

    def _terms(
        self, statement: Statement, evaluator: Evaluator, indices: list[tuple[str, Node]], position: Position
    ) -> Node:
        """The sum, over the statement's indices, of the terms that land on one element."""
        targets = self._subscripts(position)
        looped = [index for index in evaluator.indices.values() if isinstance(index, Index)]
        if not indices:
            guards = []
            for written, target, extent in zip(statement.subscripts, targets, self.cells.shape, strict=False):
                subscript = evaluator.integer(written, "a subscript")
                fault = evaluator.subscript_fault(self.name, written)
                self.scatter_checks.append((checked(subscript, in_range(subscript, extent), fault), looped))
                guards.append(equal(target, *unmarked([subscript])))
            guard = all_of(guards)
            if isinstance(guard, Constant) and guard is not TRUE:
                return integer(0)
            value = evaluator.evaluate(_element(statement, targets))
            summed = [index for index in looped if index not in targets]
            return reduce("add", summed, guard, convert(value, "real" if value.kind == "real" else "int"))

        (name, extent), rest = indices[0], indices[1:]
        for written, target, size in zip(statement.subscripts, targets, self.cells.shape, strict=False):
            if getattr(written, "id", None) == name and size is extent:
                return self._terms(statement, evaluator.binding({name: target}), rest, position)
        length = int(extent.value) if isinstance(extent, Constant) else None
        if length is None or length > LONGEST_UNROLLED or length * evaluator.copies > MOST_COPIES:
            index = Index.unused(extent, [*looped, *filter(None, self.cells.axes)])
            evaluator.shared.names.setdefault(index, name)
            try:
                return self._terms(statement, evaluator.binding({name: index}), rest, position)
            except NotStaticError as request:
                if index not in request.indices or length is None or length > MOST_STATIC_VALUES:
                    raise
        total: Node = integer(0)
        for value in range(length):
            total = add(
                total,
                self._terms(statement, evaluator.binding({name: integer(value)}, length), rest, position),
            )
        return total

    def state(self, position: Position) -> Node:
        if position not in self.states:
            indices = (*self.formula.batch, *filter(None, self.cells.axes))
            self.states[position] = State.new(self._label(position), "real", indices)
        return load(self.states[position], self.states[position].indices)

    def close_recurrences(self) -> None:
        for position, state in self.states.items():
            state.body = convert(self.cell(position), "real")

    def pieces(self) -> list[Piece]:
        return [
            Piece((*self.formula.batch, *self._subscripts(position)), convert(self.stored(position), "real"))
            for position in positions(self.cells.unrolled_shape)
        ]

    def stored(self, position: Position) -> Node:
        """The position's value as others read it: from its recurrence, if it has one."""
        value = self.cell(position)
        return self.state(position) if position in self.states else value


def _element(statement: Statement, subscripts: Sequence[Node]) -> ast.expr:
    """The entry of the statement's list that the trailing subscripts pick."""
    value = statement.value
    for subscript in subscripts[len(statement.subscripts) :]:
        value = list_elements(value)[subscript.detail]
    return value
