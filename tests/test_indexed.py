"""Gathers, scatters, segments and stencils, at sizes that cross vector and thread boundaries."""

import functools
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from against_reference import LIBRARY
from against_torch import assert_matches_torch, normal
from numpy.testing import assert_allclose, assert_array_equal
from torch.nn import functional

SCATTERS = """
ops:
  totals:
    inputs:
      x: float[E]
      index: int[E]
    attrs:
      targets: int
    outputs:
      total: float[targets]
    formula: total[index[e]] += x[e]

  messages:
    inputs:
      x: float[N, F] @Diff
      weight: float[E] @Diff
      src: int[E]
      dst: int[E]
    outputs:
      y: float[N, F]
    formula: y[dst[e], f] += weight[e] * x[src[e], f]**2
"""

SEGMENTS = """
ops:
  filtered:
    inputs:
      x: float[E] @Diff
      segment: int[E]
    attrs:
      segments: int
    outputs:
      y: float[segments, 7]
    formula: |
      y[n] = [sum(x[e] for e in E if segment[e] == n), mean(x[e] for e in E if segment[e] == n),
              prod(x[e] for e in E if segment[e] == n), max(x[e] for e in E if segment[e] == n),
              min(x[e] for e in E if segment[e] == n), logsumexp(x[e] for e in E if segment[e] == n),
              norm(x[e] for e in E if segment[e] == n)]

  compressed:
    inputs:
      x: float[E] @Diff
      offsets: int[P]
    outputs:
      y: float[P - 1, 7]
    formula: |
      y[n] = [sum(x[e] for e in range(offsets[n], offsets[n + 1])),
              mean(x[e] for e in range(offsets[n], offsets[n + 1])),
              prod(x[e] for e in range(offsets[n], offsets[n + 1])),
              max(x[e] for e in range(offsets[n], offsets[n + 1])),
              min(x[e] for e in range(offsets[n], offsets[n + 1])),
              logsumexp(x[e] for e in range(offsets[n], offsets[n + 1])),
              norm(x[e] for e in range(offsets[n], offsets[n + 1]))]
"""
IDENTITIES = [0, np.nan, 1, -np.inf, np.inf, -np.inf, 0]
UNEVEN_LENGTHS = [1, 2, 15, 16, 17, 3001, 1, 65, *[3] * 70, 130]

STENCILS = """
ops:
  borders:
    inputs:
      u: float[H, W] @Diff
    outputs:
      periodic: float[H, W]
      guarded: float[H, W]
      clamped: float[H, W]
    formula: |
      periodic[i, j] = u[(i - 1) % H, j] * u[i, (j + 2) % W] + u[(i + 1) % H, (j - 1) % W]
      guarded[i, j] = ((u[i - 1, j] if i > 0 else 1) * (u[i, j + 2] if j + 2 < W else 1)
                       + (u[i + 1, j - 1] if i < H - 1 and j >= 1 else 1))
      clamped[i, j] = u[max(i - 1, 0), j] * u[i, min(j + 2, W - 1)] + u[min(i + 1, H - 1), max(j - 1, 0)]
"""

# The thread count is fixed as OpenMP starts. Prints the peak memory of the calls with many targets.
THREADED_SCATTERS = """
import sys
import adjgen, numpy as np
from allocations import peak_bytes

totals = adjgen.loads(sys.argv[1]).totals
random = np.random.default_rng(0)
x = random.normal(size=1_000_003)
peaks = []
for targets in 5, int(sys.argv[2]):
    shuffled = random.integers(targets, size=len(x))
    for index in shuffled, np.sort(shuffled):
        total = totals(x, index, targets)
        assert abs(total - np.bincount(index, x, targets)).max() < 1e-8, f"wrong sums for {targets} targets"
        for _ in range(2):
            assert np.array_equal(totals(x, index, targets), total), f"other bits for {targets} targets"
        peaks.append(peak_bytes(totals, x, index, targets))
print(max(peaks))
"""
MANY_TARGETS = 3_000_001


def indices(stop, count, order, seed=0):
    index = np.random.default_rng(seed).integers(stop, size=count)
    return np.sort(index) if order == "sorted" else index


# ---- Scatters ----


