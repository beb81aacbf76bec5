"""The entry to a pass: finds the prepared call for these arguments, or prepares it."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from operator import call as invoke
from typing import Any

from .call import Call, Execute, prepare_call
from .description import Pass, Signature
from .frameworks import key_function
from .host import on_host_device_change
from .plan import Planner

_MOST_CALLS = 256


class _KeyFunctions(dict[type, Callable[[Any], Hashable]]):
    def __missing__(self, kind: type) -> Callable[[Any], Hashable]:
        return self.setdefault(kind, key_function(kind))


_KEY_FUNCTIONS = _KeyFunctions()


class Launcher:
    """Runs one pass of an op. `planner` is the lower entry, for callers that bring their own memory."""

    def __init__(self, signature: Signature, description: Pass) -> None:
        self.planner = Planner(signature, description)
        free = self.planner.free_attributes()
        # Unlike the values themselves, their texts tell True, 1 and 1.0 apart, and lists have one.
        self._attribute_keys = [type if each.name in free else repr for each in signature.attributes]
        self._calls: dict[Hashable, Call] = {}
        on_host_device_change(self._forget)

    def __call__(
        self, arrays: tuple[Any, ...], attributes: Sequence[Any], wrt: Any, out: Any
    ) -> tuple[Any, ...]:
        """One entry per result. `arrays` holds the incoming gradients and then the inputs."""
        if wrt is not None and type(wrt) is not tuple and isinstance(wrt, Iterable):
            wrt = (wrt,) if isinstance(wrt, str) else tuple(wrt)
        if out is not None and not isinstance(out, tuple | list):
            out = (out,)
        key = None
        try:
            parts = [wrt, out is None, *map(invoke, self._attribute_keys, attributes)]
            for array in arrays if out is None else (*arrays, *out):
                parts.append(_KEY_FUNCTIONS[type(array)](array))
            key = tuple(parts)
            execute, device, settings = self._calls[key]
        except Exception:  # a new call, or one so wrong that it has no key; preparing it will say how
            execute = None
        if execute is None or (settings is not None and settings != device.settings()):
            execute = self._prepare(key, arrays, attributes, wrt, out)
        return execute(arrays, attributes, out)

    def _prepare(
        self, key: Hashable, arrays: tuple[Any, ...], attributes: Sequence[Any], wrt: Any, out: Any
    ) -> Execute:
        try:
            call = prepare_call(self.planner, arrays, attributes, wrt, out)
        except (TypeError, ValueError, NotImplementedError) as error:
            error.args = (f"{self.planner.name}: {error}",)
            raise
        if len(self._calls) >= _MOST_CALLS:
            self._forget()
        if key is not None:
            self._calls[key] = call
        return call.execute

    def _forget(self) -> None:
        self._calls.clear()
