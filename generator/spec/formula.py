"""From a formula's statements to the expressions of its outputs."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from ..ir.nodes import BATCH, Argument, Constant, Node, states_below
from ..ir.program import Check, Result
from .arrays import Array, Guess, Part, Recurrent, WrongGuessError
from .calls import check_calls
from .checks import Demand, collect_checks, unmarked
from .expressions import Evaluator
from .statements import Statement, find_ranges, read_statement
from .variables import Input, Variable


def read_formula(
    evaluator: Evaluator, outputs: Sequence[Argument]
) -> tuple[tuple[Result, ...], tuple[Check, ...], dict[Node, str]]:
    """The results, their run-time checks, and the spec's names for their nodes."""
    formula = _settled(evaluator, outputs)
    pieces = {output: formula.array(output.name).pieces() for output in outputs}
    everything = [piece for each in pieces.values() for piece in each]
    demands: list[Demand] = [
        (piece.value, [i for s in piece.subscripts for i in s.free]) for piece in everything
    ]
    scattered = [demand for name in formula.statements for demand in formula.array(name).scatter_checks]
    states = states_below([value for value, _ in (*demands, *scattered)])
    demands += [(state.body, state.indices) for state in states]
    checks = collect_checks([*demands, *scattered])

    names = formula.evaluator.shared.names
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
    return tuple(results), checks, names


def _settled(evaluator: Evaluator, outputs: Sequence[Argument]) -> _Formula:
    """A temporary's recurrence starts as bool, and widens until its steps have the kind that it assumed."""
    guesses = {output.name: Guess("real") for output in outputs}
    while True:
        with contextlib.suppress(WrongGuessError):
            formula = _Formula(replace(evaluator, shared=evaluator.shared.fork()), outputs, guesses)
            formula.evaluate()
            return formula


class _Formula:
    def __init__(self, evaluator: Evaluator, outputs: Sequence[Argument], guesses: dict[str, Guess]) -> None:
        self.evaluator, self.source, self.guesses = evaluator, evaluator.source, guesses
        self.declared = {
            array.name: tuple(i.extent for i in array.indices if i is not BATCH) for array in outputs
        }
        inputs = [value.array for value in evaluator.values.values() if isinstance(value, Input)]
        self.arguments = [array.indices for array in (*inputs, *outputs)]
        self.statements: dict[str, list[Statement]] = {}
        self.arrays: dict[str, Array | None] = {}
        for node in self.source.statements():
            self._add(read_statement(self.source, node))
            check_calls(evaluator.shared, self.source, node)
        for name in self.declared:
            if name not in self.statements:
                raise self.source.text.error(f"the formula never defines the output `{name}`")
        self.order = {name: number for number, name in enumerate(self.statements)}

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

    def evaluate(self) -> None:
        arrays = [self.array(name) for name in self.statements]
        for array in arrays:
            array.evaluate()
        for array in arrays:
            array.close_recurrences()
        if errors := self.evaluator.shared.kind_errors:
            raise errors[0]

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
                evaluator = replace(self.evaluator, values=_Scope(self, statement))
                parts.append(
                    Part(statement, evaluator, find_ranges(evaluator, statement, shape, self.statements))
                )
                shape = parts[-1].ranges.shape
            self.arrays[name] = Array(parts, self.guesses.setdefault(name, Guess("bool")), self.arguments)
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
        return array.cells if earlier else Recurrent(name, array.cells.shape, array, self.statement)

    def __iter__(self) -> Iterator[str]:
        return iter([*self.formula.evaluator.values, *self.formula.statements])

    def __len__(self) -> int:
        return len(list(iter(self)))
