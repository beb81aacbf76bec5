"""Prints a schedule as the C++ of docs/targets.md, which serves every target."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from ..ir.algebra import multiply
from ..ir.logic import TRUE
from ..ir.nodes import BATCH, Argument, Array, Index, Node, Table
from ..ir.program import Op, Program
from ..schedule.estimates import LONG_BODY, code_size, inner_sizes, register_parts
from ..schedule.loops import (
    Accumulate,
    Accumulator,
    Barrier,
    Contract,
    Declare,
    Flush,
    Instruction,
    Interior,
    Kernel,
    Let,
    Loop,
    Open,
    Prefetch,
    Report,
    Schedule,
    Write,
    WriteBack,
    all_instructions,
    uses,
)
from ..schedule.places import Place, strip_of
from .expressions import COMBINERS, Code, function, infix
from .formulas import python_value
from .members import Members
from .values import ValuePrinter

_LONGEST_INLINED = 48
_INDENT = "  "
_LOOPS = {
    "lanes": "each_lane",
    "serial": "each",
    "reversed": "each_reversed",
    "strips": "each_strip",
    "reversed_strips": "each_strip_reversed",
}


@dataclass(frozen=True)
class ScheduleText:
    label: str
    parts: int
    tables: list[str]
    template_parameters: list[str]
    fields: list[str]
    kernels: list[list[str]]


def print_schedule(op: Op, program: Program, schedule: Schedule) -> ScheduleText:
    members = Members(op, program, schedule)
    kernels = [_KernelPrinter(members, kernel).lines() for kernel in schedule.kernels]
    label = schedule.kind + f", if {python_value(schedule.applies)}" * (schedule.applies is not TRUE)
    return ScheduleText(
        label, register_parts(schedule), members.tables, members.parameters, members.fields, kernels
    )


class _KernelPrinter(ValuePrinter):
    def __init__(self, members: Members, kernel: Kernel) -> None:
        super().__init__(members)
        self.kernel = kernel

    def lines(self) -> list[str]:
        kernel, of = self.kernel, self.members.of
        batched = [array for array in kernel.arrays if isinstance(array, Argument) and BATCH in array.indices]
        unbatched = [
            array for array in kernel.arrays if array not in batched and not isinstance(array, Table)
        ]
        sizes = enumerate(of[size] for size in inner_sizes(self.members.schedule.kernels))
        lines = [f"const i64 {size} = inner_size<{position}>(this->{size});" for position, size in sizes]
        lines += [f"const auto {of[array]} = {self._view(array)};" for array in unbatched]
        lines += self._body(kernel.setup, kernel.body)
        if not kernel.blocks:
            return lines + self._body(kernel.body)
        task = [
            f"const i64 {self.index(index)} = task.take({self._extent(index)});"
            for index in kernel.blocks[-2::-1]
        ]
        if BATCH in kernel.blocks:
            along = any(loop.index is BATCH and loop.mode == "lanes" for loop in kernel.loops)
            task.append("task.locate(context);")
            task += [
                f"const auto {of[a]} = task.{'items' if along else 'rows'}(this->{of[a]});" for a in batched
            ]
        task += self._body(kernel.body)
        return [*lines, "each_task(worker, [&](Task task) ADJGEN_BODY {", *_indented(task), "});"]

    def _view(self, array: Array) -> str:
        name, buffer = self.members.of[array], self.members.schedule.buffers.get(array)
        if buffer is None:
            return f"worker.whole(this->{name})"
        is_own = buffer.role != "shared" and array in self.kernel.targets
        if is_own and buffer.role == "scattered":
            return f"scatter_target(worker, context, this->{name})"
        return f"worker.{'own' if is_own else 'shared'}(context, this->{name})"

    def _extent(self, index: Index) -> str:
        return "context.inner" if index is BATCH else self.expression(index.extent).text

    def _body(self, body: Sequence[Instruction], later: Sequence[Instruction] = ()) -> list[str]:
        """A short value that is used once, in the same block, is written where it is used."""
        direct = Counter(node for each in body for node in _operands(each))
        everywhere = Counter(node for each in all_instructions([*body, *later]) for node in _operands(each))
        lines = []
        for instruction in body:
            if isinstance(instruction, Let):
                node = instruction.node
                code = self.computed(node)
                short = len(code.text) <= _LONGEST_INLINED and node not in self.hints
                if not (short and direct[node] == everywhere[node] == 1):
                    name = self.names.fresh(self.hint(node))
                    # Not `const`, which stops GCC from keeping a struct of vectors in registers.
                    lines.append(f"auto {name} = {code.text};")
                    code = Code(name)
                self.code[node] = code
            else:
                lines += self._instruction(instruction)
        return lines

    def _instruction(self, instruction: Instruction) -> list[str]:
        match instruction:
            case Loop():
                return self._loop(instruction)
            case Interior():
                return self._interior(instruction)
            case Declare(accumulator):
                return [self._declaration(accumulator)]
            case Accumulate(accumulator, value):
                lane = [self.expression(accumulator.across)] if accumulator.across else []
                code = function(f"{self.accumulators[accumulator]}.add", [self.expression(value), *lane])
            case Write(how, place, values, combine):
                name = how + "_row" * (place.width > 1) + (f"<{COMBINERS[combine]}>" if combine else "")
                code = function(name, self.access(place, [self.expression(value) for value in values]))
            case Contract():
                return self._contract(instruction)
            case Report(fault, condition, lane_index, gives_up):
                failed = self.expression(condition)
                if lane_index:
                    failed = infix("&", 0, [failed, Code(f"{self.index(lane_index)}.active()")])
                code = function(
                    "gives_up" if gives_up else "report", [Code("context"), Code(str(fault)), failed]
                )
                if gives_up:
                    code = Code(f"if ({code.text}) return")
            case Prefetch(place, length):
                code = function("prefetch", self.access(place, [self.expression(length)]))
            case Open():
                return self._window(instruction)
            case WriteBack(window):
                code = Code(f"write_back({self.windows[window.row.array]}, {window.direction})")
            case Flush(accumulator):
                code = Code(f"{self.accumulators[accumulator]}.flush_if_full()")
            case Barrier():
                code = Code("barrier()")
        return [f"{code.text};"]

    def _window(self, window: Open) -> list[str]:
        name = self.windows[window.row.array] = self.names.fresh(f"{window.row.array.name}_window")
        operands = map(self.expression, (window.step, window.lane, window.first, window.end))
        opened = function(f"window<{window.columns}>", [*self.access(window.row, []), *operands])
        return [
            f"auto {name} = {opened.text};",
            *[f"fill({name}, {window.direction});"] * (not window.is_result),
        ]

    def _contract(self, contract: Contract) -> list[str]:
        matrices = [
            function("matrix", [*self.access(place, []), *map(self.expression, steps)]).text
            for place, *steps in (contract.target, contract.left, contract.right)
        ]
        extents = [self.expression(each).text for each in contract.extents]
        rest = [*extents, str(contract.replaces).lower(), self._step(contract)]
        arguments = [*(f"{each}," for each in matrices), f"{', '.join(rest)});"]
        return [f"contract<{COMBINERS[contract.combine]}>(", *_indented(_indented(arguments))]

    def _step(self, contract: Contract) -> str:
        if contract.combine == "add" and contract.step is multiply(*contract.factors):
            return "MultiplyAdd()"
        self.code = self.code.new_child(
            {contract.factors[0]: Code("left"), contract.factors[1]: Code("right")}
        )
        term = f"[](auto left, auto right) ADJGEN_BODY {{ return {self.expression(contract.step).text}; }}"
        self.code = self.code.parents
        return f"combining<{COMBINERS[contract.combine]}>({term})"

    def _declaration(self, accumulator: Accumulator) -> str:
        name = self.accumulators[accumulator] = self.names.fresh(f"{accumulator.array.name}_terms")
        types = ("Reals", "Ints") if accumulator.is_varying else ("real", "i64")
        arguments = [COMBINERS[accumulator.combine], types[accumulator.kind != "real"]]
        arguments += self.members.liveness(accumulator.array)
        return f"{'Total' if accumulator.across else 'Running'}<{', '.join(arguments)}> {name};"

    def _loop(self, loop: Loop) -> list[str]:
        index = self.index(loop.index)
        begin, end = (self.expression(each).text for each in (loop.begin, loop.end))
        if loop.tiled:
            begin, end = "task.begin", "task.end"
        name = _LOOPS.get(loop.mode, "")
        has_interior = any(isinstance(each, Interior) for each in loop.body)
        has_strips = any(isinstance(each, Loop) and each.strip for each in loop.body)
        if loop.mode == "lanes" and (has_interior or has_strips or code_size(loop) > LONG_BODY):
            name += "<false>"  # not worth compiling again for the last, partial step
        parameters = f"const {'Lane' if loop.mode == 'lanes' else 'i64'} {index}"
        limits = f"{begin}, {end}"
        if loop.strip:
            limits += f", {self.expression(loop.strip).text}"
            first, count = strip_of(loop.index, loop.level)
            self.indices[first] = self.names.fresh(f"{index}_first")
            self.code[count] = Code(self.names.fresh(f"{index}_count"))
            parameters = f"const i64 {self.indices[first]}, const i64 {self.code[count].text}"
        header = f"{name}({limits}, [&]({parameters}) ADJGEN_BODY {{"
        footer = ", ".join(["}", *(self.accumulators[each] for each in loop.flushed)]) + ");"
        if loop.mode.endswith("flush"):
            test = (
                f"is_flush_step({index}, {end})"
                if loop.mode == "flush"
                else f"is_flush_step_reversed({index}, {begin})"
            )
            header, footer = f"if ({test}) {{", "}"
        return [header, *self._block(loop.body), footer]

    def _interior(self, interior: Interior) -> list[str]:
        index = self.index(interior.index)
        within = function(f"{index}.is_within", [*map(self.expression, (interior.begin, interior.end))])
        applies = [] if interior.applies is TRUE else [self.expression(interior.applies)]
        self.indices[interior.index] = filled = self.names.fresh(f"{index}_inside")
        body = [*_indented([f"const Lane {filled} = {index}.filled();"]), *self._block(interior.body)]
        self.indices[interior.index] = index
        return [f"if ({infix('&', 0, [*applies, within]).text}) {{", *body, *_indented(["return;"]), "}"]

    def _block(self, body: Sequence[Instruction]) -> list[str]:
        self.code = self.code.new_child()
        lines = self._body(body)
        self.code = self.code.parents
        return _indented(lines)


def _operands(instruction: Instruction) -> list[Node]:
    return [
        each for node in uses(instruction) for each in (node.operands if isinstance(node, Place) else [node])
    ]


def _indented(lines: list[str]) -> list[str]:
    return [_INDENT + line for line in lines]
