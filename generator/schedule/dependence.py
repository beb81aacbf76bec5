"""Which statements read which, and at what distance along an index."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from ..ir.linear import Linear
from ..ir.nodes import Index, Load
from .statements import Statement


@dataclass(frozen=True)
class Dependence:
    producer: Statement
    load: Load

    def distance(self, index: Index) -> int | None:
        """How many steps ahead of the producer the load reads, if that is a constant."""
        axis = self.producer.axis_of(index)
        if axis is None:
            return None
        subscript = Linear.of(self.load.subscripts[axis])
        return int(subscript.constant) if subscript.terms == {index: 1} else None


Dependences = dict[Statement, list[Dependence]]


def find_dependences(statements: Sequence[Statement], enclosing: Sequence[Index] = ()) -> Dependences:
    """Leaves out reads of other steps of the enclosing loops, which those loops satisfy.

    A sweep reads its own replay of an array, which reads the original's checkpoints.
    """
    originals = {each.target: each for each in statements if not (each.sweep and each.sweep.is_replay)}
    replays = {
        (each.target, each.sweep[:2]): each for each in statements if each.sweep and each.sweep.is_replay
    }
    found: Dependences = {}
    for statement in statements:
        sweep, target = statement.sweep, statement.target
        every = [
            Dependence(producer, load)
            for load in statement.loads
            if (producer := (sweep and replays.get((load.array, sweep[:2]))) or originals.get(load.array))
        ]
        if sweep and sweep.is_replay and target in originals:
            every.append(
                Dependence(originals[target], Load.make(target.kind, None, (target, *target.indices)))
            )
        found[statement] = [each for each in every if all(each.distance(index) == 0 for index in enclosing)]
    return found


def cycles(dependences: Mapping[Statement, list[Dependence]]) -> list[list[Statement]]:
    """The strongly connected components, each after those that it reads (Tarjan's algorithm)."""
    components: list[list[Statement]] = []
    unfinished: list[Statement] = []
    lowest: dict[Statement, float] = {}
    for root in dependences:
        stack: list[tuple[Statement, int, Iterator[Dependence]]] = []
        following = None if root in lowest else root
        while following or stack:
            if following:
                lowest[following] = len(unfinished)
                stack.append((following, len(unfinished), iter(dependences[following])))
                unfinished.append(following)
            statement, position, remaining = stack[-1]
            following = next((each.producer for each in remaining if each.producer not in lowest), None)
            if following is None:
                stack.pop()
                lowest[statement] = min(
                    [position, *(lowest[each.producer] for each in dependences[statement])]
                )
                if lowest[statement] == position:
                    components.append(unfinished[position:])
                    lowest.update(dict.fromkeys(unfinished[position:], float("inf")))
                    del unfinished[position:]
    return components
