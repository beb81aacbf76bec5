"""The struct that holds a pass's arguments."""

from ..ir.nodes import Array, Node, Table
from ..ir.program import Op, Program
from ..schedule.liveness import ALWAYS
from ..schedule.loops import Schedule
from .expressions import number
from .names import Names


class Members:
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
