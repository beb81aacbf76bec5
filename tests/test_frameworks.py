"""PyTorch and JAX arrays go in and come out."""

import adjgen
import jax
import jax.numpy as jnp
import numpy as np
import pytest
import torch
from numpy.testing import assert_array_equal
from torch.testing import assert_close

SPEC = """
ops:
  scaled:
    inputs:
      x: float[..., D] @Diff
      weight: float[D] @Diff
    outputs:
      y: float[..., D]
    formula: y[d] = x[d] * weight[d]
    order: 1
"""


@pytest.fixture(scope="module")
def scaled():
    return adjgen.loads(SPEC).scaled


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def device(request):
    if request.param == "cuda" and not torch.cuda.is_available():
        pytest.skip("this build of PyTorch has no CUDA")
    return request.param


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize("rows", [0, 3, 50_000])
def test_torch_in_torch_out(scaled, device, dtype, rows):
    x, weight = torch.randn(rows, 50, dtype=dtype, device=device), torch.randn(50, dtype=dtype, device=device)
    assert_close(scaled(x, weight), x * weight)
    assert_close(scaled(x.T.contiguous().T, weight), x * weight)


def test_torch_gradients_match_autograd(scaled, device):
    x, weight = (torch.randn(shape, device=device, requires_grad=True) for shape in ((4, 5), (5,)))
    upstream = torch.randn(4, 5, device=device)
    expected = torch.autograd.grad(x * weight, (x, weight), upstream)
    with torch.no_grad():
        assert_close(tuple(scaled.bwd(upstream, x, torch.nn.Parameter(weight))), expected)


def test_torch_takes_lists_and_numpy_arrays_along(scaled):
    x = torch.ones(2, 3)
    assert_close(scaled(x, [1, 2, 3]), x * torch.tensor([1, 2, 3]))
    assert_close(scaled(x.numpy(), x[0]), x)


def test_a_lazily_negated_tensor_is_negated(scaled):
    numbers = torch.randn(2, 3, dtype=torch.complex64)
    assert_close(scaled(numbers.imag, torch.ones(3)), numbers.imag)
    assert_close(scaled(numbers.conj().imag, torch.ones(3)), -numbers.imag)


def test_autograd_notices_that_out_was_overwritten(scaled):
    out, leaf = torch.zeros(2, 3), torch.ones(3, requires_grad=True)
    loss = (out * leaf).sum()
    assert scaled(torch.ones(2, 3), torch.ones(3), out=out) is out
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


def test_tensors_that_kernels_cannot_read_are_refused(scaled):
    x = torch.ones(3)
    with pytest.raises(TypeError, match="`weight` must be on cpu, as `x` is, but is on meta"):
        scaled(x, x.to("meta"))
    with pytest.raises(TypeError, match="`x` must be an ordinary dense tensor"):
        scaled(x.to_sparse(), x)
    with pytest.raises(TypeError, match=r"`weight` must be a PyTorch array .* but is a JAX array"):
        scaled(x, jnp.ones(3))


def test_the_thread_count_follows_torch(scaled):
    x = torch.randn(4000, 500)
    threads = torch.get_num_threads()
    try:
        for count in (1, 3):
            torch.set_num_threads(count)
            assert_close(scaled.bwd(x, x, x[0]).d_weight, (x.double() ** 2).sum(0).float())
            assert count in [call.settings for call in scaled._bwd._calls.values()]
    finally:
        torch.set_num_threads(threads)


@pytest.mark.gpu
@pytest.mark.parametrize("device", ["cuda"], indirect=True)
def test_a_side_stream_sees_its_own_writes(scaled, device):
    x, weight = torch.zeros(4096, 4096, device=device), torch.ones(4096, device=device)
    scaled(x, weight)
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        for _ in range(100):
            x += 1
        assert bool((scaled(x, weight) == 100).all())
    with pytest.raises(TypeError, match="cuda:0"):
        scaled(x, weight.cpu())


@pytest.mark.gpu
@pytest.mark.parametrize("device", ["cuda"], indirect=True)
def test_a_cuda_graph_replays_a_training_step(scaled, device):
    """The step has a workspace, a Python number, and a product that otherwise goes to cuBLAS."""
    tensor = adjgen.ops.tensor
    x, weight = torch.rand(256, 256, device=device), torch.rand(256, device=device, requires_grad=True)

    def step():
        return torch.autograd.grad(tensor.add(tensor.matmul(scaled(x, weight), x), 2.0).sum(), weight)[0]

    with torch.cuda.stream(torch.cuda.Stream()):
        step()
    torch.cuda.synchronize()
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        gradient = step()
    x.uniform_()
    graph.replay()
    assert_close(gradient, x.sum(0) * x.sum(1), rtol=1e-4, atol=0)


@pytest.mark.gpu
@pytest.mark.parametrize("device", ["cuda"], indirect=True)
def test_deterministic_mode_fixes_the_order_of_a_scatter(device):
    x, upstream = torch.rand(8, device=device, requires_grad=True), torch.randn(1 << 20, device=device)
    y = adjgen.ops.tensor.gather(x, torch.randint(8, upstream.shape, device=device))
    torch.use_deterministic_algorithms(True)
    try:
        gradients = [torch.autograd.grad(y, x, upstream, retain_graph=True)[0] for _ in range(10)]
    finally:
        torch.use_deterministic_algorithms(False)
    assert all(map(gradients[0].equal, gradients))


@pytest.mark.gpu
def test_a_tape_of_cupy_arrays(scaled):
    import cupy

    x, weight = cupy.arange(6.0).reshape(2, 3), cupy.ones(3)
    with adjgen.Tape() as tape:
        loss = adjgen.einsum("ij->", x * scaled(x, weight) / 2)
    gradients = tape.backward(loss)
    assert_array_equal(gradients[x].get(), x.get())
    assert_array_equal(gradients[weight].get(), [4.5, 8.5, 14.5])


@pytest.mark.parametrize("dtype", [jnp.float32, jnp.bfloat16])
@pytest.mark.parametrize("rows", [0, 4])
def test_jax_in_jax_out(scaled, dtype, rows):
    x, weight = jnp.arange(rows * 5, dtype=dtype).reshape(rows, 5), jnp.arange(5, dtype=dtype)
    y = scaled(x, weight)
    assert isinstance(y, jax.Array)
    assert_array_equal(np.asarray(y), np.asarray(x * weight), strict=True)


def test_jax_results_keep_the_memory_that_the_kernel_wrote(scaled, monkeypatch):
    addresses = []
    device_put = jax.device_put

    def record(array, *arguments, **keywords):
        addresses.append(array.ctypes.data)
        return device_put(array, *arguments, **keywords)

    x, weight = jax.device_put((np.ones((4, 5), "f"), np.ones(5, "f")), jax.devices("cpu")[0])
    monkeypatch.setattr(jax, "device_put", record)
    assert [scaled(x, weight).unsafe_buffer_pointer()] == addresses
