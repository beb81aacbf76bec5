"""Puts like buffers into one, as the columns of a row.

The three components of a force then share a cache line and a SIMD register, and scatters that are only
ever added together share a column.
"""

from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import replace
from os.path import commonprefix

from ..ir.nodes import Array, Load, Node, is_call, walk
from .fusion import placed, statements_in
from .liveness import Liveness, either
from .mapping import KernelNest
from .places import Picked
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
        if (buffer := buffers.get(array)) and not statement.product:
            layout = buffer.layout
            axis = next((axis for axis in layout.strides if axis in picked.get(array, ())), None)
            if axis is not None or layout.per_lane or not layout.strides:
                # A buffer is cleared in front of the first loop that combines into it.
                first = next((nest for nest in path if statement.axis_of(nest.index) is None), None)
                shape = (array.kind, array.indices, tuple(layout.strides.items()), layout.start, axis)
                key = (buffer.role, buffer.kernel, buffer.combine, shape, first, liveness[array].wanted_by)
                adds = statement.is_scatter and buffer.combine == "add"
                groups[key, axis][frozenset(sums[array].items()) if adds else array].append(array)

    bundled = dict(buffers)
    for (_, axis), by_column in groups.items():  # type: ignore[misc]
        columns = list(by_column.values())
        names = [array.name for column in columns for array in column]
        if len(names) > 1:
            first = columns[0][0]
            whole = Temporary.make_distinct(first.kind, (commonprefix(names) or "columns", first.indices))
            liveness[whole] = either([liveness[array] for column in columns for array in column])
            for number, column in enumerate(columns):
                layout = buffers[first].layout.as_column(whole, number, len(columns), axis)
                for array in column:
                    bundled[array] = replace(buffers[array], layout=layout, absorbed=array is not column[0])
    return bundled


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
