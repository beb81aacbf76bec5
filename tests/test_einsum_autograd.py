"""`adjgen.einsum` under PyTorch, JAX and a tape, against enumeration in PyTorch."""

import adjgen
import jax
import jax.numpy as jnp
import numpy as np
import pytest
import torch
from einsum_reference import enumerated
from numpy.testing import assert_allclose

slow = pytest.mark.slow
CASES = [
    ("iij,kj,k->ii", [(2, 2, 3), (4, 3), (4,)], "standard"),
    ("ij->ji", [(2, 3)], "standard"),
    ("ij,jk->ki", [(2, 3), (3, 4)], "log"),
    pytest.param("ij,jk->ik", [(33, 33), (33, 33)], "log", marks=slow),
    pytest.param("ij,jk,kl->il", [(2, 3), (3, 2), (2, 2)], "maxmul", marks=slow),
    pytest.param("ij,jk,k->i", [(2, 3), (3, 2), (2,)], "minplus", marks=slow),
]


def with_pytorch(function, arrays):
    """The result, the gradients of half its squared norm, and those of the same for the first gradient."""
    tensors = [torch.tensor(each, requires_grad=True) for each in arrays]
    y = function(*tensors)
    first = torch.autograd.grad(y, tensors, y, create_graph=True)
    second = torch.autograd.grad(first[0], tensors, first[0])
    return [each.detach().numpy() for each in (y, *first, *second)]


def with_jax(function, arrays):
    def gradients(function):
        return jax.grad(lambda arrays: (function(arrays) ** 2).sum() / 2)

    first = gradients(lambda arrays: function(*arrays))
    with jax.enable_x64():
        return jax.jit(lambda a: [function(*a), *first(a), *gradients(lambda a: first(a)[0])(a)])(arrays)


def with_tapes(function, arrays):
    with adjgen.Tape() as outer:
        with adjgen.Tape() as inner:
            y = function(*arrays)
        first = inner.backward(y, y)
    second = outer.backward(first[arrays[0]], first[arrays[0]])
    return [y, *(each[array] for each in (first, second) for array in arrays)]


@pytest.mark.parametrize("differentiate", [with_pytorch, with_jax, with_tapes])
@pytest.mark.parametrize(("subscripts", "shapes", "algebra"), CASES)
def test_two_derivatives(differentiate, subscripts, shapes, algebra):
    arrays = list(map(np.random.default_rng(0).standard_normal, shapes))
    ours = differentiate(lambda *a: adjgen.einsum(subscripts, *a, algebra=algebra), arrays)
    for each, expected in zip(
        ours, with_pytorch(lambda *a: enumerated(subscripts, a, algebra), arrays), strict=True
    ):
        assert_allclose(each, expected, rtol=1e-9, atol=1e-10, strict=True)


def test_compile_and_vmap():
    def function(einsum, a, b):
        return torch.func.vmap(lambda a: einsum("ij,jk->kk", a, b))(a)

    a, b = torch.arange(24.0).double().reshape(4, 2, 3), torch.arange(6.0).double().reshape(3, 2)
    compiled = torch.compile(function, fullgraph=True, dynamic=True, backend="aot_eager")
    torch.testing.assert_close(compiled(adjgen.einsum, a, b), torch.diag_embed(a.sum(1) @ b))


@pytest.mark.parametrize("library", [torch, jnp])
def test_explicit_gradients_and_mixed_operands(library):
    with jax.enable_x64():
        a, b = library.asarray(np.arange(6.0).reshape(2, 3)), np.arange(12).reshape(3, 4)
        y, gradient = adjgen.einsum_with_grad("ij,jk,->ki", a, b, 2)
        d_a, _, d_factor = gradient.backward(np.ones((4, 2)), [a, b, 2])
    assert type(y) is type(d_a) is type(a)
    assert_allclose(y, 2 * (np.asarray(a) @ b).T)
    assert_allclose(d_a, [2 * b.sum(1)] * 2)
    assert_allclose(d_factor, (np.asarray(a) @ b).sum())


def test_types_and_empty_axes():
    a, b = torch.ones(2, 0, dtype=torch.bfloat16), torch.ones(2, dtype=torch.bfloat16, requires_grad=True)
    y = adjgen.einsum("ij,i->i", a, b, algebra="maxplus")
    assert (y.dtype, y.tolist()) == (torch.bfloat16, [-np.inf] * 2)
    assert torch.autograd.grad(y, b, torch.ones_like(y))[0].tolist() == [0, 0]
    assert adjgen.einsum("i->ii", jnp.arange(2)).dtype == jnp.float32
    with pytest.raises(TypeError, match="operand 1 must be a PyTorch array, like the others"):
        adjgen.einsum("i,i", b, jnp.ones(2))
