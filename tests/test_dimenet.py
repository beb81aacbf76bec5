"""DimeNet++'s radial basis against PyTorch Geometric's layers, and under NVIDIA's function names."""

import functools

import numpy as np
import pytest
import torch
from against_reference import LIBRARY
from numpy.testing import assert_allclose, assert_array_equal

DIMENET = LIBRARY / "dimenet.yaml"
RADIAL, SPHERICAL = 6, 7
FREQUENCIES = np.pi * np.arange(1, RADIAL + 1) + 0.1


def normal(*shapes, seed):
    random = np.random.default_rng(seed)
    return [random.normal(size=shape) for shape in shapes]


def assert_columns_close(results, wanted, tolerance):
    for place, (result, right) in enumerate(zip(results, wanted, strict=True)):
        right = np.asarray(right.detach() if torch.is_tensor(right) else right)
        scale = abs(right).max(axis=0)
        assert_allclose(result / scale, right / scale, rtol=0, atol=tolerance, err_msg=f"result {place}")


@functools.cache
def geometric_layers():
    from torch_geometric.nn.models.dimenet import BesselBasisLayer, SphericalBasisLayer

    return BesselBasisLayer(RADIAL, cutoff=1.0).double(), SphericalBasisLayer(SPHERICAL, RADIAL, cutoff=1.0)


def geometric_basis(vector, w):
    bessel, spherical = geometric_layers()
    distance = vector[:, 0]
    radial = torch.stack([function(distance) for function in spherical.bessel_funcs], dim=1)
    rbf = torch.func.functional_call(bessel, {"freq": w}, distance)
    return rbf, spherical.envelope(distance)[:, None] * radial


def test_every_pass_agrees_with_pytorch_geometric(load):
    op = load(DIMENET).radial_basis
    # Nearer to zero the layers' closed forms cancel, even in float64.
    arrays = [np.linspace(0.1, 1.1, 203)[:, None], FREQUENCIES]
    upstream = normal((203, RADIAL), (203, SPHERICAL * RADIAL), seed=0)
    directions = normal((203, 1), RADIAL, seed=1)
    inputs, d_outputs = (
        [torch.tensor(each, requires_grad=True) for each in group] for group in (arrays, upstream)
    )

    outputs = geometric_basis(*inputs)
    d_inputs = torch.autograd.grad(outputs, inputs, d_outputs, create_graph=True)
    second = torch.autograd.grad(d_inputs, d_outputs + inputs, list(map(torch.tensor, directions)))

    # The layers keep the zeros of the Bessel functions in float32, which limits the agreement.
    assert_columns_close(op(*arrays), outputs, 1e-5)
    assert_columns_close(op(*arrays)[:1], outputs[:1], 1e-13)
    assert_columns_close(op.bwd(*upstream, *arrays), d_inputs, 1e-5)
    assert_columns_close(op.bwd_bwd(*directions, *upstream, *arrays), second, 1e-5)


@pytest.mark.parametrize("shortest", [0.005, 0.05, 0.3])
def test_float32_stays_accurate_for_short_edges(load, shortest):
    op = load(DIMENET).radial_basis
    vector, w = np.geomspace(shortest, 1, 2000, dtype=np.float32)[:, None], FREQUENCIES.astype(np.float32)
    results = op(vector, w)
    assert [result.dtype for result in results] == [np.float32] * 2
    assert_columns_close(results, op(vector.astype(float), w.astype(float)), 1e-5)


def test_edges_beyond_the_cutoff_have_no_features_and_no_gradient(load):
    op, vector = load(DIMENET).radial_basis, np.array([[1.0], [1.5], [1e200]])
    outputs = op(vector, FREQUENCIES)
    gradients = op.bwd(*map(np.ones_like, outputs), vector, FREQUENCIES)
    for result in (*outputs, *gradients):
        assert_array_equal(result, 0)


def test_nvidias_functions_overwrite_the_outputs_that_come_first():
    from adjgen import cugraph_ops
    from adjgen.ops import dimenet

    op = dimenet.radial_basis
    inputs = [np.linspace(0.1, 1.1, 9)[:, None], FREQUENCIES]
    upstream = normal((9, RADIAL), (9, SPHERICAL * RADIAL), seed=0)
    directions = normal((9, 1), RADIAL, seed=1)

    def check(function, arguments, wanted):
        outputs = [np.full_like(right, np.nan) for right in wanted]
        function(*outputs, *arguments)
        assert_columns_close(outputs, wanted, 1e-14)

    check(cugraph_ops.radial_basis_fwd, inputs, op(*inputs))
    check(cugraph_ops.radial_basis_bwd, upstream + inputs, op.bwd(*upstream, *inputs))
    second = op.bwd_bwd(*directions, *upstream, *inputs)
    wanted = [second.d_d_rbf, second.d_d_sbf_rad, second.d_w]
    check(cugraph_ops.radial_basis_bwd_bwd, directions + upstream + inputs, wanted)
