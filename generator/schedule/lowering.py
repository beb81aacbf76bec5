"""From a kernel's nest of statements to its instructions. Each value goes in the outermost loop it can."""

from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field, replace

from ..ir.algebra import add, identity, integer
from ..ir.binding import load, substitute
from ..ir.logic import FALSE, TRUE, all_of, conjuncts
from ..ir.nodes import (
    BATCH,
    Argument,
    Array,
    Call,
    Combine,
    Constant,
    Index,
    Load,
    Node,
    Parameter,
    is_call,
    walk,
)
from .arithmetic import with_range_tests
from .assumptions import enforced_by
from .fusion import Nest, placed, statements_in
from .interiors import Stretch, as_runs, decided, find_stretches, simplified
from .loops import (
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
    Matrix,
    Mode,
    Prefetch,
    Report,
    Write,
    all_instructions,
    uses,
)
from .mapping import KernelNest
from .places import Geometry, Layout, Place, strip_of
from .prefetching import rows_ahead
from .pressure import order_for_registers
from .staging import Stage
from .statements import COMBINERS, Alarm, Statement
from .storage import Buffer, reduced_in_registers


def _call(name: str, like: Node, *operands: Node, setting: object = None) -> Node:
    return Call.make(like.kind, (name, setting), operands)


def _clearing(array: Array, combine: Combine) -> Statement:
    return Statement(array, array.indices, identity(combine, array.kind), frozenset())


@dataclass
class _Scope:
    """`lowered` maps statements' nodes to their form here, which depends on the lane index and on the
    `outcomes` of tests that are known here. `rows` holds the writes that wait for their other columns.
    """

    indices: Sequence[Index]
    lane: Index | None
    outcomes: dict[Node, Node] = field(default_factory=dict)
    read: Collection[Array] = ()
    body: list[Instruction] = field(default_factory=list)
    defined: set[Node] = field(default_factory=set)
    lowered: dict[Node, Node] = field(default_factory=dict)
    written: dict[Node, Node] = field(default_factory=dict)
    assured: set[Statement] = field(default_factory=set)
    rows: dict[Place, dict[int, tuple[Statement, Node]]] = field(default_factory=lambda: defaultdict(dict))


