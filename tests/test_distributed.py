"""Gradients across processes and devices equal those of one. Each test runs this file as a script."""

import os
import subprocess
import sys

import adjgen
import numpy as np
from differentiable import SPEC
from numpy.testing import assert_allclose

X, WEIGHT = np.arange(24.0).reshape(8, 3) / 10, np.array([1.0, 2.0, 3.0])
# Those of the mean over the rows of `gate(X, WEIGHT).sum(-1)`.
D_X, D_WEIGHT = 2 * X * WEIGHT**2 / len(X), 2 * (X**2).mean(0) * WEIGHT


def run(*commands, **environment):
    environment = {**os.environ, "OMP_NUM_THREADS": "1", **environment}
    processes = [subprocess.Popen([sys.executable, __file__, *each], env=environment) for each in commands]
    try:
        assert [process.wait(timeout=240) for process in processes] == [0] * len(commands)
    finally:
        for process in processes:
            process.kill()


def test_distributed_data_parallel(tmp_path):
    loopback = "lo0" if sys.platform == "darwin" else "lo"
    run(*(["train", rank, str(tmp_path)] for rank in "01"), GLOO_SOCKET_IFNAME=loopback)
    for rank in "01":
        assert_allclose(np.load(tmp_path / f"{rank}.npy"), D_WEIGHT)


def train(rank, folder):
    import torch

    class Model(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.weight = torch.nn.Parameter(torch.tensor(WEIGHT))

        def forward(self, x):
            return adjgen.loads(SPEC).gate(x, self.weight).sum(-1).mean()

    torch.distributed.init_process_group("gloo", f"file://{folder}/store", rank=int(rank), world_size=2)
    model = torch.nn.parallel.DistributedDataParallel(Model())
    model(torch.tensor(X[int(rank) :: 2])).backward()
    np.save(f"{folder}/{rank}.npy", model.module.weight.grad.numpy())
    torch.distributed.destroy_process_group()


def test_shard_map_and_sharded_arrays():
    run(["shard"], JAX_PLATFORMS="cpu", JAX_NUM_CPU_DEVICES="4", JAX_ENABLE_X64="1")


def shard():
    import jax
    from jax.sharding import AxisType, NamedSharding
    from jax.sharding import PartitionSpec as P

    gate = adjgen.loads(SPEC).gate

    def loss(x, weight):
        return gate(x, weight).sum(-1).mean()

    for kind in AxisType.Auto, AxisType.Explicit:
        mesh = jax.make_mesh((4,), ("rows",), (kind,))
        x = jax.device_put(X, NamedSharding(mesh, P("rows")))
        with jax.set_mesh(mesh):
            mapped = jax.shard_map(
                lambda *a: jax.lax.pmean(loss(*a), "rows"), in_specs=(P("rows"), P()), out_specs=P()
            )
            for function in jax.jit(jax.grad(mapped, (0, 1))), jax.grad(loss, (0, 1)):
                d_x, d_weight = function(x, WEIGHT)
                assert_allclose(d_x, D_X)
                assert_allclose(d_weight, D_WEIGHT)
            assert_allclose(jax.jit(jax.hessian(mapped, 1))(x, WEIGHT), np.diag(D_WEIGHT / WEIGHT))


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
