"""Works out all that a call needs but its addresses. Nothing here knows whose arrays they are."""

from collections.abc import Mapping, Sequence, Set
from typing import Any, NamedTuple

from .batching import Argument, merge_batch
from .binding import Binding, Bound, deciding_names, evaluate, parameters
from .blas import library_run
from .description import Fault, Operand, Pass, Schedule, Signature
from .device import Device, Job, Runner
from .elements import arithmetic, storage
from .layout import Layout
from .ordering import Ordering
from .packing import ABSENT, input_slot, result_slot, variant, with_packing
from .plain_calls import MissingKernelError, plain_plan, widened
from .staging import Run, with_stages
from .steps import Steps, find_demands, has_lanes_on_batch

# A short inner loop is mostly overhead unless its length is a constant. These lengths get kernels of their
# own, in calls of five million operations or more.
_SIZE_CLASSES = (1, 2, 3, 4, 8, 16, 32, 64)
_WORTH_COMPILING = 5_000_000


class Request(NamedTuple):
    """A call without its data.

    `given` has the layout of each input and incoming gradient that is present, and `out` that of each
    result that the caller provides. `promoted` is the outputs' element. With `row_major`, the other
    results do not follow the order of the inputs' axes. Without `uses_library`, no product goes to BLAS.
    With `is_plain`, arrays are widened and broadcast before the kernel sees them.
    """

    given: Mapping[str, Layout]
    attributes: Sequence[Any]
    wanted: Set[str]
    out: Mapping[str, Layout]
    promoted: str
    row_major: bool = False
    uses_library: bool = True
    is_plain: bool = False


class Plan(NamedTuple):
    """`run` takes the address of each incoming gradient, input and result: any number for an absent one.

    Results must have the layouts in `results`. The attrs must be the request's, but for the floats that
    `Planner.free_attributes` names. The workspace, if the caller provides one, has `workspace_bytes` and
    is aligned to 64. The plan holds while the device has these `settings`, or always if that is None.
    """

    run: Run
    results: dict[Operand, Layout]
    workspace_bytes: int
    settings: object


