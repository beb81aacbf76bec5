"""What a generated module says of a view. Its expressions are printed from their checked trees."""

import ast
import copy
from collections.abc import Iterator
from typing import NamedTuple

from ..ir.view import Term, View, ViewAttribute
from .bindings import Method, summary
from .description import Group
from .formulas import python_tuple


class Operand(NamedTuple):
    """It prints as the runtime's record of this name. Importing that would bring NumPy into every build."""

    name: str
    like: str
    of: str = ""


# A pass's name, incoming gradients and results.
Pass = tuple[str, list[Operand], list[Operand]]


def view_passes(view: View) -> Iterator[Pass]:
    """Their arrays are named as those of a formula's passes are."""
    source, result = Operand(view.input, view.input), Operand(view.output, view.output)
    incoming: list[Operand] = []
    results = [result]
    yield "forward", incoming, results
    for order in range(1, view.order + 1):
        targets, taken = [*incoming, source], {each.name for each in incoming}
        incoming = [Operand(_unique(f"d_{each.name}", taken), each.like) for each in results] + incoming
        results = [Operand(f"d_{each.name}", each.like, each.name) for each in targets]
        yield "_".join(["bwd"] * order), incoming, results
    if view.order:
        yield "jvp", [Operand(f"t_{view.input}", view.input)], [result]


def _unique(name: str, taken: set[str]) -> str:
    count = 1
    while (unique := name if count == 1 else f"{name}_{count}") in taken:
        count += 1
    return unique


def view_method(view: View, each: Pass, prefix: str) -> Method:
    name, incoming, results = each
    order = name.count("bwd")
    attributes = [attribute.name for attribute in view.attributes]
    receiver = "_self" if "self" in (view.input, *attributes) else "self"

    def annotation(like: str) -> str:
        return "_Sequence[_Tensor]" if like == view.parts else "_Tensor"

    parameters = [receiver, *(f"{array.name}: {annotation(array.like)} | None" for array in incoming), "/"]
    parameters.append(f"{view.input}: {annotation(view.input)}")
    after_default = False
    for attribute in view.attributes:
        after_default |= attribute.default is not None
        optional = f" | None = {_default(attribute)}" if after_default else ""
        parameters.append(f"{attribute.name}: {_annotation(attribute)}{optional}")
    parameters += ["*", *["wrt: str | _Sequence[str] | None = None"] * bool(order), "out: _Any = None"]
    arrays = python_tuple([*(array.name for array in incoming), view.input])
    return Method(
        name="__call__" if name == "forward" else name,
        doc=summary(name),
        parameters=parameters,
        receiver=receiver,
        launcher=f"_{name}",
        arguments=f"{arrays}, {python_tuple(attributes)}, {'wrt' if order else 'None'}, out",
        tuple_name=prefix + "Grad" * order + "s" if order else "",
        fields=[result.name for result in results],
    )


def _annotation(attribute: ViewAttribute) -> str:
    return f"{attribute.kind} | _Sequence[{attribute.kind}]" if attribute.many else attribute.kind


def _default(attribute: ViewAttribute) -> str:
    """One that has to be computed is None, which selects it."""
    tree = attribute.default.tree if attribute.default else None
    match tree:
        case ast.Constant() | ast.UnaryOp(operand=ast.Constant()):
            return ast.unparse(tree)
    return "None"


def _expression(term: Term) -> Group:
    tree = copy.deepcopy(term.tree)
    for node in ast.walk(tree):
        if isinstance(node, ast.Call) and isinstance(node.func, ast.Name):
            is_test = node.func.id == "isinstance"
            node.args = node.args[:1] if is_test else node.args
            node.func.id = "_views.Functions." + ("is_list" if is_test else node.func.id)
    formula = f"lambda{' ' * bool(term.names)}{', '.join(term.names)}: {ast.unparse(tree)}"
    return Group("_runtime.Expression(", [repr(ast.unparse(term.tree)), formula])


def describe_view(view: View) -> Group:
    attributes: list[Group | str] = []
    forms: list[Group | str] = []
    for each in view.attributes:
        default, rank = ([_expression(term)] if term else [] for term in (each.default, each.rank))
        attributes.append(Group("_runtime.Attribute(", [repr(each.name), repr(each.kind), *default]))
        forms.append(Group("_views.Form(", [repr(each.one), repr(each.many), *rank]))
    statements = [Group("(", [repr(target), _expression(term)]) for target, term in view.statements.items()]
    return Group(
        "_views.View(",
        [
            repr(view.name),
            f"(_runtime.Array({view.input!r}, 'float', True, (), differentiable=True),)",
            Group("(", attributes),
            f"(_runtime.Array({view.output!r}, 'float', True, ()),)",
            Group("(", [*map(_expression, view.requires)]),
            Group("(", forms),
            Group("(", [*statements]),
            repr(view.parts),
        ],
    )


def describe_view_pass(each: Pass) -> Group:
    name, *groups = each
    operands = [Group("(", [f"_runtime.{operand!r}" for operand in group]) for group in groups]
    return Group("_runtime.Pass(", [repr(name), "''", *operands, "()"])
