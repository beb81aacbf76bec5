"""A pass as an operator of PyTorch's dispatcher, through which transforms, tracers and compilers see it."""

import hashlib
import threading
from collections.abc import Sequence
from functools import cache
from itertools import repeat
from typing import Any

import numpy
import torch
from torch._functorch.utils import enable_single_level_autograd_function
from torch.autograd import forward_ad

from .arguments import naming_errors
from .attributes import checked
from .binding import Shape
from .description import Attribute
from .launcher import Launcher
from .pytorch_arrays import PYTORCH
from .pytorch_autograd import recorder
from .selection import out_results
from .tracing import Arrays, Tracing

_LIBRARY = torch.library.Library("adjgen", "FRAGMENT")
_SCHEMA_TYPES = {"float": "Scalar", "int": "SymInt", "bool": "bool", "ints": "SymInt[]", "axis": "SymInt[]"}
_lock = threading.Lock()


class Operator:
    """Its arguments are the arrays, then a value and a word for each attr that can be both, then `wrt`."""

    def __init__(self, launcher: Launcher, name: str) -> None:
        self._launcher = launcher
        planner = launcher.planner
        self._count, self._is_single = len(planner.arguments), len(planner.description.results) == 1
        # Each field is an attr's position, and whether it holds the attr's word.
        self._fields: list[tuple[int, bool]] = []
        types = ["Tensor"] * self._count
        for position, attribute in enumerate(planner.signature.attributes):
            for kind in filter(None, [_SCHEMA_TYPES.get(attribute.kind), "str" * bool(attribute.choices)]):
                self._fields.append((position, kind == "str"))
                types.append(kind)
        parameters = ", ".join(f"{kind}? argument_{number}" for number, kind in enumerate([*types, "str"]))
        with _lock:
            # An equal name means an equal op, from another copy of its module.
            if not hasattr(torch.ops.adjgen, name):
                _LIBRARY.define(
                    f"{name}({parameters}) -> ({', '.join(['Tensor'] * len(planner.description.results))})",
                    tags=(torch.Tag.pt2_compliant_tag,),
                )
                _LIBRARY.impl(name, self._run, "CompositeExplicitAutograd")
                _LIBRARY.impl(name, self._record, "Autograd", with_keyset=True)
                torch.library.register_fake(f"adjgen::{name}", self._fake, lib=_LIBRARY)
                torch.library.register_vmap(f"adjgen::{name}", self._map, lib=_LIBRARY)
        self._overload = getattr(torch.ops.adjgen, name).default

    def __call__(self, arrays: Arrays, attributes: Sequence[Any], wrt: Any) -> Arrays:
        with naming_errors(self._launcher.planner):
            values = list(map(_schema_value, self._launcher.planner.signature.attributes, attributes))
        fields = [
            values[position] if isinstance(values[position], str) == holds_word else None
            for position, holds_word in self._fields
        ]
        return self._unpacked(self._overload(*arrays, *fields, None if wrt is None else " ".join(wrt)))

    def _read(self, arguments: Sequence[Any]) -> tuple[tuple[Any, ...], list[Any], tuple[str, ...] | None]:
        attributes: list[Any] = [None] * len(self._launcher.planner.signature.attributes)
        for (position, _), value in zip(self._fields, arguments[self._count : -1], strict=True):
            if value is not None:
                attributes[position] = value[0] if isinstance(value, list) and len(value) == 1 else value
        wrt = None if arguments[-1] is None else tuple(arguments[-1].split())
        return tuple(arguments[: self._count]), attributes, wrt

    def _packed(self, results: Arrays) -> Any:
        return results[0] if self._is_single else tuple(results)

    def _unpacked(self, results: Any) -> tuple[Any, ...]:
        return (results,) if self._is_single else tuple(results)

    def _run(self, *arguments: Any) -> Any:
        results = self._launcher.direct(*self._read(arguments), None)
        # A compiler relies on the strides of the fake results.
        return self._packed([None if each is None else each.contiguous() for each in results])

    def _fake(self, *arguments: Any) -> Any:
        arrays, attributes, wrt = self._read(arguments)
        types = TRACING.result_types(self._launcher, arrays, attributes, wrt)
        pairs = zip(self._launcher.planner.arguments, arrays, strict=True)
        (leader, example), *others = [(each.name, array) for each, array in pairs if array is not None]
        for name, array in others:
            if array.device != example.device:
                raise TypeError(
                    f"{self._launcher.planner.name}: `{name}` must be on {example.device}, as `{leader}` is, "
                    f"but is on {array.device}"
                )
        return self._packed(
            [each and example.new_empty(each[0], dtype=getattr(torch, each[1])) for each in types]
        )

    def _record(self, keyset: Any, *arguments: Any) -> Any:
        arrays, attributes, _ = self._read(arguments)
        reverse, forward = torch.is_grad_enabled(), torch._C._is_fwd_grad_enabled()

        def run_below() -> Any:
            with torch._C._AutoDispatchBelowAutograd():
                return self._overload.redispatch(keyset & torch._C._after_autograd_keyset, *arguments)

        def execute(*_: Any) -> tuple[Any, ...]:
            # A node turns both modes off, but the outer levels of `torch.func` are yet to record.
            with torch.set_grad_enabled(reverse), forward_ad._set_fwd_grad_enabled(forward):
                return self._unpacked(run_below())

        if not (reverse and torch._C._any_requires_grad(*arrays)) and forward_ad._current_level < 0:
            return run_below()
        with enable_single_level_autograd_function():
            return self._packed(recorder(self._launcher)(execute, attributes, *arrays))

    def _map(self, info: Any, axes: Sequence[Any], *arguments: Any) -> tuple[Any, Any]:
        given, attributes, wrt = self._read(arguments)
        axes = axes[: self._count]
        arrays = [x if axis is None else x.movedim(axis, 0) for x, axis in zip(given, axes, strict=True)]
        mapped, size = [axis is not None for axis in axes], info.batch_size
        results = TRACING.fold(self._launcher, arrays, mapped, attributes, wrt)
        if results is None:
            columns = [_steps(x) if flag else repeat(x) for x, flag in zip(arrays, mapped, strict=True)]
            steps = zip(*(self(step, attributes, wrt) for step in zip(*columns, strict=False)), strict=True)
            results = [None if each[0] is None else torch.stack(each)[:size] for each in steps]
        return self._packed(results), self._packed([None if each is None else 0 for each in results])


