"""From a kernel's nest of statements to its instructions. Each value goes in the outermost loop it can."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from ..ir.algebra import identity, integer
from ..ir.logic import TRUE
from ..ir.nodes import Argument, Array, Call, Constant, Index, Load, Node, Parameter, walk
from .fusion import Nest, placed, statements_in
from .loops import (
    Accumulate,
    Accumulator,
    Barrier,
    Declare,
    Instruction,
    Kernel,
    Let,
    Loop,
    Mode,
    Report,
    Write,
    all_instructions,
    uses,
)
from .mapping import KernelNest
from .places import Geometry, Layout, Place
from .pressure import order_for_registers
from .statements import Alarm, Statement
from .storage import Buffer, reduced_in_registers


def _call(name: str, like: Node, *operands: Node, setting: object = None) -> Node:
    return Call.make(like.kind, (name, setting), operands)


@dataclass
class _Scope:
    """`lowered` maps statements' nodes to their form here, which depends on the lane index."""

    indices: Sequence[Index]
    lane: Index | None
    body: list[Instruction] = field(default_factory=list)
    defined: set[Node] = field(default_factory=set)
    lowered: dict[Node, Node] = field(default_factory=dict)
    written: dict[Node, Node] = field(default_factory=dict)
    rows: dict[Place, dict[int, tuple[Statement, Node]]] = field(default_factory=lambda: defaultdict(dict))


