"""Lowers expressions: turns their loads, and the writes of their results, into accesses at places."""

from collections.abc import Callable, Sequence

from ..ir.algebra import identity, real
from ..ir.logic import FALSE, TRUE, all_of, conjuncts
from ..ir.nodes import Argument, Array, Call, Combine, Load, Node, is_call, walk
from .arithmetic import with_range_tests
from .assumptions import enforced_by
from .interiors import as_runs, decided, simplified
from .loops import Report, Write
from .places import Layout, Place
from .scopes import Scopes
from .statements import COMBINERS, Statement
from .storage import Buffer


def _call(name: str, like: Node, *operands: Node, setting: object = None) -> Node:
    return Call.make(like.kind, (name, setting), operands)


class Accesses:
    """`layout` gives the layout of any array. `checks` are those of the whole pass. Adds to `names`."""

    def __init__(
        self,
        scopes: Scopes,
        buffers: dict[Array, Buffer],
        layout: Callable[[Array], Layout],
        checks: Sequence[Statement],
        names: dict[Node, str],
    ) -> None:
        self.scopes, self.buffers, self.layout, self.names = scopes, buffers, layout, names
        self.enforcers = {part: check for check in reversed(checks) for part in enforced_by(check.value)}

    def lower(self, root: Node) -> Node:
        scope = self.scopes.current
        for node in walk([root], lambda node: node not in scope.lowered):
            if isinstance(node, Load):
                new = self._load(node)
            else:
                new = node.with_operands(scope.lowered[operand] for operand in node.operands)
                new = simplified(new, scope.outcomes if scope.lane in node.free else {})
            scope.lowered[node] = with_range_tests(new) if is_call(new, "and") else new
            if node in self.names:
                self.names.setdefault(scope.lowered[node], self.names[node])
        return scope.lowered[root]

    def term(self, statement: Statement) -> Node:
        """The statement's value, or its reduction's identity where the guard fails."""
        value = self.lower(statement.value)
        if statement.combine is None or statement.guard is TRUE:
            return value
        empty = identity(statement.combine, value.kind)
        return simplified(_call("select", value, self.lower(statement.guard), value, empty), {})

    def place(self, array: Array, subscripts: Sequence[Node], *, rows: bool = True) -> tuple[Place, int]:
        scope = self.scopes.current
        place, column = self.layout(array).locate(subscripts, scope.lane, rows=rows)
        if (window := scope.windows.get(array)) and window.holds(subscripts):
            place, column = window.locate(subscripts, place, self.layout(array)), 0
        offset, valid, *indices = map(self.lower, place.operands)
        parts = conjuncts(place.valid)
        if checked := [
            part for part in parts if part in self.enforcers and self.assure(self.enforcers[part])
        ]:
            others = self.lower(all_of(part for part in parts if part not in checked))
            valid = all_of([others, _call("assured", TRUE, self.lower(all_of(checked)))])
        # What ignores the lane moves out of its loop, and out of the reach of what is known there.
        if scope.lane in place.free:
            valid = decided(valid, scope.outcomes)
        return place.with_operands([offset, valid, *indices]), column

    def assure(self, check: Statement) -> bool:
        """Gives up on a step in which the check fails, if it is one that allows that and a loop is open."""
        scope = self.scopes.of(check.value)
        is_known = check.value.free.issubset(self.scopes.indices) and scope is not self.scopes[0]
        if not is_known or check not in self.enforcers.values():
            return False
        if check not in scope.assured:
            scope.assured.add(check)
            failure = self.lower(check.value)
            self.scopes.define([failure])
            scope.body.append(Report(check.target.detail[2], failure, scope.lane, gives_up=True))
        return True

    def write(self, statement: Statement, value: Node) -> None:
        scope, array, combine = self.scopes.current, statement.target, self._combine(statement)
        if not combine and not isinstance(array, Argument):
            scope.written[Load.make(array.kind, None, (array, *statement.subscripts))] = value
            if array not in self.buffers:
                self.names.setdefault(value, array.name)
                return
        if array.kind == "bool":
            value = _call("select", real(0), value, real(1), real(0))
        place, column = self.place(array, statement.subscripts)
        if place.form != ("gathered_row" if combine else "row") or place.array in scope.read:
            self._write_alone(statement, value)
            return
        columns = scope.rows[place]
        if combine and column in columns:
            value = _call(COMBINERS[combine], value, columns[column][1], value)
        columns[column] = (statement, value)

    def write_rows(self) -> None:
        for place, columns in self.scopes.current.rows.items():
            if len(columns) == place.width:
                self._emit_write(columns[0][0], place, [columns[column][1] for column in sorted(columns)])
            else:
                for statement, value in columns.values():
                    self._write_alone(statement, value)

    def _combine(self, statement: Statement) -> Combine | None:
        buffer = self.buffers.get(statement.target)
        return statement.combine if buffer and buffer.combine else None

    def _write_alone(self, statement: Statement, value: Node) -> None:
        self._emit_write(
            statement, self.place(statement.target, statement.subscripts, rows=False)[0], [value]
        )

    def _emit_write(self, statement: Statement, place: Place, values: Sequence[Node]) -> None:
        combine, lane = self._combine(statement), self.scopes.current.lane
        if combine is None:
            self.scopes.emit(Write("store", place, tuple(values)))
            return
        if lane and place.form == "uniform":
            values = [_call("across", value, value, lane, setting=combine) for value in values]
        may_collide = statement.is_scatter or place.form not in ("uniform", "run")
        self.scopes.emit(Write("scatter" if may_collide else "update", place, tuple(values), combine))

    def _load(self, node: Load) -> Node:
        for scope in self.scopes:
            if node in scope.written:
                return scope.written[node]
        buffer, lane = self.buffers.get(node.array), self.scopes.current.lane
        if lane and (runs := as_runs(node, lane)) is not node:
            return self.lower(runs)
        default = node.array.default if isinstance(node.array, Argument) else None
        place, column = self.place(node.array, node.subscripts)
        if (buffer and buffer.absorbed) or (place.valid is FALSE and default is None):
            return identity("add", node.kind)
        stored = real(0) if node.kind == "bool" and buffer else node
        value = _call("load" if place.width == 1 else "load_row", stored, place)
        if place.width > 1:
            value = _call("column", stored, value, setting=column)
        if stored is not node:
            value = _call("less", node, real(0), value)
        return value if default is None else _call("or_default", node, value, default)
