"""The literals with which a generated module describes its ops to the runtime."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from ..ir.logic import TRUE, all_of
from ..ir.nodes import BATCH, Argument, Constant, Node, Parameter, walk
from ..ir.program import Attribute, Op, Program, Quoted
from ..runtime.axes import rank_size
from ..schedule.estimates import inner_sizes, lane_extent, reduces_in_loop, work
from ..schedule.loops import Kernel, Schedule, Write
from ..schedule.plain_products import Terms, plain_products
from .formulas import python_lambda, python_tuple, python_value

_WIDTH = 110
# One version of an op, its program for a pass, and that program's schedules.
Version = tuple[Op, Program, Sequence[Schedule]]


@dataclass(frozen=True)
class Group:
    """A call or tuple, which is printed on one line if it fits."""

    opening: str
    items: list["Group | str"]

    def flat(self) -> str:
        items = [item if isinstance(item, str) else item.flat() for item in self.items]
        return python_tuple(items) if self.opening == "(" else f"{self.opening}{', '.join(items)})"

    def lines(self, indent: str = "") -> list[str]:
        text = self.flat()
        if len(indent) + len(text) < _WIDTH:
            return [indent + text]
        lines = [indent + self.opening]
        for item in self.items:
            *first, last = [f"{indent}    {item}"] if isinstance(item, str) else item.lines(indent + "    ")
            lines += [*first, last + ","]
        return [*lines, indent + ")"]


def _record(name: str, *items: Group | str, **options: object) -> Group:
    named = [f"{key}={value}" for key, value in options.items() if value]
    return Group(f"_runtime.{name}(", [*items, *named])


def _tuple(items: Iterable[Group | str]) -> Group:
    return Group("(", list(items))


def _quoted(quoted: Quoted) -> Group:
    value = quoted.value
    formula = f"lambda: {value!r}" if value is None or isinstance(value, str) else python_lambda(value)
    return _record("Expression", repr(quoted.text), formula, callee=quoted.callee and repr(quoted.callee))


def _array(op: Op, array: Argument) -> Group:
    shape: list[Group | str] = []
    for axis in op.declarations[array.name]:
        if isinstance(axis.size, Constant):
            shape.append(python_value(axis.size))
        elif axis.size is Parameter.size(axis.text):
            shape.append(repr(axis.text))
        else:
            shape.append(_quoted(Quoted(axis.text, axis.size)))
    forms = tuple(axis.form for axis in op.declarations[array.name])
    return _record(
        "Array",
        repr(array.name),
        repr("float" if array.kind == "real" else array.kind),
        repr(BATCH in array.indices),
        _tuple(shape),
        differentiable=array in op.differentiable,
        optional=array.default is not None,
        forms=any(form != "plain" for form in forms) and forms,
    )


def _attribute(attribute: Attribute) -> Group:
    return _record(
        "Attribute",
        repr(attribute.name),
        repr(attribute.kind),
        *([_quoted(attribute.default)] if attribute.default else []),
        length=attribute.kind == "ints" and len(attribute.parameters) - bool(attribute.choices),
        choices=attribute.choices,
        size=attribute.axis_size and repr(attribute.axis_size),
    )


def describe_signature(op: Op) -> Group:
    ranks = {Parameter.size(rank_size(array.name)) for array in op.forward.inputs}
    required = walk(each.value for each in op.requires if isinstance(each.value, Node))
    return _record(
        "Signature",
        repr(op.name),
        _tuple(_array(op, array) for array in op.forward.inputs),
        _tuple(map(_attribute, op.attributes)),
        _tuple(_array(op, result.array) for result in op.forward.results),
        _tuple(repr(size.name) for size in op.sizes),
        _tuple(map(_quoted, op.requires)),
        reads_ranks=not ranks.isdisjoint(required),
    )


def _wanted_by(schedule: Schedule, arrays: Iterable[Node]) -> Group:
    wanted = [liveness.wanted_by for array, liveness in schedule.liveness.items() if array in arrays]
    return _tuple(
        dict.fromkeys(repr(result.name) for each in wanted for result in each) if all(wanted) else []
    )


def _kernel(schedule: Schedule, kernel: Kernel) -> Group:
    return _record(
        "Kernel",
        f"batched={BATCH in kernel.blocks}",
        f"blocks={python_lambda([index.extent for index in kernel.blocks if index is not BATCH])}",
        f"tiles_lanes={any(loop.tiled and loop.mode == 'lanes' for loop in kernel.loops)}",
        f"lane_extent={python_lambda(lane_extent(kernel))}",
        f"work={python_lambda(work(kernel))}",
        f"wanted_by={_wanted_by(schedule, kernel.targets).flat()}",
        reduces_in_loop=reduces_in_loop(kernel),
        multiplies=kernel.multiplies,
        scatters=any(isinstance(each, Write) and each.how == "scatter" for each in kernel.instructions),
    )


def _schedule(op: Op, schedule: Schedule) -> Group:
    buffers = [
        _record(
            "Buffer",
            repr(array.name),
            repr(buffer.role),
            repr(buffer.element),
            python_lambda(buffer.layout.size),
            _wanted_by(schedule, [array]),
            kernel=buffer.kernel,
            combine=buffer.combine not in (None, "add") and repr(buffer.combine),
        )
        for array, buffer in schedule.buffers.items()
    ]
    kernels = _tuple(_kernel(schedule, kernel) for kernel in schedule.kernels)
    sizes = inner_sizes(schedule.kernels)
    condition = all_of([op.applies, schedule.applies])
    applies = condition is not TRUE and python_lambda(condition)
    return _record(
        "Schedule",
        repr(schedule.kind),
        kernels,
        _tuple(buffers),
        applies=applies,
        inner_sizes=sizes and python_lambda(sizes),
    )


def _terms(terms: Terms) -> tuple[object, ...]:
    return tuple(tuple((factor.array.name, factor.transposed) for factor in term) for term in terms)


def describe_pass(versions: Sequence[Version], stem: str, digest: str) -> Group:
    _, program, _ = versions[-1]  # whose checks begin with the places of the others'
    faults = (_record("Fault", f"_builtins.{c.fault.error}", repr(c.fault.message)) for c in program.checks)
    return _record(
        "Pass",
        repr(program.name),
        f"_path.join(_KERNELS, {stem!r})",
        _tuple(_record("Operand", repr(array.name), repr(like)) for array, like in program.incoming.items()),
        _tuple(
            _record("Operand", repr(each.array.name), repr(each.like), of=each.of and repr(each.of))
            for each in program.results
        ),
        _tuple(_schedule(op, schedule) for op, _, schedules in versions for schedule in schedules),
        _tuple(faults),
        digest=repr(digest),
        products=len(versions) == 1 and tuple(map(_terms, plain_products(program))),
    )