class Lowering:
    def __init__(
        self,
        kernel: KernelNest,
        buffers: dict[Array, Buffer],
        stages: dict[Statement, Stage],
        layout: Callable[[Array], Layout],
        checks: Sequence[Statement],
        names: dict[Node, str],
    ) -> None:
        self.kernel, self.buffers, self.stages, self.names = kernel, buffers, stages, names
        self.unbuffered_layout = layout
        self.enforcers = {part: check for check in reversed(checks) for part in enforced_by(check.value)}
        self.scopes = [_Scope((), None)]
        self.accumulators: dict[Statement, Accumulator] = {}
        self.reduced_from: dict[Nest, list[Statement]] = defaultdict(list)
        self.cleared_before: dict[Nest, list[Statement]] = defaultdict(list)
        statements = statements_in(kernel.body)
        self.read = self._read_by(statements)
        self.scope.read = self.read
        recent = [stages[statement].recent.layout.array for statement in statements if statement in stages]
        targets = [array for each in statements for array in (each.target, self._bundle(each.target))]
        self.targets = (*dict.fromkeys(targets), *recent)
        for statement, path in placed(kernel.body):
            if count := reduced_in_registers(statement, path, kernel.blocks):
                self.reduced_from[path[-count]].append(statement)
            buffer = buffers.get(statement.target)
            if (
                buffer
                and buffer.combine
                and buffer.role not in ("partial", "scattered")
                and not buffer.absorbed
            ):
                self.read.add(buffer.layout.array)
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

    def _bundle(self, array: Array) -> Array:
        return self.buffers[array].layout.array if array in self.buffers else array

    def _read_by(self, statements: Sequence[Statement]) -> set[Array]:
        return {self._bundle(each.array) for statement in statements for each in statement.loads}

    def _close(self) -> list[Instruction]:
        for place, columns in self.scope.rows.items():
            values = [columns[column][1] for column in sorted(columns)]
            if len(columns) == place.width:
                self._emit_write(columns[0][0], place, values)
            else:
                for statement, value in columns.values():
                    single, _ = self._place(statement.target, statement.subscripts, rows=False)
                    self._emit_write(statement, single, [value])
        return order_for_registers(self.scopes.pop().body)

    def _items(self, items: Sequence[Nest | Statement]) -> None:
        for item in items:
            if isinstance(item, Nest):
                self._nest(item)
            elif item.product:
                self._emit(self._contract(item))
            else:
                self._statement(item)

    def _nest(self, nest: Nest) -> None:
        clearings = [_clearing(each.target, each.combine or "add") for each in self.cleared_before[nest]]
        clearings += [_clearing(recent, "add") for _, recent in self._staged_in(nest)]
        self._over_elements([(clearing.target, clearing) for clearing in clearings])
        around = [index for scope in self.scopes for index in scope.indices]
        for statement in self.reduced_from[nest]:
            (path,) = (path for each, path in placed([nest]) if each is statement)
            across = next((inner.index for inner in path if inner.lanes), None)
            detail = (statement.target, statement.combine, across, self.scope.lane is not None)
            self.accumulators[statement] = Accumulator.make(statement.target.kind, detail, around)
            self.scope.body.append(Declare(self.accumulators[statement]))

        tiled = nest in self.kernel.blocks
        begin, count = self._range(nest.index, nest.extent)
        end = integer(0) if tiled else add(begin, self._lower(count))
        stretches = find_stretches(nest, around, self.layout) if nest.lanes else []
        interiors = [
            self._interior(nest, stretch if count is nest.extent else stretch.until(end))
            for stretch in stretches
        ]
        self._open(nest, self.scope.outcomes)
        if self.scope.lane is None and not nest.by_strips:
            for place, length in rows_ahead(nest, around, self.layout).items():
                self._emit(Prefetch(place.with_operands(map(self._lower, place.operands)), length))
        self._items(nest.body)
        self._empty_stages(nest, end)
        body = self._close()
        flushed = [each.accumulator for each in body if isinstance(each, Accumulate)]
        mode: Mode = "lanes" if nest.lanes else "reversed" if nest.direction < 0 else "serial"
        self._emit(
            Loop(
                nest.index,
                begin,
                end,
                "strips" if nest.by_strips else mode,
                tiled,
                [*interiors, *body],
                flushed,
            )
        )
        finished = [self.accumulators[statement] for statement in self.reduced_from[nest]]
        self.scope.body += [Flush(accumulator) for accumulator in flushed if accumulator not in finished]

        for statement in self.reduced_from[nest]:
            self.scope.defined.add(self.accumulators[statement])
            self.scope.body.append(Let(self.accumulators[statement]))
            self._write(statement, self.accumulators[statement])

    def _open(self, nest: Nest, outcomes: dict[Node, Node]) -> None:
        lane = nest.index if nest.lanes else self.scope.lane
        index = strip_of(nest.index)[0] if nest.by_strips else nest.index
        self.scopes.append(_Scope([index], lane, outcomes, self._read_by(statements_in([nest]))))

    def _range(self, index: Index, extent: Node) -> tuple[Node, Node]:
        """The first value that the index has here, and the number of them."""
        first, count = strip_of(index)
        return (
            (first, count) if any(first in scope.indices for scope in self.scopes) else (integer(0), extent)
        )

    def _interior(self, nest: Nest, stretch: Stretch) -> Interior:
        self._define([stretch.applies, stretch.begin, stretch.end])
        self._open(nest, stretch.outcomes)
        self._items(nest.body)
        return Interior(nest.index, stretch.applies, stretch.begin, stretch.end, self._close())

    def _over_elements(self, statements: Sequence[tuple[Array, Statement]]) -> None:
        """Runs each statement over the axes of a buffer that no enclosing loop has fixed."""
        bound = {index for scope in self.scopes for index in scope.indices}
        by_loops: dict[tuple[Index, ...], list[Nest | Statement]] = defaultdict(list)
        for array, statement in statements:
            indices = (array.indices[axis] for axis in self.layout(array).strides)
            by_loops[tuple(index for index in indices if index not in bound)].append(statement)
        for loops, items in by_loops.items():
            for index in loops:
                items = [
                    Nest(index, 0, items, lanes=self.scope.lane is None and index is loops[0] is not BATCH)
                ]
            self._items(items)

    def _staged_in(self, nest: Nest) -> list[tuple[Statement, Array]]:
        return [
            (each, stage.recent.layout.array) for each, stage in self.stages.items() if stage.loop is nest
        ]

    def _empty_stages(self, nest: Nest, end: Node) -> None:
        if staged := self._staged_in(nest):
            self.scopes.append(_Scope((), None))
            moves = [(r, replace(each, value=load(r, r.indices), guard=TRUE)) for each, r in staged]
            self._over_elements([*moves, *((recent, _clearing(recent, "add")) for _, recent in staged)])
            body = self._close()
            self._emit(Loop(nest.index, integer(0), end, "flush", nest in self.kernel.blocks, body))

    def _contract(self, statement: Statement) -> Contract:
        assert statement.product and statement.combine
        ranges = {index: self._range(index, index.extent) for index in statement.product}

        def matrix(array: Array, subscripts: Sequence[Node], *indices: Index) -> Matrix:
            place, _ = self.layout(array).locate(subscripts, None)
            corner = {index: first for index, (first, _) in ranges.items()}
            place = place.with_operands([substitute(place.offset, corner), TRUE])
            return Matrix(place, *(self.layout(array).step_along(subscripts, index) for index in indices))

        (row, column, depth), (left, right) = statement.product, statement.factors
        return Contract(
            matrix(statement.target, statement.subscripts, row, column),
            matrix(left.array, left.subscripts, row, depth),
            matrix(right.array, right.subscripts, depth, column),
            statement.product,
            tuple(count for _, count in ranges.values()),
            statement.combine,
            self.buffers[statement.target].combine is None,
            statement.value,
            statement.factors,
        )

    def _statement(self, statement: Statement) -> None:
        if statement in self.enforcers.values() and self._assure(statement):
            return
        value = self._lower(statement.value)
        if statement.combine and statement.guard is not TRUE:
            empty = identity(statement.combine, value.kind)
            value = simplified(_call("select", value, self._lower(statement.guard), value, empty), {})
            if value is empty and self.scope.outcomes:
                return
        if isinstance(statement.target, Alarm):
            if value is not FALSE:
                self._emit(Report(statement.target.number, value, self.scope.lane))
        elif statement in self.accumulators:
            self._emit(Accumulate(self.accumulators[statement], value))
        elif statement in self.stages:
            place, _ = self._place(self.stages[statement].recent.layout.array, statement.subscripts)
            self._emit(Write("update", place, (value,), "add"))
        else:
            self._write(statement, value)

    def _assure(self, check: Statement) -> bool:
        """Gives up on a failed check, as far out as it can be tested. False outside any loop."""
        scope = self._scope_of(check.value)
        if scope is self.scopes[0] or not check.value.free <= {
            index for each in self.scopes for index in each.indices
        }:
            return False
        if check not in scope.assured:
            scope.assured.add(check)
            failure = self._lower(check.value)
            self._define([failure])
            scope.body.append(Report(check.target.detail[2], failure, scope.lane, gives_up=True))
        return True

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
        place, column = self._place(array, statement.subscripts)
        if place.form != ("gathered_row" if combine else "row") or place.array in self.scope.read:
            self._emit_write(statement, self._place(array, statement.subscripts, rows=False)[0], [value])
            return
        columns = self.scope.rows[place]
        if combine and column in columns:
            value = _call(COMBINERS[combine], value, columns[column][1], value)
        columns[column] = (statement, value)

    def _emit_write(self, statement: Statement, place: Place, values: Sequence[Node]) -> None:
        buffer = self.buffers.get(statement.target)
        if not (combine := statement.combine if buffer and buffer.combine else None):
            self._emit(Write("store", place, tuple(values)))
            return
        if self.scope.lane and place.form == "uniform":
            values = [_call("across", value, value, self.scope.lane, setting=combine) for value in values]
        may_collide = statement.is_scatter or place.is_gathered
        self._emit(Write("scatter" if may_collide else "update", place, tuple(values), combine))

    def _place(self, array: Array, subscripts: Sequence[Node], *, rows: bool = True) -> tuple[Place, int]:
        place, column = self.layout(array).locate(subscripts, self.scope.lane, rows=rows)
        offset, valid, *indices = map(self._lower, place.operands)
        checked = [
            p for p in conjuncts(place.valid) if p in self.enforcers and self._assure(self.enforcers[p])
        ]
        if checked:
            others = self._lower(all_of(part for part in conjuncts(place.valid) if part not in checked))
            valid = all_of([others, _call("assured", TRUE, self._lower(all_of(checked)))])
        # What ignores the lane moves out of its loop, and out of the reach of what is known there.
        if self.scope.lane in place.free:
            valid = decided(valid, self.scope.outcomes)
        return place.with_operands([offset, valid, *indices]), column

    def _lower(self, root: Node) -> Node:
        lowered = self.scope.lowered
        for node in walk([root], lambda node: node not in lowered):
            if isinstance(node, Load):
                lowered[node] = self._load(node)
            else:
                lowered[node] = node.with_operands(lowered[operand] for operand in node.operands)
                outcomes = self.scope.outcomes if self.scope.lane in node.free else {}
                lowered[node] = simplified(lowered[node], outcomes)
                if is_call(lowered[node], "and"):
                    lowered[node] = with_range_tests(lowered[node])
            if node in self.names:
                self.names.setdefault(lowered[node], self.names[node])
        return lowered[root]

    def _load(self, node: Load) -> Node:
        for scope in self.scopes:
            if node in scope.written:
                return scope.written[node]
        if node.array in self.buffers and self.buffers[node.array].absorbed:
            return identity("add", node.kind)
        if self.scope.lane and (runs := as_runs(node, self.scope.lane)) is not node:
            return self._lower(runs)
        place, column = self._place(node.array, node.subscripts)
        stored = integer(0) if node.kind == "bool" and node.array in self.buffers else node
        value = _call("load" if place.width == 1 else "load_row", stored, place)
        if place.valid is FALSE and not (isinstance(node.array, Argument) and node.array.default):
            return identity("add", node.kind)
        if place.width > 1:
            value = _call("column", stored, value, setting=column)
        if stored is not node:
            value = _call("less", node, integer(0), value)
        if isinstance(node.array, Argument) and node.array.default is not None:
            value = _call("or_default", node, value, node.array.default)
        return value

    def _scope_of(self, node: Node) -> _Scope:
        return next((s for s in reversed(self.scopes) if not node.free.isdisjoint(s.indices)), self.scopes[0])

    def _define(self, roots: Sequence[Node]) -> None:
        def is_new(node: Node) -> bool:
            return not isinstance(node, Index | Constant | Parameter) and all(
                node not in s.defined for s in self.scopes
            )

        for node in walk(roots, is_new):
            scope = self._scope_of(node)
            if not isinstance(node, Place | Geometry):
                scope.defined.add(node)
                scope.body.append(Let(node))

    def _emit(self, instruction: Instruction) -> None:
        self._define(uses(instruction))
        fenced = self.scope.lane is None and self._needs_barriers(instruction)
        if fenced and self.scope.body[-1:] != [Barrier()]:
            self.scope.body.append(Barrier())
        self.scope.body += [instruction, Barrier()] if fenced else [instruction]

    def _needs_barriers(self, instruction: Instruction) -> bool:
        """Other lanes may still be reading what this overwrites, and will read what it writes."""
        if isinstance(instruction, Contract):
            return True
        if isinstance(instruction, Loop) and instruction.mode != "lanes":
            return False
        writes = (each for each in all_instructions([instruction]) if isinstance(each, Write))
        return any(write.place.array in self.read for write in writes)
