"""Reads a callee's formula again, with its sizes, attrs and inputs standing for the caller's expressions.

The caller's indices that the arguments mention are to the callee what the batch is to any formula: every
value may depend on them, no index of its own is one of them, and they lead the axes of its recurrences.
"""

from __future__ import annotations

import ast
import math
from collections import ChainMap
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from itertools import product
from typing import TYPE_CHECKING

from ..errors import LimitError, Location
from ..ir.algebra import call as apply
from ..ir.algebra import checked, constant, convert, in_range, integer, widest
from ..ir.binding import exists
from ..ir.logic import FALSE, negation
from ..ir.nodes import BATCH, DATA, Argument, Constant, Index, Node, in_order
from ..ir.program import Fault
from .checks import collect_checks, unmarked
from .context import Caller
from .expressions import Evaluator
from .formula import Formula, settled
from .shapes import aligned
from .signature import attribute_value
from .syntax import names_in
from .unrolling import NotStaticError
from .variables import Variable, repeated_at

if TYPE_CHECKING:
    from .op_calls import OpCall

DEEPEST_CALLS = 100
MOST_CALLS = 4000
_MOST_COMPARED_ELEMENTS = 64


@dataclass(frozen=True)
class Instance:
    """`conditions` must hold wherever an output is needed, or their faults are raised."""

    formula: Formula
    conditions: Sequence[tuple[Node, tuple[Fault, Location]]]

    def read(self, name: str, subscripts: Sequence[Node]) -> Node:
        value = convert(self.formula.array(name).cells.read(subscripts), "real")
        for condition, fault in self.conditions:
            value = checked(value, condition, fault)
        return value


def inline(call: OpCall, batch: Sequence[Node]) -> Instance:
    outside, signature = call.evaluator, call.signature
    chain = (*outside.caller.chain, call.callee)
    if call.callee in outside.caller.chain:
        cycle = " → ".join(each.name for each in chain[chain.index(call.callee) :])
        raise outside.source.error(call.node, f"ops cannot be recursive, but these calls are: {cycle}")
    if len(chain) > DEEPEST_CALLS:
        raise call.error(f"calls may nest at most {DEEPEST_CALLS} deep")
    indices = outside.indices_in(call.node).union(*(each.free for each in batch))
    own: dict[str, Node | Variable] = {
        name: call.resolved(value) for name, value in signature.own.items() if isinstance(value, Node)
    }
    settings = {each.name: tuple(map(call.resolved, each.parameters)) for each in signature.attributes}
    own |= {each.name: attribute_value(each, settings[each.name], own) for each in signature.attributes}
    inputs = {array.name: _input(call, array, batch) for array in signature.inputs}

    # Equal calls are read once, or a chain of ops that each call the last twice would take for ever.
    sizes = tuple(value for value in own.values() if isinstance(value, Node))
    elements = tuple(_identity(each, indices) for each in inputs.values())
    key = (call.callee, indices, sizes, *settings.values(), elements)
    shared = outside.shared
    if key not in shared.instances:
        location = outside.caller.location or outside.source.locate(call.node)
        shared.calls += 1
        if shared.calls > MOST_CALLS:
            raise LimitError(location, f"an op may unroll to at most {MOST_CALLS:,} calls of other ops")
        copies = outside.copies if _is_unrolled(call, batch) else outside.caller.copies
        inside = Evaluator(
            shared,
            call.callee.file,
            call.callee.formula,
            ChainMap({**own, **inputs}, *signature.values.maps[1:]),
            Caller(chain, indices, call.name, location, copies),
            copies=copies,
        )
        shapes = {array.name: call.sizes(array.name) for array in signature.outputs}
        formula = settled(inside, call.callee.statements, shapes)
        shared.instances[key] = Instance(formula, _conditions(call, formula, indices, location))
    return shared.instances[key]


def _is_unrolled(call: OpCall, batch: Sequence[Node]) -> bool:
    """Whether it varies among the unrolled copies of its statement. If not, they all share one reading."""
    mentioned = [call.evaluator.indices.get(each.id) for each in names_in(call.node)]
    return any(isinstance(each, Constant) for each in (*mentioned, *batch))


