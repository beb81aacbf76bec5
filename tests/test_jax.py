"""Ops under JAX's transforms, against the same functions in JAX."""

import adjgen
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from differentiable import CASES, INDEX, SPEC, both, emulated, launches


@pytest.fixture
def ops():
    with emulated() as module, jax.enable_x64():
        yield module
        jax.effects_barrier()


def arrays(name, *leading):
    return tuple(map(jnp.asarray, CASES[name].arrays(*leading)))


def assert_close(ours, theirs):
    jax.tree.map(
        lambda a, b: np.testing.assert_allclose(a, b, rtol=1e-9, atol=1e-12, strict=True), ours, theirs
    )


def scalar(function):
    return lambda arrays: jnp.sin(function(*arrays)).sum()


def tangent(function, arrays):
    return jax.jvp(function, arrays, jax.tree.map(jnp.cos, arrays))[1]


def scanned(function):
    def run(first, *others):
        def body(state, _):
            return state * jnp.cos(function(state, *others).sum() / 100), state

        return jax.lax.scan(body, first, length=3)[1]

    return run


def stacked(arrays):
    return jax.tree.map(lambda x: jnp.stack([x, 2 * x]), arrays)


TRANSFORMS = {
    "jvp": tangent,
    "grad of grad": lambda f, a: jax.grad(lambda a: (jax.grad(scalar(f))(a)[0] ** 2).sum())(a),
    "grad of jvp": lambda f, a: jax.grad(lambda a: tangent(f, a).sum())(a),
    "hessian": lambda f, a: jax.hessian(scalar(f))(a),
    "per-sample gradients": lambda f, a: jax.vmap(lambda x: jax.grad(scalar(f))((x, *a[1:])))(stacked(a)[0]),
    "grad of vmap": lambda f, a: jax.grad(scalar(jax.vmap(f)))(stacked(a)),
    "grad of scan": lambda f, a: jax.grad(scalar(scanned(jax.checkpoint(f))))(a),
}
RARER_TRANSFORMS = {
    "hessian of scan": lambda f, a: jax.hessian(scalar(scanned(f)))(a),
    "jacrev of jacfwd": lambda f, a: jax.jacrev(jax.jacfwd(scalar(jax.jit(f))))(a),
    "jacrev of jacrev": lambda f, a: jax.jacrev(jax.jacrev(scalar(f)))(a),
    "vmap of linearize": lambda f, a: jax.vmap(jax.linearize(f, *a)[1])(*stacked(a)),
    "transposed vmap": lambda f, a: jax.linear_transpose(jax.vmap(jax.linearize(f, *a)[1]), *stacked(a))(
        stacked(f(*a))
    ),
    "grad of cond": lambda f, a: jax.grad(scalar(lambda *a: jax.lax.cond(a[0].sum() > 0, f, f, *a)))(a),
}


@pytest.mark.parametrize(
    "transform", [*TRANSFORMS, *(pytest.param(each, marks=pytest.mark.slow) for each in RARER_TRANSFORMS)]
)
@pytest.mark.parametrize("name", CASES)
def test_a_compiled_transform_gives_what_it_does_for_built_in_ops(ops, name, transform):
    transform = (TRANSFORMS | RARER_TRANSFORMS)[transform]
    assert_close(*jax.jit(lambda a: [transform(each, a) for each in both(name, ops, jnp)])(arrays(name)))


@pytest.mark.parametrize("transform", ["jvp", "grad of grad", "hessian"])
def test_transforms_work_without_jit(ops, transform):
    assert_close(*(TRANSFORMS[transform](each, arrays("weight")) for each in both("weight", ops, jnp)))


def test_grad_of_grad_is_one_launch_of_each_pass_for_only_what_is_needed(ops):
    x, weight = arrays("weight")
    force = jax.grad(lambda x, weight: ops.gate(x, weight).sum())
    with launches(ops) as seen:
        ours = jax.jit(jax.grad(lambda weight: (force(x, weight) ** 2).sum()))(weight)
        assert_close(ours, (16 * x**2 * weight**3).sum(0))
    assert seen == [("gate.bwd", ["d_x"]), ("gate.bwd_bwd", ["d_weight"])]


