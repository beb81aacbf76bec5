"""The entry to a pass: finds the prepared call for these arguments, or prepares it."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import cached_property
from operator import call as invoke
from typing import Any

from .arguments import naming_errors
from .call import Call, Execute, prepare_call
from .description import Pass, Signature
from .frameworks import framework_of, key_function
from .host import on_host_device_change
from .opaque import Opaque
from .plan import Planner
from .recording import OPEN_TAPES, is_recorded, needs_tape, plain

_MOST_CALLS = 256


class _KeyFunctions(dict[type, Callable[[Any], Hashable]]):
    def __missing__(self, kind: type) -> Callable[[Any], Hashable]:
        return self.setdefault(kind, key_function(kind))


_KEY_FUNCTIONS = _KeyFunctions()
_open_tapes = OPEN_TAPES.get


class Launcher(Opaque):
    """Runs one pass of an op. `planner` is the lower entry, for callers that bring their own memory.

    The op fills in its other passes: `chain` has the forward pass, `bwd`, `bwd_bwd` and so on.
    """

    chain: Sequence["Launcher"] = ()
    jvp: "Launcher | None" = None
    module = ""

    def __init__(self, signature: Signature, description: Pass, is_direct: bool = False) -> None:
        super().__init__()
        self._is_direct = is_direct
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
        if _open_tapes() and not self._is_direct and needs_tape(arrays):
            return _open_tapes()[-1].record_pass(self, arrays, attributes, wrt, out)  # type: ignore[no-any-return]
        key = None
        try:
            parts = [wrt, out is None, *map(invoke, self._attribute_keys, attributes)]
            for array in arrays if out is None else (*arrays, *out):
                parts.append(_KEY_FUNCTIONS[type(array)](array))
            key = tuple(parts)
            execute, device, settings = self._calls[key]
        except KeyError:
            execute = None
        except Exception:  # sizes are symbolic, or the call is so wrong that preparing it will say how
            execute = key = None
        if execute is None or (settings is not None and settings != device.settings()):  # type: ignore[union-attr]
            execute = self._prepare(key, arrays, attributes, wrt, out)
        return execute(arrays, attributes, out)

    @cached_property
    def direct(self) -> "Launcher":
        """The same pass for a framework's own use: it launches whatever is following the arrays."""
        return Launcher(self.planner.signature, self.planner.description, is_direct=True)

    def __repr__(self) -> str:
        return self.planner.name

    def _prepare(
        self, key: Hashable, arrays: tuple[Any, ...], attributes: Sequence[Any], wrt: Any, out: Any
    ) -> Execute:
        with naming_errors(self.planner):
            call = self._choose(arrays, attributes, wrt, out)
        if len(self._calls) >= _MOST_CALLS:
            self._forget()
        if key is not None:
            self._calls[key] = call
        return call.execute

    def _choose(self, arrays: tuple[Any, ...], attributes: Sequence[Any], wrt: Any, out: Any) -> Call:
        if any(map(is_recorded, arrays)):
            return Call(lambda arrays, attributes, out: self(plain(arrays), attributes, wrt, out))
        kinds: list[type] = [type(each) for each in (*arrays, *attributes, *(out or ()))]
        for framework in () if self._is_direct else dict.fromkeys(map(framework_of, kinds)):
            if framework and (call := framework.follow(self, arrays, attributes, wrt, out)):
                return call
        return prepare_call(self.planner, arrays, attributes, wrt, out)

    def _forget(self) -> None:
        self._calls.clear()
