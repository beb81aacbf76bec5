"""Sizes that cross vector, tile, block and thread boundaries, against PyTorch's autograd in float64.

The symbolic reference can only afford sizes that fit inside one vector.
"""

import numpy as np
import pytest
import torch
from against_reference import LIBRARY, TEST_SPECS
from against_torch import assert_matches_torch, normal
from torch.nn import functional

FUSED = LIBRARY / "fused.yaml"
PAIRS = TEST_SPECS / "pairs.yaml"
REDUCTIONS = TEST_SPECS / "reductions.yaml"

MATRICES = [(1, 1), (7, 33), (33, 7), (1000, 130), (1, 300_000), (70_001, 2)]


def affordable(shape, backend):
    """The emulator takes long over each row, and has so few blocks that a thousand keep them all busy."""
    return (min(shape[0], 1001), *shape[1:]) if backend == "cuda-host" else shape


@pytest.mark.parametrize(
    ("gate", "up"),
    [((1,), (1,)), ((33,), (33,)), ((300_001,), (300_001,)), ((1000, 130), (130,)), ((33, 1, 7), (130, 1))],
    ids=str,
)
def test_elementwise_with_broadcasting(load, gate, up):
    assert_matches_torch(load(FUSED).swiglu, lambda gate, up: functional.silu(gate) * up, normal(gate, up))


@pytest.mark.parametrize("shape", MATRICES, ids=str)
def test_row_statistics_and_weight_gradients(load, backend, shape):
    shape = affordable(shape, backend)

    def layer_norm(x, weight, bias):
        centred = x - x.mean(-1, keepdim=True)
        return centred * torch.rsqrt(centred.square().mean(-1, keepdim=True) + 0.01) * weight + bias

    assert_matches_torch(load(FUSED).layer_norm, layer_norm, normal(shape, shape[1:], shape[1:]), eps=0.01)


@pytest.mark.parametrize("shape", MATRICES, ids=str)
def test_reductions_along_both_axes(load, backend, shape):
    shape = affordable(shape, backend)

    def matrix_axes(x):
        rows = x.sin().sum(1)
        return rows, (x**3).mean(0), (x**3).amax(0), x.logsumexp(0), (x * rows[:, None]).sum(), x.exp().min()

    assert_matches_torch(load(REDUCTIONS).matrix_axes, matrix_axes, normal(shape))


@pytest.mark.parametrize(
    ("shape", "dim"), [((7, 33, 130), 1), ((1030, 17), 0), ((3, 20_000, 2), -2), ((2, 130, 530), 1)], ids=str
)
def test_an_axis_that_is_not_the_last(load, shape, dim):
    def chosen_axis(x, weight):
        total = (x.movedim(dim, -1) * weight).logsumexp(-1)
        return x - total.unsqueeze(dim), total

    assert_matches_torch(load(REDUCTIONS).chosen_axis, chosen_axis, normal(shape, shape[dim]), dim=dim)


@pytest.mark.parametrize(("rows", "classes"), [(7, 33), (1000, 130), (2, 50_257)])
def test_a_loss_over_a_vocabulary(load, rows, classes):
    def cross_entropy(logits, target):
        return functional.cross_entropy(logits, target, reduction="none", label_smoothing=0.1)

    target = np.random.default_rng(0).integers(classes, size=rows)
    target[1::5] = -100
    op = load(FUSED).cross_entropy
    assert_matches_torch(op, cross_entropy, normal((rows, classes)), [target], label_smoothing=0.1)


@pytest.mark.parametrize(("targets", "sources"), [(1, 1), (7, 1030), (1030, 7), (257, 300)])
def test_a_sum_over_a_long_second_index(load, targets, sources):
    def kernel_sum(target, source, weight):
        return torch.exp(-(target[:, None] - source).square().sum(-1) / 4) @ weight

    assert_matches_torch(load(PAIRS).fixed_features, kernel_sum, normal((targets, 3), (sources, 3), sources))


@pytest.mark.parametrize(("x", "columns"), [((1, 1), 1), ((3, 7, 33), 17), ((130, 65), 33)], ids=str)
def test_a_matrix_product(load, x, columns):
    def linear(x, weight, bias):
        return torch.tanh(x @ weight + bias)

    assert_matches_torch(load(PAIRS).linear, linear, normal(x, (x[-1], columns), columns))


@pytest.mark.parametrize(("edges", "heads", "segments"), [(33, 1, 7), (20_001, 7, 130), (1000, 33, 1)])
def test_segments(load, edges, heads, segments):
    def segment_softmax(score, segment):
        return score.exp() / score.new_zeros(segments, heads).index_add(0, segment, score.exp())[segment]

    segment = np.random.default_rng(0).integers(segments, size=edges)
    op = load(FUSED).segment_softmax
    assert_matches_torch(op, segment_softmax, normal((edges, heads)), [segment], segments=segments)


@pytest.mark.parametrize(("batch", "steps", "width"), [(1, 1, 1), (3, 70, 33), (130, 7, 3)])
def test_a_recurrence(load, batch, steps, width):
    def elman(x, weight, state):
        states = []
        for step in x.unbind(1):
            state = torch.tanh(step + state @ weight.T)
            states.append(state)
        return torch.stack(states, 1)

    x, weight, state = normal((batch, steps, width), (width, width), (batch, width))
    assert_matches_torch(load(LIBRARY / "scans.yaml").elman, elman, [x, weight / np.sqrt(width), state])
