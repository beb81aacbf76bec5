"""Runs a formula as plain Python on PyTorch scalars, one element at a time, to serve as a reference."""

import ast
import functools
import itertools
import math

import torch


def _scalar(function):
    return lambda *values: function(*(torch.as_tensor(each, dtype=torch.float64) for each in values))


def _reduction(function):
    return lambda terms: function(torch.stack([torch.as_tensor(each, dtype=torch.float64) for each in terms]))


FUNCTIONS = {
    name: _scalar(getattr(torch, name)) for name in ("sin", "cos", "tanh", "exp", "sigmoid", "sqrt")
} | {
    "mean": _reduction(torch.mean),
    "max": _reduction(lambda terms: terms[terms.argmax()]),
    "logsumexp": _reduction(lambda terms: terms.logsumexp(0)),
    "prod": math.prod,
}


class Elements:
    def __init__(self, element):
        self.element = functools.cache(element)

    def __getitem__(self, subscripts):
        return self.element(*(subscripts if isinstance(subscripts, tuple) else [subscripts]))


class Ranges(ast.NodeTransformer):
    def visit_comprehension(self, node):
        self.generic_visit(node)
        if not (isinstance(node.iter, ast.Call) and node.iter.func.id == "range"):
            node.iter = ast.Call(ast.Name("range", ast.Load()), [node.iter], [])
        return node


def evaluate(formula, arrays, values, output, shape):
    """The array `output`. Each statement assigns single values with `=`. `values` holds the sizes."""
    names = FUNCTIONS | values
    for name, array in arrays.items():
        names[name] = Elements(lambda *at, a=array: a[at] if a.is_floating_point() else int(a[at]))
    for statement in ast.parse(formula).body:
        (target,) = statement.targets
        subscripts = getattr(target.slice, "elts", [target.slice])
        indices = ", ".join(getattr(each, "lower", each).id for each in subscripts)
        function = f"lambda {indices}: {ast.unparse(Ranges().visit(statement.value))}"
        names[target.value.id] = Elements(eval(function, names))
    elements = [names[output][at] for at in itertools.product(*map(range, shape))]
    return torch.stack([torch.as_tensor(each, dtype=torch.float64) for each in elements]).reshape(shape)
