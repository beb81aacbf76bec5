"""The same passes, reached directly and through each framework's autograd."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import adjgen
import jax
import numpy as np
import torch
from adjgen.ops import activations, dimenet, norms

from benchmarks.timing import Call, median_seconds

# An op, and its inputs' shapes for a number of rows.
LARGE = {
    "mish": (lambda: activations.mish, 4_000_000, lambda rows: [(rows,)]),
    "layer_norm": (lambda: norms.layer_norm, 4096, lambda rows: [(rows, 1024), (1024,), (1024,)]),
    "radial_basis": (lambda: dimenet.radial_basis, 200_000, lambda rows: [(rows, 1), (6,)]),
}
Arrays = Sequence[Any]


def outputs_of(op: Any, *inputs: Any) -> tuple[Any, ...]:
    result = op(*inputs)
    return tuple(result) if isinstance(result, tuple) else (result,)


# Each path returns the results of the forward pass, `bwd` and `bwd_bwd`, given all their arguments.


def direct(op: Any, inputs: Arrays, d_outputs: Arrays, d_d_inputs: Arrays) -> Arrays:
    return [
        *outputs_of(op, *inputs),
        *op.bwd(*d_outputs, *inputs),
        *op.bwd_bwd(*d_d_inputs, *d_outputs, *inputs),
    ]


def by_pytorch(op: Any, inputs: Arrays, d_outputs: Arrays, d_d_inputs: Arrays) -> Arrays:
    outputs = outputs_of(op, *inputs)
    d_inputs = torch.autograd.grad(outputs, inputs, d_outputs, create_graph=True)
    second = torch.autograd.grad(d_inputs, [*d_outputs, *inputs], d_d_inputs)
    return [each.detach() for each in (*outputs, *d_inputs, *second)]


@partial(jax.jit, static_argnums=0)
def by_jax(op: Any, inputs: Arrays, d_outputs: Arrays, d_d_inputs: Arrays) -> Arrays:
    def backward(d_outputs: Arrays, inputs: Arrays) -> tuple[Arrays, Arrays]:
        outputs, pull = jax.vjp(partial(outputs_of, op), *inputs)
        return pull(tuple(d_outputs)), outputs

    d_inputs, pull, outputs = jax.vjp(backward, d_outputs, inputs, has_aux=True)
    return jax.tree.leaves([outputs, d_inputs, pull(tuple(d_d_inputs))])


def by_tapes(op: Any, inputs: Arrays, d_outputs: Arrays, d_d_inputs: Arrays) -> Arrays:
    with adjgen.Tape() as outer:
        with adjgen.Tape() as inner:
            outputs = outputs_of(op, *inputs)
        first = inner.backward(outputs, d_outputs)
    d_inputs = [first[each] for each in inputs]
    second = outer.backward(d_inputs, d_d_inputs)
    return [*outputs, *d_inputs, *(second[each] for each in (*d_outputs, *inputs))]


def read_only(array: np.ndarray) -> np.ndarray:
    array = array.copy()
    array.flags.writeable = False
    return array


PATHS: dict[str, tuple[Callable[..., Arrays], Callable[[Any], Any]]] = {
    "NumPy": (direct, np.copy),
    "PyTorch": (by_pytorch, partial(torch.tensor, requires_grad=True)),
    "JAX": (by_jax, lambda array: jax.device_put(array, jax.devices("cpu")[0])),
    "`Tape`": (by_tapes, np.copy),
    "`Tape`, read-only inputs": (by_tapes, read_only),
}


def large_table(scale: float, rounds: int, names: Sequence[str] = tuple(LARGE)) -> str:
    lines = [f"| Forward, `bwd` and `bwd_bwd` | {' | '.join(PATHS)} |", "|---|" + "--:|" * len(PATHS)]
    random = np.random.default_rng(0)
    for name in names:
        find, rows, shapes = LARGE[name]
        inputs = [random.uniform(0.2, 1, shape).astype("f") for shape in shapes(max(1, round(scale * rows)))]
        likes = [outputs_of(op := find(), *inputs), inputs]
        arguments = [inputs, *([random.random(each.shape, "f") for each in group] for group in likes)]
        expected, calls = direct(op, *arguments), {}
        for label, (path, convert) in PATHS.items():
            run = partial(path, op, *(list(map(convert, group)) for group in arguments))
            for result, reference in zip(run(), expected, strict=True):
                np.testing.assert_allclose(result, reference, atol=1e-5 * abs(reference).max(), err_msg=label)
            calls[label] = Call(run, jax.block_until_ready if path is by_jax else id)
        seconds = median_seconds(calls, "cpu", rounds)
        cells = [f"{1e3 * each:.1f} ms ({each / seconds['NumPy']:.2f}×)" for each in seconds.values()]
        lines.append(f"| `{name}`, {' × '.join(map('{:,}'.format, inputs[0].shape))} | {' | '.join(cells)} |")
    return "\n".join(lines)


class Minimal(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, x: torch.Tensor) -> torch.Tensor:
        context.save_for_backward(x)
        return x.sin()

    @staticmethod
    def backward(context: Any, d_y: torch.Tensor) -> torch.Tensor:
        return d_y * context.saved_tensors[0].cos()


def small_table(rounds: int) -> str:
    x, d_y = torch.ones(8, requires_grad=True), torch.ones(8)
    lines = ["| On 8 elements | Minimal `autograd.Function` | `mish` | Ratio |", "|---|--:|--:|--:|"]
    uses = {
        "A recorded call": lambda function: function(x),
        "The call and its gradient": lambda function: torch.autograd.grad(function(x), x, d_y),
    }
    for label, use in uses.items():
        calls = {
            "theirs": Call(partial(use, Minimal.apply), id),
            "ours": Call(partial(use, activations.mish), id),
        }
        theirs, ours = median_seconds(calls, "cpu", rounds).values()
        lines.append(f"| {label} | {1e6 * theirs:.1f} µs | {1e6 * ours:.1f} µs | {ours / theirs:.2f}× |")
    return "\n".join(lines)
