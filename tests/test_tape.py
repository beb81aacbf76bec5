"""`Tape` and `Gradients`, against PyTorch and against derivatives worked out on paper."""

import copy
import gc
import math
import pickle
import subprocess
import sys
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from adjgen import Gradients, Tape
from adjgen.commands import main
from adjgen.ops import tensor
from allocations import peak_bytes
from click.testing import CliRunner
from differentiable import CASES, INDEX, both, emulated, launches
from numpy.testing import assert_allclose, assert_array_equal


@pytest.fixture
def ops():
    with emulated() as module:
        yield module


@pytest.fixture
def x():
    return np.array([1.0, 2.0, 3.0])


def arithmetic(y, first):
    """Every operation that a tape records by itself, with broadcasting on both sides."""
    total = 1 - y / 3 + first * y
    total += -y * y / (2 + y) - first
    return total


@pytest.mark.parametrize("name", CASES)
def test_nested_tapes_give_what_pytorch_does(ops, name):
    arrays = CASES[name].arrays()
    with Tape() as outer:
        with Tape() as inner:
            y = arithmetic(both(name, ops, np)[0](*arrays), arrays[0])
        first = inner.backward(y, y)
        loss = ops.power_sum(first[arrays[0]], None)
    second = outer.backward(loss)

    tensors = [torch.tensor(each, requires_grad=True) for each in arrays]
    y = arithmetic(both(name, ops, torch)[1](*tensors), tensors[0])
    expected = torch.autograd.grad(y, tensors, y, create_graph=True)
    expected += torch.autograd.grad((expected[0] ** 4).sum(), tensors)
    for ours, theirs in zip(
        [each[array] for each in (first, second) for array in arrays], expected, strict=True
    ):
        assert_allclose(ours, theirs.detach().numpy(), strict=True)


def test_three_tapes_need_order_3(ops):
    def third(op):
        x = np.array(2.0)
        with Tape() as outer:
            with Tape() as middle:
                with Tape() as inner:
                    y = op(x)
                slope = inner.backward(y)[x]
            curvature = middle.backward(slope)[x]
        return outer.backward(curvature)[x]

    assert third(ops.power_sum) == 48
    with pytest.raises(NotImplementedError, match=r"square: .* add `order: 2`"):
        third(ops.square)


ESCAPES = {
    "ufunc": np.sin,
    "power": lambda y: y**2,
    "function": lambda y: np.concatenate([y, y]),
    "method": lambda y: y.sum(),
    "attribute": lambda y: y.T,
    "slice": lambda y: y[1:],
    "iteration": list,
    "asarray": np.asarray,
    "copy": copy.copy,
    "dot": lambda y: np.ones(3).dot(y),
    "matmul": lambda y: np.ones(3) @ y,
    "number": math.sin,
    "assigned to an array": lambda y: np.ones(3).__setitem__(..., y),
    "added to an array": lambda y: np.ones(3).__iadd__(y),
    "written": lambda y: np.add(1, np.ones(3), out=y),
}


@pytest.mark.parametrize("escape", ESCAPES)
def test_what_the_tape_cannot_follow_raises(ops, x, escape):
    with Tape(), pytest.raises(TypeError, match="recorded result"):
        ESCAPES[escape](ops.square(x))


def test_a_result_cannot_escape_through_a_list_a_thread_or_out(ops, x):
    with Tape(), ThreadPoolExecutor(1) as pool:
        y = ops.square(x)
        with pytest.raises(TypeError, match="recorded result"):
            ops.square([y, y])
        with pytest.raises(TypeError, match="recorded result"):
            pool.submit(ops.square, y).result()
        with pytest.raises(TypeError, match="square: `out` cannot be used with a tape"):
            ops.square(x, out=np.ones(3))
        assert type(pool.submit(ops.square, x).result()) is np.ndarray


def test_after_the_block_a_result_is_a_read_only_array(ops, x):
    with Tape() as tape:
        y = ops.square(x)
        loss = ops.power_sum(y)
        assert (f"{loss:.1f}", y.shape, (y > 2).tolist(), y.detach().sum()) == ("6818.0", (3,), [0, 1, 1], 14)
    assert (float(loss), y[1], y.sum(), np.sqrt(y).tolist()) == (6818, 4, 14, [1, 2, 3])
    assert_array_equal(ops.square(y), x**4, strict=True)
    assert_array_equal(pickle.loads(pickle.dumps(y)), x**2, strict=True)
    with pytest.raises(ValueError, match="read-only"):
        np.asarray(y)[0] = 0
    with pytest.raises(ValueError, match="must come from an op inside this tape's block"):
        tape.backward(2 * loss)
    with Tape() as later:
        loss = ops.power_sum(2 * y)
    assert_allclose(later.backward(loss)[y], 64 * x**6)


def test_inputs_may_change_after_their_last_use(ops, x):
    index, mask = INDEX.copy(), [1.0] * 4
    with Tape() as tape:
        cubes = ops.spread(x, mask, index, 3).cubes
    x[:], index[:], mask[0] = 0, 0, 5.0
    assert_allclose(tape.backward(cubes, np.ones(3))[x], [3, 12, 54])


def test_an_input_may_not_change_between_uses(ops, x):
    x[0] = np.nan
    with Tape():
        ops.square(x), ops.square(x)
        x[1:] = x[:0:-1].copy()
        with pytest.raises(ValueError, match="changed in place between two ops"):
            ops.square(x)


