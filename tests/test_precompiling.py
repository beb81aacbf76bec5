"""`adjgen build --compile`: a package that runs with no compiler."""

import contextlib
import os
import shlex
import shutil
import subprocess
import sys

import numpy as np
import pytest
import torch
from adjgen import variants
from backends import runtime_of
from ml_dtypes import bfloat16
from projects import build, spec, write

SPEC = """
ops:
  product:
    inputs: {a: float @Diff, b: float @Diff}
    outputs: {y: float}
    formula: y = a * b
    order: 1
"""
PREAMBLE = "import numpy as np; from generated.ops import product; x = np.full(9, 3.0)\n"
LISTED_CALL = "assert product.bwd(x, x, x, wrt='b').d_b[0] == 9"

VARIED = """
ops:
  varied:
    inputs:
      x: float[..., D] @Diff
      weight: float[D] @Diff = 1
    attrs:
      axis: axis(D) = -1
      squared: bool = false
    outputs:
      y: float[...]
    formula: y = sum((x[d]**2 if squared else x[d]) * weight[d] for d in D)
    order: 1

  scatter:
    inputs:
      x: float[E]
      index: int[E]
    attrs:
      targets: int
    outputs:
      y: float[targets]
    formula: y[index[e]] += x[e]
"""


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """Runs code beside a copy of a compiled package, with no compiler, NVRTC, adjgen or cache."""
    project, elsewhere = tmp_path_factory.mktemp("project"), tmp_path_factory.mktemp("elsewhere")
    with contextlib.chdir(project):
        write({"specs/ops.yaml": SPEC})
        calls = shlex.join([sys.executable, "-c", PREAMBLE + LISTED_CALL])
        result = build("specs", "--compile", "--target=cpu", "--target=sm_80", "--calls", calls)
    assert result.exit_code == 0, result.output
    shutil.copytree(project / "generated", elsewhere / "generated")

    def run(code):
        blocked = "import sys; sys.modules.update(adjgen=None, cuda=None)\n"
        variables = os.environ | {"PATH": "", "CXX": "", "ADJGEN_CACHE_DIR": str(elsewhere / "cache")}
        command = [sys.executable, "-c", blocked + PREAMBLE + code]
        return subprocess.run(command, cwd=elsewhere, env=variables, capture_output=True, text=True).stderr

    return run


def test_plain_and_listed_calls_need_no_compiler(run):
    code = """for x in x, np.full((700, 1000), 3, np.float32):
        assert (product(x, x) == 9).all()
        assert (product.bwd(x, x, x).d_a == 9).all()
        assert (product.jvp(x, x, x, x) == 18).all()
    """
    assert run(f"{LISTED_CALL}\n{code}") == ""


def test_a_listed_call_has_a_kernel_of_its_own_and_others_borrow_one(run):
    code = f"""if True:
        assert product.bwd(x, x, np.float32(2), wrt="a").d_a[0] == 6
        from generated._runtime import plan
        del plan.plain_plan
        {LISTED_CALL}
    """
    assert run(code) == ""


def test_a_kernel_that_is_missing_is_named(run):
    code = "from generated._runtime import precompiled; file_name = precompiled.file_name; product(x, x)\n"
    code += "precompiled.file_name = lambda source, back_end: file_name('', back_end); product.bwd(x, x, x)"
    assert "made no kernel for this call of product.bwd" in run(code)


def test_a_kernel_for_any_size_stands_in_for_that_for_one(run):
    code = "from generated._runtime import plan; plan._known_sizes = lambda *_: '3'\n"
    assert run(code + "assert (product(x, x) == 9).all()") == ""


@pytest.mark.parametrize(("gpu", "error"), [("sm_80", ""), ("sm_86", ""), ("sm_90", "add `--target sm_90`")])
def test_a_gpu_finds_its_cubins(run, gpu, error):
    code = f"""if True:
        from generated._runtime import cuda_grid, nvrtc, set_host_device

        class Gpu(cuda_grid.CudaGrid):
            name, library, processors, threads_per_processor = "gpu", np, 2, 64
            address, allocate, mapped_word, wrap = lambda _, array: array.ctypes.data, None, None, None

            def load(self, name, source):
                cubin = nvrtc.cubin_file(name, source, {gpu!r}).read_bytes()
                return lambda kernel: lambda *_: cubin.index(kernel.encode())

        set_host_device(Gpu())
        product(x, x), product.bwd(x, x, x, wrt="b")
        Gpu().load("", cuda_grid.REGIONS_SOURCE)("merge_region")()
    """
    assert error in run(code) if error else run(code) == ""


def plain_preambles(module, back_end):
    members = (each for op in vars(module).values() for each in vars(type(op)).values())
    planners = [each.planner for each in members if isinstance(each, runtime_of(module, "launcher").Launcher)]
    return {
        (planner.name, preamble)
        for planner in planners
        for preamble in variants.preambles(planner, variants.plain_variants(planner), back_end)
    }