@pytest.mark.parametrize("order", ["sorted", "shuffled"])
@pytest.mark.parametrize(
    ("nodes", "edges", "features"), [(1, 1, 1), (3, 20_001, 3), (1000, 33, 17), (257, 601, 70)]
)
def test_a_gather_and_a_scatter(load, nodes, edges, features, order):
    def messages(x, weight, src, dst):
        return torch.zeros_like(x).index_add(0, dst, weight[:, None] * x[src] ** 2)

    src, dst = indices(nodes, edges, "shuffled", seed=1), indices(nodes, edges, order)
    assert_matches_torch(load(SCATTERS).messages, messages, normal((nodes, features), edges), [src, dst])


@pytest.mark.parametrize("order", ["sorted", "shuffled"])
@pytest.mark.parametrize("nodes", [3, 300])
def test_scatters_give_the_same_bits_each_time(load, backend, monkeypatch, nodes, order):
    monkeypatch.setenv("ADJGEN_DETERMINISTIC", "1")
    op = load(SCATTERS).messages
    # The CPU needs much work before it uses threads, and the emulator little.
    edges = 1001 if backend == "cuda-host" else 50_001
    x, upstream, weight = normal((nodes, 17), (nodes, 17), edges)
    inputs = x, weight, indices(nodes, edges, "shuffled", seed=1), indices(nodes, edges, order)
    first, *later = ([op(*inputs), *op.bwd(upstream, *inputs)] for _ in range(3))
    for results in later:
        for result, earlier in zip(results, first, strict=True):
            assert_array_equal(result, earlier)


@functools.cache
def scatter_with_threads(threads):
    command = [sys.executable, "-c", THREADED_SCATTERS, SCATTERS, str(MANY_TARGETS)]
    # There may be more threads than cores.
    variables = os.environ | {"OMP_NUM_THREADS": str(threads), "OMP_WAIT_POLICY": "passive"}
    return subprocess.run(command, cwd=Path(__file__).parent, env=variables, capture_output=True, text=True)


@pytest.mark.parametrize("threads", [1, 3, 16])
def test_scatters_are_right_and_repeatable_with_any_thread_count(threads):
    process = scatter_with_threads(threads)
    assert process.returncode == 0, process.stderr


def test_threads_do_not_each_get_a_copy_of_many_targets():
    with_few, with_many = (int(scatter_with_threads(threads).stdout) for threads in (3, 16))
    one_copy = 8 * MANY_TARGETS
    assert with_few >= one_copy  # the result
    assert with_many < with_few + one_copy


# The emulator would take too long.
@pytest.mark.parametrize("backend", ["cpu", pytest.param("gpu", marks=pytest.mark.gpu)])
def test_a_float32_scatter_counts_past_its_last_exact_integer(load):
    count, target = 2**25, 1_234_567
    total = load(SCATTERS).totals(np.ones(count, np.float32), np.full(count, target, np.int32), MANY_TARGETS)
    assert total.dtype == np.float32
    assert total[target] == pytest.approx(count, rel=1e-6)
    assert np.count_nonzero(total) == 1


# ---- Segments ----


def seven_reductions(x, segment, segments):
    parts = [x[segment == number] for number in range(segments)]
    rows = [[x.sum(), x.mean(), x.prod(), x.max(), x.min(), x.logsumexp(0), x.norm()] for x in parts]
    return torch.stack([torch.stack(row) for row in rows])


def segmented(module, form, lengths):
    """The op, its input, its indices and its attrs, then each element's segment."""
    segment = np.repeat(np.arange(len(lengths)), lengths)
    random = np.random.default_rng(0)
    # Near 1 in size, so that a long product stays in range.
    x = random.choice([-1, 1], len(segment)) * np.exp(0.02 * random.normal(size=len(segment)))
    if form == "offsets":
        return module.compressed, x, np.cumsum([0, *lengths]), {}, segment
    if form == "shuffled":
        random.shuffle(segment)
    return module.filtered, x, segment, {"segments": len(lengths)}, segment


@pytest.mark.parametrize("form", ["sorted", "shuffled", "offsets"])
@pytest.mark.parametrize("lengths", [UNEVEN_LENGTHS, [20_001]], ids=["uneven", "one"])
def test_every_segment_reduction(load, form, lengths):
    op, x, index, attrs, segment = segmented(load(SEGMENTS), form, lengths)

    def reductions(x, _):
        return seven_reductions(x, torch.tensor(segment), len(lengths))

    assert_matches_torch(op, reductions, [x], [index], **attrs)


