"""Ops under PyTorch's autograd and `torch.func`, against the same functions in PyTorch."""

import copy
import pickle

import adjgen
import numpy as np
import pytest
import torch
from adjgen.ops import tensor
from backends import running_on
from differentiable import CASES, INDEX, SPEC, both, emulated, launches
from torch import func
from torch.autograd import forward_ad, functional
from torch.fx.experimental.proxy_tensor import make_fx
from torch.testing import assert_close
from torch.utils.checkpoint import checkpoint


@pytest.fixture
def ops():
    with emulated() as module:
        yield module


def tensors(name, *leading, seed=0, requires_grad=False):
    arrays = CASES[name].arrays(*leading, seed=seed)
    return tuple(torch.tensor(each, requires_grad=requires_grad) for each in arrays)


def scalar(function):
    return lambda *arrays: function(*arrays).sin().sum()


def everything(arrays):
    return tuple(range(len(arrays)))


def tangent(function, arrays):
    return func.jvp(function, arrays, tuple(each.cos() for each in arrays))[1]


def penalty(function, arrays):
    """A loss on a Jacobian's product, which PyTorch gets from two backward passes."""
    arrays = tuple(each.requires_grad_() for each in copy.deepcopy(arrays))
    product = functional.jvp(function, arrays, tuple(each.detach() for each in arrays), create_graph=True)[1]
    return torch.autograd.grad(product.sum(), arrays)


TRANSFORMS = {
    "grad": lambda f, a: func.grad(scalar(f), everything(a))(*a),
    "jvp": tangent,
    "late vjp": lambda f, a: func.vjp(f, *a)[1](f(*a)),
    "jacrev": lambda f, a: func.jacrev(f, everything(a))(*a),
    "jacfwd": lambda f, a: func.jacfwd(f, everything(a))(*a),
    "hessian": lambda f, a: func.hessian(scalar(f), everything(a))(*a),
    "jacrev of jacrev": lambda f, a: func.jacrev(func.jacrev(scalar(f)), everything(a))(*a),
    "grad of jvp": lambda f, a: func.grad(lambda *a: tangent(f, a).sum(), everything(a))(*a),
    "grad of vmap": lambda f, a: func.grad(scalar(func.vmap(f)))(*(torch.stack([x, 2 * x]) for x in a)),
    "functionalize": lambda f, a: func.functionalize(f)(*a),
    "hvp": lambda f, a: functional.hvp(scalar(f), a, a),
    "vhp": lambda f, a: functional.vhp(scalar(f), a, a),
    "vectorized hessian": lambda f, a: functional.hessian(scalar(f), a, vectorize=True),
    "forward jacobian": lambda f, a: functional.jacobian(f, a, vectorize=True, strategy="forward-mode"),
    "penalty": penalty,
}


@pytest.mark.parametrize("transform", TRANSFORMS)
@pytest.mark.parametrize("name", CASES)
def test_a_transform_gives_what_it_does_for_built_in_ops(ops, name, transform):
    assert_close(*(TRANSFORMS[transform](function, tensors(name)) for function in both(name, ops, torch)))


@pytest.mark.parametrize("name", CASES)
def test_gradcheck(ops, name):
    function, arrays = both(name, ops, torch)[0], tensors(name, requires_grad=True)
    batched = {"check_batched_grad": True}
    assert torch.autograd.gradcheck(
        function, arrays, check_forward_ad=True, check_batched_forward_grad=True, **batched
    )
    assert torch.autograd.gradgradcheck(function, arrays, check_fwd_over_rev=True, **batched)


def test_each_pass_is_differentiable_when_called_directly(ops):
    (x,), (other,) = tensors("axis", requires_grad=True), tensors("axis", seed=1, requires_grad=True)
    d_y = torch.tensor([0.5, 2.0], dtype=torch.float64, requires_grad=True)
    for function, arrays in [("bwd", (d_y, x)), ("jvp", (other, x)), ("bwd_bwd", (other, d_y, x))]:
        assert torch.autograd.gradcheck(
            lambda *a, f=function: getattr(ops.power_sum, f)(*a, dim=0), arrays, check_forward_ad=True
        )