def test_an_incomplete_gradient_is_refused_and_the_others_are_given(ops):
    flat, mask = np.arange(1.0, 10.0), np.ones(4)
    x, tied, apart = flat[:3], flat[3:6], flat[6:]
    with Tape() as tape:
        cubes = ops.spread(x, ops.square(mask), INDEX, 3).cubes
        y = cubes + ops.square(tied) + ops.square(tied[::-1]) + ops.square(apart)
    gradients = tape.backward(y, [1, 1, 1])
    assert_allclose([gradients[x], gradients[apart]], [[3, 12, 54], 2 * apart])
    with pytest.raises(KeyError, match="spread: `mask` has no gradient: add `@Diff`"):
        gradients[mask]
    with pytest.raises(KeyError, match="another view of this array's memory"):
        gradients.mut_gradient(tied)


def test_misuse_of_a_tape(ops, x):
    with Tape() as tape:
        y = ops.square(x)
    with pytest.raises(ValueError, match=r"has shape \(3,\), so pass its gradient"):
        tape.backward(y)
    with pytest.raises(ValueError, match=r"`upstream` must have shape \(3,\)"):
        tape.backward(y, np.ones(1))
    with Tape(), pytest.raises(RuntimeError, match="has missed this one's ops"):
        tape.backward(y, x)
    with pytest.raises(RuntimeError, match="records only once"), tape:
        pass


def test_backward_inside_the_block_ends_the_recording(ops, x):
    with Tape() as tape:
        x -= 0.25 * tape.backward(ops.power_sum(x))[x]
        assert_array_equal(ops.square(x), [0.0, 36, 576], strict=True)


def test_wrt_computes_only_those_gradients(ops, x):
    weight = x + 1
    with Tape() as tape:
        y = ops.gate(ops.square(x), weight)
    with launches(ops) as seen:
        gradients = tape.backward(y, np.ones(3), wrt=[weight])
    assert (seen, len(gradients)) == ([("gate.bwd", ["d_weight"])], 1)
    assert_allclose(gradients[weight], 2 * x**4 * weight)


def test_gradients_accumulate_and_share_no_memory(ops, x):
    a, b, upstream = np.zeros(3), np.zeros(3, "f"), np.ones(3)
    with Tape() as tape:
        y = ops.square(x) + a + b
    gradients = tape.backward(y, upstream)
    assert tape.backward(y, upstream, into=gradients) is gradients
    gradients.mut_gradient(a)[0] = 7
    assert_array_equal([gradients[x], gradients[a], upstream], [4 * x, [7, 2, 2], [1, 1, 1]])
    assert_array_equal(gradients[b], np.full(3, 2, "f"), strict=True)


def test_gradients_are_keyed_by_identity(x):
    gradients, a, b, c = Gradients(), x.copy(), x.copy(), x.copy()
    gradients.mut_gradient(x)[1] = 5
    for look_up in gradients.__getitem__, gradients.ref_gradient, lambda a: gradients.mut_and_ref(b, a):
        with pytest.raises(KeyError, match="no gradient"):
            look_up(a)
    assert_array_equal(gradients.mut_and_ref(a, x), [[0, 0, 0], [0, 5, 0]])
    assert gradients.muts_and_ref(a, b, c, x)[2] is gradients[c]
    for call in lambda: gradients.mut_and_ref(x, x), lambda: gradients.muts_and_ref(a, b, a, x):
        with pytest.raises(ValueError, match="passed twice"):
            call()
    assert (gradients.remove(x).tolist(), gradients.remove(x), len(gradients)) == ([0, 5, 0], None, 3)
    c = None
    assert len(gradients) == 2


def test_memory_is_freed_without_the_garbage_collector(ops):
    x = np.ones(100_000)
    with Tape() as tape:
        y = ops.square(x[:1]) * x
        first = weakref.ref(y)
        for _ in range(20):
            y = y * 1.01
    assert peak_bytes(lambda: tape.backward(y, x)) < 5 * x.nbytes
    gc.disable()
    try:
        tape = None
        assert first() is None
    finally:
        gc.enable()


def test_views_are_recorded_to_second_order():
    x = np.arange(6.0).reshape(2, 3)
    with Tape() as outer:
        with Tape() as inner:
            head, _ = tensor.split(tensor.concat([tensor.transpose(x), tensor.reshape(x, (3, 2))], 0), 4, 0)
            y = head * head * head
        slope = inner.backward(y, np.ones((4, 2)))[x]
    uses = np.array([[2, 2, 1], [1, 1, 1]])
    assert_allclose(slope, 3 * x**2 * uses)
    assert_allclose(outer.backward(slope, np.ones((2, 3)))[x], 6 * x * uses)


def test_a_generated_package_has_a_tape_that_serves_every_package(tmp_path):
    (tmp_path / "m.yaml").write_text(
        "ops: {f: {inputs: {x: float @Diff}, outputs: {y: float}, formula: y = x * x, order: 1}}"
    )
    for name in "generated", "other":
        assert (
            CliRunner()
            .invoke(main, ["build", str(tmp_path / "m.yaml"), "-o", str(tmp_path / name)])
            .exit_code
            == 0
        )
    script = """
import sys, numpy, other.m
from generated import Gradients, Tape, m
x = numpy.array(3.0)
with Tape() as tape:
    y = other.m.f(m.f(x))
print(tape.backward(y, into=Gradients())[x], {"adjgen", "jax", "torch"} & set(sys.modules))
"""
    assert subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True) == "108.0 set()\n"
