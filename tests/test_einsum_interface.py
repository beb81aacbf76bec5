"""The subscripts, dtypes and layouts that `adjgen.einsum` takes, against `numpy.einsum`, and its errors."""

import re
import string

import adjgen
import ml_dtypes
import numpy as np
import pytest

LETTERS = "aZbA"
MATRIX = np.ones((2, 3))


def in_random_layout(array, random):
    order = random.permutation(array.ndim)
    steps = random.choice([1, 1, 2, -1], array.ndim)
    memory = np.zeros([2 * array.shape[axis] for axis in order]).transpose(np.argsort(order))
    view = memory[(*(slice(None, None, step) for step in steps), ...)][(*map(slice, array.shape), ...)]
    view[...] = array
    return view


def random_call(random):
    """Terms, an output or None, and arrays. There are at most 512 assignments, which keeps to two ops."""
    sizes = dict(zip(LETTERS, random.choice(4, len(LETTERS), p=[0.03, 0.17, 0.5, 0.3]), strict=True))
    batch = random.integers(1, 3, random.integers(3)).tolist()
    terms, arrays = [], []
    for _ in range(random.integers(1, 5)):
        own = {letter: 1 if random.random() < 0.15 else size for letter, size in sizes.items()}
        term = random.choice(list(LETTERS), random.integers(4)).tolist()
        shape = [own[letter] for letter in term]
        if random.random() < 0.4:
            place = random.integers(len(term) + 1)
            term.insert(place, "...")
            shape[place:place] = [random.choice([1, size]) for size in batch[random.integers(3) :]]
        terms.append(term)
        arrays.append(in_random_layout(random.normal(size=shape), random))
    used = sorted({entry for term in terms for entry in term})
    output = [entry for entry in random.permutation(used).tolist() if entry == "..." or random.random() < 0.5]
    return terms, (output if random.random() < 0.6 else None), arrays


def as_text(terms, output, arrays):
    text = " , ".join(map(" ".join, terms))
    return [text if output is None else f"{text} -> {''.join(output)}", *arrays]


def as_lists(terms, output, arrays):
    def numbered(term):
        alphabet = string.ascii_uppercase + string.ascii_lowercase
        return [... if entry == "..." else alphabet.index(entry) for entry in term]

    pairs = [part for pair in zip(arrays, map(numbered, terms), strict=True) for part in pair]
    return pairs if output is None else [*pairs, numbered(output)]


@pytest.mark.parametrize("spell", [as_text, as_lists])
def test_random_subscripts_mean_what_they_do_in_numpy(spell):
    random = np.random.default_rng(0)
    for _ in range(400):
        terms, output, arrays = call = random_call(random)
        result, gradient = adjgen.einsum_with_grad(*spell(*call))
        expected = np.einsum(*as_lists(*call))
        np.testing.assert_allclose(result, expected, atol=1e-12, strict=True, err_msg=repr(call))

        # The result is linear in each operand, so its gradient predicts the effect of replacing it.
        upstream = random.normal(size=result.shape)
        for number, d_array in enumerate(gradient.backward(upstream, arrays)):
            other = random.normal(size=arrays[number].shape)
            replaced = np.einsum(*as_lists(terms, output, [*arrays[:number], other, *arrays[number + 1 :]]))
            assert d_array.shape == other.shape
            assert np.sum(d_array * other) == pytest.approx(np.sum(upstream * replaced), abs=1e-10), call


def test_indices_beyond_numpys_52():
    expected = MATRIX @ MATRIX.T
    np.testing.assert_array_equal(adjgen.einsum("αβ,γβ", MATRIX, MATRIX), expected)
    np.testing.assert_array_equal(adjgen.einsum(MATRIX, np.array([70, 999]), MATRIX, (80, 999)), expected)


@pytest.mark.parametrize("optimize", [True, "greedy", "dp"])
def test_any_strategy_gives_the_same_result(optimize):
    arguments = ["ij,kj,kl,m,->i", MATRIX, MATRIX, MATRIX, np.arange(3.0), 2.0]
    np.testing.assert_array_equal(adjgen.einsum(*arguments, optimize=optimize), np.einsum(*arguments))


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        (np.float32, np.float32, np.float32),
        (np.float32, np.float64, np.float64),
        (np.float16, ml_dtypes.bfloat16, np.float32),
        (ml_dtypes.bfloat16, ml_dtypes.bfloat16, ml_dtypes.bfloat16),
        (np.float32, np.bool_, np.float32),
        (np.float32, np.int64, np.float64),
        (np.int8, np.int8, np.float64),
        (np.float64, ">f8", np.float64),
    ],
)
def test_dtypes_promote_and_a_gradient_keeps_its_inputs(first, second, expected):
    arrays = [MATRIX.astype(first), np.ones(3, second), 2.0]
    result, gradient = adjgen.einsum_with_grad("ij,j,->i", *arrays)
    np.testing.assert_array_equal(result, np.full(2, 6, expected), strict=True)
    d_first, d_second, d_number = gradient.backward([1, 1], arrays)
    for found, array, value in [(d_first, arrays[0], 2), (d_second, arrays[1], 4)]:
        dtype = expected if array.dtype.kind in "bi" else array.dtype.name
        np.testing.assert_array_equal(found, np.full(array.shape, value, dtype), strict=True)
    assert d_number == 6