@pytest.mark.parametrize("axes", [(0, None), (1, None), (None, 0), (2, 1)])
def test_per_sample_gradients(ops, axes):
    arrays = [
        each[0] if axis is None else each.movedim(0, axis)
        for each, axis in zip(tensors("weight", 4), axes, strict=True)
    ]
    functions = both("weight", ops, torch)
    assert_close(*(func.vmap(func.grad(scalar(each), (0, 1)), axes)(*arrays) for each in functions))


def test_vmap_keeps_the_gradients_of_a_broadcast_input_apart_in_one_launch(ops):
    x, weight = tensors("weight")
    shifts = tensors("weight", 4)[1]
    with launches(ops) as seen:
        ours = func.vmap(func.grad(lambda shift, x: ops.gate(x, weight, shift).sum(), (0, 1)), (0, None))(
            shifts, x
        )
    assert_close(ours, (x.sum(0).expand(4, 3), 2 * x * weight**2 + shifts[:, None]))
    assert [name for name, _ in seen] == ["gate", "gate.bwd"]


@pytest.mark.parametrize(
    ("shape", "dim"), [((3, 2), -1), ((3, 2), 1), ((3, 2), None), ((3, 2), (0, -1)), ((), 0), ((), None)]
)
def test_vmap_leaves_the_chosen_axes_alone(ops, shape, dim):
    x = torch.rand(2, 4, *shape, dtype=torch.float64, generator=torch.Generator().manual_seed(0))
    functions = (lambda x: ops.power_sum(x, dim), lambda x: (x**4).sum(dim))
    assert_close(*(func.vmap(func.vmap(each))(x) for each in functions))


@pytest.mark.parametrize(
    ("left", "right", "axes"), [((3,), (3, 2), (0, None)), ((3,), (3,), (0, 0)), ((5, 2, 3), (3,), (None, 0))]
)
def test_vmap_of_a_product_of_vectors_is_one_launch(left, right, axes):
    generator = torch.Generator().manual_seed(0)
    shapes = [(4,) * (axis == 0) + shape for shape, axis in zip((left, right), axes, strict=True)]
    arrays = [torch.rand(shape, dtype=torch.float64, generator=generator) for shape in shapes]
    with running_on("cuda-host", tensor):
        functions = (tensor.matmul, torch.matmul)
        assert_close(*(func.vmap(func.grad(scalar(each), (0, 1)), axes)(*arrays) for each in functions))
    graph = make_fx(func.vmap(tensor.matmul, axes), tracing_mode="fake")(*arrays).graph
    assert sum("adjgen" in str(node.target) for node in graph.nodes) == 1


@pytest.mark.parametrize("axes", [(0, None), (None, 0), (0, 0)])
@pytest.mark.parametrize("dim", [0, -1])
def test_vmap_of_a_gather(axes, dim):
    x, indices = torch.arange(36.0).double().reshape(4, 3, 3), torch.arange(16).reshape(4, 2, 2) % 3
    arrays = [each if axis == 0 else each[0] for each, axis in zip((x, indices), axes, strict=True)]
    functions = (lambda x, i: tensor.gather(x, i, dim), lambda x, i: x[i] if dim == 0 else x[:, i])
    with running_on("cuda-host", tensor):
        assert_close(*(func.vmap(each, axes)(*arrays) for each in functions))


@pytest.mark.parametrize("shape", [(3, 1, 3, 3), (3, 2, 1, 3, 3)])
def test_vmap_of_an_op_that_limits_its_batch_axes(shape):
    x = torch.rand(shape, generator=torch.Generator().manual_seed(0))
    with running_on("cuda-host", tensor):
        functions = (tensor.conv2d, torch.conv2d)
        assert_close(
            *(func.vmap(lambda row, f=f: f(row, x.view(-1, 1, 3, 3), padding="same"))(x) for f in functions)
        )


