"""Puts statements into shared loops, one level at a time.

Statements share a loop when its index is the next that each needs, and each reads only what the
others wrote at the same step. A cycle of reads is a recurrence, and its loop runs in order.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from ..errors import UnsupportedError
from ..ir.cost import is_large
from ..ir.nodes import Index, Node
from .dependence import Dependences, cycles, find_dependences
from .order import Ranks
from .statements import Statement, Temporary, rewritten

# An index, and the direction in which its loop must run: 1, -1, or 0 for any order.
Header = tuple[Index, int]


@dataclass(eq=False)
class Nest:
    index: Index
    direction: int
    body: list[Nest | Statement]
    lanes: bool = False

    @property
    def children(self) -> list[Nest]:
        return [item for item in self.body if isinstance(item, Nest)]


def placed(
    items: Iterable[Nest | Statement], path: tuple[Nest, ...] = ()
) -> Iterator[tuple[Statement, tuple[Nest, ...]]]:
    """Each statement, with the loops around it."""
    for item in items:
        if isinstance(item, Nest):
            yield from placed(item.body, (*path, item))
        else:
            yield item, path


def statements_in(items: Iterable[Nest | Statement]) -> list[Statement]:
    return [statement for statement, _ in placed(items)]


@dataclass(frozen=True)
class Fusion:
    """`arguments` holds the arguments' indices, to tell which temporaries are too large to store."""

    ranks: Ranks
    arguments: Sequence[tuple[Index, ...]]

    def nest(
        self, statements: Sequence[Statement], enclosing: tuple[Index, ...] = ()
    ) -> list[Nest | Statement]:
        level = _Level(self, statements, enclosing)
        items: list[Nest | Statement] = [*level.take_loopless()]
        while level.pending:
            (index, direction), members = level.take_loop()
            items.append(Nest(index, direction, self.nest(members, (*enclosing, index))))
            if repeated := level.too_large_to_keep(members):
                level = _Level(self, _with_copies(list(level.pending), repeated), enclosing)
            items += level.take_loopless()
        return items


class _Level:
    """The statements of one loop body that have no place yet."""

    def __init__(self, fusion: Fusion, statements: Sequence[Statement], enclosing: tuple[Index, ...]) -> None:
        self.fusion, self.enclosing = fusion, enclosing
        self.dependences: Dependences = find_dependences(statements, enclosing)
        self.units = cycles(self.dependences)
        self.pending = {statement: self._header(unit) for unit in self.units for statement in unit}
        self.headers = dict(self.pending)
        self.readers: dict[Statement, list[Statement]] = defaultdict(list)
        for reader, dependences in self.dependences.items():
            for dependence in dependences:
                self.readers[dependence.producer].append(reader)

    def _header(self, unit: list[Statement]) -> Header | None:
        cyclic = [each for statement in unit for each in self.dependences[statement] if each.producer in unit]
        shared = frozenset.intersection(*(statement.space for statement in unit)).difference(self.enclosing)
        for index in sorted(shared, key=self.fusion.ranks.__getitem__):
            distances = [each.distance(index) for each in cyclic]
            directions = {-1 if distance > 0 else 1 for distance in distances if distance}
            if None not in distances and len(directions) < 2:
                return index, sum(directions)
        if cyclic:
            name = next(each.target.name for each in unit if not isinstance(each.target, Temporary))
            raise UnsupportedError(
                f"the recurrence `{name}` must step along one index, always back or always forward,"
                " by a number of steps known at build time"
            )
        return None

    def _waits_for(self, unit: list[Statement]) -> list[Statement]:
        producers = (each.producer for statement in unit for each in self.dependences[statement])
        return [producer for producer in producers if producer in self.pending and producer not in unit]

    def _take(self, statements: list[Statement]) -> list[Statement]:
        for statement in statements:
            del self.pending[statement]
        return statements

    def _open_units(self, header: Header | None) -> Iterator[list[Statement]]:
        return (unit for unit in self.units if unit[0] in self.pending and self.headers[unit[0]] == header)

    def take_loopless(self) -> list[Statement]:
        return [
            each for unit in self._open_units(None) if not self._waits_for(unit) for each in self._take(unit)
        ]

    def take_loop(self) -> tuple[Header, list[Statement]]:
        """Inner indices go first: such loops are short, and often what a longer one waits for."""
        headers = dict.fromkeys(header for header in self.pending.values() if header)
        for header in sorted(headers, key=lambda header: -self.fusion.ranks[header[0]]):
            if members := self._without_early_work(self._joinable(header)):
                return header, self._take(members)
        raise AssertionError("the first statement of a topological order is always ready")

    def _joinable(self, header: Header) -> list[Statement]:
        members: dict[Statement, None] = {}
        for unit in self._open_units(header):
            if all(p in members and all(self._can_join(s, p) for s in unit) for p in self._waits_for(unit)):
                members.update(dict.fromkeys(unit))
        return list(members)

    def _can_join(self, reader: Statement, producer: Statement) -> bool:
        header = self.headers[producer]
        if header is None or self.headers[reader] != header:
            return False
        return all(
            each.distance(header[0]) == 0 for each in self.dependences[reader] if each.producer is producer
        )

    def _later_readers_can_join(self, statement: Statement) -> bool:
        later = [reader for reader in self.readers[statement] if reader in self.pending]
        return bool(later) and all(self._can_join(reader, statement) for reader in later)

    def _without_early_work(self, members: list[Statement]) -> list[Statement]:
        """Leaves a statement for its readers' loop, where its result need not be stored."""
        kept = dict.fromkeys(members)
        for statement in reversed(members):
            if kept.keys().isdisjoint(self.readers[statement]) and self._later_readers_can_join(statement):
                del kept[statement]
        return list(kept)

    def too_large_to_keep(self, members: list[Statement]) -> list[Statement]:
        """The members that later loops should compute again."""
        repeated: list[Statement] = []
        for statement in reversed(members):
            stored = set(statement.target.indices).difference(self.enclosing)
            if isinstance(statement.target, Temporary) and is_large(stored, self.fusion.arguments):
                readers = [
                    each for each in self.readers[statement] if each in self.pending or each in repeated
                ]
                if readers and all(self._can_join(reader, statement) for reader in readers):
                    repeated.append(statement)
        return repeated[::-1]


def _with_copies(pending: list[Statement], repeated: list[Statement]) -> list[Statement]:
    copies: dict[Node, Temporary] = {
        each.target: Temporary.make_distinct(each.target.kind, each.target.detail) for each in repeated
    }
    statements = [*(replace(each, target=copies[each.target]) for each in repeated), *pending]
    return rewritten(statements, lambda node, operands: copies.get(node) or node.with_operands(operands))
