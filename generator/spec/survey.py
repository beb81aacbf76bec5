"""Reads a formula as far as its mistakes allow, to find all of them that do not follow from another."""

from __future__ import annotations

import ast
from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

from ..errors import FollowOnError, LimitError, Location, SpecError
from ..ir.nodes import Constant
from .context import Caller
from .expressions import MOST_OPERATIONS, Evaluator
from .formula import Reading, read_formula
from .signature import Signature
from .statements import Statement
from .syntax import names_in, subscripted
from .variables import AxisName, Input

if TYPE_CHECKING:
    from .files import Definition


def check_text(definition: Definition) -> None:
    """Needs no evaluation, so it also covers a statement that depends on a mistake."""
    signature, statements = definition.signature, definition.statements
    evaluator = _evaluator(definition, signature)
    mistakes, broken = definition.file.mistakes, signature.shared.broken
    broken |= definition.unreadable
    defined = {statement.name for statement in statements}
    firsts: dict[str, Statement] = {}
    for statement in statements:
        apart = partial(mistakes.apart, partial(broken.add, statement.name))
        with apart():
            _check_target(evaluator, statement, firsts.setdefault(statement.name, statement))
        bound = _indices(statement) | defined.intersection(use.id for use in names_in(statement.node))
        for side in (*statement.subscripts, statement.value):
            with apart():
                evaluator.check_names(side, bound)
        if statement.node in definition.miscalled:
            broken.add(statement.name)
    for name in (array.name for array in signature.outputs if array.name not in defined):
        broken.add(name)
        # A statement that could not be read may have been meant for it.
        if not definition.unreadable:
            mistakes.note(evaluator.source.text.error(f"the formula never defines the output `{name}`"))
    if broken:
        definition.fail()


def survey_formula(definition: Definition, signature: Signature) -> Reading:
    """After each mistake it starts again, without the statement at fault and those that depend on it."""
    evaluator, shared = _evaluator(definition, signature), signature.shared
    statements, mistakes = definition.statements, definition.file.mistakes
    shared.broken |= definition.signature.shared.broken
    shared.broken |= {
        each.name for each in statements if each.calls_op and _has_failed_callee(evaluator, each)
    }
    spent = 0
    while spent < MOST_OPERATIONS:
        statements = _sound(statements, shared.broken)
        outputs = [array for array in signature.outputs if array.name not in shared.broken]
        discard = shared.attempt()
        try:
            reading = read_formula(evaluator, statements, signature.inputs, outputs)
        except LimitError:
            raise
        except SpecError as error:
            mistakes.note(error)
            if not (culprit := _statement_at(evaluator, statements, error.location)):
                break
            shared.broken.add(culprit.name)
            spent += shared.operations
            discard()
        else:
            if not shared.broken:
                return reading
            break
    for statement in definition.statements:
        if statement.name in shared.broken and not statement.calls_op:
            _check_reads(evaluator, statement)
    raise FollowOnError


def _evaluator(definition: Definition, signature: Signature) -> Evaluator:
    return Evaluator(
        signature.shared, definition.file, definition.formula, signature.values, Caller((definition,))
    )


def _has_failed_callee(evaluator: Evaluator, statement: Statement) -> bool:
    callees = (evaluator.file.callee(evaluator.source, node) for node in ast.walk(statement.node))
    return any(callee and callee.has_failed for callee in callees)


def _subscripted(root: ast.AST) -> set[ast.expr]:
    return {node.value for node in ast.walk(root) if isinstance(node, ast.Subscript)}


def _indices(statement: Statement) -> set[str]:
    """The names that may be its indices. In a scatter that is any without subscripts."""
    sides = [*statement.subscripts, *[statement.value] * statement.adds]
    arrays = _subscripted(statement.node)
    return {use.id for side in sides for use in names_in(side) if use not in arrays}


def _check_target(evaluator: Evaluator, statement: Statement, first: Statement) -> None:
    name, source = statement.name, evaluator.source
    given = evaluator.values.get(name)
    if not (given is None or name in evaluator.file.constants or isinstance(given, Constant | AxisName)):
        raise source.error(statement.node, f"`{name}` is an input, attr or size, and cannot be assigned")
    if first is not statement and not (statement.adds and first.adds):
        line = source.locate(first.node).line
        message = f"`{name}` is already defined on line {line}; use a new name, or `+=` in every statement"
        raise source.error(statement.node, message)


def _check_reads(evaluator: Evaluator, statement: Statement) -> None:
    """Counts the subscripts of inputs, in a statement that cannot be evaluated."""
    inner, free = _subscripted(statement.value), set(names_in(statement.value))
    indices = _indices(statement)
    for read in ast.walk(statement.value):
        if isinstance(read, ast.Subscript) and read not in inner:
            base, subscripts = subscripted(read)
            name = base.id if isinstance(base, ast.Name) and base in free else ""
            if name not in indices and isinstance(array := evaluator.values.get(name), Input):
                with evaluator.file.mistakes.apart():
                    evaluator.check_subscripts(read, array, len(subscripts), 0)


def _sound(statements: Sequence[Statement], broken: set[str]) -> list[Statement]:
    """Adds to `broken` whatever depends on it."""
    readers = defaultdict(list)
    for statement in statements if broken else ():
        for use in names_in(statement.node):
            readers[use.id].append(statement.name)
    pending = list(broken)
    while pending:
        reached = {*readers[pending.pop()]} - broken
        broken |= reached
        pending += reached
    return [statement for statement in statements if statement.name not in broken]


def _statement_at(evaluator: Evaluator, statements: Sequence[Statement], place: Location) -> Statement | None:
    for statement in statements:
        start, node = evaluator.source.locate(statement.node), statement.node
        if start.file == place.file and 0 <= place.line - start.line <= (node.end_lineno or 0) - node.lineno:
            return statement
    return None
