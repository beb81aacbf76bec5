"""Finds the calls of ops in a formula."""

import ast
import functools
from typing import NamedTuple

from .functions import FUNCTIONS, REDUCTIONS
from .reading import Op, library_ops


class Call(NamedTuple):
    """`arguments` holds the inputs and attrs that are given, by name. `output` is the one that is read."""

    node: ast.Call
    op: Op
    arguments: dict[str, ast.expr]
    output: str


@functools.cache
def call_at(caller: Op, node: ast.AST) -> Call | None:
    match node:
        case ast.Attribute(ast.Call() as inner, field) if call := call_at(caller, inner):
            return call._replace(output=list(call.op.outputs)[int(field)] if field.isdigit() else field)
        case ast.Call(_, positional, keywords) if op := _callee(caller, node):
            given = dict(zip([*op.inputs, *op.attrs], positional, strict=False))
            given |= {str(keyword.arg): keyword.value for keyword in keywords}
            # None selects the default, but for an `axis` attr it means every axis.
            is_axis = {name for name, attr in op.attrs.items() if attr.kind == "axis"}
            arguments = {
                name: each for name, each in given.items() if ast.unparse(each) != "None" or name in is_axis
            }
            return Call(node, op, arguments, next(iter(op.outputs)))
    return None


@functools.cache
def has_call(caller: Op, node: ast.expr) -> bool:
    return any(call_at(caller, inner) for inner in ast.walk(node))


def _callee(caller: Op, call: ast.Call) -> Op | None:
    """A helper or built-in of the same name wins wherever it can take the call."""
    *module, name = ast.unparse(call.func).split(".")
    if module:
        return library_ops(*module)[name]
    if name in caller.helpers:
        is_taken = len(call.args) == len(caller.helpers[name].parameters)
    elif name in REDUCTIONS and len(call.args) == 1:
        is_taken = isinstance(call.args[0], ast.GeneratorExp)
    else:
        is_taken = name in (*FUNCTIONS, "where", "range")
    return None if is_taken and not call.keywords else caller.siblings.get(name)
