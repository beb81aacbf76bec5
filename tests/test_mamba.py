"""The Mamba ops against loops in PyTorch, and the memory that recurrences take."""

import numpy as np
import pytest
import torch
from adjgen.locations import LIBRARY
from against_torch import assert_matches_torch, normal
from backends import runtime_of
from numpy.testing import assert_allclose, assert_array_equal

MAMBA = LIBRARY / "mamba.yaml"
# These kernels take long to compile for the CPU.
slow_on_cpu = pytest.mark.parametrize(
    "backend",
    ["cuda-host", pytest.param("cpu", marks=pytest.mark.slow), pytest.param("gpu", marks=pytest.mark.gpu)],
)


def looped_scan(x, dt, A, B, C):
    state, outputs = 0, []
    for t in range(x.shape[1]):
        state = torch.exp(dt[:, t, :, None] * A) * state + (dt * x)[:, t, :, None] * B[:, t, None]
        outputs.append((state * C[:, t, None]).sum(-1))
    return torch.stack(outputs, 1)


def scan_inputs(batch, steps, channels, states):
    sizes = [(batch, steps, channels)] * 2 + [(channels, states)] + [(batch, steps, states)] * 2
    x, dt, A, B, C = normal(*sizes)
    return [x, abs(dt) / 4, -abs(A), B, C]


def test_selective_scan(load):
    inputs = scan_inputs(3, 50, 37, 5)
    # A decay of exactly zero, from which no state could be recovered by dividing.
    inputs[1][:, 20], inputs[2][::2] = 2, -400
    assert_matches_torch(load(MAMBA).selective_scan, looped_scan, inputs)


@slow_on_cpu
def test_selective_scan_with_a_fixed_number_of_states(load):
    assert_matches_torch(load(LIBRARY / "scans.yaml").selective_scan, looped_scan, scan_inputs(3, 40, 5, 16))


def turned_in_pairs(pairwise):
    def turn(state, angles):
        count, z = angles.shape[-1], state.clone()
        first = torch.arange(count) * (2 if pairwise else 1)
        second = first + (1 if pairwise else state.shape[-1] // 2)
        x, y, cos, sin = (
            state[..., first],
            state[..., second],
            angles.cos()[:, :, None],
            angles.sin()[:, :, None],
        )
        z[..., first], z[..., second] = x * cos + y * sin, y * cos - x * sin
        return z

    return turn


def turned_by_quaternions(state, rot):
    width = 4 * rot.shape[-2]
    q, block = rot[:, :, None], state[..., :width].unflatten(-1, (-1, 4))
    real = q[..., :1] * block[..., :1] - (q[..., 1:] * block[..., 1:]).sum(-1, keepdim=True)
    cross = torch.linalg.cross(q[..., 1:], block[..., 1:])
    vector = q[..., :1] * block[..., 1:] + block[..., :1] * q[..., 1:] + cross
    return torch.cat([torch.cat([real, vector], -1).flatten(-2), state[..., width:]], -1)


def looped_moments(turn, valid_len):
    def moments(xhat, bhat, da, rot, state):
        m2 = m1 = 0
        for t in range(valid_len):
            n, step = divmod(t, xhat.shape[2])
            added = torch.einsum("bchp,bchr->bhpr", xhat[:, n, step], bhat[:, n, step])
            state = da[:, n, step, :, None, None].exp() * state + added
            z = turn(state, rot[:, t])
            m2, m1 = m2 + z.mT @ z, m1 + z.sum(2)
        return m2, m1

    return moments


def moments_inputs(*rotation, width=9):
    b, n, length, c, h, p = 1, 4, 10, 2, 2, 3
    series = [(b, n, length, c, h, p), (b, n, length, c, h, width), (b, n, length, h)]
    xhat, bhat, da, rot, initial = normal(*series, (b, n * length, h, *rotation), (b, h, p, width))
    return [xhat, bhat, -abs(da) / 3, rot, initial]


MOMENTS = {
    "pairs": ("moments", {"pairwise": True}, turned_in_pairs(True), [(3,), (4,)]),
    "halves": ("moments", {"pairwise": False}, turned_in_pairs(False), [(3,), (4,)]),
    "quaternions": ("moments_quaternion", {}, turned_by_quaternions, [(1, 4), (2, 4)]),
}


@slow_on_cpu
@pytest.mark.parametrize("kind", MOMENTS)
def test_moments(load, kind):
    name, switches, turn, rotations = MOMENTS[kind]
    for rotation, valid_len, width in zip(rotations, [23, 40], [9, 8], strict=True):
        inputs, reference = moments_inputs(*rotation, width=width), looped_moments(turn, valid_len)
        assert_matches_torch(getattr(load(MAMBA), name), reference, inputs, valid_len=valid_len, **switches)


@slow_on_cpu
@pytest.mark.parametrize(
    "kind", ["pairs", *(pytest.param(each, marks=pytest.mark.slow) for each in [*MOMENTS][1:])]
)
@pytest.mark.parametrize("valid_len", [pytest.param(0, marks=pytest.mark.slow), 23])
def test_steps_past_the_valid_length_may_hold_nan(load, kind, valid_len):
    name, switches, _, rotations = MOMENTS[kind]
    op, clean = getattr(load(MAMBA), name), moments_inputs(*rotations[0])
    spoilt = [array.copy() for array in clean]
    for array in spoilt[:4]:
        array.reshape(1, 40, -1)[:, valid_len:] = np.nan
    incoming = []
    for function in (op, op.bwd, op.bwd_bwd):
        wanted = function(*incoming, *clean, valid_len=valid_len, **switches)
        results = function(*incoming, *spoilt, valid_len=valid_len, **switches)
        for result, right in zip(results, wanted, strict=True):
            assert_allclose(result, right, equal_nan=False)
        for gradient in results[-5:-1] if incoming else ():
            assert_array_equal(gradient.reshape(1, 40, -1)[:, valid_len:], 0)
        incoming = normal(*(result.shape for result in results)) + incoming


def test_the_gradients_have_their_names(load):
    assert load(MAMBA).MomentsGrads._fields == ("d_xhat", "d_bhat", "d_da", "d_rot", "d_initial")


@pytest.mark.parametrize("backend", ["cpu"])
def test_memory_grows_as_the_root_of_the_steps(load, monkeypatch):
    module = load(MAMBA)
    device, sizes = runtime_of(module, "host").host_device(), []
    # Only the plan is wanted, so nothing is compiled or run.
    monkeypatch.setattr(device, "prepare", lambda job: sizes.append(job.workspace_bytes) or (lambda *_: None))
    for steps in (1000, 100_000):
        x, dt, A, B, C = (np.empty(each.shape, np.float32) for each in scan_inputs(1, 1, 64, 16))
        x, dt, B, C = (np.empty((2, steps, each.shape[-1]), np.float32) for each in (x, dt, B, C))
        module.selective_scan.bwd_bwd(x, dt, A, B, C, x, x, dt, A, B, C)
        states = sizes[-1] / (4 * 2 * A.size)
        assert steps**0.5 < states < 12 * steps**0.5
