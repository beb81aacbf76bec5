"""Puts all that happens along a recurrence's time into a few sweeps, which go forwards and back in turn.

A sweep that needs the states of an earlier one replays them a chunk at a time, from checkpoints that the
earlier one leaves. Only states that are no larger than the arguments are stored whole instead.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from math import prod

from ..ir.algebra import call, integer, less_equal, select
from ..ir.binding import rewrite
from ..ir.logic import TRUE
from ..ir.nodes import Argument, Array, Constant, Index, Node, walk
from .dependence import Dependence, cycles, find_dependences
from .order import Ranks
from .recurrences import Recurrence, find_recurrences
from .snapshots import along_time, at_few_steps
from .statements import Alarm, Statement, Sweep, Temporary, materialise, reached_from, roots_of

# A chunk has 2**bits steps, which is near the square root of their number, and at least several reaches.
_CHUNK_BITS = ((2**11, 4), (2**14, 6), (2**18, 8), (2**22, 10))
_MOST_BITS, _BITS_PAST_REACH = 13, 2


def plan_sweeps(
    statements: Sequence[Statement], ranks: Ranks, arguments: Sequence[Argument], facts: Collection[Node]
) -> list[Statement]:
    """`facts` are conditions that hold at every call."""
    for recurrence in find_recurrences(statements, ranks):
        if recurrence.statements[0].sweep is None:
            time = recurrence.time
            outer = frozenset(index for index in recurrence.statements[0].space if ranks[index] < ranks[time])
            statements = along_time(statements, time, outer, facts)
            timeline = _Timeline(statements, time, outer, ranks)
            if timeline.along.issuperset(timeline.same_cycle(recurrence)):
                return plan_sweeps(timeline.planned(recurrence.direction, arguments), ranks, arguments, facts)
    return list(statements)


def materialise_in_sweeps(
    statements: Sequence[Statement], nodes: Mapping[Node, type[Temporary]], names: dict[Node, str]
) -> list[Statement]:
    """Like `materialise`, but a value that changes with time is stored for one sweep only."""
    times = {each.sweep.index for each in statements if each.sweep}
    groups: dict[object, list[Statement]] = defaultdict(list)
    for each in statements:
        groups[each.sweep and (each.sweep.index, each.sweep.number)].append(each)
    result = []
    for group in groups.values():
        time = group[0].sweep and group[0].sweep.index
        own = {node: kind for node, kind in nodes.items() if time in node.free}
        stored = materialise(group, own, names)
        for position in reversed(range(len(stored) - len(group))):
            added = stored[position]
            readers = [each for each in stored if any(load.array is added.target for load in each.loads)]
            first = min((each.sweep for each in readers if each.sweep), key=lambda sweep: sweep.phase)
            stored[position] = replace(added, sweep=first._replace(condition=TRUE))
        result += stored
    in_sweeps = set(walk(roots_of(each for each in result if each.sweep)))
    lasting = {
        node: kind for node, kind in nodes.items() if node.free.isdisjoint(times) or node not in in_sweeps
    }
    return materialise(result, lasting, names)


@dataclass
class _Timeline:
    """The statements that run `along` one time, inside the loops of `outer` and no others."""

    statements: Sequence[Statement]
    time: Index
    outer: frozenset[Index]
    ranks: Ranks

    def __post_init__(self) -> None:
        self.dependences = find_dependences(self.statements)
        self.units = cycles(self.dependences)
        self.along = {each for unit in self.units if all(map(self._is_along, unit)) for each in unit}
        self.directions = {
            statement: each.direction
            for each in find_recurrences(self.statements, self.ranks)
            for statement in each.statements
            if each.time is self.time and statement in self.along
        }

    def same_cycle(self, recurrence: Recurrence) -> list[Statement]:
        target = recurrence.statements[0].target
        return next(unit for unit in self.units if any(each.target is target for each in unit))

    def _is_along(self, statement: Statement) -> bool:
        time, rank = self.time, self.ranks[self.time]
        if statement.sweep or time not in statement.space or isinstance(statement.target, Alarm):
            return False
        tiled = statement.product.indices if statement.product else ()
        if time in tiled and not self.outer.isdisjoint(tiled):
            return False
        return self.outer == {index for index in statement.space if self.ranks[index] < rank}

    def _distance(self, dependence: Dependence) -> int | None:
        """None if the reader needs the producer's whole sweep."""
        is_same_task = all(dependence.distance(index) == 0 for index in self.outer)
        return dependence.distance(self.time) if is_same_task and dependence.producer in self.along else None

    def planned(self, direction: int, arguments: Sequence[Argument]) -> list[Statement]:
        options = [(self._numbers(first), first) for first in (direction, -direction)]
        numbers, first = min(options, key=lambda option: self._replay_cost(option[0], arguments))
        crossing = self._crossing(numbers)
        is_replayed = not _fit_beside([each.target for each in crossing], arguments)
        distances = (self._distance(each) for reader in self.along for each in self.dependences[reader])
        reach = max((abs(distance or 0) for distance in distances), default=0)
        bits = chunk_bits(self.time.extent, reach) if is_replayed else None

        def in_sweep(statement: Statement, number: int) -> Statement:
            condition = at_few_steps(statement, self.time, self.outer)
            sweep = Sweep(self.time, number, first * (-1) ** number, numbers[statement], bits, condition)
            return replace(statement, sweep=sweep)

        planned = [each for each in self.statements if each not in self.along]
        for number, own in self._sweeps(numbers).items():
            replayed = self._replayed(own, arguments) if is_replayed else []
            members = [in_sweep(each, number) for each in (*replayed, *own)]
            checkpointed = {
                each.producer
                for reader in (*replayed, *own)
                for each in self.dependences[reader]
                if self._distance(each)
            }
            planned += _with_own_arrays(members, [e.target for e in replayed if e not in checkpointed])
        ends = [each.target for each in planned if isinstance(each.target, Argument | Alarm)]
        needed = reached_from(ends, planned)
        return [each for each in planned if each.target in needed]

    def _numbers(self, first: int) -> dict[Statement, int]:
        """Each statement's sweep, or the first that may read it if it has none. Even sweeps go by `first`.

        Recurrences run as early as they can and the rest as late, which leaves least to replay.
        """

        def must_finish(reader: Statement, dependence: Dependence, number: int) -> bool:
            distance = self._distance(dependence) if reader in self.along else None
            return dependence.producer in self.along and (
                distance is None or distance * first * (-1) ** number > 0
            )

        numbers: dict[Statement, int] = {}
        for unit in self.units:
            earlier = [(s, each) for s in unit for each in self.dependences[s] if each.producer not in unit]
            known = (numbers[e.producer] + must_finish(s, e, numbers[e.producer]) for s, e in earlier)
            number = max(known, default=0)
            number += self.directions.get(unit[0]) == -first * (-1) ** number
            numbers |= dict.fromkeys(unit, number)

        latest = self._horizons(numbers)
        for unit in reversed(self.units):
            if unit[0] not in self.directions:
                numbers |= dict.fromkeys(unit, min(latest[each] for each in unit))
            for reader, each in ((s, each) for s in unit for each in self.dependences[s]):
                bound = numbers[reader] - must_finish(reader, each, numbers[reader])
                latest[each.producer] = min(latest[each.producer], bound)
        return numbers

    def _horizons(self, earliest: Mapping[Statement, int]) -> dict[Statement, int]:
        """For each statement, the last sweep that needs all the states that it reads anyway."""
        needed = dict(earliest)
        steps = {
            s: [e.producer for e in self.dependences[s] if self._distance(e) is not None] for s in self.along
        }
        for unit in reversed(self.units):
            until = max(needed[each] for each in unit)
            for producer in (producer for each in unit for producer in steps.get(each, ())):
                needed[producer] = max(needed[producer], until)
        last = max(earliest[each] for each in self.along)
        horizons = {each: last + (each not in self.along) for each in self.statements}
        for each in (each for unit in self.units for each in unit if each in self.along):
            known = [needed[each]] if each in self.directions else map(horizons.__getitem__, steps[each])
            horizons[each] = max(earliest[each], min(known, default=last))
        return horizons

    def _sweeps(self, numbers: Mapping[Statement, int]) -> dict[int, list[Statement]]:
        along = [each for each in self.statements if each in self.along]
        return {
            n: [each for each in along if numbers[each] == n]
            for n in sorted({numbers[each] for each in along})
        }

    def _replay_cost(
        self, numbers: Mapping[Statement, int], arguments: Sequence[Argument]
    ) -> tuple[int, int]:
        sweeps = self._sweeps(numbers).values()
        return len(sweeps), sum(len(self._replayed(own, arguments)) for own in sweeps)

    def _crossing(self, numbers: Mapping[Statement, int]) -> set[Statement]:
        """Those whose steps a later sweep reads."""
        return {
            each.producer
            for reader in self.along
            for each in self.dependences[reader]
            if self._distance(each) is not None and numbers[each.producer] < numbers[reader]
        }

    def _replayed(self, own: Sequence[Statement], arguments: Sequence[Argument]) -> list[Statement]:
        """What a sweep computes again: all that it needs of earlier ones, but for what is far smaller."""
        widest = max(len(each.target.indices) for each in self.along)
        found, pending = set(own), list(own)
        while pending:
            for each in self.dependences[pending.pop()]:
                array = each.producer.target
                is_small = len(array.indices) < widest and _fit_beside([array], arguments)
                if each.producer not in found and self._distance(each) is not None and not is_small:
                    found.add(each.producer)
                    pending.append(each.producer)
        return [each for each in self.statements if each in found and each not in own]


