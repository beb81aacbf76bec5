"""Prints a schedule as the C++ of docs/targets.md, which serves every target."""

from collections import ChainMap, Counter
from collections.abc import Sequence
from dataclasses import dataclass

from ..ir.logic import TRUE
from ..ir.nodes import BATCH, Argument, Array, Call, Constant, Index, Node, Parameter, Table, is_call
from ..ir.program import Op, Program
from ..schedule.arithmetic import AttributeValue
from ..schedule.estimates import LONG_BODY, code_size, inner_sizes, register_parts
from ..schedule.liveness import ALWAYS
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
    Prefetch,
    Report,
    Schedule,
    Write,
    all_instructions,
    uses,
)
from ..schedule.places import Geometry, Place, strip_of
from .expressions import COMBINERS, SUM, Code, function, in_double, infix, literal, number, operation
from .formulas import python_value
from .names import Names

_LONGEST_INLINED = 48
_INDENT = "  "


@dataclass(frozen=True)
class ScheduleText:
    label: str
    parts: int
    tables: list[str]
    template_parameters: list[str]
    fields: list[str]
    kernels: list[list[str]]


def print_schedule(op: Op, program: Program, schedule: Schedule) -> ScheduleText:
    members = _Members(op, program, schedule)
    kernels = [_KernelPrinter(members, kernel).lines() for kernel in schedule.kernels]
    label = schedule.kind + f", if {python_value(schedule.applies)}" * bool(schedule.settings)
    return ScheduleText(
        label, register_parts(schedule), members.tables, members.parameters, members.fields, kernels
    )


class _Members:
    """The template parameters and fields of a pass, in the order that the launcher fills them."""

    def __init__(self, op: Op, program: Program, schedule: Schedule) -> None:
        self.program, self.schedule = program, schedule
        self.names = Names()
        self.of: dict[Node, str] = {array: self.names.fresh(array.name) for array in program.arrays}
        scalars = [*op.sizes, *(parameter for each in op.attributes for parameter in each.parameters)]
        for each in scalars:
            self.of[each] = self.names.fresh(each.name if each.element < 0 else f"{each.name}_{each.element}")
        self.types = {array: self.names.fresh(f"{array.name}_type") for array in program.arrays}
        self.of |= {array: self.names.fresh(array.name) for array in schedule.buffers}
        static = [each for each in scalars if each.kind == "bool" or each.choices]
        self.parameters = [f"class {name}" for name in self.types.values()]
        self.parameters += [f"{each.kind} {self.of[each]}" for each in static]
        self.fields = [f"{self.types[array]} {self.of[array]}" for array in program.arrays]
        for array, buffer in schedule.buffers.items():
            self.fields.append(
                f"Buffer<{', '.join([buffer.element, *self.liveness(array)])}> {self.of[array]}"
            )
        for each in scalars:
            if each not in static:
                self.fields.append(f"{'double' if each.kind == 'real' else 'i64'} {self.of[each]}")
        self.tables: list[str] = []
        for array in (array for kernel in schedule.kernels for array in kernel.arrays):
            if isinstance(array, Table) and array not in self.of:
                self.of[array] = self.names.fresh(f"{array.name}_table")
                values = ", ".join(number(array.kind, value).text for value in array.values)
                self.tables.append(
                    f"{'double' if array.kind == 'real' else 'i64'} {self.of[array]}[] = {{{values}}}"
                )

    def liveness(self, array: Array) -> list[str]:
        """The template arguments `wanted` and `nonzero`, as far as they are not plainly true."""
        liveness = self.schedule.liveness[array]
        wanted = " || ".join(f"{self.types[result]}::present" for result in liveness.wanted_by)
        if len(liveness.wanted_by) == len(self.program.results):
            wanted = ""
        if liveness.nonzero == ALWAYS:
            return [wanted] if wanted else []
        alternatives = (
            " && ".join(
                f"{self.types[each]}::present" for each in self.program.incoming if each in alternative
            )
            for alternative in liveness.nonzero
        )
        grouped = [
            f"({each})" if "&&" in each and len(liveness.nonzero) > 1 else each for each in alternatives
        ]
        return [wanted or "true", " || ".join(sorted(grouped))]


