"""Values and derivatives of `adjgen.einsum` in each algebra, against enumeration and PyTorch's autograd."""

import itertools
import math
import os
import subprocess
import sys

import adjgen
import numpy as np
import pytest
from einsum_reference import SEMIRINGS, check

SIZES = dict(zip("abijkl", [2, 3, 3, 4, 2, 3], strict=True))
NETWORKS = [
    "ij,jk->ik",
    "ij,jk,kl->li",
    "ij,jk,ki->",
    "aij,ajk->kai",
    "ia,ib,ik,i->ab",
    "i,j->ji",
    "ij,kl->",
    "iij,jkk,l->i",
    "ij,j->iji",
    "ijk->j",
    ",ij,,j->i",
]


def arrays_for(subscripts, draw, sizes=SIZES):
    return [draw(size=[sizes[index] for index in term]) for term in subscripts.split("->")[0].split(",")]


@pytest.fixture
def random():
    return np.random.default_rng(1)


@pytest.mark.parametrize("algebra", SEMIRINGS)
@pytest.mark.parametrize("subscripts", NETWORKS)
def test_small_networks(subscripts, algebra, random):
    # Max-plus and min-plus are piecewise linear, so `maxmul` is the harder test of a winner's second order.
    order = 1 if algebra.endswith("plus") else 2
    check(subscripts, arrays_for(subscripts, random.uniform), algebra, order)


@pytest.mark.parametrize("subscripts", ["ij->ji", "ii->i", "i->ii", "iji->jij"])
def test_rearrangements(subscripts, random):
    (array,) = arrays_for(subscripts, random.normal)
    result, gradient = adjgen.einsum_with_grad(subscripts, array, algebra="minplus")
    check(subscripts, [array], "minplus", 1)
    upstream = np.ones_like(result)
    assert not np.shares_memory(gradient.backward(upstream, [array])[0], upstream)
    d_d_output, (d_input,) = gradient.backward_backward([array], upstream, [array])
    np.testing.assert_array_equal(d_d_output, np.where(result == np.inf, 0, result))
    np.testing.assert_array_equal(d_input, np.zeros_like(array))


@pytest.mark.parametrize(
    ("subscripts", "algebra", "order"),
    [
        ("ji,jk->ik", "standard", 1),
        ("ij,kj->ik", "standard", 0),
        ("ji,kj->ik", "standard", 0),
        ("aji,jb->abi", "standard", 1),
        ("ij,j->i", "standard", 1),
        ("ji,ji->i", "maxplus", 1),
        ("ij,j->ij", "standard", 1),
    ],
)
def test_the_ops_for_large_operands(subscripts, algebra, order, random):
    sizes = {"a": 2, "b": 3, "i": 67, "j": 65, "k": 66}
    check(subscripts, arrays_for(subscripts, random.normal, sizes), algebra, order)


def test_a_chain_of_large_products_to_second_order(random, monkeypatch):
    a, b, c, direction = random.normal(size=(4, 130, 130))
    monkeypatch.delattr(np, "matmul")  # BLAS's threads would hold up the other steps
    result, gradient = adjgen.einsum_with_grad("ij,jk,kl->il", a, b, c)
    np.testing.assert_allclose(result, a @ b @ c, atol=1e-9)
    np.testing.assert_allclose(gradient.backward(direction, [a, b, c])[1], a.T @ direction @ c.T, atol=1e-9)
    _, (_, _, d_c) = gradient.backward_backward([direction, None, None], result, [a, b, c])
    np.testing.assert_allclose(d_c, (direction @ b).T @ result, atol=1e-6)


def test_an_axis_of_size_one_broadcasts_and_collects_its_gradient(random):
    check("ij,ij,jk->ik", [random.normal(size=shape) for shape in [(3, 1), (1, 4), (4, 2)]], "log", 2)


def test_none_stands_for_zeros(random):
    arrays = arrays_for("ij,jk,kl,l->i", random.normal)
    result, gradient = adjgen.einsum_with_grad("ij,jk,kl,l->i", *arrays)
    zeros = [np.zeros_like(array) for array in arrays]
    d_d_output, d_inputs = gradient.backward_backward([arrays[0], None, None, None], result, arrays)
    expected = gradient.backward_backward([arrays[0], *zeros[1:]], result, arrays)
    for each, other in zip([d_d_output, *d_inputs], [expected[0], *expected[1]], strict=True):
        np.testing.assert_allclose(each, other, strict=True)
    np.testing.assert_equal(gradient.backward_backward([None] * 4, result, arrays), (np.zeros(3), zeros))
    np.testing.assert_equal(gradient.backward(None, arrays), zeros)


@pytest.mark.parametrize(
    ("algebra", "entries"),
    [
        ("maxplus", [0, 1]),
        ("maxplus", [0, 0, -np.inf]),
        ("minplus", [0, 1, np.inf]),
        ("maxmul", [0, 1, 2]),
        ("maxmul", [-2, -1, 0, 1]),
    ],
)
def test_ties_give_the_gradient_of_one_winning_assignment(algebra, entries, random):
    terms = ["ij", "jk", "ki", "kl", "ja", "i"]
    assignments = [dict(zip("ijkla", each, strict=True)) for each in itertools.product(range(2), repeat=5)]
    for _ in range(25):
        arrays = [random.choice(np.float64(entries), [2] * len(term)) for term in terms]
        result, gradient = adjgen.einsum_with_grad(f"{','.join(terms)}->l", *arrays, algebra=algebra)
        for output in range(2):
            candidates = [
                score_and_gradient(terms, arrays, assignment, algebra)
                for assignment in assignments
                if assignment["l"] == output
            ]
            best = (min if algebra == "minplus" else max)(score for score, _ in candidates)
            assert result[output] == best
            found = [each.tolist() for each in gradient.backward(np.eye(2)[output], arrays)]
            assert (best, found) in candidates