@pytest.mark.parametrize("form", ["sorted", "shuffled", "offsets"])
def test_empty_segments_give_identities_and_change_nothing_else(load, form):
    lengths = np.insert(UNEVEN_LENGTHS, [0, 5, 6, 6, *[9] * 40, len(UNEVEN_LENGTHS)], 0)
    filled = lengths > 0
    upstream, direction = normal((len(lengths), 7), lengths.sum())

    def passes(lengths, upstream):
        op, x, index, attrs, _ = segmented(load(SEGMENTS), form, lengths)
        first, second = (
            op.bwd(upstream, x, index, **attrs),
            op.bwd_bwd(direction, upstream, x, index, **attrs),
        )
        return op(x, index, **attrs), second.d_d_y, first.d_x, second.d_x

    y, d_d_y, *gradients = passes(lengths, upstream)
    assert_array_equal(y[~filled], np.tile(IDENTITIES, ((~filled).sum(), 1)))
    without_empty = passes(lengths[filled], upstream[filled])
    for result, right in zip([y[filled], d_d_y[filled], *gradients], without_empty, strict=True):
        assert_allclose(result, right, rtol=1e-9, atol=1e-9, equal_nan=False)


def test_an_id_out_of_range_belongs_to_no_segment(load):
    [x], segment = normal(101), indices(5, 101, "shuffled")
    segment[::7], segment[1::7], segment[2::7] = -1, 5, 2**32 + 1

    def reductions(x, segment):
        return seven_reductions(x, segment, 5)

    assert_matches_torch(load(SEGMENTS).filtered, reductions, [x], [segment], segments=5)


# ---- Stencils and sampling ----


@pytest.mark.parametrize("shape", [(1, 1), (5, 1), (1, 2), (2, 2), (3, 17), (1, 70), (401, 70)], ids=str)
def test_stencils_at_their_borders(load, shape):
    def borders(u):
        height, width = u.shape
        rows, columns = torch.arange(-1, height + 1)[:, None], torch.arange(-1, width + 2)
        padded = [
            u[rows % height, columns % width],
            functional.pad(u, (1, 2, 1, 1), value=1),
            u[rows.clamp(0, height - 1), columns.clamp(0, width - 1)],
        ]
        return tuple(each[:-2, 1:-2] * each[1:-1, 3:] + each[2:, :-3] for each in padded)

    assert_matches_torch(load(STENCILS).borders, borders, normal(shape))


@pytest.mark.parametrize("shape", [(0, 5), (5, 0), (0, 0)], ids=str)
def test_a_periodic_stencil_with_an_empty_axis_divides_nothing_by_zero(load, shape):
    op, u = load(STENCILS).borders, np.ones(shape)
    results = *op(u), *op.bwd(u, u, u, u), *op.bwd_bwd(u, u, u, u, u)
    assert [result.shape for result in results] == [shape] * 8


@pytest.mark.parametrize("align_corners", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_grid_sample_agrees_with_pytorch(load, align_corners):
    # About half of the points lie outside the image.
    x, grid = normal((2, 17, 9, 33), (2, 23, 35, 2))
    grid[0, 0, :2] = [[1e6, 0], [0, -1e6]]
    function = functools.partial(functional.grid_sample, align_corners=align_corners)
    op = load(LIBRARY / "fused.yaml").grid_sample
    assert_matches_torch(op, function, [x, grid], align_corners=align_corners)


# ---- Indices out of range ----


# A GPU raises at a later call.
@pytest.mark.parametrize("backend", ["cpu", "cuda-host"])
@pytest.mark.parametrize("name", ["src", "dst"])
@pytest.mark.parametrize(("place", "wrong"), [(0, -1), (300, 257), (600, 2**32), (600, -(2**63))])
def test_an_index_out_of_range_names_its_array(load, name, place, wrong):
    op = load(SCATTERS).messages
    x, weight = normal((257, 17), 601)
    index = {"src": indices(257, 601, "shuffled"), "dst": indices(257, 601, "sorted")}
    index[name][place] = wrong
    for function, *gradients in [(op,), (op.bwd, x), (op.bwd_bwd, x, weight, x)]:
        with pytest.raises(IndexError, match=name):
            function(*gradients, x, weight, **index)


@pytest.mark.parametrize("backend", ["cpu", "cuda-host"])
@pytest.mark.parametrize("offsets", [[-1, 20, 40], [0, 20, 41]], ids=str)
def test_offsets_out_of_range_name_their_array(load, offsets):
    op, [x, upstream] = load(SEGMENTS).compressed, normal(40, (2, 7))
    for function, *gradients in [(op,), (op.bwd, upstream)]:
        with pytest.raises(IndexError, match="offsets"):
            function(*gradients, x, np.array(offsets))
