"""An op's `hints`: values with which `adjgen verify` and `adjgen bench` can call it."""

import ast
from typing import Any

import numpy

from ..errors import suggestion
from ..ir.nodes import Argument, Constant, Kind, Node, Parameter
from ..ir.program import Attribute, Hints
from .document import Text, Value
from .signature import Signature
from .syntax import Source

_TYPES = {"real": float, "int": int, "bool": bool}


def read_hints(signature: Signature, section: Value) -> Hints:
    hints = Hints()
    inputs = {array.name: array for array in signature.inputs}
    attributes = {each.name: each for each in signature.attributes}
    sizes = [size.name for size in signature.sizes if not size.name.startswith("_")]
    for key, value in section.items("`hints`"):
        with signature.apart():
            name = key.name("a hint")
            if name in inputs:
                _read_input(signature, inputs[name], value, hints)
            elif name in attributes:
                hints.attributes[name] = _attribute(signature, attributes[name], value)
            elif name in sizes:
                size = _numbers(signature, value, "int")
                if size.shape or size < 1:
                    raise value.error("the hint for a size is a positive integer")
                _set_size(hints, name, int(size), value)
            elif signature.is_sound:
                hint = suggestion(name, [*inputs, *attributes, *sizes])
                raise key.error(f"`{name}` is no input, attr or size that a call chooses{hint}")
    return hints


def _read_input(signature: Signature, array: Argument, value: Value, hints: Hints) -> None:
    match Source(value).expression() if isinstance(value, Text) else None:
        case ast.Call(ast.Name("between"), limits, keywords):
            assert isinstance(value, Text)
            ends = [_number(signature.typed(value, array.kind, each), value) for each in limits]
            if keywords or len(ends) != 2 or not -(2**62) < ends[0] <= ends[1] < 2**62:
                raise value.error(
                    "a range is written `between(low, high)`, with finite numbers in that order"
                )
            hints.ranges[array.name] = ends[0], ends[1]
        case _:
            entries = hints.arrays[array.name] = _numbers(signature, value, array.kind)
            axes = signature.declarations[array.name]
            if entries.ndim > len(axes):
                raise value.error(f"this list has more axes than `{array.name}` declares")
            for axis, extent in zip(reversed(axes), reversed(entries.shape), strict=False):
                if isinstance(axis.size, Parameter) and axis.size.is_size:
                    _set_size(hints, axis.size.name, extent, value)
                elif isinstance(axis.size, Constant) and axis.size.value != extent:
                    raise value.error(
                        f"`{array.name}` has an axis of {axis.size.value} where this has {extent}"
                    )


def _set_size(hints: Hints, name: str, size: int, value: Value) -> None:
    if hints.sizes.setdefault(name, size) != size:
        raise value.error(f"this makes {name} {size}, but an earlier hint makes it {hints.sizes[name]}")


def _attribute(signature: Signature, attribute: Attribute, value: Value) -> Any:
    if not isinstance(value, Text):
        value = Text(value.location, str(_numbers(signature, value, "int").tolist()), (value.location,))
    given = signature.setting(attribute, value)
    if isinstance(given, tuple):
        return tuple(_number(each, value) for each in given)
    return _number(given, value) if isinstance(given, Node) else given


def _numbers(signature: Signature, value: Value, kind: Kind) -> Any:
    shape, entries = signature.file.constant_entries(value, signature.shared)
    if kind != "real" and any(each.kind == "real" for each in entries):
        raise value.error("this hint must hold integers")
    return numpy.array([_number(each, value) for each in entries], _TYPES[kind]).reshape(shape)


def _number(node: Node, value: Value) -> Any:
    if not isinstance(node, Constant):
        raise value.error("a hint must be known at build time")
    return _TYPES[node.kind](node.value)
