"""The entry to a view's passes. They call the array library's own functions, so they compile nothing."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from marshal import dumps
from types import NoneType
from typing import Any, ClassVar

import numpy

from . import op
from .description import Pass
from .frameworks import is_value
from .opaque import Opaque
from .recording import OPEN_TAPES, linear, needs_tape
from .view_arguments import Arguments
from .view_axes import Functions
from .view_binding import Form, View
from .view_calls import ViewCall, copy_out, prepare_view
from .view_libraries import Move

__all__ = ["Form", "Functions", "Launcher", "Op", "View"]

_MOST_CALLS = 256
# Marshalled attrs tell True, 1 and 1.0 apart. In this format equal values give equal bytes.
_WITHOUT_REFERENCES = 2


def _parts_key(parts: Sequence[Any]) -> Hashable:
    return tuple([_KEYS[type(part)](part) for part in parts])


# It learns a library's types of array as they come, so a call with any other type has no key.
_KEYS: dict[type, Callable[[Any], Hashable]] = {NoneType: type, list: _parts_key, tuple: _parts_key}
_NO_KEY = (AttributeError, KeyError, TypeError, ValueError)


def _key_of_many(arrays: tuple[Any, ...], attributes: Any, wrt: Any) -> Hashable:
    key = [wrt, dumps(attributes, _WITHOUT_REFERENCES)]
    for array in arrays:
        key.append(_KEYS[type(array)](array))
    return tuple(key)


def _key_of_one(arrays: tuple[Any, ...], attributes: Any, wrt: Any) -> Any:
    """For a forward pass of one array, whose whole cost is often this and one move."""
    (array,) = arrays
    return dumps(attributes, _WITHOUT_REFERENCES), type(array), array.shape, array.dtype


class Op(op.Op):
    _signature: ClassVar[View]  # type: ignore[assignment]

    def adjoint(
        self, upstream: Any, output: Any, inputs: Sequence[Any], attributes: Mapping[str, Any] | None = None
    ) -> list[Any]:
        """As for any op. Where the input is a list, `inputs` may be its parts, which each get a gradient."""
        is_flat = isinstance(inputs, tuple | list) and not any(
            isinstance(each, tuple | list) for each in inputs
        )
        if is_flat and self._signature.parts == self._signature.inputs[0].name:
            return [*super().adjoint(upstream, output, [inputs], attributes)[0]]  # type: ignore[misc]
        return super().adjoint(upstream, output, inputs, attributes)


class Launcher(Opaque):
    """Runs one pass of a view."""

    def __init__(self, view: View, description: Pass) -> None:
        super().__init__()
        self.view, self.description = view, description
        self.name = view.name + f".{description.name}" * (description.name != "forward")
        likes = {each.name: each.like for each in description.incoming}
        likes |= {each.name: each.name for each in view.inputs}
        self._lists = {name: like == view.parts for name, like in likes.items()}
        self._make_key = _key_of_one if [*self._lists.values()] == [False] else _key_of_many
        self._calls: dict[Hashable, ViewCall] = {}

    def __call__(
        self, arrays: tuple[Any, ...], attributes: Sequence[Any], wrt: Any, out: Any
    ) -> tuple[Any, ...]:
        """One entry per result. `arrays` holds the incoming gradients and then the input."""
        if out is None and not OPEN_TAPES.get():
            try:
                execute = self._calls[self._make_key(arrays, attributes, wrt)].execute
            except _NO_KEY:
                pass
            else:
                return execute(arrays)
        if not isinstance(wrt, str) and isinstance(wrt, Iterable):
            wrt = tuple(wrt)
        try:
            if needs_tape(_arrays_in(arrays)):
                if out is not None:
                    raise TypeError("`out` cannot be used with a tape, which would not see the change")
                return self._record(arrays, attributes, wrt)
            arrays, call = self._find(arrays, attributes, wrt)
            results = call.execute(arrays)
            if out is None:
                return results
            return copy_out(self.view, self.description, Arguments(self._lists, arrays), results, out)
        except (TypeError, ValueError) as error:
            error.args = (f"{self.name}: {error}",)
            raise

    def _find(
        self, arrays: tuple[Any, ...], attributes: Sequence[Any], wrt: Any
    ) -> tuple[tuple[Any, ...], ViewCall]:
        """The arguments in one library, and their call."""
        attributes = tuple(map(_plain, attributes))
        if call := self._calls.get(self._key(arrays, attributes, wrt)):
            return arrays, call
        given = Arguments(self._lists, arrays)
        _KEYS.update({type(array): given.library.key for _, array in given.labelled()})
        arrays = given.arguments()
        key = self._key(arrays, attributes, wrt)
        call = self._calls.get(key) or prepare_view(self.view, self.description, given, attributes, wrt)
        if key is not None:
            if len(self._calls) >= _MOST_CALLS:
                self._calls.clear()
            self._calls[key] = call
        return arrays, call

    def _key(self, arrays: tuple[Any, ...], attributes: Sequence[Any], wrt: Any) -> Hashable:
        """None for arguments that must be converted, are wrong, or have symbolic sizes."""
        if not {*map(type, _flat(attributes))} <= {int, bool, NoneType}:
            return None
        try:
            hash(key := self._make_key(arrays, attributes, wrt))
        except _NO_KEY:
            return None
        return key

    def _record(self, arrays: tuple[Any, ...], attributes: Sequence[Any], wrt: Any) -> tuple[Any, ...]:
        results: tuple[Any, ...] = ()
        pull: Move
        # What `adjoint` needs of the arguments, so that it keeps no array alive.
        elements = [part.dtype if _is_array(part) else None for part in _flat(arrays[:1])]
        others = [None] * len(_arrays_in(arrays[1:]))
        first = self.description.results[0]
        count = 0

        def function(values: Sequence[Any]) -> list[Any]:
            nonlocal results, pull, count
            plain, (execute, pull) = self._find(_refilled(arrays, iter(values)), attributes, wrt)
            results = execute(plain)
            count = len(_arrays_in(results[:1]))
            return _arrays_in(results)

        def adjoint(gradients: Sequence[Any]) -> list[Any]:
            if not count:
                return [None] * sum(each is not None for each in elements) + others
            pulled = _flat([pull(gradients[:count] if first.like == self.view.parts else gradients[0])])
            pairs = zip(pulled, elements, strict=False)
            return [
                part.astype(element, copy=False) for part, element in pairs if element is not None
            ] + others

        recorded = linear(function, adjoint, _arrays_in(arrays))
        recorded, results = _refilled(results, iter(recorded)), ()
        return recorded


def _plain(value: Any) -> Any:
    """An attr with Python's types for NumPy's integers and for a subclass of tuple, such as `torch.Size`."""
    if isinstance(value, list | tuple):
        return (list if isinstance(value, list) else tuple)(map(_plain, value))
    return int(value) if isinstance(value, numpy.integer) else value


def _is_array(value: Any) -> bool:
    return value is not None and not is_value(type(value))


def _flat(values: Sequence[Any]) -> list[Any]:
    return [part for value in values for part in (value if isinstance(value, list | tuple) else [value])]


def _arrays_in(values: Sequence[Any]) -> list[Any]:
    return [part for part in _flat(values) if _is_array(part)]


def _refilled(values: Sequence[Any], arrays: Iterator[Any]) -> tuple[Any, ...]:
    """With the next of `arrays` in the place of each array."""

    def refill(value: Any) -> Any:
        return next(arrays) if _is_array(value) else value

    return tuple(
        [tuple(map(refill, each)) if isinstance(each, list | tuple) else refill(each) for each in values]
    )
