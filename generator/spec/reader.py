"""From a spec file to the forward programs of its ops."""

import math
from collections.abc import Mapping
from dataclasses import replace
from graphlib import CycleError, TopologicalSorter
from itertools import product

from ..errors import Mistakes
from ..ir.algebra import equal
from ..ir.logic import FALSE, all_of, any_of, negation
from ..ir.nodes import Node
from ..ir.program import Check, Hints, Module, Op, Program
from .document import Value
from .files import Definition, File, Library, limits_at
from .hints import read_hints
from .signature import Signature
from .survey import check_text, survey_formula
from .views import read_view, view_fields

HIGHEST_DERIVATIVE = 6
_MOST_VERSIONS = 8


def read_module(source: bytes | str, file: str) -> Module:
    with Mistakes() as mistakes:
        spec = File(source, file, Library(mistakes))
        spec.prepare()
        doc, views, ops = _doc(spec.fields, mistakes), [], {}
        formulas: dict[Definition, list[Definition]] = {}
        for name, definition in spec.ops.items():
            if name.startswith("_"):
                mistakes.note(definition.key.error("an op's name cannot start with an underscore"))
            with mistakes.apart(definition.fail), limits_at(definition.key):
                if view := view_fields(name, definition.value):
                    views.append(
                        read_view(name, view, _doc(view, mistakes), _order(view, mistakes), spec.constants)
                    )
                else:
                    # Each part notes its own mistakes, even if the other cannot be read at all.
                    with mistakes.apart(definition.fail):
                        definition.signature  # noqa: B018
                    definition.statements  # noqa: B018
                    check_text(definition)
                    formulas[definition] = definition.callees
        for definition in _callees_first(formulas):
            with mistakes.apart(definition.fail), limits_at(definition.key):
                ops[definition] = _read_op(definition)
    return Module(doc, tuple(ops[each] for each in formulas), tuple(views), frozenset(spec.library.opened))


def _callees_first(callees: Mapping[Definition, list[Definition]]) -> list[Definition]:
    """So that a callee's mistake is not reported again at each call."""
    try:
        return [each for each in TopologicalSorter(callees).static_order() if each in callees]
    except CycleError:  # which `inline` reports
        return list(callees)


def _read_op(definition: Definition) -> Op:
    fields, mistakes = definition.fields, definition.file.mistakes
    general, doc, order = definition.signature, _doc(fields, mistakes), _order(fields, mistakes)
    hints = read_hints(general, fields["hints"]) if "hints" in fields else Hints()
    versions: list[Op] = []
    requires = list(general.requires)
    for fixed, signature in _versions(definition):
        applies = all_of(equal(parameter, value) for parameter, value in fixed.items())
        formula = survey_formula(definition, signature)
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
                doc=doc,
                formula=definition.formula.text.content.strip(),
                location=definition.formula.text.locate(0, 0),
                order=order,
                forward=Program("forward", {}, signature.inputs, formula.results, checks, formula.names),
                differentiable=tuple(signature.differentiable),
                declarations=general.declarations,
                sizes=tuple(general.sizes),
                attributes=general.attributes,
                along_axis=general.along_axis,
                applies=applies,
                hints=hints,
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


def _doc(fields: dict[str, Value], mistakes: Mistakes) -> str:
    with mistakes.apart():
        if "doc" in fields:
            return fields["doc"].text("`doc`").content.strip()
    return ""


def _order(fields: dict[str, Value], mistakes: Mistakes) -> int:
    with mistakes.apart():
        if "order" in fields:
            text = fields["order"].text("`order`")
            if text.content not in map(str, range(HIGHEST_DERIVATIVE + 1)):
                raise text.error(f"`order` is a whole number from 0 to {HIGHEST_DERIVATIVE}")
            return int(text.content)
    return 2
