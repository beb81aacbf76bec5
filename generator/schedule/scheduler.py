"""The scheduler's steps, in order."""

from collections.abc import Sequence
from typing import Literal

from ..ir.nodes import Array
from ..ir.program import Op, Program
from .arithmetic import expand, select_instructions
from .fusion import Fusion, statements_in
from .liveness import find_liveness
from .loops import Schedule
from .lowering import Lowering
from .mapping import KernelNest, Mapping
from .order import Ranks, rank_indices
from .places import Layout
from .reuse import worth_storing
from .statements import Statement, flatten, materialise
from .storage import allocate


def schedule_pass(op: Op, program: Program) -> list[Schedule]:
    """The ways to run a pass. The launcher picks one for each call's sizes and strides."""
    statements = expand(flatten(program), program.names)
    ranks = rank_indices(flatten(op.forward), statements)
    kinds: list[Literal["rows", "split", "columns"]] = ["rows", "split"]
    schedules = (
        _schedule(op, program, statements, ranks, kind) for kind in kinds + ["columns"] * bool(op.along_axis)
    )  # type: ignore[list-item]
    return [schedule for schedule in schedules if schedule]


def _schedule(
    op: Op,
    program: Program,
    statements: Sequence[Statement],
    ranks: Ranks,
    kind: Literal["rows", "split", "columns"],
) -> Schedule | None:
    likes = {**program.incoming, **{result.array: result.like for result in program.results}}
    by_columns = {array for array in program.arrays if likes.get(array, array.name) in op.along_axis}

    def layout(array: Array) -> Layout:
        return Layout.of_argument(array, by_columns=kind == "columns" and array in by_columns)

    arguments = [array.indices for array in (*op.forward.arrays, *program.arrays)]
    fusion, mapping = Fusion(ranks, arguments), Mapping(layout, arguments)

    def kernels_of(statements: Sequence[Statement], split: bool = kind == "split") -> list[KernelNest]:
        return mapping.kernels(fusion.nest(statements), split=split)

    draft = kernels_of(statements)
    if kind == "split" and _blocks(draft) == _blocks(kernels_of(statements, split=False)):
        return None
    statements = materialise(statements, worth_storing(draft, layout, arguments), program.names)
    nests = kernels_of(select_instructions(statements, program.names))
    buffers = allocate(nests)
    kernels = [Lowering(nest, buffers, layout, program.names).run() for nest in nests]
    placed = statements_in([item for nest in nests for item in nest.body])
    return Schedule(kind, kernels, buffers, find_liveness(program, placed))


def _blocks(kernels: Sequence[KernelNest]) -> list[int]:
    return [len(kernel.blocks) for kernel in kernels]
