"""From a formula's statements to the expressions of its outputs."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from ..ir.nodes import BATCH, Argument, Load, Node, State, states_below, walk
from ..ir.program import Check, Quoted, Result
from .arrays import Array, Guess, Part, Recurrent, WrongGuessError
from .checks import Demand, collect_checks, unmarked
from .expressions import Evaluator
from .shapes import Shape
from .statements import Statement, check_shape, find_ranges
from .unrolling import LONGEST_UNROLLED_STATE
from .variables import AxisName, Variable


class Reading(NamedTuple):
    """The results, their run-time checks, the spec's names for their nodes, and what callees require."""

    results: tuple[Result, ...]
    checks: tuple[Check, ...]
    names: dict[Node, str]
    requires: dict[Node, Quoted]


def read_formula(
    evaluator: Evaluator,
    statements: Sequence[Statement],
    inputs: Sequence[Argument],
    outputs: Sequence[Argument],
) -> Reading:
    shared = evaluator.shared
    shared.arguments = [array.indices for array in (*inputs, *outputs)]
    shapes = {array.name: tuple(i.extent for i in array.indices if i is not BATCH) for array in outputs}
    discard = shared.attempt()
    formula = settled(evaluator, statements, shapes)
    if any(map(_has_many_like_states, [formula, *(each.formula for each in shared.instances.values())])):
        discard()
        shared.longest_unrolled = LONGEST_UNROLLED_STATE
        formula = settled(evaluator, statements, shapes)
    if shared.kind_errors:
        raise shared.kind_errors[0]
    pieces = {output: formula.array(output.name).pieces() for output in outputs}
    everything = [piece for each in pieces.values() for piece in each]
    demands: list[Demand] = [
        (piece.value, [i for s in piece.subscripts for i in s.free]) for piece in everything
    ]
    scattered = [*formula.scatter_checks, *shared.demands]
    states = states_below([value for value, _ in (*demands, *scattered)])
    demands += [(state.body, state.indices) for state in states]
    checks = collect_checks([*demands, *scattered])

    names = shared.names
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
    return Reading(tuple(results), checks, names, shared.requires)


def settled(evaluator: Evaluator, statements: Sequence[Statement], outputs: Mapping[str, Shape]) -> Formula:
    """A temporary's recurrence starts as bool, and widens until its steps have the kind that it assumed."""
    guesses = {name: Guess("real") for name in outputs}
    while True:
        discard = evaluator.shared.attempt()
        try:
            formula = Formula(evaluator, statements, outputs, guesses)
            formula.evaluate()
            return formula
        except WrongGuessError:
            discard()


def _has_many_like_states(formula: Formula) -> bool:
    """Such states do not fit in registers, and a loop over them compiles to far less. It needs them all to
    be read at the same steps, as a bank of delay lines, for one, is not.
    """
    arrays = [formula.array(name) for name in formula.statements]
    recurrent = [array for array in arrays if array.states]
    if all(size.detail <= LONGEST_UNROLLED_STATE for each in recurrent for size in each.cells.unrolled_shape):
        return False
    states = states_below([piece.value for array in arrays for piece in array.pieces()])
    steps: dict[Node, set[tuple[Node, ...]]] = {state: set() for state in (*states, *formula.states)}
    for node in walk(state.body for state in states):
        if isinstance(node, Load) and node.array in steps:
            steps[node.array].add(node.subscripts)
    return (
        len(steps) == len(formula.states)
        and not any(array.is_read_within_step for array in arrays)
        and all(len({frozenset(steps[each]) for each in array.states.values()}) == 1 for array in recurrent)
    )


class Formula:
    def __init__(
        self,
        evaluator: Evaluator,
        statements: Sequence[Statement],
        outputs: Mapping[str, Shape],
        guesses: dict[str, Guess],
    ) -> None:
        self.evaluator, self.guesses = evaluator, guesses
        self.declared = outputs
        self.statements: dict[str, list[Statement]] = {}
        self.arrays: dict[str, Array | None] = {}
        for statement in statements:
            # An array is complete, and takes its place in the order, at its last statement.
            self.statements[statement.name] = [*self.statements.pop(statement.name, []), statement]
        self.order = {name: number for number, name in enumerate(self.statements)}

    @property
    def scatter_checks(self) -> list[Demand]:
        return [demand for name in self.statements for demand in self.array(name).scatter_checks]

    @property
    def states(self) -> list[State]:
        return [state for name in self.statements for state in self.array(name).states.values()]

    def evaluate(self) -> None:
        arrays = [self.array(name) for name in self.statements]
        for part in (part for array in arrays for part in array.parts if part.evaluator.takes_arrays):
            check_shape(part.evaluator, part.statement, part.ranges)
        for array in arrays:
            array.evaluate()
        for array in arrays:
            array.close_recurrences()

    def array(self, name: str) -> Array:
        array = self.find(name)
        assert array is not None
        return array

    def find(self, name: str) -> Array | None:
        """None while the array's own shape is being worked out."""
        if name not in self.arrays:
            self.arrays[name] = None
            parts, shape = [], self.declared.get(name)
            for statement in self.statements[name]:
                evaluator = replace(
                    self.evaluator, values=_Scope(self, statement), takes_arrays=statement.calls_op
                )
                parts.append(
                    Part(statement, evaluator, find_ranges(evaluator, statement, shape, self.statements))
                )
                shape = parts[-1].ranges.shape
            self.arrays[name] = Array(parts, self.guesses.setdefault(name, Guess("bool")))
        return self.arrays[name]


@dataclass(frozen=True)
class _Scope(Mapping[str, Node | Variable]):
    """The names that one statement sees."""

    formula: Formula
    statement: Statement

    def __getitem__(self, name: str) -> Node | Variable:
        formula, own = self.formula, self.statement.name
        earlier = name in formula.order and formula.order[name] < formula.order[own]
        given = formula.evaluator.values.get(name)
        if name not in formula.order or not (earlier or given is None or isinstance(given, AxisName)):
            return formula.evaluator.values[name]
        array = formula.find(name)
        if array is None:
            raise KeyError(name)
        return array.cells if earlier else Recurrent(name, array.cells.shape, array, self.statement)

    def __iter__(self) -> Iterator[str]:
        return iter([*self.formula.evaluator.values, *self.formula.statements])

    def __len__(self) -> int:
        return len(list(iter(self)))
