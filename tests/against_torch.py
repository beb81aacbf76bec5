"""Compares an op's passes with PyTorch's autograd in float64."""

import numpy as np
import torch
from numpy.testing import assert_allclose


def normal(*shapes, seed=0):
    random = np.random.default_rng(seed)
    return [random.normal(size=shape) for shape in shapes]


def as_tuple(results):
    return results if isinstance(results, tuple) else (results,)


def assert_matches_torch(op, function, floats, indices=(), **attrs):
    """Compares `op`, `bwd` and `bwd_bwd`. The op takes `floats`, which all have gradients, then `indices`."""

    def check(name, results, wanted):
        for place, (result, right) in enumerate(zip(as_tuple(results), wanted, strict=True)):
            right = right.detach().numpy()
            assert result.shape == right.shape
            tolerance = 1e-10 * max(1, abs(right).max(initial=0))
            assert_allclose(result, right, rtol=0, atol=tolerance, err_msg=f"{name}, result {place}")

    def tensors(arrays):
        return [torch.tensor(array, requires_grad=True) for array in arrays]

    inputs = tensors(floats)
    outputs = as_tuple(function(*inputs, *map(torch.tensor, indices)))
    check("op", op(*floats, *indices, **attrs), outputs)

    upstream = normal(*(output.shape for output in outputs), seed=1)
    d_outputs = tensors(upstream)
    d_inputs = torch.autograd.grad(outputs, inputs, d_outputs, create_graph=True)
    check("bwd", op.bwd(*upstream, *floats, *indices, **attrs), d_inputs)

    directions = normal(*(array.shape for array in floats), seed=2)
    second = torch.autograd.grad(d_inputs, d_outputs + inputs, tensors(directions), materialize_grads=True)
    check("bwd_bwd", op.bwd_bwd(*directions, *upstream, *floats, *indices, **attrs), second)
