"""Sums that live in memory, such as a weight's gradient, are doubles, so that millions of terms keep
their digits. Converting every term is slow, so recent terms gather in `real` and move over in batches.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from ..ir.logic import TRUE
from ..ir.nodes import Array
from .fusion import Nest, placed
from .mapping import KernelNest
from .places import Layout
from .statements import Statement, Temporary
from .storage import Buffer


@dataclass(frozen=True)
class Stage:
    """`recent` takes the statement's terms, and is emptied into its target every so many steps of `loop`."""

    loop: Nest
    recent: Buffer


def find_stages(kernels: Sequence[KernelNest], buffers: dict[Array, Buffer]) -> dict[Statement, Stage]:
    stages = {}
    for number, kernel in enumerate(kernels):
        for statement, path in placed(kernel.body):
            buffer = buffers.get(statement.target)
            is_sum = (
                buffer and buffer.combine == "add" and buffer.element == "double" and not statement.is_scatter
            )
            if buffer and is_sum and all(nest.condition is TRUE for nest in path):
                loop = [nest for nest in path if statement.axis_of(nest.index) is None][-1]
                inside = path[path.index(loop) + 1 :]
                inner = {statement.axis_of(nest.index): nest for nest in inside}
                axes = [axis for axis in buffer.layout.strides if axis in inner]
                if axes and inner[axes[0]].lanes and not set(inside) & set(kernel.blocks):
                    array = statement.target
                    recent = Temporary.make_distinct("real", (f"{array.name}_recent", array.indices, 0, ()))
                    strips = {
                        axis: n.strip
                        for n in path
                        if n.strip and (axis := statement.axis_of(n.index)) in axes
                    }
                    stages[statement] = Stage(
                        loop, Buffer(Layout.dense(recent, axes[::-1], strips=strips), "scratch", number, None)
                    )
    return stages