def _input(call: OpCall, array: Argument, batch: Sequence[Node]) -> Variable:
    name, sizes = array.name, call.sizes(array.name)
    if (default := array.default) is not None and name not in call.given:
        return Passed(name, sizes, lambda _: default)
    shape, node = call.shapes[name], call.given[name]
    argument = call.arguments[name]
    batch_axes = call.batch_axes(name)
    leading = dict(zip(batch_axes, aligned(tuple(shape[axis] for axis in batch_axes), batch), strict=True))
    forms = [axis.form for axis in call.signature.declarations[name]]

    def element(subscripts: Sequence[Node]) -> Node:
        at = dict(leading)
        for subscript, group, form, size in zip(subscripts, call.groups[name], forms, sizes, strict=True):
            for axis in reversed(group[1:]):
                at[axis] = apply("modulo", subscript, shape[axis])
                subscript = apply("floor_divide", subscript, shape[axis])
            for axis in group[:1]:
                at[axis] = repeated_at(subscript, shape[axis], size) if form == "broadcast" else subscript
        # The callee has checked its own sizes, which only a condition at each call makes the argument's.
        if any(in_range(at[axis], extent) is FALSE for axis, extent in enumerate(shape)):
            return constant(array.kind, 0)
        value = argument.read([at[axis] for axis in range(len(shape))])
        if widest([value.kind, array.kind]) != array.kind:
            expected = "integers" if array.kind == "int" else "truth values"
            raise call.error(f"`{name}` must hold {expected}, but `{ast.unparse(node)}` does not", name)
        has_gradient = value.kind == "real" and value.traits & DATA
        if has_gradient and array not in call.signature.differentiable:
            return apply("stop_gradient", value)
        return convert(value, array.kind)

    return Passed(name, sizes, element)


@dataclass(eq=False)
class Passed(Variable):
    element: Callable[[Sequence[Node]], Node]

    def read(self, subscripts: Sequence[Node]) -> Node:
        return self.element(subscripts)


def _identity(variable: Variable, taken: frozenset[Index]) -> Hashable:
    """Its elements, which are the same nodes for equal arguments however they are spelled."""
    lengths = [int(extent.value) if isinstance(extent, Constant) else None for extent in variable.shape]
    is_short = math.prod(length for length in lengths if length is not None) <= _MOST_COMPARED_ELEMENTS
    indices: list[Index] = []
    axes: list[Sequence[Node]] = []
    for extent, length in zip(variable.shape, lengths, strict=True):
        indices.append(Index.unused(extent, [*taken, *indices]))
        axes.append(list(map(integer, range(length))) if is_short and length is not None else indices[-1:])
    try:
        return tuple(map(variable.read, product(*axes)))
    except NotStaticError as request:
        if request.indices.isdisjoint(indices):
            raise
        return variable


def _conditions(
    call: OpCall, formula: Formula, indices: frozenset[Index], location: Location
) -> list[tuple[Node, tuple[Fault, Location]]]:
    """The checks of a scatter or a recurrence hold for all its steps, and belong to no one element.

    Those that vary with the caller's indices go with the outputs, so that the caller's branches apply.
    """
    states = formula.states
    if states and any(index.is_ragged for index in indices):
        raise call.error("a recurrence cannot be called inside a range that an array decides")
    demands = [*formula.scatter_checks, *((state.body, state.indices) for state in states)]
    conditions = []
    for check in collect_checks(demands, may_be_skipped=True):
        fault, free = (check.fault, location), check.failure.free
        if free.isdisjoint(indices):
            call.evaluator.shared.demands.append(
                (checked(integer(0), negation(check.failure), fault), in_order(free))
            )
        else:
            conditions.append((negation(exists(in_order(free - indices - {BATCH}), check.failure)), fault))
    for state, body in zip(states, unmarked([state.body for state in states]), strict=True):
        state.body = body
    return conditions
