"""Serves any call with the kernels that `adjgen build --compile` always makes, at the price of copies."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from .binding import Binding
from .device import Device
from .elements import FLOATS, arithmetic
from .layout import Layout

if TYPE_CHECKING:
    from .plan import Plan, Planner, Request


class MissingKernelError(RuntimeError):
    """A package that was compiled ahead of time lacks a variant, and nothing here can compile it."""


def widened(element: str, real: str) -> str:
    return real if element in FLOATS else element if element == "bool" else "int64"


def plain_plan(planner: "Planner", request: "Request", device: Device) -> "Plan":
    """Passes zeros for the absent gradients, and drops the results that are not wanted."""
    description, real = planner.description, arithmetic(request.promoted)
    shapes = {name: layout.shape for name, layout in request.given.items()}
    arrays = Binding(planner.signature, description.incoming, shapes, request.attributes).arrays
    omitted = {array.name for array in planner.signature.inputs} - shapes.keys()
    zeros = {
        each.name: Layout(arrays[each.like].shape, (0,) * len(arrays[each.like].shape), real)
        for each in description.incoming
        if each.name not in shapes and each.like not in omitted
    }
    unwanted = {each.name for each in description.results if each.like not in omitted} - request.wanted
    whole = request._replace(
        given={**request.given, **zeros}, wanted=unwanted | request.wanted, is_plain=True
    )
    plan = planner.plan(whole, device)

    # The bytes to allocate, by position among the pass's arrays.
    added = {n: zeros[each.name].item_size for n, each in enumerate(planner.arguments) if each.name in zeros}
    for position, each in enumerate(description.results, len(planner.arguments)):
        if each.name in unwanted:
            added[position] = plan.results[each].bytes

    def run(addresses: list[int], attributes: Sequence[Any], workspace: int | None) -> None:
        memory = {position: device.library.zeros(size, "uint8") for position, size in added.items()}
        addresses = [device.address(memory[n]) if n in memory else each for n, each in enumerate(addresses)]
        plan.run(addresses, attributes, workspace)

    results = {each: layout for each, layout in plan.results.items() if each.name not in unwanted}
    return plan._replace(run=run, results=results)
