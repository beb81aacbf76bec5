"""Ops under PyTorch's compilers and tracers."""

import importlib
import io
import subprocess
import sys

import adjgen
import pytest
import torch
from adjgen.commands import main
from click.testing import CliRunner
from differentiable import INDEX, SPEC, emulated
from torch._dynamo.testing import CompileCounterWithBackend
from torch.fx.experimental.proxy_tensor import make_fx
from torch.testing import assert_close


@pytest.fixture
def ops():
    torch.compiler.reset()
    torch.manual_seed(0)
    with emulated() as module:
        yield module


class Model(torch.nn.Module):
    def __init__(self, gate=None):
        super().__init__()
        self.gate = gate or (
            lambda x, weight, shift, scale: (x * weight) ** 2 * scale + x.new_tensor(shift) * x
        )
        self.weight = torch.nn.Parameter(torch.linspace(1, 2, 3, dtype=torch.float64))

    def forward(self, x, scale=0.5):
        return self.gate(x.sin().transpose(0, 1), self.weight, [2.0] * 3, scale=scale).cos()


def rows(count):
    return torch.rand(count, 2, 3, dtype=torch.float64, requires_grad=True)


def step(model, x, *rest):
    y = model(x, *rest)
    return y, torch.autograd.grad(y.sum(), (x, *model.parameters()))


@pytest.mark.parametrize("compiler", ["eager", "aot_eager", pytest.param("inductor", marks=pytest.mark.slow)])
def test_one_compiled_graph_serves_every_size(ops, compiler):
    counter = CompileCounterWithBackend(compiler)
    compiled = torch.compile(Model(ops.gate), fullgraph=True, dynamic=True, backend=counter)
    compilations = set()
    for x in map(rows, (4, 5, 9)):
        assert_close(step(compiled, x), step(Model(), x))
        compilations.add(counter.frame_count)
    assert len(compilations) == 1
    for scale in (0.25, 3.0):
        assert_close(step(compiled, x, scale), step(Model(), x, scale))


def test_an_int_attr_may_be_a_symbolic_size(ops):
    counter, index = CompileCounterWithBackend("aot_eager"), torch.tensor(INDEX)

    @torch.compile(fullgraph=True, dynamic=True, backend=counter)
    def spread(x):
        return ops.spread(x, None, index, len(x) + 1).cubes

    for x in (torch.rand(size, dtype=torch.float64) for size in (3, 5, 6)):
        assert_close(spread(x), x.new_zeros(len(x) + 1).index_add(0, index, x[index] ** 3))
    assert counter.frame_count == 1


def test_transforms_passes_and_out_inside_a_compiled_function(ops):
    @torch.compile(fullgraph=True, backend="aot_eager")
    def compiled(x, weight, out):
        ops.square(x, out=out)
        per_sample = torch.func.vmap(torch.func.grad(lambda w, row: ops.gate(row, w).sum()), (None, 0))
        return per_sample(weight, x), ops.gate.bwd(x, x, weight, wrt="weight")

    x, weight, out = torch.rand(2, 3).double(), torch.rand(3).double(), torch.empty(2, 3).double()
    assert_close(compiled(x, weight, out), (2 * x**2 * weight, (None, 2 * (x**3).sum(0) * weight, None)))
    assert_close(out, x**2)


@pytest.mark.filterwarnings("error:Dynamo")
def test_a_compiled_function_may_call_an_op_on_numpy_arrays(ops):
    x = torch.rand(3).double()
    result = torch.compile(lambda array: ops.square(array), backend="eager")(x.numpy())
    assert_close(result, x.numpy() ** 2)


@pytest.mark.parametrize("strict", [False, True])
def test_an_exported_program_runs_and_differentiates_at_another_size(ops, strict):
    exported = torch.export.export(
        Model(ops.gate), (rows(4),), dynamic_shapes=({0: torch.export.Dim("rows")},), strict=strict
    )
    torch.export.save(exported.run_decompositions(), file := io.BytesIO())
    x = rows(7)
    for program in exported, torch.export.load(file):
        assert_close(step(program.module(), x), step(Model(), x))


@pytest.mark.slow
def test_another_process_loads_an_exported_program(tmp_path):
    x = rows(4)
    torch.export.save(torch.export.export(Model(adjgen.loads(SPEC).gate), (x,)), tmp_path / "model.pt2")
    script = f"""
import adjgen, torch
adjgen.loads({SPEC!r}).gate.register_with_pytorch()
program = torch.export.load("model.pt2")
torch.save(program.module()(*program.example_inputs[0]), "y.pt")
"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    assert_close(torch.load(tmp_path / "y.pt"), Model()(x))


@pytest.mark.parametrize("options", [{}, {"tracing_mode": "symbolic"}, {"pre_dispatch": True}], ids=str)
def test_make_fx_through_a_double_backward(ops, options):
    def on_forces(gate, x, weight):
        (force,) = torch.autograd.grad(gate(x, weight).sum(), x, create_graph=True)
        return torch.autograd.grad(force.square().sum(), weight)

    x, other, weight = rows(4), rows(4), Model().weight
    on_forces(ops.gate, x, weight)  # the prepared calls of plain tensors must not hide the op
    graph = make_fx(lambda x, weight: on_forces(ops.gate, x, weight), **options)(x, weight)
    assert_close(graph(other, weight), on_forces(lambda x, weight: (x * weight) ** 2, other, weight))


@pytest.mark.filterwarnings("ignore:`torch.jit.trace")
def test_the_jit_tracer_does_not_take_a_result_for_a_constant(ops):
    x, other = rows(4).detach(), rows(4).detach()
    ops.square(x)
    assert_close(torch.jit.trace(lambda x: ops.square(x), x)(other), other**2)


def test_compiled_autograd(ops):
    x = rows(4)
    loss = ops.square(x).sum()
    with torch._dynamo.config.patch(compiled_autograd=True):
        torch.compile(lambda: loss.backward(), backend="aot_eager")()
    assert_close(x.grad, 2 * x)


def test_meta_tensors_give_shapes(ops):
    cubes, total = ops.spread(torch.empty(3, device="meta"), None, torch.tensor(INDEX, device="meta"), 7)
    assert (cubes.shape, total.shape, cubes.device.type) == ((7,), (), "meta")


def test_ops_of_one_name_do_not_collide(ops):
    text = "ops: {square: {inputs: {x: float @Diff}, outputs: {y: float}, formula: y = 5 * x * x, order: 1}}"
    x = torch.tensor(3.0, dtype=torch.float64)
    compiled = torch.compile(
        lambda op, x: torch.func.grad(lambda x: op(x))(x), fullgraph=True, backend="aot_eager"
    )
    with emulated(text) as other:
        assert [compiled(module.square, x) for module in (ops, other, ops)] == [6, 30, 6]


@pytest.mark.slow
def test_a_module_that_is_reloaded_after_an_edit_gets_new_operators(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    spec, x = tmp_path / "ops.yaml", torch.tensor(3.0)
    compiled = torch.compile(lambda module, x: module.f(x), fullgraph=True, backend="aot_eager")
    for factor in (2, 5, 2):
        spec.write_text(
            f"ops: {{f: {{inputs: {{x: float @Diff}}, outputs: {{y: float}}, formula: y = {factor} * x}}}}"
        )
        assert CliRunner().invoke(main, ["build", str(spec), "-o", str(tmp_path / "edited")]).exit_code == 0
        module = importlib.reload(importlib.import_module("edited.ops"))
        assert (compiled(module, x), torch.func.grad(module.f)(x)) == (3 * factor, factor)
