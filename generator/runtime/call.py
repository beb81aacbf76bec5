"""Builds the function that runs every call with the same shapes, strides, dtypes and attrs."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from itertools import combinations
from operator import call as invoke
from types import NoneType
from typing import Any, NamedTuple

from .arguments import Given, find_home, inspect_arguments, present_arguments
from .device import Device
from .frameworks import Framework, framework_of
from .layout import Layout, share_memory
from .plan import Planner, Request
from .selection import out_results, wanted_results
from .staging import Run

# `execute(arrays, attributes, out)` returns the results. Each `_with_…` below wraps one in what only
# some calls need, so that the common call pays for none of it.
Execute = Callable[[tuple[Any, ...], Sequence[Any], Any], tuple[Any, ...]]
Allocators = Sequence[Callable[[], Any]]
Givens = list[Given | None]
Readers = Sequence[Callable[[Any], int]]


class Call(NamedTuple):
    """It holds while `device` has these `settings`, or always if they are None."""

    execute: Execute
    device: Device | None = None
    settings: object = None


def prepare_call(
    planner: Planner, arrays: Sequence[Any], attributes: Sequence[Any], wrt: Any, out: Sequence[Any] | None
) -> Call:
    signature, results = planner.signature, planner.description.results
    names = [operand.name for operand in planner.arguments]
    present, kinds = present_arguments(planner, arrays)
    wanted = wanted_results(signature, planner.description, present.keys(), wrt)
    targets = () if out is None else out_results(planner.description, wanted, out)
    provided = {each.name: array for each, array in zip(targets, out or (), strict=True) if array is not None}

    home = find_home(present | {f"out[{name}]": array for name, array in provided.items()})
    framework, device = home.framework, home.device()
    given, promoted = inspect_arguments(present, kinds, home)
    outs = {name: _inspect_out(name, array) for name, array in provided.items()}
    request = Request(
        {name: each.layout for name, each in given.items()},
        attributes,
        {each.name for each in wanted},
        {name: each.layout for name, each in outs.items()},
        promoted,
        row_major=framework.adopt is not None,
        uses_library=home.gpu is None or not framework.is_capturing(),
    )
    with nullcontext() if home.gpu is None else framework.activate(device, home.gpu):
        plan = planner.plan(request, device)

    inputs = [given.get(name) for name in names]
    outputs = [outs.get(each.name) for each in results]
    fresh = [None if each.name in outs else plan.results.get(each) for each in results]
    allocators = [framework.allocator(layout, home.gpu) if layout else NoneType for layout in fresh]
    readers = _readers(inputs, outputs, fresh, device.address if framework.adopt else framework.address)
    if outs:
        entries = {results.index(each): entry for entry, each in enumerate(targets) if each.name in outs}
        execute = _into_out(
            _with_overlap_check(plan.run, planner, inputs, outputs), allocators, readers, entries
        )
    else:
        execute = _into_new(plan.run, allocators, readers)
    if any(conversions := [each.convert if each else None for each in inputs]):
        execute = _with_conversions(execute, conversions)
    if framework.adopt:
        execute = _with_adoption(execute, framework.adopt, fresh, names.index(home.leader), device)
    if home.gpu is not None:
        execute = _with_stream(execute, framework, home.gpu, device)
    return Call(execute, device, plan.settings)


def _readers(
    inputs: Givens, outputs: Givens, fresh: Sequence[Layout | None], fresh_address: Callable[[Any], int]
) -> Readers:
    """What finds the address of each array. No kernel reads that of None, so `id` will do for it."""
    readers = [each.address if each else id for each in inputs + outputs]
    for position, layout in enumerate(fresh, start=len(inputs)):
        if layout:
            readers[position] = fresh_address
    return readers


def _inspect_out(name: str, array: Any) -> Given:
    kind: type = type(array)
    if not (framework := framework_of(kind)):
        raise TypeError(f"`out` for `{name}` must be an array, but is {kind.__name__}")
    if not framework.is_writable(array):
        raise ValueError(f"`out` for `{name}` must be writable, but is read-only")
    return Given(framework.layout(array), framework.address, None)


def _into_new(run: Run, allocators: Allocators, readers: Readers) -> Execute:
    def execute(arrays: tuple[Any, ...], attributes: Sequence[Any], out: Any) -> tuple[Any, ...]:
        results = (*map(invoke, allocators),)
        run([*map(invoke, readers, arrays + results)], attributes, None)
        return results

    return execute


def _into_out(run: Run, allocators: Allocators, readers: Readers, entries: Mapping[int, int]) -> Execute:
    """`entries` maps the position of a result to that of its array in `out`."""

    def execute(arrays: tuple[Any, ...], attributes: Sequence[Any], out: Any) -> tuple[Any, ...]:
        results = [*map(invoke, allocators)]
        for position, entry in entries.items():
            results[position] = out[entry]
        run([*map(invoke, readers, (*arrays, *results))], attributes, None)
        for entry in entries.values():
            kind: type = type(out[entry])
            if framework := framework_of(kind):
                framework.mark_written(out[entry])
        return tuple(results)

    return execute


def _with_overlap_check(run: Run, planner: Planner, inputs: Givens, outputs: Givens) -> Run:
    labels = [f"`{each.name}`" for each in planner.arguments]
    labels += [f"`out` for `{each.name}`" for each in planner.description.results]
    layouts = {position: each.layout for position, each in enumerate(inputs + outputs) if each}
    spans = {position: layout.span() for position, layout in layouts.items()}
    # Two arrays can overlap only while the distance between their addresses lies inside these bounds.
    pairs = [
        (written, other, spans[other][0] - spans[written][1], spans[other][1] - spans[written][0])
        for other, written in combinations(layouts, 2)
        if written >= len(inputs)
    ]

    def run_checked(addresses: list[int], attributes: Sequence[Any], workspace: int | None) -> None:
        for written, other, low, high in pairs:
            if low < addresses[written] - addresses[other] < high and share_memory(
                addresses[written], layouts[written], addresses[other], layouts[other]
            ):
                raise ValueError(f"{planner.name}: {labels[written]} must not overlap {labels[other]}")
        run(addresses, attributes, workspace)

    return run_checked


def _with_conversions(inner: Execute, conversions: Sequence[Callable[[Any], Any] | None]) -> Execute:
    def execute(arrays: tuple[Any, ...], attributes: Sequence[Any], out: Any) -> tuple[Any, ...]:
        pairs = zip(conversions, arrays, strict=True)
        converted = [convert(array) if convert else array for convert, array in pairs]
        return inner(tuple(converted), attributes, out)

    return execute


def _with_adoption(
    inner: Execute,
    adopt: Callable[[Any, str, Any], Any],
    layouts: Sequence[Layout | None],
    leader: int,
    device: Device,
) -> Execute:
    def execute(arrays: tuple[Any, ...], attributes: Sequence[Any], out: Any) -> tuple[Any, ...]:
        pairs = zip(inner(arrays, attributes, out), layouts, strict=True)
        device.synchronize()
        return tuple(layout and adopt(result, layout.element, arrays[leader]) for result, layout in pairs)

    return execute


def _with_stream(inner: Execute, framework: Framework, gpu: int, device: Device) -> Execute:
    def execute(arrays: tuple[Any, ...], attributes: Sequence[Any], out: Any) -> tuple[Any, ...]:
        with framework.activate(device, gpu):
            return inner(arrays, attributes, out)

    return execute