def test_vmap_over_indices_and_over_nothing(ops):
    empty = torch.ones(0)
    assert (ops.square(empty).shape, func.vmap(ops.square)(empty.expand(2, 0)).shape) == ((0,), (2, 0))
    (x,) = tensors("no batch axes")
    spread = func.vmap(lambda index: ops.spread(x, None, index, 3).cubes)
    assert_close(spread(torch.tensor([[0, 0], [1, 2]])), x**3 * torch.tensor([[2, 0, 0], [0, 1, 1]]))
    assert spread(torch.zeros(0, 2, dtype=torch.int64)).shape == (0, 3)


def test_a_result_that_does_not_move_has_a_tangent_of_zeros(ops):
    x, weight = tensors("weight")
    _, tangents = func.jvp(lambda d_y: ops.gate.bwd_bwd(x, None, None, d_y, x, weight)[:2], (x,), (x,))
    assert_close(tangents, (0 * x, 2 * (x * weight) ** 2))


def test_third_derivatives_need_order_3(ops):
    def third(function, x):
        for _ in range(3):
            (y,) = torch.autograd.grad(function(x).sum(), x, create_graph=True)
            function = lambda _, y=y: y  # noqa: E731
        return y

    x, weight = tensors("weight", requires_grad=True)
    assert_close(third(ops.power_sum, x), 24 * x)
    with pytest.raises(NotImplementedError, match=r"gate: .* add `order: 3` to its spec"):
        third(lambda x: ops.gate(x, weight), x)
    with pytest.raises(NotImplementedError, match=r"square: .* add `order: 2` to its spec"):
        third(ops.square, x)
    with pytest.raises(NotImplementedError, match="add `order: 2`"):
        func.hessian(ops.square)(x)


def test_forward_over_forward_is_right_or_an_error(ops):
    assert_close(*(func.jacfwd(func.jacfwd(each))(*tensors("axis")) for each in both("axis", ops, torch)))
    with pytest.raises(NotImplementedError, match="add `order: 3`"):
        func.jacfwd(func.jacfwd(ops.gate))(*tensors("weight"))


def test_an_input_without_diff_is_an_error_only_if_its_gradient_is_asked_for(ops):
    (x,), mask = tensors("no batch axes", requires_grad=True), torch.ones(4).double().requires_grad_()
    loss = ops.spread(x, mask, INDEX, 3).cubes.sum()
    assert_close(torch.autograd.grad(loss, x, retain_graph=True)[0], 3 * x**2 * torch.tensor([1, 1, 2]))
    with pytest.raises(NotImplementedError, match="spread: `mask` has no gradient: add `@Diff`"):
        loss.backward()
    with forward_ad.dual_level(), pytest.raises(NotImplementedError, match="add `@Diff`"):
        ops.spread(x, forward_ad.make_dual(mask, mask), INDEX, 3)


def test_only_the_gradients_that_are_needed_are_computed(ops):
    x, weight = tensors("weight", requires_grad=True)
    with launches(ops) as seen:
        hidden = x * 2
        (force,) = torch.autograd.grad(ops.gate(hidden, weight).sum(), hidden, create_graph=True)
        force.sum().backward(inputs=[weight])
    assert seen == [("gate", ["y"]), ("gate.bwd", ["d_x"]), ("gate.bwd_bwd", ["d_weight"])]
    assert_close(weight.grad, (4 * hidden * weight).sum(0))


def test_results_may_be_changed_in_place_but_inputs_may_not(ops):
    x, weight = tensors("weight", requires_grad=True)
    assert_close(
        *(torch.autograd.grad(f(x, weight).mul_(3).T[1:].sum(), x) for f in both("weight", ops, torch))
    )
    hidden = x * 2
    y = ops.gate(hidden, weight)
    hidden += 1
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        y.sum().backward()


def test_out_is_refused_under_autograd_even_after_a_plain_call(ops):
    x, leaf = torch.ones(3).double(), torch.ones(3).double().requires_grad_()
    with torch.no_grad():
        assert not ops.square(leaf, out=x.clone()).requires_grad
    with forward_ad.dual_level():
        assert ops.square(2 * x, out=x.clone()).tolist() == [4, 4, 4]
        for argument, out in [(leaf, x.clone()), (x, leaf), (forward_ad.make_dual(x, x), x.clone())]:
            with pytest.raises(TypeError, match="square: `out` cannot be used under autograd"):
                ops.square(argument, out=out)


