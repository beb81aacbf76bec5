"""What a call's operands are: their library, and the dtypes to compute in and to return."""

import sys
from collections.abc import Sequence
from types import ModuleType
from typing import Any, NamedTuple

import numpy

from ..runtime import Tensor
from ..runtime.elements import FLOATS, arithmetic, promote
from ..runtime.frameworks import CUPY, NUMPY, framework_of, is_value
from .subscripts import Shape

# An operand's type, shape, strides and dtype: all that a plan depends on.
Description = tuple[type, Shape, Shape, numpy.dtype[Any]]


class Types(NamedTuple):
    library: ModuleType
    arithmetic: numpy.dtype[Any]
    result: numpy.dtype[Any]
    gradients: list[numpy.dtype[Any]]


def describe(operand: Tensor) -> Description:
    kind: type = type(operand)
    if kind is not numpy.ndarray:
        if is_value(kind):
            operand = numpy.asarray(operand)
        elif framework_of(kind) not in (NUMPY, CUPY):
            return kind, (), (), numpy.dtype(object)
    return kind, operand.shape, operand.strides, operand.dtype


def check(description: Description, name: str, library: ModuleType) -> None:
    kind, _, _, dtype = description
    if not is_value(kind) and not issubclass(kind, library.ndarray):
        expected = "a NumPy or CuPy array" if library is numpy else "a CuPy array, like the others"
        expected = "a NumPy array, like the operands" if framework_of(kind) is CUPY else expected
        raise TypeError(f"einsum: {name} must be {expected}, but is {kind.__module__}.{kind.__name__}")
    if dtype.name not in FLOATS and dtype.kind not in "biu":
        raise TypeError(f"einsum: {name} must hold floats, integers or bools, but holds {dtype}")


def find_types(operands: Sequence[Description]) -> Types:
    library = sys.modules["cupy"] if any(framework_of(kind) is CUPY for kind, *_ in operands) else numpy
    for number, operand in enumerate(operands):
        check(operand, f"operand {number}", library)
    # As for any op, Python numbers and lists widen nothing.
    dtypes = [
        dtype if not is_value(kind) or issubclass(kind, numpy.generic) else numpy.dtype(bool)
        for kind, _, _, dtype in operands
    ]
    floats = {dtype.name for dtype in dtypes} & FLOATS.keys()
    if floats:
        integers = (dtype for dtype in dtypes if dtype.kind in "iu")
        floats |= {numpy.promote_types(dtype, numpy.float16).name for dtype in integers}
    result = promote(floats, "float64")
    gradients = [numpy.dtype(dtype.name if dtype.name in FLOATS else result) for dtype in dtypes]
    return Types(library, numpy.dtype(arithmetic(result)), numpy.dtype(result), gradients)
