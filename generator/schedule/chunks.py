"""Splits linear recurrences along time, so that the chunks of one long scan can run side by side.

With t = c·L + s, the end of chunk c is linear in its entry: end = local + gain · entry. Every chunk runs once
from an entry of zero, which gives `local`, and once without its inputs from each unit entry, which gives
`gain`. A short scan over the chunks then finds all the entries, and every chunk runs from its own.
"""

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from functools import reduce as fold

from ..ir.algebra import add, call, equal, in_range, integer, less, multiply, real, select, subtract
from ..ir.binding import load, rebuild
from ..ir.linear import Linear
from ..ir.logic import all_of
from ..ir.nodes import Argument, Array, Index, Load, Node, State, in_order, is_call, walk
from .recurrences import Recurrence
from .statements import Alarm, Statement, Temporary, rewritten
from .sweeps import chunk_bits

# An array, and a distance in time at which its recurrence has made it already.
Tap = tuple[Array, int]
_MOST_TAPS, _MOST_RECURRENCES = 6, 8


def split_along_time(
    statements: Sequence[Statement], recurrences: Sequence[Recurrence], names: dict[Node, str]
) -> tuple[list[Statement], Index] | None:
    """The new statements and the index of the chunks, if every recurrence is linear in single elements."""
    if len({each.time for each in recurrences}) != 1 or len(recurrences) > _MOST_RECURRENCES:
        return None
    chunks = _Chunks(statements, recurrences[0].time, names)
    if any(each.bounds for each in statements) or not all(map(chunks.can_split, recurrences)):
        return None
    return chunks.split(recurrences), chunks.chunk


