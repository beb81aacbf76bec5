"""The scheduler's steps, in order."""

from collections.abc import Iterator, Sequence

from ..ir.logic import conjuncts
from ..ir.nodes import Array, Node
from ..ir.program import Op, Program
from .arithmetic import expand, select_instructions
from .fusion import Fusion, statements_in
from .liveness import find_liveness
from .loops import Schedule, ScheduleKind
from .lowering import Lowering
from .mapping import KernelNest, Mapping
from .order import Ranks, rank_indices
from .places import Layout
from .reuse import worth_storing
from .specialising import Settings, specialise
from .splitting import split_indices
from .staging import find_stages
from .statements import Statement, flatten, materialise
from .storage import allocate


def schedule_pass(op: Op, program: Program) -> Iterator[Schedule]:
    """The ways to run a pass. The launcher picks one for each call's attrs, sizes and strides."""
    forward = flatten(op.forward)
    facts = {fact for each in op.requires if isinstance(each.value, Node) for fact in conjuncts(each.value)}
    kinds: list[ScheduleKind] = ["rows", "split", "columns"] if op.along_axis else ["rows", "split"]
    for settings, statements in specialise(op, expand(flatten(program), program.names)):
        statements = split_indices(statements, rank_indices(forward, statements), facts)
        ranks = rank_indices(forward, statements)
        for kind in kinds:
            if schedule := _schedule(op, program, statements, ranks, kind, settings):
                yield schedule


def _schedule(
    op: Op,
    program: Program,
    statements: Sequence[Statement],
    ranks: Ranks,
    kind: ScheduleKind,
    settings: Settings,
) -> Schedule | None:
    """None for a `split` schedule that has no more tasks than `rows`."""
    likes = {**program.incoming, **{result.array: result.like for result in program.results}}
    by_columns = {array for array in program.arrays if likes.get(array, array.name) in op.along_axis}

    def layout(array: Array) -> Layout:
        return Layout.of_argument(array, by_columns=kind == "columns" and array in by_columns)

    arguments = [array.indices for array in (*op.forward.arrays, *program.arrays)]
    fusion, mapping = Fusion(ranks, arguments), Mapping(layout, arguments)

    def kernels_of(statements: Sequence[Statement], split: bool = kind == "split") -> list[KernelNest]:
        return mapping.kernels(fusion.nest(statements), split=split)

    # A first draft shows which values several loops compute.
    draft = kernels_of(statements)
    if kind == "split" and _blocks(draft) == _blocks(kernels_of(statements, split=False)):
        return None
    statements = materialise(statements, worth_storing(draft, layout, arguments), program.names)
    nests = kernels_of(select_instructions(statements, program.names))
    buffers = allocate(nests)
    stages = find_stages(nests, buffers)
    liveness = find_liveness(program, statements_in([item for nest in nests for item in nest.body]))
    for statement, stage in stages.items():
        buffers[stage.recent.layout.array] = stage.recent
        liveness[stage.recent.layout.array] = liveness[statement.target]
    kernels = [Lowering(nest, buffers, stages, layout, program.names).run() for nest in nests]
    return Schedule(kind, settings, kernels, buffers, liveness)


def _blocks(kernels: Sequence[KernelNest]) -> list[int]:
    return [len(kernel.blocks) for kernel in kernels]
