"""DimeNet++'s ops against PyTorch Geometric's layers, and under NVIDIA's function names."""

import functools
from unittest import mock

import numpy as np
import pytest
import sympy
import torch
from against_reference import LIBRARY
from against_torch import assert_matches_torch
from allocations import peak_bytes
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

    # The layer would spend twenty seconds on simplifying its functions, which changes no value.
    with mock.patch("sympy.simplify", sympy.sympify):
        spherical = SphericalBasisLayer(SPHERICAL, RADIAL, cutoff=1.0)
    return BesselBasisLayer(RADIAL, cutoff=1.0).double(), spherical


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


def edge_arrays(edges, channels, basis_size):
    columns = SPHERICAL * RADIAL
    return normal(
        (edges, 3), (edges, columns), (edges, channels), (columns, basis_size), (channels, basis_size), seed=3
    )


def random_triplets(edges, count):
    """Pairs of different edges, sorted by the second."""
    random = np.random.default_rng(4)
    idx_ji = np.sort(random.integers(edges, size=count))
    return (idx_ji + random.integers(1, edges, size=count)) % edges, idx_ji


def geometric_edge_to_edge(vector, sbf_rad, embedding, w_sbf, w_out, idx_kj, idx_ji):
    """What an interaction block does between its projections down and up."""
    from torch_geometric.nn.models.dimenet import InteractionPPBlock

    first, second = vector[idx_ji], vector[idx_kj]
    angle = torch.atan2(torch.linalg.cross(first, second).norm(dim=-1), (first * second).sum(-1))
    harmonics = torch.stack([function(angle) for function in geometric_layers()[1].sph_funcs], dim=1)
    sbf = sbf_rad[idx_kj] * harmonics.repeat_interleave(RADIAL, dim=1)

    block = InteractionPPBlock(2, *w_out.shape, SPHERICAL, RADIAL, 0, 0, act=lambda x: x).double()
    aggregated = []
    block.lin_down.register_forward_hook(lambda *_: embedding)
    block.lin_up.register_forward_pre_hook(lambda _, arguments: aggregated.extend(arguments))
    unused = vector.new_zeros(len(vector), 2), vector.new_zeros(len(vector), RADIAL)
    weights = {"lin_sbf1.weight": w_sbf.T, "lin_sbf2.weight": w_out}
    torch.func.functional_call(block, weights, (*unused, sbf, idx_kj, idx_ji))
    return aggregated[0]


@pytest.mark.parametrize(("edges", "triplets", "channels", "basis_size"), [(70, 301, 64, 8), (37, 45, 19, 3)])
def test_edge_to_edge_agrees_with_pytorch_geometric(load, edges, triplets, channels, basis_size):
    floats, indices = edge_arrays(edges, channels, basis_size), random_triplets(edges, triplets)
    assert_matches_torch(load(DIMENET).edge_to_edge, geometric_edge_to_edge, floats, indices)


def test_edge_to_edge_is_smooth_for_atoms_in_line(load):
    # PyTorch Geometric goes through the angle, which has a kink there. Polynomials in its cosine have none.
    def polynomial_edge_to_edge(vector, sbf_rad, embedding, w_sbf, w_out, idx_kj, idx_ji):
        direction = vector / vector.norm(dim=1, keepdim=True)
        cosine = (direction[idx_ji] * direction[idx_kj]).sum(1)
        columns = []
        for degree in range(SPHERICAL):
            coefficients = np.polynomial.legendre.leg2poly([0] * degree + [1])
            legendre = sum(coefficient * cosine**power for power, coefficient in enumerate(coefficients))
            columns += [np.sqrt((2 * degree + 1) / (4 * np.pi)) * legendre] * RADIAL
        messages = embedding[idx_kj] * (sbf_rad[idx_kj] * torch.stack(columns, dim=1) @ w_sbf @ w_out.T)
        return torch.zeros_like(embedding).index_add(0, idx_ji, messages)

    vector = np.array(
        [[1, 0, 0], [2, 0, 0], [-1.5, 0, 0], [0.1, 0.2, 0.3], [0.3, 0.6, 0.9], [-0.7, -1.4, -2.1]]
    )
    floats = [vector, *edge_arrays(len(vector), 64, 8)[1:]]
    indices = np.array([1, 2, 0, 4, 5, 3]), np.array([0, 0, 2, 3, 3, 5])
    assert_matches_torch(load(DIMENET).edge_to_edge, polynomial_edge_to_edge, floats, indices)


@pytest.mark.parametrize("backend", ["cpu", "cuda-host"])
def test_edge_to_edge_stores_no_row_for_each_triplet(load, backend):
    # Sizes outside the size classes, which would compile every pass again.
    op, floats = load(DIMENET).edge_to_edge, edge_arrays(10, 65, 7)
    upstream = floats[2]
    # Enough that more triplets bring no more workers.
    count = 100 if backend == "cuda-host" else 20_000

    def peaks(triplets):
        inputs = [*floats, *random_triplets(10, triplets)]
        calls = [(op, *inputs), (op.bwd, upstream, *inputs), (op.bwd_bwd, *floats, upstream, *inputs)]
        return np.array([peak_bytes(*call) for call in calls])

    numbers_per_triplet = (peaks(2 * count) - peaks(count)) / count / upstream.itemsize
    # The narrower of the two rows in question: there are more channels than this.
    assert (numbers_per_triplet < 0.9 * SPHERICAL * RADIAL).all(), numbers_per_triplet
