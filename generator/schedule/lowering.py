"""From a kernel's nest of statements to its instructions. Each value goes in the outermost loop it can."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from ..ir.algebra import identity, integer
from ..ir.binding import load
from ..ir.logic import TRUE
from ..ir.nodes import Argument, Array, Call, Combine, Constant, Index, Load, Node, Parameter, walk
from .fusion import Nest, placed, statements_in
from .loops import (
    Accumulate,
    Accumulator,
    Barrier,
    Declare,
    Flush,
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
from .staging import Stage
from .statements import Alarm, Statement
from .storage import Buffer, reduced_in_registers


def _call(name: str, like: Node, *operands: Node, setting: object = None) -> Node:
    return Call.make(like.kind, (name, setting), operands)


def _clearing(array: Array, combine: Combine) -> Statement:
    return Statement(array, array.indices, identity(combine, array.kind), frozenset())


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
        stages: dict[Statement, Stage],
        layout: Callable[[Array], Layout],
        names: dict[Node, str],
    ) -> None:
        self.kernel, self.buffers, self.stages, self.names = kernel, buffers, stages, names
        self.unbuffered_layout = layout
        self.scopes = [_Scope((), None)]
        self.accumulators: dict[Statement, Accumulator] = {}
        self.reduced_from: dict[Nest, list[Statement]] = defaultdict(list)
        self.cleared_before: dict[Nest, list[Statement]] = defaultdict(list)
        statements = statements_in(kernel.body)
        self.read = {each.array for statement in statements for each in statement.loads}
        recent = [stages[statement].recent.layout.array for statement in statements if statement in stages]
        self.targets = (*dict.fromkeys(statement.target for statement in statements), *recent)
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
                    single, _ = self._place(statement.target, statement.subscripts, rows=False)
                    self._emit(Write("store", single, (value,)))
        return order_for_registers(self.scopes.pop().body)

    def _items(self, items: Sequence[Nest | Statement]) -> None:
        for item in items:
            if isinstance(item, Nest):
                self._nest(item)
            else:
                self._statement(item)

    def _nest(self, nest: Nest) -> None:
        for statement in self.cleared_before[nest]:
            self._over_elements(statement.target, [_clearing(statement.target, statement.combine or "add")])
        for recent in (stage.recent.layout.array for stage in self.stages.values() if stage.loop is nest):
            self._over_elements(recent, [_clearing(recent, "add")])
        around = [index for scope in self.scopes for index in scope.indices]
        for statement in self.reduced_from[nest]:
            (path,) = (path for each, path in placed([nest]) if each is statement)
            across = next((inner.index for inner in path if inner.lanes), None)
            detail = (statement.target, statement.combine, across, self.scope.lane is not None)
            self.accumulators[statement] = Accumulator.make(statement.target.kind, detail, around)
            self.scope.body.append(Declare(self.accumulators[statement]))

        tiled = nest in self.kernel.blocks
        bounds = statements_in([nest])[0].bounds
        extent = integer(0) if tiled else self._lower(bounds.get(nest.index, nest.index.extent))
        self.scopes.append(_Scope([nest.index], nest.index if nest.lanes else self.scope.lane))
        self._items(nest.body)
        self._empty_stages(nest, extent)
        body = self._close()
        flushed = [each.accumulator for each in body if isinstance(each, Accumulate)]
        mode: Mode = "lanes" if nest.lanes else "reversed" if nest.direction < 0 else "serial"
        self._emit(Loop(nest.index, extent, mode, tiled, body, flushed))
        finished = [self.accumulators[statement] for statement in self.reduced_from[nest]]
        self.scope.body += [Flush(accumulator) for accumulator in flushed if accumulator not in finished]

        for statement in self.reduced_from[nest]:
            self.scope.defined.add(self.accumulators[statement])
            self.scope.body.append(Let(self.accumulators[statement]))
            self._write(statement, self.accumulators[statement])

    def _over_elements(self, array: Array, statements: list[Statement]) -> None:
        """Runs the statements over the axes of a buffer that no enclosing loop has fixed."""
        bound = {index for scope in self.scopes for index in scope.indices}
        items: list[Nest | Statement] = [*statements]
        lanes = self.scope.lane is None
        for index in (array.indices[axis] for axis in self.layout(array).strides):
            if index not in bound:
                items, lanes = [Nest(index, 0, items, lanes)], False
        self._items(items)

    def _empty_stages(self, nest: Nest, extent: Node) -> None:
        staged = [
            (each, stage.recent.layout.array) for each, stage in self.stages.items() if stage.loop is nest
        ]
        if staged:
            self.scopes.append(_Scope((), None))
            for statement, recent in staged:
                move = replace(statement, value=load(recent, recent.indices), guard=TRUE)
                self._over_elements(recent, [move, _clearing(recent, "add")])
            body = self._close()
            self._emit(Loop(nest.index, extent, "flush", nest in self.kernel.blocks, body))

    def _statement(self, statement: Statement) -> None:
        value = self._lower(statement.value)
        if statement.combine and statement.guard is not TRUE:
            empty = identity(statement.combine, value.kind)
            value = _call("select", value, self._lower(statement.guard), value, empty)
        if isinstance(statement.target, Alarm):
            self._emit(Report(statement.target.number, value, self.scope.lane))
        elif statement in self.accumulators:
            self._emit(Accumulate(self.accumulators[statement], value))
        elif statement in self.stages:
            place, _ = self._place(self.stages[statement].recent.layout.array, statement.subscripts)
            self._emit(Write("update", place, (value,), "add"))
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