class _KernelPrinter:
    def __init__(self, members: _Members, kernel: Kernel) -> None:
        self.members, self.kernel = members, kernel
        self.hints = members.program.names
        self.names = members.names.nested()
        self.code: ChainMap[Node, Code] = ChainMap()
        self.accumulators: dict[Node, str] = {}
        self.indices: dict[Index, str] = {}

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
            f"const i64 {self._index(index)} = task.take({self._extent(index)});"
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
        return "context.inner" if index is BATCH else self._expression(index.extent).text

    def _index(self, index: Index) -> str:
        if index not in self.indices:
            self.indices[index] = self.names.fresh("item" if index is BATCH else self.hints.get(index, "i"))
        return self.indices[index]

    def _body(self, body: Sequence[Instruction], later: Sequence[Instruction] = ()) -> list[str]:
        """A short value that is used once, in the same block, is written where it is used."""
        direct = Counter(node for each in body for node in _operands(each))
        everywhere = Counter(node for each in all_instructions([*body, *later]) for node in _operands(each))
        lines = []
        for instruction in body:
            if isinstance(instruction, Let):
                node = instruction.node
                code = self._computed(node)
                short = len(code.text) <= _LONGEST_INLINED and node not in self.hints
                if not (short and direct[node] == everywhere[node] == 1):
                    name = self.names.fresh(self._hint(node))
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
                lane = [self._expression(accumulator.across)] if accumulator.across else []
                code = function(f"{self.accumulators[accumulator]}.add", [self._expression(value), *lane])
            case Write(how, place, values, combine):
                name = how + "_row" * (place.width > 1) + (f"<{COMBINERS[combine]}>" if combine else "")
                code = function(name, self._access(place, [self._expression(value) for value in values]))
            case Contract():
                return self._contract(instruction)
            case Report(fault, condition, lane_index, gives_up):
                failed = self._expression(condition)
                if lane_index:
                    failed = infix("&", 0, [failed, Code(f"{self._index(lane_index)}.active()")])
                code = function(
                    "gives_up" if gives_up else "report", [Code("context"), Code(str(fault)), failed]
                )
                if gives_up:
                    code = Code(f"if ({code.text}) return")
            case Prefetch(place, length):
                code = function("prefetch", self._access(place, [self._expression(length)]))
            case Flush(accumulator):
                code = Code(f"{self.accumulators[accumulator]}.flush()")
            case Barrier():
                code = Code("barrier()")
        return [f"{code.text};"]

    def _contract(self, contract: Contract) -> list[str]:
        matrices = [
            function("matrix", [*self._access(place, []), *map(self._expression, steps)]).text
            for place, *steps in (contract.target, contract.left, contract.right)
        ]
        step = "MultiplyAdd()"
        if (
            contract.combine != "add"
            or not is_call(contract.step, "multiply")
            or not set(contract.step.operands) == set(contract.factors)
        ):
            self.code = self.code.new_child(
                dict(zip(contract.factors, map(Code, ("left", "right")), strict=True))
            )
            term, combine = self._expression(contract.step).text, COMBINERS[contract.combine]
            step = f"[](auto total, auto left, auto right) ADJGEN_BODY {{ return {combine}::apply(total, {term}); }}"
            self.code = self.code.parents
        rest = [
            *(self._expression(each).text for each in contract.extents),
            str(contract.replaces).lower(),
            step,
        ]
        arguments = [*(f"{each}," for each in matrices), f"{', '.join(rest)});"]
        return [f"contract<{COMBINERS[contract.combine]}>(", *_indented(_indented(arguments))]

    def _declaration(self, accumulator: Accumulator) -> str:
        name = self.accumulators[accumulator] = self.names.fresh(f"{accumulator.array.name}_terms")
        types = ("Reals", "Ints") if accumulator.is_varying else ("real", "i64")
        arguments = [COMBINERS[accumulator.combine], types[accumulator.kind != "real"]]
        arguments += self.members.liveness(accumulator.array)
        return f"{'Total' if accumulator.across else 'Running'}<{', '.join(arguments)}> {name};"

    def _loop(self, loop: Loop) -> list[str]:
        index = self._index(loop.index)
        begin, end = (self._expression(each).text for each in (loop.begin, loop.end))
        if loop.tiled:
            begin, end = "task.begin", "task.end"
        name = {"serial": "each", "reversed": "each_reversed", "strips": "each_strip"}.get(
            loop.mode, "each_lane"
        )
        has_interior = any(isinstance(each, Interior) for each in loop.body)
        if loop.mode == "lanes" and (has_interior or code_size(loop) > LONG_BODY):
            name += "<false>"  # not worth compiling again for the last, partial step
        parameters = f"const {'Lane' if loop.mode == 'lanes' else 'i64'} {index}"
        if loop.mode == "strips":
            first, count = strip_of(loop.index)
            self.indices[first], self.code[count] = (
                self.names.fresh(f"{index}_first"),
                Code(self.names.fresh(f"{index}_count")),
            )
            parameters = f"const i64 {self.indices[first]}, const i64 {self.code[count].text}"
        header = f"{name}({begin}, {end}, [&]({parameters}) ADJGEN_BODY {{"
        footer = ", ".join(["}", *(self.accumulators[each] for each in loop.flushed)]) + ");"
        if loop.mode == "flush":
            header, footer = f"if (is_flush_step({index}, {end})) {{", "}"
        return [header, *self._block(loop.body), footer]

    def _interior(self, interior: Interior) -> list[str]:
        index = self._index(interior.index)
        within = function(f"{index}.is_within", [*map(self._expression, (interior.begin, interior.end))])
        applies = [] if interior.applies is TRUE else [self._expression(interior.applies)]
        self.indices[interior.index] = filled = self.names.fresh(f"{index}_inside")
        body = [*_indented([f"const Lane {filled} = {index}.filled();"]), *self._block(interior.body)]
        self.indices[interior.index] = index
        return [f"if ({infix('&', 0, [*applies, within]).text}) {{", *body, *_indented(["return;"]), "}"]

    def _block(self, body: Sequence[Instruction]) -> list[str]:
        self.code = self.code.new_child()
        lines = self._body(body)
        self.code = self.code.parents
        return _indented(lines)

    def _hint(self, node: Node) -> str:
        if node in self.hints:
            return self.hints[node]
        if isinstance(node, Accumulator):
            return str(node.array.name)
        if isinstance(node, AttributeValue):
            return f"{node.detail.name}_value" if isinstance(node.detail, Parameter) else "setting"
        assert isinstance(node, Call)
        first = node.operands[0]
        if isinstance(first, Place):
            return f"{first.array.name}_{'row' if first.width > 1 else 'value'}"
        if is_call(node, "column") and isinstance(first.operands[0], Place):
            return f"{first.operands[0].array.name}_{node.setting}"
        if is_call(node, "or_default") or is_call(node, "column"):
            return self._hint(first)
        return "holds" if node.kind == "bool" else _NOUNS.get(node.name, node.name)

    def _expression(self, node: Node) -> Code:
        if node in self.code:
            return self.code[node]
        if isinstance(node, Constant):
            return literal(node)
        if isinstance(node, Index):
            return Code(self._index(node))
        if node is BATCH.extent:
            return Code("context.outer[0] * context.outer[1] * context.outer[2] * context.inner", SUM)
        if isinstance(node, Parameter):
            return Code(self.members.of[node])
        if isinstance(node, Geometry):
            return self._geometry(*node.detail)
        return self._computed(node)

    def _geometry(self, what: str, whose: Node | None) -> Code:
        if isinstance(whose, Index):
            return Code(f"{self._index(whose)}.slot()")
        if whose:
            return Code(f"{self.members.of[whose]}.{what}")
        return Code("lane_count()") if what == "lane_count" else Code("task.outer * context.inner", SUM)

    def _computed(self, node: Node) -> Code:
        if isinstance(node, Accumulator):
            return Code(f"{self.accumulators[node]}.value()")
        if isinstance(node, AttributeValue):
            return function("real", [in_double(node.detail, self._expression)])
        assert isinstance(node, Call)
        if isinstance(place := node.operands[0], Place):
            return operation(node, self._access(place, []))
        return operation(node, [self._expression(operand) for operand in node.operands])

    def _access(self, place: Place, values: list[Code]) -> list[Code]:
        name = self.members.of[place.array]
        view = Code(f"view({name})" if isinstance(place.array, Table) else name)
        offset, valid = self._expression(place.offset), []
        if place.valid is not TRUE:
            valid = [self._expression(place.valid)]
        if place.form == "uniform":
            return [view, offset, *values, *valid]
        lane = self._expression(place.lane)
        if place.form == "row":
            return [view, offset, lane, *values]
        if place.is_gathered:
            places, active = (
                function("Ints", [offset]),
                infix("&", 0, [Code(f"{lane.text}.active()"), *valid]),
            )
            return [view, places, *values, active] if place.width == 1 else [view, places, active, *values]
        buffer = self.members.schedule.buffers.get(place.array)
        if buffer and buffer.layout.per_lane:
            lane = Code(f"{lane.text}.slot()")
        return [view, lane if offset.text == "0" else infix("+", SUM, [offset, lane]), *values, *valid]


_NOUNS = {
    "add": "sum",
    "subtract": "difference",
    "multiply": "product",
    "divide": "quotient",
    "negate": "negative",
    "fma": "sum",
    "select": "chosen",
    "to_real": "number",
    "to_integer": "whole",
}


def _operands(instruction: Instruction) -> list[Node]:
    return [
        each for node in uses(instruction) for each in (node.operands if isinstance(node, Place) else [node])
    ]


def _indented(lines: list[str]) -> list[str]:
    return [_INDENT + line for line in lines]
