"""Puts like buffers into one, as the columns of a row.

The three components of a force then share a cache line and a SIMD register, and scatters that are only
ever added together share a column.
"""

from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import replace

from ..ir.nodes import Array, Load, Node, is_call, walk
from .fusion import placed, statements_in
from .liveness import Liveness, either
from .mapping import KernelNest
from .places import Layout, Picked
from .statements import Statement, Temporary, roots_of
from .storage import Buffer


def bundle(
    kernels: Sequence[KernelNest],
    buffers: dict[Array, Buffer],
    picked: Picked,
    liveness: dict[Array, Liveness],
) -> dict[Array, Buffer]:
    """Each array's part of its bundle, which is its layout's `array`. Adds the bundles to `liveness`."""
    sums = _sums_read_in(statements_in([item for kernel in kernels for item in kernel.body]))
    groups: dict[Hashable, dict[Hashable, list[Array]]] = defaultdict(lambda: defaultdict(list))
    for statement, path in (each for kernel in kernels for each in placed(kernel.body)):
        array = statement.target
        if array in buffers and not statement.product and not buffers[array].layout.ring:
            buffer, layout = buffers[array], buffers[array].layout
            axis = _fastest_picked(array, layout, picked)
            if axis is not None or layout.per_lane or not layout.strides:
                cleared_before = next((nest for nest in path if statement.axis_of(nest.index) is None), None)
                shape = (array.kind, array.indices, tuple(layout.strides.items()), layout.start, axis)
                life = (buffer.role, buffer.kernel, buffer.combine, cleared_before, liveness[array].wanted_by)
                adds = statement.is_scatter and buffer.combine == "add"
                groups[shape, life][frozenset(sums[array].items()) if adds else array].append(array)

    bundled = dict(buffers)
    for columns in (list(by_column.values()) for by_column in groups.values()):
        first, *others = members = [array for column in columns for array in column]
        if others:
            name = first.name.rstrip("_0123456789") or "columns"
            whole = Temporary.make_distinct(first.kind, (name, first.indices, 0, ()))
            liveness[whole] = either([liveness[array] for array in members])
            alone = buffers[first].layout
            for number, column in enumerate(columns):
                layout = alone.as_column(whole, number, len(columns), _fastest_picked(first, alone, picked))
                for array in column:
                    bundled[array] = replace(buffers[array], layout=layout, absorbed=array is not column[0])
    return bundled


def _fastest_picked(array: Array, layout: Layout, picked: Picked) -> int | None:
    return next((axis for axis in layout.strides if axis in picked.get(array, ())), None)


def _sums_read_in(statements: Sequence[Statement]) -> dict[Array, Counter[tuple[Node, ...]]]:
    """For each array, where it is read: the whole sum that the load is a term of, and its subscripts."""
    roots = roots_of(statements)
    nodes = list(walk(roots))
    uses = Counter([*roots, *(operand for node in nodes for operand in node.operands)])
    whole: dict[Node, Node] = {}
    sums: dict[Array, Counter[tuple[Node, ...]]] = defaultdict(Counter)
    for node in reversed(nodes):
        terms = node.operands if is_call(node, "add") else node.operands[2:] if is_call(node, "fma") else ()
        whole |= {term: whole.get(node, node) for term in terms if uses[term] == 1}
        if isinstance(node, Load):
            sums[node.array][whole.get(node, node), *node.subscripts] += 1
    return sums