class Planner:
    """Makes plans for one pass, whose `arguments` are its incoming gradients and then the op's inputs."""

    def __init__(self, signature: Signature, description: Pass) -> None:
        self.signature, self.description = signature, description
        self.name = signature.name + ("" if description.name == "forward" else "." + description.name)
        inputs = [Operand(array.name, like=array.name) for array in signature.inputs]
        self.arguments = (*description.incoming, *inputs)
        self._sources: dict[str, str] = {}

    def free_attributes(self) -> set[str]:
        """The float attrs that only kernels read, so that one plan serves all their values."""
        deciding = deciding_names(self.signature)
        for schedule in self.description.schedules:
            deciding.update(*(parameters(buffer.elements) for buffer in schedule.buffers))
            deciding.update(*(parameters(kernel.blocks) for kernel in schedule.kernels))
        return {each.name for each in self.signature.attributes if each.kind == "float"} - deciding

    def plan(self, request: Request, device: Device) -> Plan:
        try:
            return self._plan(request, device)
        except MissingKernelError:
            if request.is_plain:
                raise
        return plain_plan(self, request, device)

    def _plan(self, request: Request, device: Device) -> Plan:
        shapes = {name: layout.shape for name, layout in request.given.items()}
        binding = Binding(self.signature, self.description.incoming, shapes, request.attributes)
        values, real = binding.values, arithmetic(request.promoted)
        given = {each: request.given[each.name] for each in self.arguments if each.name in shapes}
        # In reverse, so that an input outranks an incoming gradient of the same size.
        operands = [(binding.arrays[each.like], given[each]) for each in reversed(given)]
        ordering = Ordering(binding.batch, operands)
        results = {
            each: _result_layout(each, binding.arrays[each.like], ordering, request)
            for each in self.description.results
            if each.name in request.wanted
        }

        layouts = given | results
        may_use_library = request.uses_library and self.description.products
        if may_use_library and (run := self._library_run(binding, layouts, device)):
            return Plan(run, results, 0, None)

        schedules = {each.kind: each for each in self.description.schedules if evaluate(each.applies, values)}
        columns = "columns" in schedules and ordering.has_columns()
        if "direct" in schedules and not columns:
            schedules = {"rows": schedules["direct"]}
        schedule = schedules["columns" if columns else "rows"]
        arguments = [
            _argument(binding.arrays[each.like], layout, ordering, columns, is_result=each in results)
            for each, layout in layouts.items()
        ]
        if request.is_plain:
            arguments = [
                each._replace(plain_element=widened(each.layout.element, real)) for each in arguments
            ]
        lanes_on_batch = has_lanes_on_batch(schedule, values, request.wanted)
        batching = merge_batch(ordering.batch, arguments, lanes_on_batch)

        settings = device.settings()
        demands = find_demands(schedule, values, request.wanted, batching)
        if all(demand.work < device.serial_work for demand in demands.values()):
            settings = None
        by_rows = [("split", device.is_underfilled), ("chunks", device.prefers_chunks)]
        for other, prefers in [("stripes", device.prefers_stripes)] if columns else by_rows:
            if other in schedules and any(map(prefers, demands.values())):
                schedule = schedules[other]
                demands = find_demands(schedule, values, request.wanted, batching)
        steps = Steps(schedule, demands, values, request.wanted, storage(real).itemsize, device)

        present = {
            each: result_slot(batching, placement, steps.most_workers(), real)
            if each in results
            else input_slot(batching, placement)
            for each, placement in zip(layouts, batching.placements, strict=True)
        }
        slots = [present.get(each, ABSENT) for each in self.arguments + self.description.results]
        macros = {
            "REAL": "double" if real == "float64" else "float",
            "SCHEDULE": self.description.schedules.index(schedule),
            "VARIANT": variant(self.signature, slots, values),
            "SIZES": _known_sizes(schedule, values, sum(demand.work for demand in demands.values())),
            **device.macros(demands.values(), steps.shares_scatters),
        }
        runner = self._runner(steps, macros, device)
        run = with_packing(
            runner, self.signature, request.attributes, values, batching, slots, steps.places.values()
        )
        if stages := {position: slot.stage for position, slot in enumerate(slots) if slot.stage}:
            run = with_stages(run, stages, device)
        return Plan(run, results, steps.workspace_bytes, settings)

    def _library_run(self, binding: Binding, layouts: Mapping[Operand, Layout], device: Device) -> Run | None:
        matrices = {}
        for operand, layout in layouts.items():
            bound, axes = binding.arrays[operand.like], layout.axes()
            if any(len(group) > 1 for group in bound.groups):
                return None
            # A vector becomes one row or column.
            declared = [axes[group[0]] if group else (1, layout.bytes) for group in bound.groups]
            axes = [axes[axis] for axis in bound.batch_axes()] + declared
            matrices[operand] = layout._replace(
                shape=tuple(extent for extent, _ in axes), strides=tuple(stride for _, stride in axes)
            )
        return library_run(self.description, self.arguments + self.description.results, matrices, device)

    def _runner(self, steps: Steps, macros: Mapping[str, object], device: Device) -> Runner:
        if not steps.steps:
            return lambda words, workspace: None
        source = "".join(f"#define ADJGEN_{name} {value}\n" for name, value in macros.items())
        source += self._read_source(device.suffix)
        faults = tuple(Fault(error, f"{self.name}: {message}") for error, message in self.description.faults)
        return device.prepare(Job(self.name, source, tuple(steps.steps), steps.workspace_bytes, faults))

    def _read_source(self, suffix: str) -> str:
        from .cache import read_source  # its imports would double the time to import a package

        if suffix not in self._sources:
            self._sources[suffix] = read_source(self.description, suffix)
        return self._sources[suffix]


def _known_sizes(schedule: Schedule, values: Mapping[str, Any], work: int) -> str:
    sizes = [size if size in _SIZE_CLASSES else 0 for size in evaluate(schedule.inner_sizes, values)]
    return ", ".join(map(str, sizes)) if any(sizes) and work >= _WORTH_COMPILING else "0"


def _result_layout(result: Operand, bound: Bound, ordering: Ordering, request: Request) -> Layout:
    element = request.given[result.of].element if result.of in request.given else request.promoted
    if out := request.out.get(result.name):
        subject = f"`out` for `{result.name}`"
        if out.shape != bound.shape:
            raise ValueError(f"{subject} must have shape {bound.shape}, but has shape {out.shape}")
        if out.element != element:
            raise TypeError(f"{subject} must be {element}, but is {out.element}")
        if out.may_overlap_itself():
            raise ValueError(f"{subject} must not overlap itself, but has strides {out.strides} in bytes")
        return out
    if request.row_major:
        return Layout.packed(bound.shape, element)
    return ordering.result_layout(bound, element)


def _argument(bound: Bound, layout: Layout, ordering: Ordering, columns: bool, is_result: bool) -> Argument:
    arranged = ordering.arranged(bound, layout)
    is_broadcast = bound.batched and arranged.shape[: len(ordering.batch)] != ordering.batch
    return Argument(arranged, bound.batched, columns and bound.steered, summed=is_result and is_broadcast)
