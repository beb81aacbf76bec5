"""The typed Python methods of an op, one per pass."""

from dataclasses import dataclass

from ..ir.nodes import Constant, Node
from ..ir.program import Attribute, Op, Program
from .formulas import python_tuple, python_value

_ANNOTATIONS = {
    "float": "float",
    "int": "int",
    "bool": "bool",
    "ints": "int | _Sequence[int]",
    "axis": "int | _Sequence[int]",
}
_SUMMARIES = {
    "bwd": "The gradients of the inputs, given those of the outputs.",
    "jvp": "The tangents of the outputs, given those of the inputs.",
}


@dataclass(frozen=True)
class Method:
    """`tuple_name` is the named tuple that it returns, or empty if it returns one array."""

    name: str
    doc: str
    parameters: list[str]
    receiver: str
    launcher: str
    arguments: str
    tuple_name: str
    fields: list[str]


def class_name(name: str) -> str:
    return "".join(word[:1].upper() + word[1:] for word in name.split("_"))


def summary(pass_name: str) -> str:
    is_backward = pass_name.startswith("bwd")
    return _SUMMARIES.get(pass_name, f"The gradients of the arguments of `{pass_name[4:]}`." * is_backward)


def method_for(op: Op, program: Program, prefix: str) -> Method:
    """`prefix` begins the names of the op's classes."""
    is_backward = program.name.startswith("bwd")
    order = program.name.count("bwd")
    names = [array.name for array in (*program.incoming, *program.inputs)]
    receiver = "_self" if "self" in (*names, *(each.name for each in op.attributes)) else "self"
    parameters = [receiver, *(f"{array.name}: _Tensor | None" for array in program.incoming), "/"]
    parameters += _named_parameters(op)
    parameters += ["*", *["wrt: str | _Sequence[str] | None = None"] * is_backward, "out: _Any = None"]
    attributes = python_tuple([each.name for each in op.attributes])
    outputs = f"{prefix}Outputs" if len(program.results) > 1 else ""
    return Method(
        name="__call__" if program.name == "forward" else program.name,
        doc=summary(program.name),
        parameters=parameters,
        receiver=receiver,
        launcher=f"_{program.name}",
        arguments=f"{python_tuple(names)}, {attributes}, {'wrt' if is_backward else 'None'}, out",
        tuple_name=prefix + "Grad" * order + "s" if is_backward else outputs,
        fields=[result.array.name if is_backward else result.like for result in program.results],
    )


def _named_parameters(op: Op) -> list[str]:
    declared = [(a.name, "_Tensor", None if a.default is None else "None") for a in op.forward.inputs]
    declared += [(each.name, _annotation(each), _default(each)) for each in op.attributes]
    parameters = []
    after_default = False
    for name, annotation, default in declared:
        # Python has no required parameter after an optional one, so the runtime refuses its None.
        after_default |= default is not None
        parameters.append(
            f"{name}: {annotation} | None = {default}" if after_default else f"{name}: {annotation}"
        )
    return parameters


def _annotation(attribute: Attribute) -> str:
    choices = attribute.choices and f"_Literal[{', '.join(map(repr, attribute.choices))}]"
    return " | ".join(filter(None, [_ANNOTATIONS.get(attribute.kind), choices or None]))


def _default(attribute: Attribute) -> str | None:
    if attribute.default is None:
        return None
    value = attribute.default.value
    if value is None or isinstance(value, str):
        return repr(value)
    is_fixed = all(isinstance(each, Constant) for each in ([value] if isinstance(value, Node) else value))
    return python_value(value) if is_fixed else "None"
