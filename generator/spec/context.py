"""What surrounds an expression: the op that is being built, and the calls that led to it."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from ..errors import Location, SpecError
from ..ir.nodes import Index, Node
from ..ir.program import Quoted
from .checks import Demand
from .helpers import Helper
from .unrolling import LONGEST_UNROLLED

if TYPE_CHECKING:
    from .files import Definition
    from .inlining import Instance
    from .op_calls import OpCall


@dataclass
class Shared:
    """What all the expressions of one op have in common, with those of the ops that it calls.

    `arguments` are the axes of its arrays. `kind_errors` wait until every recurrence's kind is known, since
    a wider kind may clear them. `requires` and `demands` are the conditions and checks that calls add.
    A `broken` name is unknown or has a mistake, so nothing that uses it is evaluated.
    """

    arguments: Sequence[tuple[Index, ...]] = ()
    names: dict[Node, str] = field(default_factory=dict)
    kind_errors: list[SpecError] = field(default_factory=list)
    requires: dict[Node, Quoted] = field(default_factory=dict)
    demands: list[Demand] = field(default_factory=list)
    helper_results: dict[tuple[Helper, tuple[Node, ...]], Node] = field(default_factory=dict)
    op_calls: dict[Hashable, OpCall] = field(default_factory=dict)
    instances: dict[Hashable, Instance] = field(default_factory=dict)
    broken: set[str] = field(default_factory=set)
    operations: int = 0
    calls: int = 0
    longest_unrolled: int = LONGEST_UNROLLED

    def attempt(self) -> Callable[[], None]:
        """Begins work that may be thrown away, and returns what does that."""
        names, errors, demands = len(self.names), len(self.kind_errors), len(self.demands)
        operations, calls = self.operations, self.calls

        def discard() -> None:
            for node in list(self.names)[names:]:
                del self.names[node]
            del self.kind_errors[errors:], self.demands[demands:]
            self.helper_results, self.op_calls, self.instances = {}, {}, {}
            self.operations, self.calls = operations, calls

        return discard


@dataclass(frozen=True)
class Caller:
    """How a formula came to be read. `chain` runs from the op being built to the formula's own.

    A callee depends on these `indices` of its caller, which knows it by this `name`. `location` is that of
    the outermost call, and is None unless the formula is a callee's. Unrolling reads it about `copies` times.
    """

    chain: tuple[Definition, ...] = ()
    indices: frozenset[Index] = frozenset()
    name: str = ""
    location: Location | None = None
    copies: int = 1
