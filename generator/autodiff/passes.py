"""An op's passes. Each is the reverse of the last; `jvp` is the reverse of `bwd` in its gradients alone."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from ..ir.binding import load
from ..ir.nodes import Argument
from ..ir.program import Op, Program, Result
from .sweep import gradients


def derive_passes(op: Op) -> list[Program]:
    passes = [op.forward]
    for order in range(1, op.order + 1 if op.differentiable else 0):
        previous = passes[-1]
        targets = [*previous.incoming, *op.differentiable]
        passes.append(_reverse(previous, "_".join(["bwd"] * order), targets, op.order - order + 1))
    if len(passes) > 1:
        passes.append(_tangent(passes[1]))
    return passes


def _tangent(backward: Program) -> Program:
    taken = {array.name for array in backward.inputs}
    tangents = [_like(result.array, f"t_{result.like}", taken) for result in backward.results]
    program = _reverse(backward, "jvp", list(backward.incoming), 1, tangents)
    # Being linear in its incoming gradients, `bwd` leaves none of them in this derivative.
    incoming = {tangent: program.incoming[tangent] for tangent in tangents}
    results = [
        Result(_like(result.array, f"t_{result.like}", taken), result.pieces, result.like)
        for result in program.results
    ]
    return replace(program, incoming=incoming, results=tuple(results))


def _reverse(
    program: Program, name: str, targets: Sequence[Argument], order: int, incoming: Sequence[Argument] = ()
) -> Program:
    taken = {array.name for array in (*program.incoming, *program.inputs)}
    incoming = incoming or [
        _like(result.array, f"d_{result.array.name}", taken) for result in program.results
    ]
    pairs = list(zip(incoming, program.results, strict=True))
    seeds = [
        (piece.value, load(array, piece.subscripts)) for array, result in pairs for piece in result.pieces
    ]
    names = dict(program.names)
    results = [
        Result(_result_for(target), pieces, program.incoming.get(target, target.name), of=target.name)
        for target, pieces in zip(targets, gradients(seeds, targets, names, order), strict=True)
    ]
    all_incoming = {array: result.like for array, result in pairs} | program.incoming
    return Program(name, all_incoming, program.inputs, tuple(results), program.checks, names)


def _like(array: Argument, name: str, taken: Collection[str]) -> Argument:
    count = 1
    while (unique := name if count == 1 else f"{name}_{count}") in taken:
        count += 1
    return Argument.of(unique, "real", array.indices)


def _result_for(target: Argument) -> Argument:
    """Distinct even from an incoming gradient of the same name, as happens from the fourth order on."""
    return Argument.make_distinct("real", (f"d_{target.name}", target.indices, None))
