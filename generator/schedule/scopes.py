"""The loops that are open while a kernel is lowered. Each value goes in the outermost one that it can."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from ..ir.algebra import integer
from ..ir.nodes import Array, Constant, Index, Node, Parameter, walk
from .loops import Barrier, Contract, Instruction, Let, Loop, Write, all_instructions, uses
from .places import Geometry, Place, strip_of
from .statements import Statement
from .windows import Window


@dataclass
class Scope:
    indices: Sequence[Index]
    lane: Index | None = None
    outcomes: dict[Node, Node] = field(default_factory=dict)  # of the tests that are known here
    read: Collection[Array] = ()
    windows: Mapping[Array, Window] = field(default_factory=dict)
    body: list[Instruction] = field(default_factory=list)
    defined: set[Node] = field(default_factory=set)
    lowered: dict[Node, Node] = field(default_factory=dict)  # which depends on the lane and the outcomes
    written: dict[Node, Node] = field(default_factory=dict)
    assured: set[Statement] = field(default_factory=set)
    # Writes that wait for the other columns of their row.
    rows: dict[Place, dict[int, tuple[Statement, Node]]] = field(default_factory=lambda: defaultdict(dict))


class Scopes(list[Scope]):
    """Outermost first. The first is the kernel's own, and what it reads is all that the kernel does."""

    @property
    def current(self) -> Scope:
        return self[-1]

    @property
    def indices(self) -> list[Index]:
        return [index for scope in self for index in scope.indices]

    def of(self, node: Node) -> Scope:
        return next((scope for scope in reversed(self) if not node.free.isdisjoint(scope.indices)), self[0])

    def range_of(self, index: Index, extent: Node) -> tuple[Node, Node]:
        """The first value that the index has here, and the number of them."""
        first, count = strip_of(index)
        return (first, count) if first in self.indices else (integer(0), extent)

    def define(self, roots: Sequence[Node]) -> None:
        def is_new(node: Node) -> bool:
            is_leaf = isinstance(node, Index | Constant | Parameter)
            return not is_leaf and all(node not in scope.defined for scope in self)

        for node in walk(roots, is_new):
            if not isinstance(node, Place | Geometry):
                scope = self.of(node)
                scope.defined.add(node)
                scope.body.append(Let(node))

    def emit(self, instruction: Instruction) -> None:
        self.define(uses(instruction))
        body = self.current.body
        fenced = self.current.lane is None and self._needs_barriers(instruction)
        if fenced and body[-1:] != [Barrier()]:
            body.append(Barrier())
        body += [instruction, Barrier()] if fenced else [instruction]

    def _needs_barriers(self, instruction: Instruction) -> bool:
        """Other lanes may still be reading what this overwrites, and will read what it writes."""
        if isinstance(instruction, Loop) and instruction.mode != "lanes":
            return False
        writes = (each for each in all_instructions([instruction]) if isinstance(each, Write))
        return isinstance(instruction, Contract) or any(each.place.array in self[0].read for each in writes)
