"""The scheduler's steps, in order."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from functools import cache, partial
from itertools import islice

from ..ir.algebra import integer, less_equal, product
from ..ir.logic import conjuncts
from ..ir.nodes import BATCH, Array, Index, Node, State, in_order
from ..ir.program import Op, Program
from .arithmetic import expand, select_instructions
from .assumptions import assume_checks
from .bundles import bundle
from .chunks import split_along_time
from .fusion import Fusion, statements_in
from .groups import split_groups
from .liveness import find_liveness
from .loops import Schedule, ScheduleKind
from .lowering import Lowering
from .mapping import KernelNest, Mapping
from .order import Order, axis_orders, direct_order, find_order, picked_axes, rank_indices, window_readers
from .places import Layout
from .products import Products, merge_sums
from .recurrences import find_recurrences
from .reuse import worth_storing
from .specialising import Settings, specialise
from .splitting import split_indices
from .spreading import worth_spreading
from .staging import find_stages
from .statements import Alarm, Copy, Statement, Temporary, flatten
from .storage import allocate
from .sweeps import materialise_in_sweeps, plan_sweeps

# With no more filters than this for a window, packing it for a product costs more than it saves.
_FEW_READERS = integer(2)


def schedule_pass(op: Op, program: Program) -> Iterator[Schedule]:
    """The ways to run a pass. The launcher picks one for each call's attrs, sizes and strides."""
    whole_forward = flatten(op.forward)
    facts = {fact for each in op.requires if isinstance(each.value, Node) for fact in conjuncts(each.value)}
    general = expand(flatten(assume_checks(program)), program.names)
    for settings, version in specialise(op, general):
        forward, statements = (split_groups(each, facts, program.names) for each in (whole_forward, version))
        statements = merge_sums(statements)
        statements = split_indices(statements, rank_indices(forward, statements, loops=False), facts)
        order = find_order(forward, statements)
        schedule = partial(_schedule, op, program, settings, facts)
        rows = schedule("rows", statements, order)
        assert rows
        others = []
        recurrences = find_recurrences(statements, order.loops)
        # A product needs its indices inside the time's loop.
        can_move_time = recurrences and not any(kernel.multiplies for kernel in rows.kernels)
        if can_move_time and (wider := find_order(forward, statements, most_tasks=True)) != order:
            others.append(schedule("split", statements, wider))
        else:
            others.append(schedule("split", statements, order, only_if_split=True))
        if can_move_time and (chunks := split_along_time(statements, recurrences, program.names)):
            others.append(schedule("chunks", chunks[0], find_order(forward, *chunks)))
        if any(kernel.multiplies for kernel in rows.kernels):
            for position, readers in islice(window_readers([*forward, *statements]), 1):
                count = product(index.extent for index in in_order(readers))
                direct = schedule("direct", statements, direct_order(forward, statements, position))
                others.append(direct and replace(direct, condition=less_equal(count, _FEW_READERS)))
        if op.along_axis:
            others += [schedule("columns", statements, order), schedule("stripes", statements, order)]
        yield from filter(None, [rows, *others])


def _schedule(
    op: Op,
    program: Program,
    settings: Settings,
    facts: Collection[Node],
    kind: ScheduleKind,
    statements: Sequence[Statement],
    order: Order,
    only_if_split: bool = False,
) -> Schedule | None:
    """None for `stripes` with a product, and with `only_if_split` where no kernel can be split."""
    ranks = order.loops
    axis_ranks = order.axes | {BATCH: len(order.axes)} if kind == "stripes" else order.axes
    likes = {**program.incoming, **{result.array: result.like for result in program.results}}
    by_columns = {array for array in program.arrays if likes.get(array, array.name) in op.along_axis}

    @cache
    def argument_layout(array: Array) -> Layout:
        return Layout.of_argument(array, by_columns=kind in ("columns", "stripes") and array in by_columns)

    arguments = [array.indices for array in (*op.forward.arrays, *program.arrays)]
    if kind != "direct":
        products = Products(ranks, axis_ranks, argument_layout, arguments, program.names)
        statements = products.extract(statements, find_recurrences(statements, ranks))
    if kind == "stripes" and any(each.product for each in statements):
        return None
    if kind == "chunks":  # the entries of all chunks are few beside the steps
        arguments += [each.target.indices for each in statements if isinstance(each.target, State)]
    statements = plan_sweeps(statements, ranks, program.arrays, facts)
    picked = picked_axes(statements)
    # By `detail`, which fusion's copies of a temporary share with it.
    orders = {array.detail: order for array, order in axis_orders(statements, picked, axis_ranks).items()}

    @cache
    def layout(array: Array) -> Layout:
        return Layout.dense(array, orders[array.detail]) if array.detail in orders else argument_layout(array)

    def kernels_of(
        statements: Sequence[Statement],
        spread: Collection[Index] = (),
        split: bool = kind in ("split", "chunks"),
    ) -> list[KernelNest]:
        return Mapping(
            layout,
            arguments,
            lambda array: array.detail in orders,
            order.short,
            kind == "stripes",
            kind == "direct",
        ).kernels(Fusion(ranks, arguments, spread, kind == "stripes").nest(statements), split=split)

    # A first draft shows which values several loops compute, and which are computed without lanes.
    draft = kernels_of(statements)
    if only_if_split and _blocks(draft) == _blocks(kernels_of(statements, split=False)):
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
    """Of the kernels that take the time: the sweeps if there are any, or else all that read an array."""
    members = [statements_in(kernel.body) for kernel in kernels]
    has_sweeps = any(each.sweep for group in members for each in group)
    return [
        len(kernel.blocks)
        for kernel, group in zip(kernels, members, strict=True)
        if any(
            each.sweep if has_sweeps else not isinstance(each.target, Alarm) and each.loads for each in group
        )
    ]
