"""The `functions` of a spec."""

import ast
import graphlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial

from ..errors import Mistakes
from .document import Text, Value
from .syntax import Source


@dataclass(frozen=True)
class Helper:
    parameters: tuple[str, ...]
    source: Source
    body: ast.expr


def read_helpers(
    entries: Sequence[tuple[Text, Value]], mistakes: Mistakes, broken: set[str]
) -> dict[str, Helper]:
    """Each comes after those that it calls. The names of those with a mistake are added to `broken`."""
    helpers: dict[str, Helper] = {}
    for key, value in entries:
        with mistakes.apart(partial(broken.add, key.content.partition("(")[0].strip())):
            name, helper = _read_helper(key, value.text("a function's body"))
            if helpers.setdefault(name, helper) is not helper:
                raise key.error(f"the function `{name}` is defined twice")
    return {name: helpers[name] for name in _callees_first(helpers, mistakes, broken) if name in helpers}


def _read_helper(key: Text, body: Text) -> tuple[str, Helper]:
    match Source(key).expression():
        case ast.Call(ast.Name(name), arguments, []) if all(isinstance(each, ast.Name) for each in arguments):
            parameters = tuple(ast.unparse(each) for each in arguments)
            if len(set(parameters)) == len(parameters):
                source = Source(body)
                return name, Helper(parameters, source, source.expression())
    raise key.error("a function is declared as `name(a, b): expression`, with distinct parameters")


def _callees_first(helpers: Mapping[str, Helper], mistakes: Mistakes, broken: set[str]) -> list[str]:
    calls = {
        name: {
            node.func.id: node
            for node in ast.walk(helper.body)
            if isinstance(node, ast.Call)
            and isinstance(node.func, ast.Name)
            # A helper called `max` does not hide the reduction.
            and not any(isinstance(argument, ast.GeneratorExp) for argument in node.args)
        }
        for name, helper in helpers.items()
    }
    while True:
        try:
            return list(graphlib.TopologicalSorter(calls).static_order())
        except graphlib.CycleError as error:
            called, caller = error.args[1][:2]
            through = "" if called == caller else f" through `{called}`"
            message = f"`{caller}` calls itself{through}; functions cannot be recursive"
            mistakes.note(helpers[caller].source.error(calls[caller].pop(called), message))
            broken.add(caller)