def _steps(tensor: Any) -> Any:
    """`unbind` has one backward for all steps. If there are none, one of zeros gives the results' shapes."""
    return tensor.unbind() or [tensor.sum(0, dtype=tensor.dtype)]


def _schema_value(attribute: Attribute, value: Any) -> Any:
    """The dispatcher's own message for a wrong type would name neither the op nor the attr."""
    if value is None:
        return None
    known = checked(attribute, value, True)
    if isinstance(value, str):
        return value
    if attribute.kind == "ints":
        return known[: attribute.length]
    return [known] if attribute.kind == "axis" and not isinstance(known, tuple) else known


def operator_of(launcher: Launcher) -> Operator:
    """All the op's passes are defined together, since a cached graph may call one that was never traced."""
    return _operators(launcher.chain[0])[launcher]


@cache
def _operators(forward: Launcher) -> dict[Launcher, Operator]:
    launchers = [*forward.chain, *filter(None, [forward.jvp])]
    # The names are the same in every process, and differ with the module and with any change to the op.
    identity = (
        forward.module,
        forward.planner.signature,
        *(each.planner.description.digest for each in launchers),
    )
    digest = hashlib.sha256(_spelled(identity).encode()).hexdigest()[:12]
    name = forward.planner.name if forward.planner.name.isascii() else "op"
    return {each: Operator(each, f"{name}_{each.planner.description.name}_{digest}") for each in launchers}


def _spelled(value: Any) -> str:
    if isinstance(value, tuple):
        return f"({', '.join(map(_spelled, value))})"
    return repr(value.__code__.co_consts if callable(value) else value)


def dispatch(launcher: Launcher, wrt: Any, arrays: Arrays, attributes: Any, out: Any) -> tuple[Any, ...]:
    results = list(TRACING.call(launcher, arrays, attributes, wrt))
    if out is not None:
        declared = launcher.planner.description.results
        wanted = [each for each, result in zip(declared, results, strict=True) if result is not None]
        with naming_errors(launcher.planner):
            for each, target in zip(out_results(launcher.planner.description, wanted, out), out, strict=True):
                if target is not None:
                    results[declared.index(each)] = _copied(results[declared.index(each)], target, each.name)
    return tuple(results)


def _copied(result: Any, target: Any, name: str) -> Any:
    if target.shape != result.shape:
        raise ValueError(f"`out` for `{name}` must have shape {result.shape}, but has shape {target.shape}")
    if target.dtype != result.dtype:
        raise TypeError(f"`out` for `{name}` must be {result.dtype}, but is {target.dtype}")
    return target.copy_(result)


class PyTorchTracing(Tracing):
    framework = PYTORCH

    def element(self, tensor: Any) -> str:
        return str(tensor.dtype).removeprefix("torch.")

    def is_weak(self, value: Any) -> bool:
        return isinstance(value, torch.SymInt | torch.SymFloat)

    def convert(self, value: Any, element: str | None, example: Any) -> Any:
        dtype = element and getattr(torch, element)
        if isinstance(value, torch.Tensor):
            return value.to(dtype)
        if isinstance(value, numpy.ndarray | numpy.generic):
            return torch.tensor(numpy.array(value, order="C"), device=example.device)
        if isinstance(value, Sequence):
            return torch.tensor(value, dtype=dtype, device=example.device)
        return torch.full((), value, dtype=dtype, device=example.device)  # which copies nothing to a GPU

    def broadcast(self, tensor: Any, shape: Shape) -> Any:
        return tensor.expand(shape)

    def launch(self, launcher: Launcher, arrays: Arrays, attributes: Any, wrt: Any) -> Arrays:
        return operator_of(launcher)(arrays, attributes, wrt)


TRACING = PyTorchTracing()
