"""What only a real GPU can show: streams, frameworks, deferred faults, atomics and 64-bit offsets."""

import adjgen
import numpy as np
import pytest

pytestmark = pytest.mark.gpu

SPEC = """
ops:
  scale:
    inputs:
      x: float[..., D] @Diff
      weight: float[D] @Diff
    outputs:
      y: float[..., D]
    formula: y[d] = x[d] * weight[d]
  double:
    inputs:
      x: float @Diff
    outputs:
      y: float
    formula: y = 2 * x
  take:
    inputs:
      x: float[N] @Diff
      index: int[E]
    outputs:
      y: float[E]
    formula: y[e] = x[index[e]]
"""

# Keeps its stream busy for about half a second, and only then writes.
SLOW_FILL = """
extern "C" __global__ void slow_fill(float* x) {
  for (long long start = clock64(); clock64() - start < 1000000000;) {}
  x[threadIdx.x] = 3;
}
"""


@pytest.fixture
def cupy():
    return pytest.importorskip("cupy")


@pytest.fixture
def torch():
    torch = pytest.importorskip("torch")
    if not torch.cuda.is_available():
        pytest.skip("this build of PyTorch has no CUDA")
    return torch


@pytest.fixture
def ops():
    return adjgen.loads(SPEC)


def test_a_call_follows_cupys_stream_without_waiting_for_it(cupy, ops):
    x, weight = cupy.zeros((4, 8), np.float32), cupy.ones(8, np.float32)
    slow_fill = cupy.RawKernel(SLOW_FILL, "slow_fill")
    with cupy.cuda.Stream(non_blocking=True) as stream:
        ops.scale.bwd(x, x, weight)  # loading a kernel and growing a memory pool may wait
        cupy.cuda.Device().synchronize()
        slow_fill((1,), (x.size,), (x,))
        d_weight = ops.scale.bwd(x, x, weight).d_weight
        assert not stream.done
        np.testing.assert_array_equal(d_weight.get(), 4 * 3 * 3)


def test_a_call_follows_pytorchs_stream_without_waiting_for_it(torch, ops):
    x = torch.zeros(32, device="cuda")
    stream = torch.cuda.Stream()
    with torch.cuda.stream(stream):
        ops.double(x.fill_(1))
        torch.cuda.synchronize()
        torch.cuda._sleep(1_000_000_000)
        y = ops.double(x.fill_(3))
        assert not stream.query()
        assert y.eq(6).all()


@pytest.mark.parametrize("dtype", ["float64", "float32", "float16", "bfloat16"])
def test_pytorch_tensors_stay_on_their_gpu(torch, ops, dtype):
    x = torch.randn(70, 300, device="cuda", dtype=getattr(torch, dtype)).T
    out = torch.empty_like(x)
    torch.testing.assert_close(ops.scale(x, x[0]), x * x[0])
    assert ops.scale(x, x[0], out=out) is out
    torch.testing.assert_close(out, x * x[0])


def test_host_and_gpu_arrays_do_not_mix(cupy, ops):
    with pytest.raises(TypeError, match="weight"):
        ops.scale(cupy.ones(3), np.ones(3))


@pytest.mark.parametrize("bad", [-1, 3])
def test_a_bad_subscript_is_skipped_and_raises_at_a_later_call(cupy, ops, bad):
    x = cupy.array([1.0, 2.0, 3.0])
    assert ops.take(x, cupy.array([2, bad])).get()[0] == 3
    with pytest.raises(IndexError, match="index"):
        ops.double(x)
    assert ops.take(x, cupy.array([2, 0])).get().tolist() == [3, 1]


def test_deterministic_scatters_repeat_their_bits(cupy, ops, monkeypatch):
    generator = np.random.default_rng(0)
    d_y, index = generator.standard_normal(1_000_000), generator.integers(0, 50, 1_000_000)
    arguments = cupy.asarray(d_y), cupy.zeros(50), cupy.asarray(index)
    atomic = ops.take.bwd(*arguments).d_x.get()
    monkeypatch.setenv("ADJGEN_DETERMINISTIC", "1")
    ordered = [ops.take.bwd(*arguments).d_x.get() for _ in range(5)]
    assert len(np.unique(ordered, axis=0)) == 1
    np.testing.assert_allclose([atomic, ordered[0]], [np.bincount(index, d_y)] * 2, atol=1e-9)


def test_pytorchs_deterministic_mode_counts_too(torch, ops):
    d_y = torch.randn(1_000_000, device="cuda", dtype=torch.float64)
    index = torch.randint(50, d_y.shape, device="cuda")
    torch.use_deterministic_algorithms(True)
    try:
        first, *others = (ops.take.bwd(d_y, d_y[:50], index).d_x for _ in range(5))
    finally:
        torch.use_deterministic_algorithms(False)
    assert all(torch.equal(first, other) for other in others)


def test_offsets_are_right_past_two_to_the_31(cupy, ops):
    if cupy.cuda.Device().mem_info[0] < 10 << 30:
        pytest.skip("needs 10 GiB of free GPU memory")
    x = cupy.zeros((2**21 + 1, 1024), np.float16)
    x[-1] = cupy.arange(1024)
    np.testing.assert_array_equal(ops.scale(x, x[-1] / 64)[-1].get(), ops.scale(x[-1], x[-1] / 64).get())
    np.testing.assert_array_equal(ops.double(x)[-1].get(), 2 * np.arange(1024))
