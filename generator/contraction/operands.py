"""What a call's operands are: their library, and the elements to compute in and to return."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy

from ..runtime import Tensor
from ..runtime.elements import ACCEPTED, FLOATS, arithmetic, promote
from ..runtime.frameworks import is_value
from ..runtime.recording import is_recorded
from .libraries import Library, library_of
from .subscripts import Shape

# An operand's type, shape, strides and dtype: all that a plan depends on. What is no array has no dtype.
Description = tuple[type, Shape, Shape, Any]


class Types(NamedTuple):
    """`leader` is the number of an operand that belongs to `library`, if one does."""

    library: Library
    leader: int
    arithmetic: str
    result: str
    gradients: list[str]


def describe(operand: Tensor) -> Description:
    kind: type = type(operand)
    if kind is not numpy.ndarray:
        if library := library_of(kind):
            return kind, *library.describe(operand)
        if is_recorded(operand):
            return kind, *describe(operand._recorded_value)[1:]
        if not is_value(kind):
            return kind, (), (), None
        operand = numpy.asarray(operand)
    return kind, operand.shape, operand.strides, operand.dtype


def element_of(dtype: Any) -> str:
    return dtype.name if isinstance(dtype, numpy.dtype) else str(dtype).removeprefix("torch.")


def check(description: Description, name: str, library: Library) -> None:
    kind, _, _, dtype = description
    # NumPy's arrays may join another library's, except where they would be copied to a GPU unasked.
    may_join = issubclass(kind, numpy.ndarray) and library.name != "CuPy"
    if not (is_value(kind) or may_join or library_of(kind) is library):
        expected = f"a {library.name} array, like the others" if library_of(kind) else "an array"
        raise TypeError(f"einsum: {name} must be {expected}, but is {kind.__module__}.{kind.__name__}")
    if not any(element_of(dtype) in accepted for accepted in ACCEPTED.values()):
        raise TypeError(f"einsum: {name} must hold floats, integers or bools, but holds {dtype}")


def find_types(operands: Sequence[Description]) -> Types:
    libraries = [library_of(kind) or library_of(numpy.ndarray) for kind, *_ in operands]
    leader = next((number for number, each in enumerate(libraries) if each and each.name != "NumPy"), 0)
    library = libraries[leader] if operands else library_of(numpy.ndarray)
    assert library
    for number, operand in enumerate(operands):
        check(operand, f"operand {number}", library)
    # As for any op, Python numbers and lists widen nothing.
    elements = [
        element_of(dtype) if not is_value(kind) or issubclass(kind, numpy.generic) else "bool"
        for kind, _, _, dtype in operands
    ]
    floats = FLOATS.keys() & elements
    if floats:
        floats |= {numpy.promote_types(each, "float16").name for each in elements if each in ACCEPTED["int"]}
    result = promote(floats, "float64")
    gradients = [element if element in FLOATS else result for element in elements]
    return Types(library, leader, arithmetic(result), result, gradients)
