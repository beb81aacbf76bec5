"""A contraction by its definition, in PyTorch: the term of every assignment is formed, then reduced."""

import functools
import operator

import adjgen
import numpy as np
import torch

SEMIRINGS = {
    "standard": (torch.sum, operator.mul, 0),
    "maxplus": (torch.amax, operator.add, -np.inf),
    "minplus": (torch.amin, operator.add, np.inf),
    "maxmul": (torch.amax, operator.mul, 0),
    "log": (torch.logsumexp, operator.add, -np.inf),
}


def enumerated(subscripts, tensors, algebra):
    """`subscripts` has an explicit output and no ellipsis."""
    reduce, multiply, zero = SEMIRINGS[algebra]
    inputs, output = subscripts.split("->")
    terms = list(zip(inputs.split(","), tensors, strict=True))
    sizes = {}
    for term, tensor in terms:
        for index, size in zip(term, tensor.shape, strict=True):
            sizes[index] = max(size, sizes.get(index, 1))
    kept = list(dict.fromkeys(output))
    indices = kept + [index for index in sizes if index not in kept]
    grid = dict(zip(indices, map(torch.tensor, np.indices([sizes[index] for index in indices])), strict=True))
    factors = [
        tensor[tuple(grid[index] % size for index, size in zip(term, tensor.shape, strict=True))]
        for term, tensor in terms
    ]
    values = reduce(functools.reduce(multiply, factors).reshape(*(sizes[index] for index in kept), -1), -1)
    if len(kept) == len(output):
        return values
    places = dict(zip(kept, map(torch.tensor, np.indices(values.shape)), strict=True))
    whole = torch.full([sizes[index] for index in output], zero, dtype=values.dtype)
    return whole.index_put(tuple(places[index] for index in output), values)


def check(subscripts, arrays, algebra, order):
    """Compares the value and `order` derivatives. The arrays are float64, and give no ties."""
    random = np.random.default_rng(0)
    tensors = [torch.tensor(array.copy(), requires_grad=True) for array in arrays]
    expected = enumerated(subscripts, tensors, algebra)
    result, gradient = adjgen.einsum_with_grad(subscripts, *arrays, algebra=algebra)
    assert_same([result], [expected])
    if order == 0:
        return
    d_output = random.normal(size=result.shape)
    upstream = torch.tensor(d_output, requires_grad=True)
    first = torch.autograd.grad(expected, tensors, upstream, create_graph=True)
    assert_same(gradient.backward(d_output, arrays), first)
    if order == 1:
        return
    d_d_inputs = [random.normal(size=array.shape) for array in arrays]
    second = torch.autograd.grad(
        first, [upstream, *tensors], list(map(torch.tensor, d_d_inputs)), materialize_grads=True
    )
    d_d_output, d_inputs = gradient.backward_backward(d_d_inputs, d_output, arrays)
    assert_same([d_d_output, *d_inputs], second)


def assert_same(results, expected):
    for result, tensor in zip(results, expected, strict=True):
        assert isinstance(result, np.ndarray)
        np.testing.assert_allclose(result, tensor.detach().numpy(), rtol=1e-9, atol=1e-10, strict=True)