class Lowering:
    def __init__(
        self,
        kernel: KernelNest,
        buffers: dict[Array, Buffer],
        layout: Callable[[Array], Layout],
        names: dict[Node, str],
    ) -> None:
        self.kernel, self.buffers, self.names = kernel, buffers, names
        self.unbuffered_layout = layout
        self.scopes = [_Scope((), None)]
        self.accumulators: dict[Statement, Accumulator] = {}
        self.reduced_from: dict[Nest, list[Statement]] = defaultdict(list)
        self.cleared_before: dict[Nest, list[Statement]] = defaultdict(list)
        statements = statements_in(kernel.body)
        self.read = {load.array for statement in statements for load in statement.loads}
        self.targets = tuple(dict.fromkeys(statement.target for statement in statements))
        for statement, path in placed(kernel.body):
            if count := reduced_in_registers(statement, path, kernel.blocks):
                self.reduced_from[path[-count]].append(statement)
            buffer = buffers.get(statement.target)
            if buffer and buffer.combine and buffer.role not in ("partial", "scattered"):
                self.read.add(statement.target)
                first = next(nest for nest in path if statement.axis_of(nest.index) is None)
                self.cleared_before[first].append(statement)

    def run(self) -> Kernel:
        blocks = self.kernel.blocks
        if blocks:
            self.scopes.append(_Scope([nest.index for nest in blocks[:-1]], None))
        self._items(blocks[-1:] or self.kernel.body)
        body = self._close()
        return Kernel(
            tuple(nest.index for nest in blocks), self._close() if blocks else [], body, self.targets
        )

    @property
    def scope(self) -> _Scope:
        return self.scopes[-1]

    def layout(self, array: Array) -> Layout:
        return self.buffers[array].layout if array in self.buffers else self.unbuffered_layout(array)

    def _close(self) -> list[Instruction]:
        for place, columns in self.scope.rows.items():
            if len(columns) == place.width:
                self._emit(Write("store", place, tuple(columns[column][1] for column in range(place.width))))
            else:
                for statement, value in columns.values():
                    self._emit(
                        Write(
                            "store",
                            self._place(statement.target, statement.subscripts, rows=False)[0],
                            (value,),
                        )
                    )
        return order_for_registers(self.scopes.pop().body)

    def _items(self, items: Sequence[Nest | Statement]) -> None:
        for item in items:
            if isinstance(item, Nest):
                self._nest(item)
            else:
                self._statement(item)

    def _nest(self, nest: Nest) -> None:
        for statement in self.cleared_before[nest]:
            self._clear(statement)
        around = [index for scope in self.scopes for index in scope.indices]
        for statement in self.reduced_from[nest]:
            (path,) = (path for each, path in placed([nest]) if each is statement)
            across = next((inner.index for inner in path if inner.lanes), None)
            detail = (statement.target, statement.combine, across, self.scope.lane is not None)
            self.accumulators[statement] = Accumulator.make(statement.target.kind, detail, around)
            self.scope.body.append(Declare(self.accumulators[statement]))

        extent = self._lower(statements_in([nest])[0].bounds.get(nest.index, nest.index.extent))
        self.scopes.append(_Scope([nest.index], nest.index if nest.lanes else self.scope.lane))
        self._items(nest.body)
        body = self._close()
        flushed = [each.accumulator for each in body if isinstance(each, Accumulate)]
        tiled = nest in self.kernel.blocks
        mode: Mode = "lanes" if nest.lanes else "reversed" if nest.direction < 0 else "serial"
        self._emit(Loop(nest.index, integer(0) if tiled else extent, mode, tiled, body, flushed))

        for statement in self.reduced_from[nest]:
            self.scope.defined.add(self.accumulators[statement])
            self.scope.body.append(Let(self.accumulators[statement]))
            self._write(statement, self.accumulators[statement])

    def _clear(self, statement: Statement) -> None:
        array, bound = statement.target, {index for scope in self.scopes for index in scope.indices}
        item: Nest | Statement = Statement(
            array, array.indices, identity(statement.combine or "add", array.kind), frozenset()
        )
        for axis in self.layout(array).strides:
            if array.indices[axis] not in bound:
                item = Nest(
                    array.indices[axis], 0, [item], isinstance(item, Statement) and not self.scope.lane
                )
        self._items([item])

    def _statement(self, statement: Statement) -> None:
        value = self._lower(statement.value)
        if statement.combine and statement.guard is not TRUE:
            empty = identity(statement.combine, value.kind)
            value = _call("select", value, self._lower(statement.guard), value, empty)
        if isinstance(statement.target, Alarm):
            self._emit(Report(statement.target.number, value, self.scope.lane))
        elif statement in self.accumulators:
            self._emit(Accumulate(self.accumulators[statement], value))
        else:
            self._write(statement, value)

    def _write(self, statement: Statement, value: Node) -> None:
        array, buffer = statement.target, self.buffers.get(statement.target)
        combine = statement.combine if buffer and buffer.combine else None
        if not combine and not isinstance(array, Argument):
            self.scope.written[Load.make(array.kind, None, (array, *statement.subscripts))] = value
            if buffer is None:
                self.names.setdefault(value, array.name)
                return
        if array.kind == "bool":
            value = _call("select", integer(0), value, integer(1), integer(0))
        place, column = self._place(array, statement.subscripts, rows=isinstance(array, Argument))
        if place.form == "row":
            self.scope.rows[place][column] = (statement, value)
        elif combine is None:
            self._emit(Write("store", place, (value,)))
        else:
            if self.scope.lane and place.form == "uniform":
                value = _call("across", value, value, self.scope.lane, setting=combine)
            may_collide = statement.is_scatter or place.form == "gather"
            self._emit(Write("scatter" if may_collide else "update", place, (value,), combine))

    def _place(self, array: Array, subscripts: Sequence[Node], *, rows: bool = True) -> tuple[Place, int]:
        place, column = self.layout(array).locate(subscripts, self.scope.lane, rows=rows)
        return place.with_operands(map(self._lower, place.operands)), column

    def _lower(self, root: Node) -> Node:
        lowered = self.scope.lowered
        for node in walk([root], lambda node: node not in lowered):
            if isinstance(node, Load):
                lowered[node] = self._load(node)
            else:
                lowered[node] = node.with_operands(lowered[operand] for operand in node.operands)
            if node in self.names:
                self.names.setdefault(lowered[node], self.names[node])
        return lowered[root]

    def _load(self, node: Load) -> Node:
        for scope in self.scopes:
            if node in scope.written:
                return scope.written[node]
        place, column = self._place(node.array, node.subscripts)
        stored = integer(0) if node.kind == "bool" and node.array in self.buffers else node
        value = _call("load_row" if place.form == "row" else "load", stored, place)
        if place.form == "row":
            value = _call("column", stored, value, setting=column)
        if stored is not node:
            value = _call("less", node, integer(0), value)
        if isinstance(node.array, Argument) and node.array.default is not None:
            value = _call("or_default", node, value, node.array.default)
        return value

    def _emit(self, instruction: Instruction) -> None:
        def is_new(node: Node) -> bool:
            return not isinstance(node, Index | Constant | Parameter) and all(
                node not in s.defined for s in self.scopes
            )

        for node in walk(uses(instruction), is_new):
            scope = next(
                (s for s in reversed(self.scopes) if not node.free.isdisjoint(s.indices)), self.scopes[0]
            )
            if not isinstance(node, Place | Geometry):
                scope.defined.add(node)
                scope.body.append(Let(node))
        fenced = self.scope.lane is None and self._needs_barriers(instruction)
        if fenced and self.scope.body[-1:] != [Barrier()]:
            self.scope.body.append(Barrier())
        self.scope.body += [instruction, Barrier()] if fenced else [instruction]

    def _needs_barriers(self, instruction: Instruction) -> bool:
        """Other lanes may still be reading what this overwrites, and will read what it writes."""
        if isinstance(instruction, Loop) and instruction.mode != "lanes":
            return False
        writes = (each for each in all_instructions([instruction]) if isinstance(each, Write))
        return any(write.place.array in self.read for write in writes)
