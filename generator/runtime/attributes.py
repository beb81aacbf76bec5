"""Checks the values that a caller gives for attrs."""

import operator
from collections.abc import Sequence
from numbers import Real
from typing import Any

import numpy

from .description import Attribute


class _IntegersOrChoice(tuple[int, ...]):
    """The value of an attr `int[n] | a | b`: its integers or zeros, then 0 or its choice, counted from 1."""

    choices: tuple[str, ...]

    def __repr__(self) -> str:
        return repr(self.choices[self[-1] - 1] if self[-1] else self[:-1])


def checked(attribute: Attribute, value: Any, several_axes: bool) -> Any:
    """The value as formulas take it: a float, int, bool, choice's text or tuple of ints."""
    is_sequence = isinstance(value, tuple | list) and all(map(_is_integer, value))
    is_choice = isinstance(value, str) and value in attribute.choices
    match attribute.kind:
        case "float" if _is_symbolic(value):
            return value
        case "float" if isinstance(value, Real) and not isinstance(value, bool):
            return float(value)
        case "int" | "axis" if _is_integer(value):
            return _integer(value)
        case "bool" if isinstance(value, bool | numpy.bool):
            return bool(value)
        case "choice" if is_choice:
            return value
        case "ints" if is_choice:
            return _with_choice(attribute, [0], attribute.choices.index(value) + 1)
        case "ints" if _is_integer(value) or (is_sequence and len(value) in (1, attribute.length)):
            return _with_choice(attribute, value if is_sequence else [value], 0)
        case "axis" if several_axes and (is_sequence or value is None):
            return None if value is None else tuple(map(int, value))
    expected = {
        "float": "a float",
        "int": "a 64-bit int",
        "bool": "True or False",
        "choice": "one of " + ", ".join(map(repr, attribute.choices)),
        "ints": " or ".join(["an int", f"{attribute.length} ints", *map(repr, attribute.choices)]),
        "axis": "an int, a tuple of ints or None" if several_axes else "an int",
    }
    raise ValueError(f"`{attribute.name}` must be {expected[attribute.kind]}, but is {value!r}")


def _with_choice(attribute: Attribute, integers: Sequence[Any], choice: int) -> tuple[int, ...]:
    """A lone integer stands for all."""
    entries = tuple(map(_integer, integers)) * (attribute.length // len(integers))
    if not attribute.choices:
        return entries
    value = _IntegersOrChoice((*entries, choice))
    value.choices = attribute.choices
    return value


def _is_symbolic(value: Any) -> bool:
    """Whether it is a number that PyTorch is tracing, which a conversion would pin to one value."""
    return type(value).__name__ in ("SymInt", "SymFloat")


def _integer(value: Any) -> Any:
    return value if _is_symbolic(value) else int(value)


def _is_integer(value: Any) -> bool:
    """Counts an array of one integer, such as `segment.max() + 1`."""
    if _is_symbolic(value):
        return type(value).__name__ == "SymInt"
    is_truth = "bool" in str(getattr(value, "dtype", type(value)))
    try:
        return not is_truth and -(2**63) <= operator.index(value) < 2**63
    except TypeError:
        return False
