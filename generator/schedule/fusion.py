"""Puts statements into shared loops, one level at a time.

Statements share a loop when its index is the next that each needs, and each reads only what the
others wrote at the same step. A cycle of reads is a recurrence, and its loop runs in order.

A matrix product needs many values of its indices at once. So the loop that holds one goes a strip at a time,
and the other statements have loops over that strip.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from functools import reduce as fold

from ..errors import UnsupportedError
from ..ir.algebra import call, integer
from ..ir.binding import rewrite
from ..ir.cost import is_large
from ..ir.logic import TRUE
from ..ir.nodes import BATCH, Array, Index, Node
from .dependence import Dependences, cycles, find_dependences
from .order import Ranks
from .statements import Copy, Statement, Sweep, Temporary, roots_of

# A strip's temporaries stay in the cache. A stripe is wide enough to be read at the speed of a stream.
_STRIP_LENGTH, _STRIPE_LENGTH = integer(64), integer(512)


@dataclass(frozen=True)
class Header:
    """`direction` is 1, -1, or 0 for any order. `is_apart` keeps statements from those with inner loops.

    `sweep` numbers a sweep or, within its chunk, a replay. The loop is needed only where `condition` holds.
    """

    index: Index
    direction: int
    is_apart: bool = False
    sweep: int | None = None
    condition: Node = TRUE


@dataclass(eq=False)
class Nest:
    index: Index
    direction: int
    body: list[Nest | Statement]
    lanes: bool = False
    strip: Node | None = None  # the length of the strips that it steps by, if it does
    condition: Node = TRUE

    @property
    def by_strips(self) -> bool:
        return self.strip is not None

    @property
    def extent(self) -> Node:
        """A ragged loop goes as far as any of its statements needs."""
        bounds = (each.bounds[self.index] for each in statements_in(self.body) if self.index in each.bounds)
        return fold(partial(call, "maximum"), dict.fromkeys(bounds) or [self.index.extent])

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
    """`arguments` holds the arguments' indices, to tell which temporaries are too large to store.

    Along a `spread` index, statements without inner loops get loops of their own, which can have lanes.
    With `stripes` the batch goes by wide strips, inside which its loops are the innermost.
    """

    ranks: Ranks
    arguments: Sequence[tuple[Index, ...]]
    spread: Collection[Index] = ()
    stripes: bool = False

    def nest(
        self,
        statements: Sequence[Statement],
        enclosing: tuple[Index, ...] = (),
        strips: tuple[Index, ...] = (),
    ) -> list[Nest | Statement]:
        level = _Level(self, statements, enclosing, strips)
        items: list[Nest | Statement] = [*level.take_loopless()]
        while level.pending:
            header, members = level.take_loop()
            index, direction = header.index, header.direction
            if length := level.strip_length(header, members):
                body = self.nest(members, enclosing, (*strips, index))
            else:
                body = self.nest(members, (*enclosing, index), strips)
            items.append(Nest(index, direction, body, strip=length, condition=header.condition))
            if header.sweep is None and (repeated := level.too_large_to_keep(members)):
                level = _Level(self, _with_copies(list(level.pending), repeated), enclosing, strips)
            items += level.take_loopless()
        return items


class _Level:
    """The statements of one loop body that have no place yet."""

    def __init__(
        self,
        fusion: Fusion,
        statements: Sequence[Statement],
        enclosing: tuple[Index, ...],
        strips: tuple[Index, ...],
    ) -> None:
        self.fusion, self.enclosing, self.strips = fusion, enclosing, strips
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
        shared = frozenset.intersection(*map(self._loops_needed, unit))
        last = BATCH if self.fusion.stripes and BATCH in self.strips else None
        sweep, ranks = unit[0].sweep, self.fusion.ranks
        # Time goes outside the loops over other strips, as a product in its step needs those whole.
        unstripped = shared.difference(self.strips)
        if sweep and sweep.index in shared and all(ranks[each] >= ranks[sweep.index] for each in unstripped):
            return self._sweep_header(sweep, is_map=not cyclic and len(shared) == 1 and not unit[0].product)
        condition = sweep.condition if sweep and sweep.index in self.enclosing else TRUE
        for index in sorted(shared, key=lambda index: (index is last, ranks[index])):
            distances = [each.distance(index) for each in cyclic]
            directions = {-1 if distance > 0 else 1 for distance in distances if distance}
            if None not in distances and len(directions) < 2:
                is_apart = (
                    index in self.fusion.spread
                    and len(self._loops_needed(unit[0])) == 1
                    and not self._is_unbounded(index)
                )
                is_apart = is_apart and not cyclic and not unit[0].product
                return Header(index, sum(directions), is_apart, condition=condition)
        if cyclic:
            name = next(each.target.name for each in unit if not isinstance(each.target, Temporary))
            raise UnsupportedError(
                f"the recurrence `{name}` must step along one index, always back or always forward,"
                " by a number of steps known at build time"
            )
        return None

    def _sweep_header(self, sweep: Sweep, is_map: bool) -> Header:
        if sweep.index not in self.strips:
            return Header(sweep.index, sweep.direction, sweep=sweep.number)
        is_apart = is_map and sweep.index in self.fusion.spread
        return Header(sweep.index, 0 if is_apart else sweep.step_direction, is_apart, sweep.phase)

    def _loops_needed(self, statement: Statement) -> frozenset[Index]:
        needed = statement.space.difference(self.enclosing)
        if statement.product:
            first = min(statement.product.indices, key=self.fusion.ranks.__getitem__)
            return needed.difference(statement.product.indices).union(
                [first] if first not in self.strips else []
            )
        return needed

    def _is_unbounded(self, index: Index) -> bool:
        """Whether it is the pass's long axis, along which nothing should be stored."""
        return index not in self.strips and all(each is BATCH for each in (*self.enclosing, *self.strips))

    def strip_length(self, header: Header, members: list[Statement]) -> Node | None:
        index = header.index
        if index in self.strips:
            return None
        if self.fusion.stripes and index is BATCH:
            return _STRIPE_LENGTH
        sweeps = [each.sweep for each in members if each.sweep and header.sweep is not None]
        if bits := next((sweep.chunk_bits for sweep in sweeps if sweep.is_replay), None):
            return call("shift_left", integer(1), bits)
        if any(each.product and index in each.product.indices for each in members):
            return _STRIP_LENGTH
        is_mixed = len({len(self._loops_needed(each)) == 1 for each in members}) == 2
        is_spread = index in self.fusion.spread and self._is_unbounded(index) and not header.direction
        return _STRIP_LENGTH if (is_spread and is_mixed) or (sweeps and index in self.fusion.spread) else None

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
        """Inner indices go first: such loops are short, and often what a longer one waits for.

        Sweeps wait until they can go whole, since they would have to store what passes between their parts.
        """
        swept = Counter(header for each, header in self.pending.items() if each.sweep)
        headers = dict.fromkeys(header for header in self.pending.values() if header)

        def urgency(header: Header) -> tuple[bool, bool, bool, int, int]:
            is_cut = (
                header in swept and sum(bool(each.sweep) for each in self._joinable(header)) < swept[header]
            )
            rank = self.fusion.ranks[header.index]
            return (
                is_cut and not header.is_apart,
                header in swept,
                bool(header.direction),
                -rank,
                header.sweep or 0,
            )

        for header in sorted(headers, key=urgency):
            members = self._joinable(header)
            if header.sweep is None:
                members = self._without_early_work(self._needed_now(members))
            if members:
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
        distances = (
            each.distance(header.index) for each in self.dependences[reader] if each.producer is producer
        )
        if (
            producer.sweep
            and producer.sweep.is_replay
            and header.sweep is not None
            and header.index not in self.strips
        ):
            return True  # beyond its chunk it has checkpoints
        return all(each == 0 or (each and each * header.direction < 0) for each in distances)

    def _later_readers_can_join(self, statement: Statement) -> bool:
        later = [reader for reader in self.readers[statement] if reader in self.pending]
        return bool(later) and all(self._can_join(reader, statement) for reader in later)

    def _needed_now(self, members: list[Statement]) -> list[Statement]:
        """If the loop must run again anyway, leaves all it can to that run, which then shares more work."""
        later = [each for each in self.pending if members and self.headers[each] == self.headers[members[0]]]
        needed = set(later).difference(members)
        pending = list(needed)
        while pending:
            statement = pending.pop()
            linked = [each.producer for each in self.dependences[statement] if each.producer in self.pending]
            if statement not in members:
                linked = [each for each in linked if not self._can_join(statement, each)]
            elif not self._is_large(statement):
                linked += [each for each in self.readers[statement] if each in members]
            pending += [each for each in linked if each not in needed]
            needed.update(linked)
        return [each for each in members if each in needed] or members

    def _without_early_work(self, members: list[Statement]) -> list[Statement]:
        """Leaves a statement for its readers' loop, where its result need not be stored.

        It is stored after all if it can share an inner loop with a statement that stays.
        """
        kept = dict.fromkeys(members)
        for statement in reversed(members):
            if kept.keys().isdisjoint(self.readers[statement]) and self._later_readers_can_join(statement):
                del kept[statement]
        shared = {each.space for each in kept if len(self._loops_needed(each)) > 1}
        for statement in reversed(members):
            shares = statement.space in shared and statement.combine and not self._is_large(statement)
            if shares or not kept.keys().isdisjoint(self.readers[statement]):
                kept[statement] = None
        return [each for each in members if each in kept]

    def _is_large(self, statement: Statement) -> bool:
        stored = set(statement.target.indices).difference(self.enclosing, self.strips)
        header = self.headers[statement]
        if isinstance(statement.target, Copy) and header and self._is_unbounded(header.index):
            return True
        return isinstance(statement.target, Temporary) and is_large(stored, self.fusion.arguments)

    def too_large_to_keep(self, members: list[Statement]) -> list[Statement]:
        """The members that later loops should compute again."""
        repeated: list[Statement] = []
        for statement in reversed(members):
            if self._is_large(statement):
                readers = [
                    each for each in self.readers[statement] if each in self.pending or each in repeated
                ]
                if readers and all(self._can_join(reader, statement) for reader in readers):
                    repeated.append(statement)
        return repeated[::-1]


def _with_copies(pending: list[Statement], repeated: list[Statement]) -> list[Statement]:
    copies: dict[Node, Array] = {
        each.target: each.target.make_distinct(each.target.kind, each.target.detail) for each in repeated
    }
    statements = [*(replace(each, target=copies[each.target]) for each in repeated), *pending]
    new = rewrite(
        roots_of(statements), lambda node, operands: copies.get(node) or node.with_operands(operands)
    )
    return [statement.mapped(new.__getitem__) for statement in statements]