def score_and_gradient(terms, arrays, assignment, algebra):
    places = [tuple(assignment[index] for index in term) for term in terms]
    factors = [array[place] for array, place in zip(arrays, places, strict=True)]
    gradients = [np.zeros_like(array) for array in arrays]
    for number, place in enumerate(places):
        others = factors[:number] + factors[number + 1 :]
        gradients[number][place] = math.prod(others) if algebra == "maxmul" else 1
    return (math.prod if algebra == "maxmul" else sum)(factors), [each.tolist() for each in gradients]


def test_ties_in_a_product_of_many_tiles_go_to_the_first_term(random):
    a, b = (random.choice([0, 1, -np.inf], shape) for shape in [(37, 70), (70, 50)])
    a[3] = -np.inf
    terms = a[:, :, None] + b
    wins = terms.argmax(axis=1, keepdims=True) == np.arange(70)[:, None]
    result, gradient = adjgen.einsum_with_grad("ij,jk->ik", a, b, algebra="maxplus")
    np.testing.assert_array_equal(result, terms.max(axis=1))
    np.testing.assert_equal(gradient.backward(np.ones_like(result), [a, b]), [wins.sum(2), wins.sum(0)])


@pytest.mark.parametrize("scale", [1, 8, 1000])
def test_a_large_log_product_holds_whether_or_not_its_exponentials_underflow(scale, random):
    a, b = (random.normal(900, scale, shape) for shape in [(37, 70), (70, 50)])
    a[:, 5] = -np.inf
    check("ij,jk->ik", [a, b], "log", 2)
    b[:, 7] = -np.inf
    result, gradient = adjgen.einsum_with_grad("ij,jk->ik", a, b, algebra="log")
    np.testing.assert_allclose(result, np.logaddexp.reduce(a[:, :, None] + b, axis=1))
    np.testing.assert_allclose(gradient.backward(np.ones_like(result), [a, b])[0].sum(axis=1), 49)


@pytest.mark.parametrize("subscripts", NETWORKS)
def test_maxmul_is_exact_with_negative_entries(subscripts, random):
    check(subscripts, arrays_for(subscripts, random.normal), "maxmul", 1)


@pytest.mark.parametrize(
    ("subscripts", "size"), [("i->", 1), ("i,j->", 3), ("i,i->", 1), ("i,i->i", 3), ("i,i->i", 999)]
)
def test_an_impossible_output_of_log_has_no_gradient(subscripts, size):
    arrays = [np.full(size, -np.inf), np.ones(size)][: subscripts.count(",") + 1]
    result, gradient = adjgen.einsum_with_grad(subscripts, *arrays, algebra="log")
    assert (result == -np.inf).all()
    np.testing.assert_array_equal(gradient.backward(np.ones_like(result), arrays), np.zeros_like(arrays))


def test_log_passes_over_impossible_terms_and_does_not_overflow():
    arrays = [np.array([[-np.inf, -np.inf], [1e4, 1e4]]), np.zeros(2), np.zeros(2)]
    result, gradient = adjgen.einsum_with_grad("ij,j,i->", *arrays, algebra="log")
    assert result == pytest.approx(1e4 + math.log(2), abs=1e-9)
    np.testing.assert_allclose(gradient.backward(1, arrays)[0], [[0, 0], [0.5, 0.5]])
    d_d_output, d_inputs = gradient.backward_backward([np.eye(2), np.zeros(2), np.zeros(2)], 1, arrays)
    assert d_d_output == pytest.approx(0.5)
    np.testing.assert_allclose(d_inputs[0], [[0, 0], [-0.25, 0.25]])


@pytest.mark.parametrize("algebra", SEMIRINGS)
def test_an_empty_axis_gives_the_zero_of_the_algebra(algebra):
    arrays = [np.ones((2, 0)), np.ones((0, 3)), np.full(3, np.inf)]
    result, gradient = adjgen.einsum_with_grad("ij,jk,k->ik", *arrays, algebra=algebra)
    np.testing.assert_array_equal(result, np.full((2, 3), SEMIRINGS[algebra][2], float), strict=True)
    np.testing.assert_equal(gradient.backward(np.ones((2, 3)), arrays), list(map(np.zeros_like, arrays)))
    assert adjgen.einsum("ij,jk,k->jj", *arrays, algebra=algebra).shape == (0, 0)


def test_a_network_of_200_tensors_compiles_few_kernels(tmp_path):
    script = """
import sys, adjgen
assert "numpy" not in sys.modules and "opt_einsum" not in sys.modules
import numpy as np
random = np.random.default_rng(0)
sizes = random.integers(2, 7, 200)
ring = [random.uniform(size=(sizes[n - 1], sizes[n])) for n in range(200)]
arguments = [part for n in random.permutation(200) for part in (ring[n], [(n - 1) % 200, n])]
np.testing.assert_allclose(adjgen.einsum(*arguments), np.linalg.multi_dot(ring).trace())
"""
    environment = os.environ | {"ADJGEN_CACHE_DIR": str(tmp_path)}
    subprocess.run([sys.executable, "-c", script], env=environment, check=True)
    assert 1 <= len(list(tmp_path.rglob("*.so"))) <= 4
