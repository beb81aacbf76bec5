"""A matrix product in each of einsum's other algebras, beside the peers' broadcast and reduction."""

from collections.abc import Iterator
from functools import cached_property, partial
from pathlib import Path

import adjgen
import jax
import numpy

from benchmarks.case import Array, Case, Draw, Formula
from benchmarks.measure import Plan, measure_pass
from benchmarks.problem import Problem
from benchmarks.report import CONTENDERS, memory_cells, ratio_text, row, time_text

SIZE = 512


def sums(a: Array, b: Array) -> Array:
    return a[:, :, None] + b


# For PyTorch and for JAX. `Tensor.max` keeps its winners, which spares the backward pass a second search.
FORMULAS = {
    "maxplus": (lambda a, b: sums(a, b).max(1).values, lambda a, b: sums(a, b).max(1)),
    "minplus": (lambda a, b: sums(a, b).min(1).values, lambda a, b: sums(a, b).min(1)),
    "maxmul": (lambda a, b: (a[:, :, None] * b).max(1).values, lambda a, b: (a[:, :, None] * b).max(1)),
    "log": (lambda a, b: sums(a, b).logsumexp(1), lambda a, b: jax.nn.logsumexp(sums(a, b), 1)),
}


def untied_operands(draw: Draw, size: int, algebra: str) -> dict[str, Array]:
    """Operands whose winners are clear in float32, since the contenders break ties differently."""
    a, b = draw.uniform(0, 1, size, size), draw.uniform(0, 1, size, size)
    for row_of_a in a if algebra != "log" else ():
        while has_near_tie(row_of_a, b, algebra):
            row_of_a[:] = draw.uniform(0, 1, size)
    return {"a": a, "b": b}


def has_near_tie(row_of_a: Array, b: Array, algebra: str) -> bool:
    terms = numpy.sort(row_of_a * b.T if algebra == "maxmul" else row_of_a + b.T)
    best_two = terms[:, :2] if algebra == "minplus" else terms[:, -2:]
    return bool(numpy.diff(best_two).min() < 1e-6)


class EinsumProblem(Problem):
    """Ours is `adjgen.einsum` in the algebra that the case is named after, so it has no spec file."""

    @cached_property
    def our_passes(self) -> dict[str, Formula]:
        algebra = self.case.name
        _, gradient = adjgen.einsum_with_grad("ij,jk->ik", *self.arguments["forward"], algebra=algebra)
        return {
            "forward": partial(adjgen.einsum, "ij,jk->ik", algebra=algebra),
            "bwd": lambda d_c, *inputs: tuple(gradient.backward(d_c, inputs)),
        }


def table(scale: float, plan: Plan) -> Iterator[str]:
    size = max(2, round(SIZE * scale))
    times, peaks = ([f"{name} {unit}" for name in CONTENDERS] for unit in ("ms", "MB"))
    yield row([f"algebra, {size}³", "pass", *times, "ratio", *peaks])
    yield f"|---|---|{'--:|' * (2 * len(CONTENDERS) + 1)}"
    for algebra, (torch_formula, jax_formula) in FORMULAS.items():
        arguments = partial(untied_operands, algebra=algebra)
        case = Case(algebra, Path(), size, arguments, torch=torch_formula, jax=jax_formula)
        problem = EinsumProblem(case, size, plan.device)
        for pass_name in problem.our_passes:
            result = measure_pass(problem, pass_name, plan)
            cells = dict.fromkeys(result.unavailable, "n/a")
            cells |= {name: time_text(seconds, "ms") for name, seconds in result.seconds.items()}
            times = [cells.get(name, "") for name in CONTENDERS]
            yield row([algebra, pass_name, *times, ratio_text(result.ratio), *memory_cells(result)])
