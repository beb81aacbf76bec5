"""Reverse mode across ops for NumPy and CuPy arrays, which have no autograd of their own."""

import threading
from collections.abc import Callable, Collection, Iterable, Sequence
from copy import deepcopy
from typing import Any, NamedTuple, Self

from .derivatives import Derivatives, no_gradient, operand_positions
from .launcher import Launcher
from .op import Tensor
from .recording import OPEN_TAPES, Linear, is_recorded, linear
from .tape_arrays import Recorded, is_array, is_float, is_unchanged, library_of, snapshot, value_of
from .tape_gradients import Gradients, Refusal, add, overlap_checks

__all__ = ["Gradients", "Pull", "Tape"]

# `pull(arguments, cotangents, wanted)` gives a gradient or None per argument; `wanted` has the positions that
# matter. It works on recorded arrays as on plain ones, so an outer tape can record it.
Pull = Callable[[Sequence[Any], Sequence[Any], Collection[int]], Sequence[Any]]


class _Node(NamedTuple):
    arguments: Sequence[Any]
    results: Sequence[Any]
    pull: Pull
    allocates: bool  # whether each gradient has memory of its own


class Tape:
    """Records the ops that this thread calls inside its `with` block. Nested tapes give higher orders."""

    def __init__(self) -> None:
        self._nodes: list[_Node] = []
        self._outer: tuple[Tape, ...] | None = None
        self._is_open = threading.Event()  # results refer to this, so that they keep no tape alive
        self._inputs: dict[int, Recorded] = {}  # by the identity of the caller's array

    def __enter__(self) -> Self:
        if self._outer is not None:
            raise RuntimeError("a tape records only once: make a new `Tape()` for each block")
        self._outer = OPEN_TAPES.get()
        OPEN_TAPES.set((*self._outer, self))
        self._is_open.set()
        return self

    def __exit__(self, *exception: object) -> None:
        OPEN_TAPES.set(tuple([tape for tape in OPEN_TAPES.get() if tape is not self]))
        self._is_open.clear()

    def backward(
        self,
        result: Tensor,
        upstream: Tensor | None = None,
        *,
        into: Gradients | None = None,
        wrt: Iterable[Tensor] | None = None,
    ) -> Gradients:
        """The gradients of the arrays that `result` came from, or of those in `wrt`. It ends the recording.

        A result with several elements needs its own gradient, `upstream`. Both may be lists, for the sum
        of several results' gradients. `into` is added to and returned.
        """
        self.__exit__()
        made = {id(each) for node in self._nodes for each in node.results if each is not None}
        results, upstreams = (
            (result, upstream) if isinstance(result, list | tuple) else ([result], [upstream])
        )
        if not made.issuperset(map(id, results)):
            raise ValueError("Tape.backward: the result must come from an op inside this tape's block")
        if any(tape not in (self._outer or ()) for tape in OPEN_TAPES.get()):
            raise RuntimeError(
                "Tape.backward: an open tape has missed this one's ops: nest their blocks, or close it first"
            )
        arguments = (each for node in self._nodes for each in node.arguments if is_float(each))
        leaves = {id(each): each for each in arguments if id(each) not in made}
        wanted = set(leaves)
        if wrt is not None:
            chosen = {id(each): each for each in ([wrt] if is_array(wrt) or is_recorded(wrt) else wrt)}
            wanted = {key for key, leaf in leaves.items() if id(leaf.owner) in chosen}

        gradients: dict[int, Any] = {}
        for each, seed in zip(
            results, [None] * len(results) if upstreams is None else upstreams, strict=True
        ):
            gradients[id(each)] = add(gradients.get(id(each)), _seed(each, seed))
        borrowed = self._sweep(gradients, set(wanted))
        into = Gradients() if into is None else into
        checks = overlap_checks([leaf.owner for leaf in leaves.values()])
        for key in wanted & gradients.keys():
            owner = leaves[key].owner
            into.accumulate(owner, gradients.pop(key), key in borrowed, checks.get(id(owner)))
        return into

    def _sweep(self, gradients: dict[int, Any], wanted: set[int]) -> set[int]:
        """Turns the results' gradients, by identity, into the leaves'. Returns those that may be aliases."""
        for node in self._nodes:
            if not wanted.isdisjoint(map(id, node.arguments)):
                wanted.update(id(each) for each in node.results if is_float(each))
        borrowed = set()
        for node in reversed(self._nodes):
            cotangents = [gradients.pop(id(each), None) for each in node.results]
            positions = [position for position, each in enumerate(node.arguments) if id(each) in wanted]
            if not positions or all(each is None for each in cotangents):
                continue
            if refusal := next((each for each in cotangents if isinstance(each, Refusal)), None):
                pulled: Sequence[Any] = [refusal] * len(node.arguments)
            else:
                arguments = node.arguments if OPEN_TAPES.get() else list(map(value_of, node.arguments))
                pulled = node.pull(arguments, cotangents, positions)
            for position in (position for position in positions if pulled[position] is not None):
                key = id(node.arguments[position])
                if key not in gradients and not node.allocates:
                    borrowed.add(key)
                gradients[key] = add(gradients.get(key), pulled[position])
            del cotangents, pulled
        return borrowed

    # Ops call the methods below on the innermost tape, which records for all the open ones.

    def record_pass(
        self, launcher: Launcher, arrays: Sequence[Any], attributes: Any, wrt: Any, out: Any
    ) -> tuple[Any, ...]:
        if out is not None:
            raise TypeError(f"{launcher}: `out` cannot be used with a tape, which would not see the change")
        attributes = [
            deepcopy(each) if isinstance(each, list) or is_array(each) else each for each in attributes
        ]

        def pull(arguments: Sequence[Any], cotangents: Sequence[Any], wanted: Collection[int]) -> list[Any]:
            operands = operand_positions(launcher)
            derivatives = Derivatives(launcher, arguments, attributes)
            gradients = derivatives.gradients(cotangents, [each for each in wanted if each in operands])
            for position in set(wanted).difference(operands):
                gradients[position] = Refusal(str(no_gradient(launcher, position)))
            return gradients

        return self.record(lambda values: launcher(tuple(values), attributes, wrt, None), pull, arrays, True)

    def record_linear(self, function: Linear, adjoint: Linear, arrays: Sequence[Any]) -> tuple[Any, ...]:
        def pull(arguments: Sequence[Any], cotangents: Sequence[Any], wanted: Collection[int]) -> list[Any]:
            def forth(tangents: Sequence[Any]) -> Sequence[Any]:
                return function(_or_zeros(tangents, arguments))

            return list(linear(adjoint, forth, _or_zeros(cotangents, results)))

        results = self.record(function, pull, arrays)
        return results

    def record(
        self, function: Linear, pull: Pull, arrays: Sequence[Any], allocates: bool = False
    ) -> tuple[Any, ...]:
        tapes = OPEN_TAPES.get()
        arguments = list(map(tapes[0]._argument, arrays))
        suspension = OPEN_TAPES.set(())
        try:
            values = function(list(map(value_of, arguments)))
        finally:
            OPEN_TAPES.reset(suspension)
        flags = [tape._is_open for tape in tapes]
        results = tuple([None if value is None else Recorded(value, flags) for value in values])
        for tape in tapes:
            tape._nodes.append(_Node(arguments, results, pull, allocates))
        return results

    def _argument(self, array: Any) -> Any:
        """What the tape keeps of an argument, which the caller may change before the backward pass."""
        if not is_array(array):
            return deepcopy(array) if isinstance(array, list | tuple) else array
        if (known := self._inputs.get(id(array))) is None:
            known = self._inputs[id(array)] = Recorded(snapshot(array), [], array)
        elif not is_unchanged(array, value_of(known)):
            raise ValueError(
                f"an array of shape {array.shape} was changed in place between two ops of a tape, so it has "
                "no one gradient: pass a copy"
            )
        return known


def _seed(result: Any, upstream: Any) -> Any:
    library = library_of(result)
    if upstream is None:
        if result.size != 1:
            raise ValueError(
                f"Tape.backward: the result has shape {result.shape}, so pass its gradient as `upstream`"
            )
        return library.ones(result.shape, result.dtype)
    if not (is_recorded(upstream) and OPEN_TAPES.get()):
        upstream = library.asarray(upstream, result.dtype)
    if upstream.shape != result.shape:
        raise ValueError(
            f"Tape.backward: `upstream` must have shape {result.shape}, but has {upstream.shape}"
        )
    return upstream


def _or_zeros(vector: Sequence[Any], likes: Sequence[Any]) -> list[Any]:
    return [
        library_of(like).zeros(like.shape, like.dtype) if each is None and like is not None else each
        for each, like in zip(vector, likes, strict=True)
    ]