def _with_own_arrays(statements: Sequence[Statement], arrays: Sequence[Array]) -> list[Statement]:
    """Gives each of the arrays a double, which only these statements write and read."""
    doubles: dict[Node, Array] = {each: each.make_distinct(each.kind, each.detail) for each in arrays}
    new = rewrite(
        roots_of(statements), lambda node, operands: doubles.get(node) or node.with_operands(operands)
    )
    return [
        replace(each.mapped(new.__getitem__), target=doubles.get(each.target, each.target))
        for each in statements
    ]


def _fit_beside(arrays: Sequence[Array], arguments: Sequence[Argument]) -> bool:
    """Whether they are together no larger than the arguments that have all their axes, at any sizes."""

    def shape(array: Array) -> tuple[Counter[Node], int]:
        extents = [index.extent for index in array.indices]
        fixed = prod(extent.detail for extent in extents if isinstance(extent, Constant))
        return Counter(extent for extent in extents if not isinstance(extent, Constant)), fixed

    needs = list(map(shape, arrays))
    room = [shape(argument) for argument in arguments if argument.default is None]
    return all(
        sum(count for other, count in needs if axes <= other) <= sum(c for other, c in room if axes <= other)
        for axes, _ in needs
    )


def chunk_bits(steps: Node, reach: int = 1) -> Node:
    bits: Node = integer(_MOST_BITS)
    for most, fewer in reversed(_CHUNK_BITS):
        bits = select(less_equal(steps, integer(most)), integer(fewer), bits)
    least = (reach - 1).bit_length() + _BITS_PAST_REACH
    return bits if least <= _CHUNK_BITS[0][1] else call("maximum", bits, integer(least))