@pytest.mark.parametrize("reentrant", [False, True])
def test_checkpointing(ops, reentrant):
    def gradients(function):
        arrays = tensors("weight", requires_grad=True)
        checkpoint(scalar(function), *arrays, use_reentrant=reentrant).backward()
        return [each.grad for each in arrays]

    assert_close(*map(gradients, both("weight", ops, torch)))


def test_a_list_may_change_after_the_call(ops):
    x, weight = tensors("weight", requires_grad=True)[0], [1.0, 2.0, 3.0]
    y = ops.gate(x, weight)
    weight[0] = 100.0
    assert_close(torch.autograd.grad(y.sum(), x)[0], 2 * x * torch.tensor([1, 4, 9]))


def test_an_attr_may_be_a_tensor_or_a_list_that_changes_after_the_call(ops):
    x, weight = tensors("weight", requires_grad=True)
    scale, dim = torch.tensor(2.0), [0]
    y = ops.power_sum(ops.gate(x, weight, scale=scale), dim)
    scale += 1
    dim[0] = 1
    assert_close(*(torch.autograd.grad(each[0], x) for each in (y, ((2 * (x * weight) ** 2) ** 4).sum(0))))
    with pytest.raises(NotImplementedError, match="gate: the attr `scale` has no gradient"):
        ops.gate(x, weight, scale=scale.requires_grad_())


def test_tensors_without_memory_of_their_own(ops):
    x, escaped = tensors("weight", requires_grad=True)[1], []
    (lazy_zeros,) = torch.autograd.grad(x.sgn().sum(), x)
    func.grad(lambda x: escaped.append(2 * x) or x.sum())(x.detach())
    for each in x.detach(), lazy_zeros, escaped[0]:
        assert_close(ops.square(each), each * each)


def test_under_autocast_each_gradient_has_the_type_of_its_input(ops):
    x, weight = (each.float().requires_grad_() for each in tensors("weight"))
    with torch.autocast("cpu", torch.bfloat16):
        hidden = x @ torch.eye(3)
        y = ops.gate(hidden, weight)
        narrow = func.vmap(lambda row: ops.gate(row, [0.1, 0.2, 0.3]))(hidden)
    assert (hidden.dtype, y.dtype, narrow.dtype) == (torch.bfloat16, torch.float32, torch.bfloat16)
    assert_close(narrow, (hidden.float() ** 2 * torch.tensor([0.1, 0.2, 0.3]) ** 2).bfloat16())
    expected = (2 * hidden * weight**2).bfloat16(), (2 * hidden.float() ** 2 * weight).sum(0)
    assert_close(torch.autograd.grad(y.sum(), (hidden, weight)), expected)


def test_a_module_that_holds_an_op_can_be_copied_and_pickled():
    layer = torch.nn.Identity()
    layer.op = adjgen.loads(SPEC).square
    for twin in copy.deepcopy(layer), pickle.loads(pickle.dumps(layer)):
        x = torch.tensor(3.0, dtype=torch.float64, requires_grad=True)
        twin.op(x).backward()
        assert x.grad == 6


def test_a_wrong_call_has_the_same_message_under_a_transform(ops):
    x, weight = tensors("weight")
    for transform in (func.vmap, func.jacrev):
        with pytest.raises(ValueError, match=r"gate: `weight` must have shape \[D\] with D = 3 from `x`"):
            transform(lambda x: ops.gate(x, weight[:2]))(x)
        with pytest.raises(ValueError, match="gate: `scale` must be a float, but is 'big'"):
            transform(lambda x: ops.gate(x, weight, scale="big"))(x)
        with pytest.raises(TypeError, match="gate: `weight` must be float64 or"):
            transform(lambda x: ops.gate(x, np.arange(3)))(x)
