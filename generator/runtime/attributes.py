"""Checks the values that a caller gives for attrs."""

import operator
from numbers import Real
from typing import Any

import numpy

from .description import Attribute


def checked(attribute: Attribute, value: Any, several_axes: bool) -> Any:
    """The value as formulas take it: a float, int, bool, choice's text or tuple of ints."""
    is_sequence = isinstance(value, tuple | list) and all(map(_is_integer, value))
    match attribute.kind:
        case "float" if isinstance(value, Real) and not isinstance(value, bool):
            return float(value)
        case "int" | "axis" if _is_integer(value):
            return int(value)
        case "bool" if isinstance(value, bool | numpy.bool):
            return bool(value)
        case "choice" if isinstance(value, str) and value in attribute.choices:
            return value
        case "ints" if _is_integer(value):
            return (int(value),) * attribute.length
        case "ints" if is_sequence and len(value) == attribute.length:
            return tuple(map(int, value))
        case "axis" if several_axes and (is_sequence or value is None):
            return None if value is None else tuple(map(int, value))
    expected = {
        "float": "a float",
        "int": "a 64-bit int",
        "bool": "True or False",
        "choice": "one of " + ", ".join(map(repr, attribute.choices)),
        "ints": f"an int or {attribute.length} ints",
        "axis": "an int, a tuple of ints or None" if several_axes else "an int",
    }
    raise ValueError(f"`{attribute.name}` must be {expected[attribute.kind]}, but is {value!r}")


def _is_integer(value: Any) -> bool:
    """Counts an array of one integer, such as `segment.max() + 1`."""
    try:
        return not isinstance(value, bool) and -(2**63) <= operator.index(value) < 2**63
    except TypeError:
        return False
