"""Finds the recurrences of a pass, and the index that each steps along."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product

from ..ir.nodes import Argument, Index, in_order
from .dependence import cycles, find_dependences
from .statements import Statement


@dataclass(frozen=True)
class Recurrence:
    """No step reads across its `independent` indices. `is_nested` if each step is a recurrence itself."""

    statements: list[Statement]
    time: Index
    direction: int
    independent: frozenset[Index]
    is_nested: bool

    @property
    def indices(self) -> frozenset[Index]:
        return frozenset().union(*(statement.space for statement in self.statements))


def find_recurrences(statements: Sequence[Statement], ranks: dict[Index, int]) -> list[Recurrence]:
    """Leaves out a cycle that steps along no index, which fusion refuses."""
    found = []
    dependences = find_dependences(statements)
    for unit in cycles(dependences):
        cyclic = [each for statement in unit for each in dependences[statement] if each.producer in unit]
        shared = frozenset.intersection(*(statement.space for statement in unit)) if cyclic else ()
        distances = {index: {each.distance(index) for each in cyclic} for index in shared}
        independent = frozenset(index for index in shared if distances[index] == {0})
        for time in sorted(shared, key=ranks.__getitem__):
            directions = {-1 if distance > 0 else 1 for distance in distances[time] if distance}
            if None not in distances[time] and len(directions) == 1:
                within = find_dependences(unit, [time])
                is_nested = len(cycles(within)) < len(unit) or any(
                    each.producer is statement for statement in unit for each in within[statement]
                )
                found.append(Recurrence(unit, time, directions.pop(), independent, is_nested))
                break
    return found


def axis_pairs(statements: Sequence[Statement], ranks: dict[Index, int]) -> Iterator[tuple[Index, Index]]:
    """Slower and faster indices. A step goes through its states once, and through other axes for each."""
    recurrences = find_recurrences(statements, ranks)
    in_steps = frozenset().union(*(recurrence.indices for recurrence in recurrences))
    for recurrence in recurrences:
        others = [each for each in ranks if ranks[each] > ranks[recurrence.time] and each not in in_steps]
        yield from product(in_order(recurrence.indices), others)


def loop_pairs(
    statements: Sequence[Statement], ranks: dict[Index, int], *, most_tasks: bool
) -> Iterator[tuple[Index, Index]]:
    """Outer and inner indices. What a recurrence is independent along goes outside its time.

    Its states are then few, and its tasks many. An index stays inside if the steps read rows along it or sum
    over it. For `most_tasks` the first of those goes outside too, unless a step needs all of it at once.
    """
    for recurrence in sorted(find_recurrences(statements, ranks), key=lambda each: -len(each.indices)):
        time = recurrence.time
        later = {index for index in ranks if ranks[index] > ranks[time]}
        rows = sorted(recurrence.independent & later & _row_indices(statements, time), key=ranks.__getitem__)
        hoists = most_tasks and rows and _is_separable(statements, time, rows[0])
        outside = recurrence.independent.difference(rows[1:] if hoists else rows)
        yield from ((outer, time) for outer in in_order(outside))
        yield from ((time, inner) for inner in in_order((recurrence.indices | later) - outside))


def _is_separable(statements: Sequence[Statement], time: Index, index: Index) -> bool:
    """Whether each value of the index can run through all the steps alone."""
    dependences = find_dependences(statements)
    return all(
        each.distance(index) == 0 if index in each.producer.space else each.distance(time) is not None
        for reader in statements
        for each in dependences[reader]
        if {time, index} <= reader.space and time in each.producer.space
    ) and not any(
        each.distance(index) is None and index in each.producer.target.indices
        for reader in statements
        for each in dependences[reader]
        if time in reader.space and time in each.producer.space
    )


def _row_indices(statements: Sequence[Statement], time: Index) -> set[Index]:
    accesses = [
        [each.free for each in subscripts if each.free]
        for statement in statements
        for array, subscripts in statement.accesses
        if isinstance(array, Argument) and any(time in each.free for each in subscripts)
    ]
    widest = max((len(frozenset().union(*axes)) for axes in accesses), default=0)
    fastest = (axes[-1] for axes in accesses if len(frozenset().union(*axes)) == widest)
    summed = (
        each.space.difference(each.target.indices)
        for each in statements
        if each.combine and each.axis_of(time) is not None
    )
    return set().union(*fastest, *summed)
