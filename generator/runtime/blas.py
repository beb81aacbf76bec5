"""Runs a pass that is only matrix products through the array library's BLAS, where that is quicker."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy

from .binding import Shape
from .description import Operand, Pass
from .device import Device
from .layout import Layout
from .staging import Run


def library_run(
    description: Pass, arrays: Sequence[Operand], layouts: Mapping[Operand, Layout], device: Device
) -> Run | None:
    """`arrays` lists the pass's arguments and results in order, and `layouts` has those that are present."""
    if not description.products or {each.element for each in layouts.values()} not in (
        {"float32"},
        {"float64"},
    ):
        return None
    if not all(map(_suits_blas, layouts.values())):
        return None
    arguments = {each.name: each for each in layouts if each not in description.results}
    sums = []
    for result, terms in zip(description.results, description.products, strict=True):
        present = [term for term in terms if all(name in arguments for name, _ in term)]
        if result in layouts:
            factors = [[(arguments[name], transposed) for name, transposed in term] for term in present]
            shapes = [
                [_oriented(layouts[each], transposed).shape for each, transposed in term] for term in factors
            ]
            if not shapes or not all(_is_worthwhile(a, b, layouts[result].shape, device) for a, b in shapes):
                return None
            sums.append([[(result, False)], *factors])
    places = [
        [[(arrays.index(each), _oriented(layouts[each], t)) for each, t in term] for term in s] for s in sums
    ]

    def run(addresses: list[int], attributes: Sequence[Any], workspace: int | None) -> None:
        with numpy.errstate(all="ignore"):  # kernels overflow in silence too
            for terms in places:
                (target,), first, *others = (
                    [layout.view(device, addresses[position]) for position, layout in term] for term in terms
                )
                device.library.matmul(*first, out=target)
                for term in others:
                    target += device.library.matmul(*term)

    return run


def _suits_blas(layout: Layout) -> bool:
    if layout.swapped or layout.misaligned or not layout.size:
        return False
    (fast, length), (slow, _) = sorted(zip(layout.strides[-2:], layout.shape[-2:], strict=True))
    return fast == layout.item_size and slow >= fast * length


def _oriented(layout: Layout, transposed: bool) -> Layout:
    *batch, rows, columns = layout.axes()
    return layout.with_axes([*batch, columns, rows]) if transposed else layout


def _is_worthwhile(left: Shape, right: Shape, result: Shape, device: Device) -> bool:
    """The gradient of a broadcast operand is a sum over the batch as well, which only our kernels make."""
    is_whole = numpy.broadcast_shapes(left[:-2], right[:-2]) == result[:-2]
    return is_whole and device.prefers_library(left[-2], right[-1], left[-1])
