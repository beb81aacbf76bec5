"""Every op of the linalg library against PyTorch, to second order."""

import numpy as np
import pytest
import torch
from against_reference import LIBRARY, ops_of
from against_torch import EVERY_PASS, SECOND_ORDER, assert_passes_match, normal

LINALG = LIBRARY / "linalg.yaml"


def cross(a, b):
    return torch.linalg.cross(*torch.broadcast_tensors(a, b))


def quaternion_multiply(a, b):
    (s, u), (t, v) = ((each[..., :1], each[..., 1:]) for each in (a, b))
    return torch.cat([s * t - (u * v).sum(-1, keepdim=True), s * v + t * u + cross(u, v)], -1)


def solve(a, b):
    return torch.linalg.solve(
        a, b.expand(*torch.broadcast_shapes(a.shape[:-2], b.shape[:-1]), -1)[..., None]
    )[..., 0]


def rotation_from_vector(a):
    return torch.linalg.matrix_exp(cross(torch.eye(3, dtype=a.dtype), a[..., None, :]))


# Each op's peer, and the shapes of its inputs without the batch axes.
PEERS = {
    "dot": (torch.linalg.vecdot, [[(n,), (n,)] for n in (3, 0, 37)]),
    "cross": (cross, [[(3,), (3,)]]),
    "unit": (lambda a: a / a.norm(dim=-1, keepdim=True), [[(n,)] for n in (3, 1, 37)]),
    "outer": (lambda a, b: a[..., None] * b[..., None, :], [[(3,), (4,)], [(0,), (2,)]]),
    "trace": (lambda a: a.diagonal(0, -1, -2).sum(-1), [[(n, n)] for n in (3, 0, 5)]),
    "det": (torch.linalg.det, [[(3, 3)], [(2, 2)]]),
    "inv": (torch.linalg.inv, [[(3, 3)], [(2, 2)]]),
    "solve": (solve, [[(3, 3), (3,)], [(2, 2), (2,)]]),
    "quaternion_multiply": (quaternion_multiply, [[(4,), (4,)]]),
    "rotation_from_vector": (rotation_from_vector, [[(3,)]]),
}


def check(load, name, batches, cores, passes):
    inputs = normal(*(batch + core for batch, core in zip(batches, cores, strict=False)), seed=3)
    if name in ("inv", "solve"):
        inputs[0] += 4 * np.eye(cores[0][0])  # far from singular
    assert_passes_match(getattr(load(LINALG), name), PEERS[name][0], inputs, (), {}, passes)


def test_each_op_has_a_peer():
    assert PEERS.keys() == ops_of(LINALG).keys()


@pytest.mark.parametrize("backend", ["cpu"])
@pytest.mark.parametrize("name", PEERS)
def test_on_the_cpu(load, name):
    for batch in [(37,), (2, 3), (0,)]:
        check(load, name, [batch, batch], PEERS[name][1][0], SECOND_ORDER)


@pytest.mark.parametrize("backend", ["cuda-host", pytest.param("gpu", marks=pytest.mark.gpu)])
@pytest.mark.parametrize("name", PEERS)
def test_every_size(load, name):
    for cores in PEERS[name][1]:
        check(load, name, [(5,), (5,)], cores, EVERY_PASS)


@pytest.mark.slow
@pytest.mark.parametrize("batches", [[(), ()], [(2, 1), (3,)], [(), (70,)], [(70,), (1,)]], ids=str)
@pytest.mark.parametrize("name", PEERS)
def test_broadcasting(load, name, batches):
    for cores in PEERS[name][1]:
        check(load, name, batches, cores, EVERY_PASS)


@pytest.mark.parametrize("backend", ["cpu", "cuda-host"])
def test_a_rotation_is_right_to_second_order_at_and_near_zero(load):
    vectors = np.array([[0, 0, 0], [1e-9, 0, -2e-9], [1e-4, 2e-4, 0], [0, 0, 2 * np.pi]])
    assert_passes_match(load(LINALG).rotation_from_vector, rotation_from_vector, [vectors], (), {})


@pytest.mark.parametrize("backend", ["cpu"])
@pytest.mark.parametrize(
    ("name", "shapes"),
    [
        ("dot", [(3,), (4,)]),
        ("cross", [(2,), (2,)]),
        ("det", [(4, 4)]),
        ("inv", [(2, 3)]),
        ("solve", [(2, 2), (3,)]),
    ],
)
def test_wrong_sizes_are_refused(load, name, shapes):
    with pytest.raises(ValueError, match=f"^{name}: "):
        getattr(load(LINALG), name)(*normal(*shapes))
