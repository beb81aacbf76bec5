"""From a kernel's nest of statements to its loops of instructions."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace

from ..ir.algebra import add, call, identity, integer, multiply, product, select, subtract
from ..ir.binding import load, substitute
from ..ir.logic import FALSE, TRUE
from ..ir.nodes import BATCH, Array, Combine, Index, Node
from .accesses import Accesses
from .fusion import Nest, placed, statements_in
from .interiors import Stretch, find_stretches
from .loops import (
    Accumulate,
    Accumulator,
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
    Open,
    Prefetch,
    Report,
    Write,
    WriteBack,
)
from .mapping import KernelNest
from .places import Layout, strip_of
from .prefetching import rows_ahead
from .pressure import order_for_registers
from .scopes import Scope, Scopes
from .staging import Stage
from .statements import Alarm, Statement
from .storage import Buffer, reduced_in_registers
from .windows import WINDOW_STEPS, Window, find_windows


def _clearing(array: Array, combine: Combine | None = "add") -> Statement:
    return Statement(array, array.indices, identity(combine or "add", array.kind), frozenset())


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
        self.kernel, self.buffers, self.stages, self.unbuffered_layout = kernel, buffers, stages, layout
        self.accumulators: dict[Statement, Accumulator] = {}
        self.reduced_from: dict[Nest, list[Statement]] = defaultdict(list)
        self.cleared_before: dict[Nest, list[Statement]] = defaultdict(list)
        self.has_batch_lanes = any(
            n.lanes and n.index is BATCH for _, path in placed(kernel.body) for n in path
        )
        read = self._read_in(kernel.body)
        for statement, path in placed(kernel.body):
            if count := reduced_in_registers(statement, path, kernel.blocks):
                self.reduced_from[path[-count]].append(statement)
            if (buffer := buffers.get(statement.target)) and buffer.is_cleared_by_kernel:
                read.add(buffer.layout.array)
                first = next(nest for nest in path if statement.axis_of(nest.index) is None)
                self.cleared_before[first].append(statement)
        self.scopes = Scopes([Scope((), read=read)])
        self.accesses = Accesses(self.scopes, buffers, self.layout, checks, names)

    def run(self) -> Kernel:
        blocks, statements = tuple(nest.index for nest in self.kernel.blocks), statements_in(self.kernel.body)
        targets = [array for each in statements for array in (each.target, self._bundle(each.target))]
        targets += [self.stages[each].recent.layout.array for each in statements if each in self.stages]
        if blocks:
            self.scopes.append(Scope(blocks[:-1]))
        self._items(self.kernel.blocks[-1:] or self.kernel.body)
        body = self._close()
        return Kernel(blocks, self._close() if blocks else [], body, tuple(dict.fromkeys(targets)))

    def layout(self, array: Array) -> Layout:
        return self.buffers[array].layout if array in self.buffers else self.unbuffered_layout(array)

    def _bundle(self, array: Array) -> Array:
        return self.buffers[array].layout.array if array in self.buffers else array

    def _read_in(self, items: Sequence[Nest | Statement]) -> set[Array]:
        return {self._bundle(each.array) for statement in statements_in(items) for each in statement.loads}

    def _open(self, nest: Nest, outcomes: dict[Node, Node]) -> None:
        lane = nest.index if nest.lanes else self.scopes.current.lane
        index = strip_of(nest.index)[0] if nest.by_strips else nest.index
        self.scopes.append(Scope([index], lane, outcomes, self._read_in([nest]), self.scopes.current.windows))

    def _close(self) -> list[Instruction]:
        self.accesses.write_rows()
        return order_for_registers(self.scopes.pop().body)

    def _items(self, items: Sequence[Nest | Statement]) -> None:
        for item in items:
            if isinstance(item, Nest):
                self._nest(item)
            elif item.product:
                self.scopes.emit(self._contract(item))
            elif isinstance(item.target, Alarm):
                self._check(item, item.target.number)
            else:
                self._statement(item)

    def _nest(self, nest: Nest) -> None:
        clearings = [_clearing(each.target, each.combine) for each in self.cleared_before[nest]]
        clearings += [_clearing(recent) for _, recent in self._staged_in(nest)]
        self._over_elements([(clearing.target, clearing) for clearing in clearings])
        scope, reductions = self.scopes.current, self.reduced_from[nest]
        for statement in reductions:
            (path,) = (path for each, path in placed([nest]) if each is statement)
            across = next((inner.index for inner in path if inner.lanes), None)
            detail = (statement.target, statement.combine, across, scope.lane is not None)
            self.accumulators[statement] = Accumulator.make(
                statement.target.kind, detail, self.scopes.indices
            )
            scope.body.append(Declare(self.accumulators[statement]))

        loop = self._loop(nest)
        self.scopes.emit(loop)
        finished = [self.accumulators[statement] for statement in reductions]
        scope.body += [Flush(accumulator) for accumulator in loop.flushed if accumulator not in finished]
        for statement, accumulator in zip(reductions, finished, strict=True):
            scope.defined.add(accumulator)
            scope.body.append(Let(accumulator))
            self.accesses.write(statement, accumulator)

    def _loop(self, nest: Nest) -> Loop:
        tiled, around, extent = nest in self.kernel.blocks, self.scopes.indices, nest.extent
        begin, count = self.scopes.range_of(nest.index, extent)
        lane = self.scopes.current.lane
        if lane not in nest.condition.free:
            count = select(nest.condition, count, integer(0))
        end = integer(0) if tiled else add(begin, self.accesses.lower(count))
        is_walk = lane and not nest.by_strips and not nest.index.is_ragged
        if lane and is_walk and (windows := find_windows(nest, lane, around, self.layout)):
            return self._through_windows(nest, begin, end, windows)
        stretches = find_stretches(nest, around, self.layout) if nest.lanes else []
        interiors = [self._interior(nest, each if count is extent else each.until(end)) for each in stretches]
        return self._steps(nest, begin, end, interiors)

    def _through_windows(self, nest: Nest, begin: Node, end: Node, windows: dict[Array, Window]) -> Loop:
        outer, (first, count) = self.scopes.current, strip_of(nest.index, level=1)
        assert outer.lane
        self.scopes.append(Scope([first], outer.lane, outer.outcomes, (), {**outer.windows, **windows}))
        opened = [
            self._window(each, outer.lane, first, count, nest.direction or 1) for each in windows.values()
        ]
        for each in opened:
            self.scopes.emit(each)
        steps = self._steps(nest, first, add(first, count))
        self.scopes.emit(steps)
        self.scopes.current.body += [
            *map(Flush, steps.flushed),
            *(WriteBack(w) for w in opened if w.is_result),
        ]
        mode: Mode = "reversed_strips" if nest.direction < 0 else "strips"
        return Loop(nest.index, begin, end, mode, False, self._close(), [], integer(WINDOW_STEPS), level=1)

    def _window(self, window: Window, lane: Index, first: Node, count: Node, direction: int) -> Open:
        layout, width = self.layout(window.array), integer(window.width)
        row, _ = layout.locate([integer(0) if each is lane else each for each in window.row], None)
        begin = call("maximum", subtract(first, integer(window.behind)), integer(0))
        end = call(
            "minimum", add(add(first, count), integer(window.ahead)), window.array.indices[window.axis].extent
        )
        return Open(
            row.with_operands([row.offset, TRUE]),
            layout.step_along(window.row, lane),
            lane,
            multiply(width, begin),
            multiply(width, end),
            window.columns,
            window.is_result,
            direction,
        )

    def _steps(self, nest: Nest, begin: Node, end: Node, interiors: Sequence[Interior] = ()) -> Loop:
        tiled, around = nest in self.kernel.blocks, self.scopes.indices
        self._open(nest, self.scopes.current.outcomes)
        if self.scopes.current.lane is None and not nest.by_strips:
            for place, length in rows_ahead(nest, around, self.layout).items():
                self.scopes.emit(
                    Prefetch(place.with_operands(map(self.accesses.lower, place.operands)), length)
                )
        self._items(nest.body)
        self._empty_stages(nest, begin, end)
        body = self._close()
        flushed = [each.accumulator for each in body if isinstance(each, Accumulate)]
        modes: tuple[Mode, Mode] = ("strips", "reversed_strips") if nest.by_strips else ("serial", "reversed")
        mode: Mode = "lanes" if nest.lanes else modes[nest.direction < 0]
        return Loop(nest.index, begin, end, mode, tiled, [*interiors, *body], flushed, nest.strip)

    def _interior(self, nest: Nest, stretch: Stretch) -> Interior:
        self.scopes.define([stretch.applies, stretch.begin, stretch.end])
        self._open(nest, stretch.outcomes)
        self._items(nest.body)
        return Interior(nest.index, stretch.applies, stretch.begin, stretch.end, self._close())

    def _over_elements(self, statements: Sequence[tuple[Array, Statement]]) -> None:
        """Runs each statement over the axes of a buffer that no enclosing loop has fixed."""
        by_loops: dict[tuple[Index, ...], list[Nest | Statement]] = defaultdict(list)
        for array, statement in statements:
            indices = (array.indices[axis] for axis in self.layout(array).strides)
            by_loops[tuple(index for index in indices if index not in self.scopes.indices)].append(statement)
        for loops, items in by_loops.items():
            lanes = self.scopes.current.lane is None
            for index in loops:
                items, lanes = (
                    [Nest(index, 0, items, lanes and (index is not BATCH or self.has_batch_lanes))],
                    False,
                )
            self._items(items)

    def _staged_in(self, nest: Nest) -> list[tuple[Statement, Array]]:
        return [
            (each, stage.recent.layout.array) for each, stage in self.stages.items() if stage.loop is nest
        ]

    def _empty_stages(self, nest: Nest, begin: Node, end: Node) -> None:
        if staged := self._staged_in(nest):
            self.scopes.append(Scope(()))
            moves = [(r, replace(each, value=load(r, r.indices), guard=TRUE)) for each, r in staged]
            self._over_elements([*moves, *((recent, _clearing(recent)) for _, recent in staged)])
            body = self._close()
            mode: Mode = "reversed_flush" if nest.direction < 0 else "flush"
            self.scopes.emit(Loop(nest.index, begin, end, mode, nest in self.kernel.blocks, body))

    def _contract(self, statement: Statement) -> Contract:
        assert statement.product and statement.combine
        ranges = {index: self.scopes.range_of(index, index.extent) for index in statement.product.indices}

        def matrix(array: Array, subscripts: Sequence[Node], *indices: Index) -> Matrix:
            place, _ = self.layout(array).locate(subscripts, None)
            corner = {index: first for index, (first, _) in ranges.items()}
            place = place.with_operands([substitute(place.offset, corner), TRUE])
            return Matrix(place, *(self.layout(array).step_along(subscripts, index) for index in indices))

        (rows, column, depths), (left, right) = statement.product, statement.factors
        return Contract(
            matrix(statement.target, statement.subscripts, rows[-1], column),
            matrix(left.array, left.subscripts, rows[-1], depths[-1]),
            matrix(right.array, right.subscripts, depths[-1], column),
            statement.product.indices,
            tuple(product(ranges[index][1] for index in group) for group in (rows, [column], depths)),
            statement.combine,
            self.buffers[statement.target].combine is None,
            statement.value,
            statement.factors,
        )

    def _check(self, check: Statement, number: int) -> None:
        if not self.accesses.assure(check) and (failure := self.accesses.lower(check.value)) is not FALSE:
            self.scopes.emit(Report(number, failure, self.scopes.current.lane))

    def _statement(self, statement: Statement) -> None:
        value = self.accesses.term(statement)
        adds_nothing = statement.combine and value is identity(statement.combine, value.kind)
        if statement in self.accumulators:
            if not (adds_nothing and self.scopes.current.outcomes):
                self.scopes.emit(Accumulate(self.accumulators[statement], value))
        elif statement in self.stages:
            place, _ = self.accesses.place(self.stages[statement].recent.layout.array, statement.subscripts)
            self.scopes.emit(Write("update", place, (value,), "add"))
        else:
            self.accesses.write(statement, value)
