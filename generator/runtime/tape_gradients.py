"""The gradients that a tape finds, by the identity of their arrays."""

import weakref
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

from .frameworks import framework_of
from .layout import Layout, share_memory
from .op import Tensor
from .recording import is_recorded
from .tape_arrays import is_array, library_of

Check = Callable[[], bool]


class Refusal(NamedTuple):
    """It takes the place of a gradient that would be incomplete. Only looking that up is an error."""

    reason: str


_OVERLAP = Refusal(
    "the tape has also seen another view of this array's memory, such as `w.T` or `w[0]`, whose gradient "
    "would be missing from it: make views with ops, such as `tensor.transpose`"
)


def add(total: Any, term: Any) -> Any:
    if total is None or isinstance(term, Refusal):
        return term
    return total if isinstance(total, Refusal) else total + term


class Gradients:
    """A gradient per array, with its shape and dtype. It is dropped when its array is."""

    def __init__(self) -> None:
        self._gradients: dict[int, Any] = {}
        self._overlap_checks: dict[int, list[Check]] = {}
        self._watches: dict[int, weakref.ref[Any]] = {}

    def ref_gradient(self, array: Tensor) -> Tensor:
        """Raises `KeyError` if the array has none."""
        if array not in self:
            raise KeyError(
                "this array has no gradient. Only those that were passed to a recorded op, and that the "
                "result depends on, have one: not a copy or view of them, and not a temporary"
            )
        return self._gradients[id(array)]

    __getitem__ = ref_gradient

    def mut_gradient(self, array: Tensor) -> Tensor:
        """The gradient, for changing in place. If there is none, it starts as zeros."""
        if array not in self:
            self.accumulate(array, library_of(array).zeros(array.shape, array.dtype))
        if is_recorded(gradient := self._gradients[id(array)]):
            self._gradients[id(array)] = gradient.released().copy()
        return self._gradients[id(array)]

    def mut_and_ref(self, left: Tensor, right: Tensor) -> tuple[Tensor, ...]:
        """`mut_gradient(left)` and `ref_gradient(right)`, for two different arrays."""
        return self._several([left], right)

    def muts_and_ref(self, first: Tensor, second: Tensor, third: Tensor, right: Tensor) -> tuple[Tensor, ...]:
        """`mut_gradient` of three arrays and `ref_gradient` of a fourth, all different."""
        return self._several([first, second, third], right)

    def remove(self, array: Tensor) -> Tensor | None:
        """Takes the gradient out and returns it, or None."""
        gradient = self[array] if array in self else None  # noqa: SIM401
        self._forget(id(array))
        return gradient

    def accumulate(
        self, array: Tensor, gradient: Tensor, is_borrowed: bool = False, overlaps: Check | None = None
    ) -> None:
        """Adds to an array's gradient. It keeps `gradient` itself unless that `is_borrowed`."""
        key = id(array)
        if key not in self._watches:
            self._watches[key] = weakref.ref(array, partial(_forget, weakref.ref(self), key))
        if overlaps:
            self._overlap_checks.setdefault(key, []).append(overlaps)
        total = self._gradients.get(key)
        if is_recorded(gradient) or isinstance(gradient, Refusal) or not (total is None or is_array(total)):
            self._gradients[key] = add(total, gradient)
        elif total is None:
            library = library_of(array)
            self._gradients[key] = library.array(gradient) if is_borrowed else library.asarray(gradient)
        else:
            total += gradient

    def __contains__(self, array: Tensor) -> bool:
        if any(overlaps() for overlaps in self._overlap_checks.pop(id(array), ())):
            self._gradients[id(array)] = _OVERLAP
        if isinstance(gradient := self._gradients.get(id(array)), Refusal):
            raise KeyError(gradient.reason)
        return gradient is not None

    def __len__(self) -> int:
        return sum(not isinstance(each, Refusal) for each in self._gradients.values())

    def _several(self, changed: Sequence[Tensor], read: Tensor) -> tuple[Tensor, ...]:
        if len({*map(id, changed), id(read)}) <= len(changed):
            raise ValueError("Gradients: the arrays must all be different, but one was passed twice")
        gradient = self.ref_gradient(read)
        return *map(self.mut_gradient, changed), gradient

    def _forget(self, key: int) -> None:
        for table in self._gradients, self._overlap_checks, self._watches:
            table.pop(key, None)


def _forget(owner: "weakref.ref[Gradients]", key: int, _: object) -> None:
    if (gradients := owner()) is not None:
        gradients._forget(key)


def overlap_checks(arrays: Sequence[Any]) -> dict[int, Check]:
    """By identity, what tells if an array overlaps another. To check every pair at once would be slow."""
    families: dict[int, list[Any]] = defaultdict(list)
    for array in filter(is_array, arrays):
        root = array
        while is_array(root.base):
            root = root.base
        families[id(root)].append(array)
    checks: dict[int, Check] = {}
    for family in (family for family in families.values() if len(family) > 1):
        kind: type = type(family[0])
        framework = framework_of(kind)
        assert framework
        places = {id(each): (framework.address(each), framework.layout(each)) for each in family}
        checks |= {key: partial(_overlaps, places, key) for key in places}
    return checks


def _overlaps(places: dict[int, tuple[int, Layout]], key: int) -> bool:
    return any(share_memory(*places[key], *place) for other, place in places.items() if other != key)
