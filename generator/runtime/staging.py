"""The copies and sums around a launch, for arrays that a kernel cannot use where they lie."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy

from .device import Device
from .elements import rounded, storage
from .layout import ALIGNMENT, Layout

# `run(addresses, attributes, workspace)`, with an address for each of a pass's arrays.
Run = Callable[[list[int], Sequence[Any], int | None], None]

_SHORT_AXIS = 16


class Stage(NamedTuple):
    """The caller's array has the layout `given`, and the kernel gets `stored` in its place.

    A result with `copies` is one that the kernel adds into: each worker has a zeroed copy.
    """

    given: Layout
    stored: Layout
    is_result: bool
    copies: int = 0

    @property
    def worker_step(self) -> int:
        """In elements, with a cache line between one copy and the next."""
        return self.stored.size + ALIGNMENT // self.stored.item_size if self.copies else 0


def with_stages(run: Run, stages: Mapping[int, Stage], device: Device) -> Run:
    """`stages` is keyed by position among the pass's arrays."""

    def run_staged(addresses: list[int], attributes: Sequence[Any], workspace: int | None) -> None:
        temporaries = {position: _temporary(stage, device.library) for position, stage in stages.items()}
        kernel_addresses = addresses.copy()
        for position, stage in stages.items():
            kernel_addresses[position] = device.address(temporaries[position])
            if not stage.is_result and stage.stored.size:
                temporaries[position][...] = _numbers(stage, stage.given.view(device, addresses[position]))
        run(kernel_addresses, attributes, workspace)
        for position, stage in stages.items():
            if stage.is_result and stage.given.size:
                total = _total(stage, temporaries[position], device.library)
                stage.given.view(device, addresses[position])[...] = total

    return run_staged


def _temporary(stage: Stage, library: Any) -> Any:
    """An array with the stored layout, after a first axis for the workers' copies."""
    stored = stage.stored
    if stage.copies:
        memory = library.zeros(stage.copies * stage.worker_step, storage(stored.element))
    else:
        memory = library.empty(stored.size, storage(stored.element))
    strides = (stage.worker_step * stored.item_size, *stored.strides)
    return library.lib.stride_tricks.as_strided(memory, (stage.copies or 1, *stored.shape), strides)


def _numbers(stage: Stage, given: Any) -> Any:
    """The array library would widen a bfloat16 as the integer that holds it."""
    is_widened = stage.given.element == "bfloat16" != stage.stored.element
    return (given.astype("uint32") << 16).view("float32") if is_widened else given


def _total(stage: Stage, temporary: Any, library: Any) -> Any:
    """Sums a gradient back to the shape of its input, where that was broadcast."""
    shape = (1, *stage.given.shape)
    if not stage.copies and temporary.shape == shape and stage.stored.element == stage.given.element:
        return temporary[0]
    axes = tuple([axis for axis, extent in enumerate(shape) if extent == 1])
    with numpy.errstate(all="ignore"):  # kernels overflow in silence too
        if shape[-1] == 1 and 1 < temporary.shape[-1] < _SHORT_AXIS:
            temporary = _sum_slices(temporary)
        total = temporary.sum(axes, dtype="float64", keepdims=True)
        return rounded(library, total, stage.given.element)[0]


def _sum_slices(array: Any) -> Any:
    """Sums a short last axis, along which NumPy's own loop is up to ten times slower."""
    total = array[..., :1].astype("float64")
    for index in range(1, array.shape[-1]):
        total += array[..., index : index + 1]
    return total
