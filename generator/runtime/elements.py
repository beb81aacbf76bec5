"""Element types, named as NumPy names them, and the rules that combine them."""

from collections.abc import Iterable
from functools import cache
from typing import Any

import numpy

FLOATS = {"float64": "f64", "float32": "f32", "float16": "f16", "bfloat16": "bf16"}
KERNEL_TYPES = FLOATS | {"int64": "i64", "int32": "i32", "bool": "b8"}
ACCEPTED = {
    "float": tuple(FLOATS),
    "int": ("int64", "int32", "int16", "int8", "uint64", "uint32", "uint16", "uint8"),
    "bool": ("bool",),
}


@cache
def name_of(dtype: numpy.dtype[Any]) -> str:
    return dtype.name  # which NumPy takes microseconds to work out


@cache
def storage(element: str) -> numpy.dtype[Any]:
    """The dtype that holds an element while it is copied. NumPy alone has no bfloat16."""
    return numpy.dtype("uint16" if element == "bfloat16" else element)


def readable(element: str) -> str:
    """The element that a kernel reads in this one's place."""
    return element if element in KERNEL_TYPES else "int64"


def promote(elements: Iterable[str], default: str) -> str:
    """The narrowest float that holds all the floats among `elements`."""
    floats = FLOATS.keys() & elements
    if len(floats) > 1:
        return "float64" if "float64" in floats else "float32"
    return floats.pop() if floats else default


def arithmetic(promoted: str) -> str:
    return "float64" if promoted == "float64" else "float32"


def rounded(library: Any, values: Any, element: str) -> Any:
    """Float64 values, rounded to nearest and in `element`'s storage."""
    if element != "bfloat16":
        return values.astype(element)
    bits = values.astype("float32").view("uint32")
    nearest_even = (bits + 0x7FFF + ((bits >> 16) & 1)) >> 16
    return library.where(library.isnan(values), 0x7FC0, nearest_even).astype("uint16")
