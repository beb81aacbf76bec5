"""Calls of built-in functions, reductions and the spec's helpers."""

from __future__ import annotations

import ast
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from ..errors import FollowOnError, counted, suggestion
from ..ir.nodes import Constant, Node
from .functions import FUNCTIONS
from .generators import read_generator
from .reductions import REDUCTIONS
from .syntax import Source
from .unrolling import NotStaticError, is_static

if TYPE_CHECKING:
    from .expressions import Evaluator
    from .files import File


def is_function(file: File, name: str) -> bool:
    return name in file.helpers or name in FUNCTIONS or name in REDUCTIONS or name == "where"


def check_calls(file: File, source: Source, root: ast.AST) -> bool:
    """Whether they are right. It goes by the text alone, so it covers what is never evaluated.

    `evaluate_call` relies on it.
    """
    ranges = {node.iter for node in ast.walk(root) if isinstance(node, ast.comprehension)}
    wrong: list[ast.Call] = []
    for node in (node for node in ast.walk(root) if isinstance(node, ast.Call)):
        with file.mistakes.apart(partial(wrong.append, node)):
            if ast.unparse(node.func) in file.broken_functions:
                raise FollowOnError
            if not file.callee(source, node):
                is_range = node in ranges and getattr(node.func, "id", "") == "range"
                if problem := _range_problem(node) if is_range else call_problem(file, node):
                    raise source.error(node, problem)
    return not wrong


def _range_problem(node: ast.Call) -> str | None:
    is_plain = 1 <= len(node.args) <= 3 and not node.keywords
    return None if is_plain else "`range` takes 1 to 3 arguments, without keywords"


def call_problem(file: File, node: ast.Call) -> str | None:
    name = ast.unparse(node.func)
    if not is_function(file, name):
        return _unknown_function(file, node.func)
    if node.keywords:
        return f"`{name}` takes no keyword arguments"
    if _is_reduction(name, node):
        return None
    if name in file.helpers:
        arity: int | None = len(file.helpers[name].parameters)
    elif name in FUNCTIONS or name == "where":
        arity = FUNCTIONS[name].arity if name in FUNCTIONS else 3
    else:
        return f"`{name}` takes a generator, as in `{name}(x[k] for k in K)`"
    if len(node.args) == arity or (arity is None and len(node.args) >= 2):
        return None
    needed = "a generator, or two or more arguments," if arity is None else counted(arity, "argument")
    return f"`{name}` takes {needed} but has {len(node.args)}"


def _unknown_function(file: File, function: ast.expr) -> str:
    name, known = ast.unparse(function), [*FUNCTIONS, *REDUCTIONS, *file.helpers, "where", *file.ops]
    if isinstance(function, ast.Attribute):
        hint = suggestion(function.attr, known)
        return f"`{ast.unparse(function.value)}` is not a module of `adjgen.ops`{hint}"
    if name == "range":
        return "`range` belongs after `in`, as in `sum(x[k] for k in range(1, K))`"
    return f"unknown function `{name}`{suggestion(name, known)}"


def _is_reduction(name: str, node: ast.Call) -> bool:
    return name in REDUCTIONS and len(node.args) == 1 and isinstance(node.args[0], ast.GeneratorExp)


def evaluate_call(evaluator: Evaluator, node: ast.Call) -> Node:
    assert isinstance(node.func, ast.Name)
    name, arguments = node.func.id, node.args
    if _is_reduction(name, node):
        assert isinstance(arguments[0], ast.GeneratorExp)
        return REDUCTIONS[name](read_generator(evaluator, arguments[0]))
    if name in evaluator.file.helpers:
        return _inline(evaluator, name, tuple(map(evaluator.evaluate, arguments)))
    if name == "where":
        return evaluator.branch(*arguments)
    function = FUNCTIONS[name]
    static = [_static(evaluator, name, *pair) for pair in zip(arguments, function.static, strict=False)]
    values = [
        evaluator.integer(each, f"an argument of `{name}`")
        if function.takes_integers
        else evaluator.evaluate(each)
        for each in arguments[len(static) :]
    ]
    return function.apply(*static, *values)


def _static(evaluator: Evaluator, function: str, node: ast.expr, limits: tuple[int, int]) -> int:
    value = evaluator.evaluate(node)
    if not isinstance(value, Constant):
        if is_static(value):
            raise NotStaticError(value.free)
        raise evaluator.source.error(node, f"this argument of `{function}` must be known at build time")
    if not limits[0] <= value.value <= limits[1] or value.value % 1:
        raise evaluator.source.error(
            node, f"`{function}` takes an integer from {limits[0]} to {limits[1]} here"
        )
    return int(value.value)


def _inline(evaluator: Evaluator, name: str, arguments: tuple[Node, ...]) -> Node:
    results, helper = evaluator.shared.helper_results, evaluator.file.helpers[name]
    if (helper, arguments) not in results:
        inside = replace(
            evaluator.file.evaluator(evaluator.shared, helper.source),
            caller=replace(evaluator.caller, indices=frozenset()),
            takes_arrays=evaluator.file.calls_an_op(helper.source, helper.body),
        )
        parameters = dict(zip(helper.parameters, arguments, strict=True))
        results[helper, arguments] = inside.binding(parameters, evaluator.copies).evaluate(helper.body)
    return results[helper, arguments]
