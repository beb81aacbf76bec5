"""Checks the arrays of a view's call, and brings them into one library."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy

from .arguments import checked_value
from .elements import ACCEPTED, promote
from .frameworks import NUMPY, Framework, framework_of, is_value
from .view_libraries import library_named


def parts_of(name: str, argument: Any, is_list: bool) -> list[Any]:
    """Any argument as a list of arrays. A part of a gradient may be None."""
    if is_list and not isinstance(argument, list | tuple):
        raise TypeError(f"`{name}` must be a list of arrays, but is {type(argument).__name__}")
    return [*argument] if is_list else [argument]


class Arguments:
    """`parts` has each argument that was given, as a list of `library`'s arrays."""

    def __init__(self, lists: Mapping[str, bool], arguments: Sequence[Any]) -> None:
        """`lists` says of each argument whether it is a list of arrays. The last is the op's input."""
        self.lists = lists
        self.parts = {
            name: parts_of(name, argument, lists[name])
            for name, argument in zip(lists, arguments, strict=True)
            if argument is not None
        }
        *_, self.input = lists
        if not self.parts.get(self.input) or any(part is None for part in self.parts[self.input]):
            expected = "a list of one array or more" if lists[self.input] else "an array"
            raise TypeError(f"`{self.input}` must be {expected}, but is {arguments[-1]!r}")

        given = dict(self.labelled())
        frameworks = {label: _framework(label, array) for label, array in given.items()}
        leader = max(given, key=lambda label: (bool(frameworks[label]), frameworks[label] is not NUMPY))
        self.framework = frameworks[leader] or NUMPY
        self.library = library_named(self.framework.name)
        elements = []
        for label, array in given.items():
            if framework := frameworks[label]:
                self._check_home(label, array, framework, leader, given[leader])
            if framework or isinstance(array, numpy.generic):
                elements.append(library_named((framework or NUMPY).name).element(array))
                if elements[-1] not in ACCEPTED["float"]:
                    raise TypeError(
                        f"`{label}` must be {' or '.join(ACCEPTED['float'])}, but is {elements[-1]}"
                    )
        self.promoted = promote(elements, self.framework.default_float())
        for name, parts in self.parts.items():
            for place, part in enumerate(parts):
                if part is not None and frameworks[label := self.label(name, place)] is not self.framework:
                    parts[place] = self._converted(label, part, given[leader])
        # JAX may have narrowed what it converted.
        self.promoted = promote([self.library.element(array) for _, array in self.labelled()], "")

    def label(self, name: str, place: int) -> str:
        return f"{name}[{place}]" if self.lists[name] else name

    def labelled(self) -> Iterator[tuple[str, Any]]:
        for name, parts in self.parts.items():
            yield from (
                (self.label(name, place), part) for place, part in enumerate(parts) if part is not None
            )

    def arguments(self) -> tuple[Any, ...]:
        """In the form that the caller gave them."""
        found = {name: parts if self.lists[name] else parts[0] for name, parts in self.parts.items()}
        return tuple([found.get(name) for name in self.lists])

    def elements(self, name: str, count: int) -> list[str]:
        """Those of an argument's parts, or the promoted one for what is not there."""
        parts = self.parts.get(name) or [None] * count
        return [self.promoted if part is None else self.library.element(part) for part in parts]

    def _check_home(self, label: str, array: Any, framework: Framework, leader: str, example: Any) -> None:
        device, wanted = library_named(framework.name).device(array), self.library.device(example)
        if framework not in (self.framework, NUMPY) or device != wanted:
            raise TypeError(
                f"`{label}` must be a {self.framework.name} array on {wanted}, as `{leader}` is, "
                f"but is a {framework.name} array on {device}"
            )

    def _converted(self, label: str, value: Any, example: Any) -> Any:
        if isinstance(value, numpy.ndarray | numpy.generic):
            return self.library.convert(numpy.asarray(value), example)
        array = checked_value(label, value, "float").astype(float)
        return self.library.cast(self.promoted)(self.library.convert(array, example))


def _framework(label: str, array: Any) -> Framework | None:
    kind: type = type(array)
    if not (framework := framework_of(kind)) and not is_value(kind):
        raise TypeError(
            f"`{label}` must be a NumPy, CuPy, PyTorch or JAX array, a number or a list, "
            f"but is {kind.__name__}"
        )
    return framework