def test_partial_results_do_not_overflow_half_precision():
    large, small = np.full((2, 2), 512, np.float16), np.full(2, 2**-12, np.float16)
    result = adjgen.einsum("ij,ij,k->", large, large, small)
    np.testing.assert_array_equal(result, np.float16(512), strict=True)


def test_lists_and_broadcast_arrays_are_operands():
    result = adjgen.einsum("ij,j", np.broadcast_to(np.float32([1, 2]), (3, 2)), [3.0, 4.0])
    np.testing.assert_array_equal(result, np.float32([11, 11, 11]), strict=True)


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        (("ij,jk", MATRIX, MATRIX), ValueError, "index `j` has size 3 in operand 0, but size 2 in operand 1"),
        ((MATRIX, [4, 7], MATRIX, [7, 8]), ValueError, "index `7` has size 3 in operand 0, but size 2"),
        (("...,...", MATRIX, MATRIX.T), ValueError, "axis -2 of `...` has size 2 in operand 0, but size 3"),
        (("ii", MATRIX), ValueError, "operand 0 repeats index `i` on axes of sizes 2 and 3"),
        (("ij,ijk", MATRIX, MATRIX), ValueError, "operand 1 has shape (2, 3), but its subscripts `ijk`"),
        ((MATRIX, [0]), ValueError, "its subscripts `[0]` name 1 of its 2 axes"),
        (("ij,i1", MATRIX, MATRIX), ValueError, "`i1` of operand 1 hold `1`"),
        (("i..", MATRIX), ValueError, "`i..` of operand 0 hold `.`"),
        (("ij->i->j", MATRIX), ValueError, "of the output hold `-`"),
        (("...i...", MATRIX), ValueError, "of operand 0 have more than one `...`"),
        (("ij->k", MATRIX), ValueError, "the output has index `k`, which is in no operand"),
        (("ij,...j->i", MATRIX, MATRIX), ValueError, "operand 1 has axes under `...`"),
        (("ij,jk", MATRIX), ValueError, "for 2 operand(s), but 1 came"),
        ((MATRIX, [0, -1]), ValueError, "operand 0 has the negative index -1"),
        ((), ValueError, "expected subscripts"),
        ((MATRIX, "ij"), TypeError, "the subscripts of operand 0 must be a list of integers"),
        (("ij,ij", MATRIX, MATRIX * 1j), TypeError, "operand 1 must hold floats"),
        (("i", {1, 2}), TypeError, "operand 0 must be an array, but is builtins.set"),
        (("ij,", MATRIX, None), TypeError, "operand 1 must be an array"),
    ],
)
def test_a_mistake_names_its_operand_and_index(arguments, error, message):
    with pytest.raises(error, match=re.escape(message)):
        adjgen.einsum(*arguments)


def test_wrong_settings_and_gradient_arguments_are_refused():
    with pytest.raises(ValueError, match="`algebra` must be one of standard, maxplus"):
        adjgen.einsum("ij", MATRIX, algebra="tropical")
    with pytest.raises(ValueError, match="`optimize` must name a strategy"):
        adjgen.einsum("ij", MATRIX, optimize="best")
    _, gradient = adjgen.einsum_with_grad("ij->ji", MATRIX)
    assert isinstance(gradient, adjgen.EinsumGradient)
    with pytest.raises(ValueError, match=re.escape("`d_output` must have shape (3, 2)")):
        gradient.backward(MATRIX, [MATRIX])
    with pytest.raises(ValueError, match=re.escape("operand 0 had shape (2, 3), but now has shape (3, 2)")):
        gradient.backward(MATRIX, [MATRIX.T])
    with pytest.raises(ValueError, match="`inputs` must have 1 entries, but has 2"):
        gradient.backward(MATRIX.T, [MATRIX, MATRIX])
    with pytest.raises(TypeError, match="`inputs` must be a list"):
        gradient.backward(MATRIX.T, MATRIX)
    with pytest.raises(ValueError, match=re.escape("`d_d_inputs[0]` must have shape (2, 3)")):
        gradient.backward_backward([MATRIX.T], MATRIX.T, [MATRIX])
