"""The values that a call from a formula gives to the callee's attrs."""

from __future__ import annotations

import ast
from typing import TYPE_CHECKING

from ..ir.algebra import convert, equal, integer, select, widest
from ..ir.nodes import DATA, Constant, Node
from ..ir.program import Attribute
from .checks import without_checks
from .shapes import shape_of
from .variables import AxisName, Choice, Variable

if TYPE_CHECKING:
    from .op_calls import OpCall


def read_setting(call: OpCall, attribute: Attribute) -> tuple[Node, ...]:
    """A value for each of the attr's parameters."""
    if attribute.name in call.given:
        values = tuple(map(without_checks, _given(call, attribute, call.given[attribute.name])))
        if any(value.traits & DATA for value in values):
            raise call.error(
                f"`{attribute.name}` is an attr, so it cannot depend on an array", attribute.name
            )
        return values
    default = attribute.default and attribute.default.value
    if isinstance(default, str):
        return _named(attribute, integer(attribute.options.index(default)))
    assert isinstance(default, Node | tuple)
    defaults = tuple(map(call.resolved, default if isinstance(default, tuple) else [default]))
    return defaults + (integer(0),) * bool(attribute.choices)


def _named(attribute: Attribute, number: Node) -> tuple[Node, ...]:
    return (integer(0),) * (len(attribute.parameters) - 1) + (number,)


def _variable(call: OpCall, node: ast.expr) -> Node | Variable | None:
    evaluator = call.evaluator
    return evaluator.indices.get(node.id) or evaluator.lookup(node) if isinstance(node, ast.Name) else None


def _given(call: OpCall, attribute: Attribute, node: ast.expr) -> tuple[Node, ...]:
    evaluator, name, variable = call.evaluator, attribute.name, _variable(call, node)
    if isinstance(node, ast.IfExp):
        condition = evaluator.condition(node.test)
        pairs = zip(_given(call, attribute, node.body), _given(call, attribute, node.orelse), strict=True)
        return tuple(select(condition, *pair) for pair in pairs)
    if isinstance(node, ast.Constant) and node.value in attribute.choices:
        return _named(attribute, integer(attribute.options.index(str(node.value))))
    if isinstance(variable, Choice) and {*variable.options} <= {*attribute.options}:
        return _passed_on(call, attribute, node, variable)
    is_text = isinstance(variable, Choice) or (isinstance(node, ast.Constant) and isinstance(node.value, str))
    if attribute.kind == "choice" or (is_text and attribute.choices):
        raise call.error(f"`{name}` must be one of {', '.join(map(repr, attribute.choices))}", name)
    if attribute.kind == "ints":
        return _integers(call, attribute, node) + (integer(0),) * bool(attribute.choices)
    if attribute.kind == "int":
        return (evaluator.integer(node, f"`{name}`"),)
    value, kind = evaluator.evaluate(node), attribute.parameters[0].kind
    if widest([value.kind, kind]) != kind:
        raise call.error(f"`{name}` must be True, False or a condition", name)
    return (convert(value, kind),)


def _passed_on(call: OpCall, attribute: Attribute, node: ast.expr, choice: Choice) -> tuple[Node, ...]:
    number = choice.number
    if choice.options != attribute.options[: len(choice.options)]:
        *others, number = (integer(attribute.options.index(option)) for option in choice.options)
        for own, theirs in reversed([*enumerate(others)]):
            number = select(equal(choice.number, integer(own)), theirs, number)
    return (*_integers(call, attribute, node), number) if choice.shape else _named(attribute, number)


def _integers(call: OpCall, attribute: Attribute, node: ast.expr) -> tuple[Node, ...]:
    length = len(attribute.parameters) - bool(attribute.choices)
    if shape_of(call.evaluator, node) not in (None, (), (integer(1),), (integer(length),)):
        raise call.error(f"`{attribute.name}` must be an int or {length} ints", attribute.name)
    return tuple(
        call.evaluator.at([integer(entry)]).integer(node, f"`{attribute.name}`") for entry in range(length)
    )


def chosen_axes(call: OpCall, attribute: Attribute, several: bool) -> int | tuple[int, ...] | None:
    """The value of an `axis` attr. The caller's own stands for the axis that it names."""
    name = attribute.name
    node = call.written.get(name) if several else call.given.get(name)
    value: object
    if node is None:
        value = attribute.default and attribute.default.value
    elif name not in call.given:
        value = None
    elif isinstance(variable := _variable(call, node), AxisName):
        steered = [shape for each, shape in call.shapes.items() if each in call.signature.along_axis]
        places = [
            axis - len(shape) for shape in steered for axis, size in enumerate(shape) if size is variable.size
        ]
        if steered and not places:
            raise call.error(f"no argument has the axis that `{variable.name}` names", name)
        return max(places, default=-1)
    elif isinstance(node, ast.Tuple | ast.List):
        value = tuple(call.evaluator.integer(each, f"`{name}`") for each in node.elts)
    else:
        value = call.evaluator.integer(node, f"`{name}`")
    if several and value is None:
        return None
    if several and isinstance(value, tuple) and all(isinstance(each, Constant) for each in value):
        return tuple(int(each.value) for each in value)
    if isinstance(value, Constant):
        return int(value.value)
    expected = "an int, a tuple of ints or None" if several else "an int"
    raise call.error(f"`{name}` must be {expected}, known at build time", name)