@pytest.mark.parametrize(("backend", "back_end"), [("cpu", "cpu"), ("cuda-host", "cuda")])
def test_the_plain_variants_are_those_that_plain_calls_need(load, back_end, monkeypatch):
    module, needed = load(VARIED), set()

    def record(_, job):
        needed.add((job.name, job.source.partition("//")[0]))
        return lambda *_: None

    monkeypatch.setattr(type(runtime_of(module, "host").host_device()), "prepare", record)
    monkeypatch.setattr(runtime_of(module, "plan"), "_SIZE_CLASSES", ())
    monkeypatch.setenv("ADJGEN_DETERMINISTIC", "1")
    for real in np.float32, np.float64:
        for rows, columns in [(1, 1), (5, 7), (1, 400_001), (1001, 301)]:
            x = np.ones((rows, columns), real)
            module.varied(x, squared=True)
            module.varied.bwd(x[0], x, x[:, 0], axis=0)
            module.varied.jvp(x, None, x)
            module.scatter(x.ravel(), np.zeros(x.size, np.int64), 9_000_001)
    assert len(needed) > 12
    assert needed <= plain_preambles(module, back_end)


def other_calls(module):
    """Calls that are not plain, in each way, with what they must return. Small whole numbers are exact."""
    random = np.random.default_rng(0)
    x, weight, d_y = (random.integers(-3, 4, shape).astype(np.float32) for shape in [(5, 4, 3), 3, (5, 4)])
    rows, index = np.float32([[1, 2, 3]]), np.array([2, 0, 2])
    yield module.varied(x.astype(np.float16), weight), x @ weight
    yield module.varied(x.astype(bfloat16), weight.astype(bfloat16)), (x @ weight).astype(bfloat16)
    yield module.varied(x[:, :, ::-1].astype(np.float16), axis=0), x[:, :, ::-1].sum(0).astype(np.float16)
    yield module.varied.bwd(d_y, x, weight, wrt="weight").d_weight, np.einsum("ab,abd->d", d_y, x)
    yield module.varied.bwd(np.broadcast_to(np.float32(2), (5, 4)), x).d_x, np.full_like(x, 2)
    yield module.varied.jvp(None, weight, x, weight), x @ weight
    yield module.scatter(weight, index.astype(np.int32), 3), np.float32(np.bincount(index, weight))
    for b in rows, x[..., :1], np.float16(2):
        d_a, d_b = module.product.bwd(x, x, b)
        yield d_a, x * b
        total = torch.tensor(x * x).sum_to_size(b.shape).numpy()
        yield d_b, total.astype(b.dtype)
    out = np.zeros((5, 4, 6), bfloat16)[..., ::2]
    module.product.bwd(x, x.astype(bfloat16), x, wrt="a", out=out)
    yield out, (x * x).astype(bfloat16)
    yield module.product.bwd(None, x[:0], rows).d_b, 0 * rows


@pytest.mark.parametrize("backend", ["cuda-host", pytest.param("cpu", marks=pytest.mark.slow)])
def test_plain_kernels_serve_other_calls(load, backend, monkeypatch):
    module = load(VARIED + SPEC.removeprefix("\nops:"))
    device = type(runtime_of(module, "host").host_device())
    prepare, plain = device.prepare, plain_preambles(module, "cpu" if backend == "cpu" else "cuda")

    def only_plain(self, job):
        if (job.name, job.source.partition("//")[0]) not in plain:
            raise runtime_of(module, "plain_calls").MissingKernelError(job.source)
        return prepare(self, job)

    monkeypatch.setattr(device, "prepare", only_plain)
    for result, right in other_calls(module):
        assert (result.dtype, result.shape) == (right.dtype, right.shape)
        assert (result == right).all()


@pytest.mark.usefixtures("project")
def test_kernels_stay_until_they_are_out_of_date():
    build()
    assert build("specs", "--check", "--compile").exit_code == 1
    assert "Compiled 5 kernels" in build("specs", "--compile").stdout
    assert build().stdout == "generated is up to date\n"
    assert build("specs", "--check", "--compile").exit_code == 0
    assert build("specs", "--check", "--compile", "--target=sm_90").exit_code == 1
    write({"specs/plain.yaml": spec("double", "x + x")})
    assert "Removed the kernels" in build().stdout
    assert not os.path.exists("generated/_compiled")


@pytest.mark.usefixtures("project")
@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--compile", "--target=gpu"], "`gpu` is no target"),
        (["--compile", "--target=sm_11"], "could not compile"),
        (["--compile", "--calls=exit 3"], "`exit 3` failed"),
        (["--target=cpu"], "need --compile"),
    ],
)
def test_wrong_options(options, cause):
    result = build("specs", *options)
    assert result.exit_code != 0
    assert cause in result.output
