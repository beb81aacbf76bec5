"""Compares an op's passes with PyTorch's autograd in float64."""

import numpy as np
import torch
from numpy.testing import assert_allclose

SECOND_ORDER = ("op", "bwd", "bwd_bwd")
EVERY_PASS = (*SECOND_ORDER, "jvp", "adjoint")


def normal(*shapes, seed=0):
    random = np.random.default_rng(seed)
    return [random.normal(size=shape) for shape in shapes]


def as_tuple(results):
    return results if isinstance(results, tuple) else (results,)


def leaves(tree):
    if isinstance(tree, tuple | list):
        return [leaf for branch in tree for leaf in leaves(branch)]
    return [] if tree is None else [tree]


def refilled(tree, values):
    """`tree` with the next of `values` for each of its leaves."""
    if isinstance(tree, tuple | list):
        return [refilled(branch, values) for branch in tree]
    return None if tree is None else next(values)


def assert_matches_torch(op, function, floats, indices=(), **attrs):
    """Compares `op`, `bwd` and `bwd_bwd`. The op takes `floats`, which all have gradients, then `indices`."""
    assert_passes_match(op, function, floats, indices, attrs)


def assert_passes_match(op, function, floats, indices, attrs, passes=SECOND_ORDER, has_parts=False):
    """An entry of `floats` may be None, or a list of arrays. With `has_parts` the output is a list."""

    def check(name, results, wanted):
        for place, (result, right) in enumerate(zip(leaves(results), wanted, strict=True)):
            right, where = right.numpy(force=True), f"{name}, result {place}"
            assert (result.shape, result.dtype) == (right.shape, right.dtype), where
            tolerance = 1e-10 * abs(right[np.isfinite(right)]).max(initial=1)
            assert_allclose(result, right, rtol=0, atol=tolerance, err_msg=where)

    def tensors(arrays):
        return [torch.tensor(array, requires_grad=True) for array in arrays]

    def gradients(outputs, arguments, incoming):
        # A constant output has no graph, which autograd refuses.
        anchor = arguments[0].flatten()[:0].sum()
        tied = [output + anchor for output in outputs]
        return torch.autograd.grad(tied, arguments, incoming, create_graph=True, materialize_grads=True)

    inputs, arguments = tensors(leaves(floats)), [*floats, *indices]
    outputs = leaves(function(*refilled(floats, iter(inputs)), *map(torch.tensor, indices)))
    result = op(*arguments, **attrs)
    check("op", result, outputs)

    upstream = normal(*(output.shape for output in outputs), seed=1)
    d_outputs = tensors(upstream)
    d_inputs = gradients(outputs, inputs, d_outputs)
    upstream = [upstream] if has_parts else upstream
    check("bwd", op.bwd(*upstream, *arguments, **attrs), d_inputs)
    if "adjoint" in passes:
        adjoint = op.adjoint(upstream[0] if len(upstream) == 1 else upstream, result, arguments, attrs)
        assert [each is None for each in adjoint] == [each is None for each in floats] + [True] * len(indices)
        check("adjoint", adjoint, d_inputs)

    directions = normal(*(array.shape for array in inputs), seed=2)
    second = gradients(d_inputs, d_outputs + inputs, tensors(directions))
    directions = refilled(floats, iter(directions))
    check("bwd_bwd", op.bwd_bwd(*directions, *upstream, *arguments, **attrs), second)
    if "jvp" in passes:
        check("jvp", op.jvp(*directions, *arguments, **attrs), second[: len(outputs)])
