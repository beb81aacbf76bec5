"""The scheduler's steps, in order."""

from collections.abc import Collection, Iterator, Sequence

from ..ir.logic import conjuncts
from ..ir.nodes import Array, Index, Node
from ..ir.program import Op, Program
from .arithmetic import expand, select_instructions
from .assumptions import assume_checks
from .bundles import bundle
from .fusion import Fusion, statements_in
from .groups import split_groups
from .liveness import find_liveness
from .loops import Schedule, ScheduleKind
from .lowering import Lowering
from .mapping import KernelNest, Mapping
from .order import Ranks, axis_orders, picked_axes, rank_indices
from .places import Layout
from .products import Products
from .recurrences import axis_pairs, find_recurrences, loop_pairs
from .reuse import worth_storing
from .specialising import Settings, specialise
from .splitting import split_indices
from .spreading import worth_spreading
from .staging import find_stages
from .statements import Alarm, Copy, Statement, Temporary, flatten
from .storage import allocate
from .sweeps import materialise_in_sweeps, plan_sweeps


def schedule_pass(op: Op, program: Program) -> Iterator[Schedule]:
    """The ways to run a pass. The launcher picks one for each call's attrs, sizes and strides."""
    forward = flatten(op.forward)
    facts = {fact for each in op.requires if isinstance(each.value, Node) for fact in conjuncts(each.value)}
    kinds: list[ScheduleKind] = (
        ["rows", "split", "columns", "stripes"] if op.along_axis else ["rows", "split"]
    )
    general = expand(flatten(assume_checks(program)), program.names)
    for settings, statements in specialise(op, general):
        grouped_forward, statements = (
            split_groups(each, facts, program.names) for each in (forward, statements)
        )
        statements = split_indices(statements, rank_indices(grouped_forward, statements, loops=False), facts)
        by_layout = rank_indices(grouped_forward, statements, loops=False)
        pairs = list(axis_pairs(statements, by_layout))
        axis_ranks = rank_indices(grouped_forward, statements, pairs, loops=False) if pairs else by_layout
        rankings = [
            rank_indices(
                grouped_forward,
                statements,
                [*loop_pairs(statements, by_layout, most_tasks=each), *pairs],
                loops=True,
            )
            for each in (False, True)
        ]
        for kind in kinds:
            ranks = rankings[kind == "split"]
            if schedule := _schedule(
                op, program, statements, ranks, axis_ranks, kind, settings, facts, ranks != rankings[0]
            ):
                yield schedule


def _schedule(
    op: Op,
    program: Program,
    statements: Sequence[Statement],
    ranks: Ranks,
    axis_ranks: Ranks,
    kind: ScheduleKind,
    settings: Settings,
    facts: Collection[Node],
    is_reordered: bool,
) -> Schedule | None:
    """None for a `split` schedule that has no more tasks than `rows`, and for `stripes` with a product."""
    likes = {**program.incoming, **{result.array: result.like for result in program.results}}
    by_columns = {array for array in program.arrays if likes.get(array, array.name) in op.along_axis}

    def argument_layout(array: Array) -> Layout:
        return Layout.of_argument(array, by_columns=kind in ("columns", "stripes") and array in by_columns)

    arguments = [array.indices for array in (*op.forward.arrays, *program.arrays)]
    statements = Products(ranks, axis_ranks, argument_layout, arguments, program.names).extract(
        statements, find_recurrences(statements, ranks)
    )
    if (kind == "stripes" or is_reordered) and any(each.product for each in statements):
        return None
    statements = plan_sweeps(statements, ranks, program.arrays, facts)
    picked = picked_axes(statements)
    # By `detail`, which fusion's copies of a temporary share with it.
    orders = {array.detail: order for array, order in axis_orders(statements, picked, axis_ranks).items()}

    def layout(array: Array) -> Layout:
        return Layout.dense(array, orders[array.detail]) if array.detail in orders else argument_layout(array)

    def kernels_of(
        statements: Sequence[Statement], spread: Collection[Index] = (), split: bool = kind == "split"
    ) -> list[KernelNest]:
        return Mapping(layout, arguments, lambda array: array.detail in orders, kind == "stripes").kernels(
            Fusion(ranks, arguments, spread, kind == "stripes").nest(statements), split=split
        )

    # A first draft shows which values several loops compute, and which are computed without lanes.
    draft = kernels_of(statements)
    if (
        kind == "split"
        and not is_reordered
        and _blocks(draft) == _blocks(kernels_of(statements, split=False))
    ):
        return None
    spread, early = worth_spreading(draft)
    stored = dict.fromkeys(early, Copy) | dict.fromkeys(worth_storing(draft, layout, arguments), Temporary)
    statements = materialise_in_sweeps(statements, stored, program.names)
    nests = kernels_of(select_instructions(statements, program.names), spread)
    final = statements_in([item for nest in nests for item in nest.body])
    picked = picked_axes(final)
    buffers = allocate(nests, axis_orders(final, picked, axis_ranks))
    stages = find_stages(nests, buffers)
    liveness = find_liveness(program, final)
    buffers = bundle(nests, buffers, picked, liveness)
    for statement, stage in stages.items():
        buffers[stage.recent.layout.array] = stage.recent
        liveness[stage.recent.layout.array] = liveness[statement.target]
    checks = [each for each in final if isinstance(each.target, Alarm)]
    kernels = [Lowering(nest, buffers, stages, layout, checks, program.names).run() for nest in nests]
    bundles = {buffer.layout.array: buffer for buffer in buffers.values()}
    return Schedule(kind, settings, kernels, bundles, liveness)


def _blocks(kernels: Sequence[KernelNest]) -> list[int]:
    return [len(kernel.blocks) for kernel in kernels]
