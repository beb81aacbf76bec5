"""From a spec file to the forward programs of its ops."""

import math
from collections.abc import Mapping
from dataclasses import replace
from itertools import product

from ..ir.algebra import equal
from ..ir.logic import FALSE, all_of, any_of, negation
from ..ir.nodes import Node
from ..ir.program import Check, Module, Op, Program
from .context import Caller
from .document import Value
from .expressions import Evaluator
from .files import Definition, File, Library, limits_at
from .formula import read_formula
from .signature import Signature
from .views import read_view, view_fields

HIGHEST_DERIVATIVE = 6
_MOST_VERSIONS = 8


def read_module(source: bytes | str, file: str) -> Module:
    spec = File(source, file, Library())
    spec.prepare()
    ops, views = [], []
    for name, definition in spec.ops.items():
        if name.startswith("_"):
            raise definition.key.error("an op's name cannot start with an underscore")
        with limits_at(definition.key):
            if view := view_fields(name, definition.value):
                views.append(read_view(name, view, _doc(view), _order(view), spec.constants))
            else:
                ops.append(_read_op(definition))
    return Module(_doc(spec.fields), tuple(ops), tuple(views), frozenset(spec.library.opened))


def _read_op(definition: Definition) -> Op:
    general = definition.signature
    versions: list[Op] = []
    requires = list(general.requires)
    for fixed, signature in _versions(definition):
        applies = all_of(equal(parameter, value) for parameter, value in fixed.items())
        evaluator = Evaluator(
            signature.shared, definition.file, definition.formula, signature.values, Caller((definition,))
        )
        formula = read_formula(evaluator, signature.inputs, signature.outputs)
        requires += [
            replace(quoted, value=any_of([negation(applies), condition]))
            for condition, quoted in formula.requires.items()
        ]
        # A fault's number is its place among the checks, and the versions share one list of faults.
        earlier = [Check(FALSE, check.fault) for check in versions[-1].forward.checks] if versions else []
        checks = (*earlier, *formula.checks)
        versions.append(
            Op(
                name=definition.name,
                doc=_doc(definition.fields),
                formula=definition.formula.text.content.strip(),
                location=definition.formula.text.locate(0, 0),
                order=_order(definition.fields),
                forward=Program("forward", {}, signature.inputs, formula.results, checks, formula.names),
                differentiable=tuple(signature.differentiable),
                declarations=general.declarations,
                sizes=tuple(general.sizes),
                attributes=general.attributes,
                along_axis=general.along_axis,
                applies=applies,
            )
        )
    first, *others = (replace(version, requires=tuple(requires)) for version in versions)
    return replace(first, others=tuple(others))


def _versions(definition: Definition) -> list[tuple[Mapping[Node, Node], Signature]]:
    """A signature for each combination of the values that `requires` lists, as long as they are few."""
    general = definition.signature
    listed: dict[Node, tuple[Node, ...]] = {}
    for parameter, values in general.listed.items():
        if math.prod(map(len, [values, *listed.values()])) <= _MOST_VERSIONS:
            listed[parameter] = values
    choices = [dict(zip(listed, values, strict=True)) for values in product(*listed.values()) if values]
    versions: list[tuple[Mapping[Node, Node], Signature]] = [
        (fixed, Signature(definition.file, definition.fields, fixed)) for fixed in choices
    ]
    possible = [each for each in versions if all(quoted.value is not FALSE for quoted in each[1].requires)]
    return possible or [({}, general)]


def _doc(fields: dict[str, Value]) -> str:
    return fields["doc"].text("`doc`").content.strip() if "doc" in fields else ""


def _order(fields: dict[str, Value]) -> int:
    if "order" not in fields:
        return 2
    text = fields["order"].text("`order`")
    if text.content not in map(str, range(HIGHEST_DERIVATIVE + 1)):
        raise text.error(f"`order` is a whole number from 0 to {HIGHEST_DERIVATIVE}")
    return int(text.content)