def test_derivatives_beyond_the_spec_say_what_to_add(ops):
    x, weight = arrays("weight")
    assert_close(jax.jit(jax.grad(jax.grad(jax.grad(ops.power_sum))))(2.0), jnp.float64(48))
    assert_close(jax.jit(jax.jacfwd(jax.jacfwd(ops.power_sum)))(weight), jnp.diag(12 * weight**2))
    with pytest.raises(NotImplementedError, match=r"gate: .* add `order: 3` to its spec"):
        jax.grad(jax.grad(jax.grad(lambda t: ops.gate(t * x, weight).sum())))(1.0)
    with pytest.raises(NotImplementedError, match="add `order: 2`"):
        jax.jit(jax.hessian(ops.square))(1.0)
    with pytest.raises(NotImplementedError, match="spread: `mask` has no gradient: add `@Diff`"):
        jax.grad(lambda mask: ops.spread(weight, mask, INDEX, 3).total)(jnp.ones(4))
    with pytest.raises(NotImplementedError, match="gate: the attr `scale` has no gradient"):
        jax.grad(lambda scale: ops.gate(x, weight, scale=scale).sum())(1.0)


def test_a_float_attr_may_be_traced_but_one_that_sets_a_size_may_not(ops):
    x, weight = arrays("weight")
    scales = jnp.array([0.5, 3.0])
    expected = scales[:, None, None] * (x * weight) ** 2
    assert_close(jax.jit(jax.vmap(lambda scale: ops.gate(x, weight, scale=scale)))(scales), expected)
    assert_close(jax.jit(jax.vmap(ops.gate, (0, None, None, None)))(x, weight, None, 3.0), expected[1])
    assert_close(ops.gate(x, weight, scale=scales[0]), expected[0])
    with pytest.raises(TypeError, match="spread: `size` must be known while JAX traces"):
        jax.jit(lambda size: ops.spread(weight, None, INDEX, size))(3)


def test_a_number_widens_nothing_even_when_it_is_traced(ops):
    x = jnp.array([1.0, 2.0], jnp.bfloat16)
    function = jax.value_and_grad(lambda x, t: ops.gate(x, t * jnp.full(2, 1.0)).sum(), (0, 1))
    value, (d_x, d_t) = jax.jit(function)(x, 2.0)
    assert (value.dtype, d_x.dtype) == (jnp.bfloat16, jnp.bfloat16)
    assert (value, d_x.tolist(), d_t) == (20, [8, 16], 20)


def test_an_op_that_is_linear_can_be_transposed(ops):
    x, weight = arrays("weight")
    assert_close(jax.linear_transpose(lambda shift: ops.gate(x, 0 * weight, shift), x)(x), (x * x,))


def test_mistakes_under_jit(ops):
    x, weight = arrays("weight")
    with pytest.raises(ValueError, match=r"gate: `weight` must have shape \[D\] with D = 3 from `x`"):
        jax.jit(ops.gate)(x, weight[:2])
    with pytest.raises(TypeError, match="spread: `index` must be of an integer type"):
        jax.jit(lambda index: ops.spread(weight, None, index, 3))(jnp.full(2, 0.5))
    for function in (ops.square, jax.jit(ops.square)):
        with pytest.raises(TypeError, match="square: `out` cannot be used with JAX arrays"):
            function(x, out=x)
    assert jax.jit(jax.grad(lambda w: ops.gate(x[:0], w).sum()))(weight).tolist() == [0, 0, 0]


@pytest.mark.parametrize("platform", ["cpu", pytest.param("gpu", marks=pytest.mark.gpu)])
def test_real_kernels_run_and_report_faults_inside_a_program(platform):
    spread = jax.jit(lambda x, index: adjgen.loads(SPEC).spread(x, None, index, 3).cubes)
    with jax.default_device(jax.devices(platform)[0]):
        x = jnp.array([1.0, 2.0, 3.0])
        assert spread(x, INDEX).tolist() == [1, 8, 54]
        with pytest.raises(Exception, match=r"spread: .*index"):
            for _ in range(2):  # a GPU reports it at the next call
                spread(x, INDEX + 1).block_until_ready()