class _Chunks:
    def __init__(self, statements: Sequence[Statement], time: Index, names: dict[Node, str]) -> None:
        self.statements, self.time, self.names = statements, time, names
        self.length = call("shift_left", integer(1), chunk_bits(time.extent))
        count = call("floor_divide", subtract(add(time.extent, self.length), integer(1)), self.length)
        self.chunk, self.step = Index.unused(count), Index.unused(self.length)
        # The scan over the chunks has an index of its own, or it would make all their loops serial.
        self.scanned = Index.unused(count, [self.chunk])
        self.position = add(multiply(self.length, self.chunk), self.step)
        names |= {self.chunk: "chunk", self.scanned: "chunk", self.step: names.get(time, "t")}
        temporaries = (each for each in statements if not isinstance(each.target, Argument | Alarm))
        self.arrays = {e.target: self._array(e.target) for e in temporaries if e.axis_of(time) is not None}

    def _array(self, array: Array, suffix: str = "") -> Array:
        indices = in_order({*array.indices, self.chunk, self.step} - {self.time})
        if isinstance(array, State):
            return State.new(array.name + suffix, array.kind, indices)
        return Temporary.make_distinct(array.kind, (array.name + suffix, indices, *array.detail[2:]))

    def _distance(self, node: Load) -> int | None:
        subscript = Linear.of(node.subscripts[node.array.indices.index(self.time)])
        return int(subscript.constant) if subscript.terms == {self.time: 1} else None

    def _taps(self, recurrence: Recurrence) -> list[Tap]:
        reach = {each.target: 0 for each in recurrence.statements}
        for node in (node for each in self.statements for node in each.loads if node.array in reach):
            reach[node.array] = max(reach[node.array], -recurrence.direction * (self._distance(node) or 0))
        return [(array, -recurrence.direction * (n + 1)) for array in reach for n in range(reach[array])]

    def can_split(self, recurrence: Recurrence) -> bool:
        own = {each.target for each in recurrence.statements}
        return len(self._taps(recurrence)) <= _MOST_TAPS and all(
            each.space == recurrence.independent | {self.time}
            and each.combine is None
            and each.target.kind == "real"
            and _without_inputs(each.value, own) is not None
            for each in recurrence.statements
        )

    def split(self, recurrences: Sequence[Recurrence]) -> list[Statement]:
        entries: dict[Tap, Array] = {}
        for recurrence in recurrences:
            indices = in_order({*recurrence.independent, self.scanned})
            entries |= {
                tap: State.new(f"{tap[0].name}_entry", "real", indices) for tap in self._taps(recurrence)
            }

        def entry(tap: Tap, at: dict[Index, Node]) -> Node | None:
            array = entries.get(tap)
            return array and load(array, [at.get(index, self.chunk) for index in array.indices])

        made = self._moved(self.statements, self.arrays, entry)
        for recurrence in recurrences:
            made += self._entries(recurrence, entries, entry)
        return made

    def _entries(
        self,
        recurrence: Recurrence,
        entries: dict[Tap, Array],
        entry: Callable[[Tap, dict[Index, Node]], Node | None],
    ) -> list[Statement]:
        taps, own = self._taps(recurrence), {each.target for each in recurrence.statements}
        previous = subtract(self.scanned, integer(recurrence.direction))
        made: list[Statement] = []
        terms: dict[Tap, list[Node]] = {tap: [] for tap in taps}
        for unit in (None, *taps):
            arrays = self.arrays | {each: self._array(each, "_gain" if unit else "_local") for each in own}
            steps = [
                replace(each, value=_without_inputs(each.value, own) or real(0)) if unit else each
                for each in recurrence.statements
            ]
            start = {tap: real(tap == unit) for tap in taps}
            made += self._moved(steps, arrays, lambda tap, at, start=start: start.get(tap) or entry(tap, at))  # type: ignore[misc]
            for array, distance in taps:
                last = add(self.length, integer(distance)) if distance < 0 else integer(distance - 1)
                at = {self.chunk: previous, self.step: last}
                end = load(arrays[array], [at.get(index, index) for index in arrays[array].indices])
                if unit:
                    before = load(
                        entries[unit], [previous if i is self.scanned else i for i in entries[unit].indices]
                    )
                    # A gain may overflow where the scan itself, starting from zero, does not.
                    end = select(equal(before, real(0)), real(0), multiply(end, before))
                terms[array, distance].append(end)
        for tap, target in ((tap, entries[tap]) for tap in taps):
            made.append(Statement(target, target.indices, fold(add, terms[tap]), frozenset(target.indices)))
        return made

    def _moved(
        self,
        statements: Sequence[Statement],
        arrays: dict[Array, Array],
        entry: Callable[[Tap, dict[Index, Node]], Node | None],
    ) -> list[Statement]:
        def read(node: Load, subscripts: Sequence[Node]) -> Node:
            array, distance = arrays[node.array], self._distance(node)
            at: dict[Index, Node] = dict(zip(node.array.indices, subscripts, strict=True))
            time = at.pop(self.time)

            def element(chunk: Node, step: Node) -> Node:
                return load(
                    array, [{**at, self.chunk: chunk, self.step: step}[each] for each in array.indices]
                )

            if distance == 0:
                return element(self.chunk, self.step)
            if distance and entry((node.array, distance), at):
                step = add(self.step, integer(distance))
                value = element(self.chunk, step)
                for reach in range(1, abs(distance) + 1):
                    tap = -reach if distance < 0 else reach
                    beyond = integer(tap) if distance < 0 else add(self.length, integer(tap - 1))
                    value = select(equal(step, beyond), entry((node.array, tap), at) or real(0), value)
            else:
                value = element(call("floor_divide", time, self.length), call("modulo", time, self.length))
            return select(in_range(time, self.time.extent), value, integer(0))

        def rule(node: Node, operands: list[Node]) -> Node:
            if isinstance(node, Load) and node.array in arrays:
                return read(node, operands[1:])
            return self.position if node is self.time else rebuild(node, operands)

        def finished(each: Statement) -> Statement:
            if self.time not in each.space:
                return each
            each = replace(each, space=each.space - {self.time} | {self.chunk, self.step})
            inside = less(self.position, self.time.extent)
            if isinstance(each.target, Alarm):
                return replace(each, value=all_of([each.value, inside]))
            if each.combine:
                each = replace(each, guard=all_of([each.guard, inside]))
            if each.target not in arrays:
                return each
            at, target = dict(zip(each.target.indices, each.subscripts, strict=True)), arrays[each.target]
            return replace(each, target=target, subscripts=tuple(at.get(i, i) for i in target.indices))

        return [finished(each) for each in rewritten(statements, rule, self.names)]


def _without_inputs(value: Node, own: Collection[Array]) -> Node | None:
    """The terms of the value that hold a load of the arrays, if each holds just one, as a factor."""
    linear: dict[Node, Node] = {}
    for node in walk([value]):
        carried = [operand in linear for operand in node.operands]
        if isinstance(node, Load) and node.array in own and not any(carried):
            linear[node] = node
        elif any(carried):
            terms = [linear.get(each, real(0)) for each in node.operands]
            if any(is_call(node, name) for name in ("add", "subtract", "negate")):
                linear[node] = rebuild(node, terms)
            elif is_call(node, "select") and not carried[0]:
                linear[node] = rebuild(node, [node.operands[0], *terms[1:]])
            elif (is_call(node, "multiply") and not all(carried)) or (
                is_call(node, "divide") and not carried[1]
            ):
                linear[node] = rebuild(node, [linear.get(each, each) for each in node.operands])
            else:
                return None
    return linear.get(value, real(0))
