"""What an op returns under a tape: a stand-in for the array, so that no arithmetic goes unseen."""

import operator
import sys
from collections.abc import Callable, Collection, Iterator, Sequence
from threading import Event
from typing import Any

import numpy
from numpy.lib.mixins import NDArrayOperatorsMixin

from .elements import FLOATS, name_of
from .frameworks import CUPY, NUMPY, framework_of
from .recording import OPEN_TAPES, is_recorded, linear, plain

# From the result's gradient and the operands to each operand's gradient, before broadcasting is undone.
_SLOPES: dict[Any, Sequence[Callable[..., Any]]] = {
    numpy.add: (lambda g, a, b: g, lambda g, a, b: g),
    numpy.subtract: (lambda g, a, b: g, lambda g, a, b: -g),
    numpy.multiply: (lambda g, a, b: g * b, lambda g, a, b: g * a),
    numpy.divide: (lambda g, a, b: g / b, lambda g, a, b: -g * (a / b) / b),
    numpy.negative: (lambda g, a: -g,),
}
_TESTS = (
    *(numpy.less, numpy.less_equal, numpy.greater, numpy.greater_equal, numpy.equal, numpy.not_equal),
    *(numpy.isfinite, numpy.isinf, numpy.isnan),
)


class Recorded(NDArrayOperatorsMixin):
    """While its tape is open, it takes part in ops, `+ - * /` and comparisons, and refuses all else.

    Afterwards it acts as a read-only array. A subclass of the array's type could not refuse `numpy.asarray`.
    """

    __slots__ = ("__weakref__", "_flags", "_origin", "_recorded_value")

    def __init__(self, value: Any, flags: Sequence[Event], origin: Any = None) -> None:
        """An input stands for the caller's array `origin`. A flag is set while a tape that saw it is open."""
        self._recorded_value = numpy.asarray(value) if isinstance(value, numpy.generic) else value
        self._flags, self._origin = flags, origin

    @property
    def owner(self) -> Any:
        """The object that the caller knows it by."""
        return self if self._origin is None else self._origin

    def detach(self) -> Any:
        """The values, which no gradient will flow through."""
        value = self._recorded_value
        if not isinstance(value, numpy.ndarray):
            return value.copy()  # CuPy has no read-only arrays
        view = value.view()
        view.flags.writeable = False
        return view

    def released(self) -> Any:
        if any(flag.is_set() for flag in self._flags):
            raise TypeError(
                "a tape cannot follow this use of a recorded result. Inside its block and thread, use ops "
                "such as those of `tensor` and `+ - * /`, or take `.detach()` for values without a gradient"
            )
        return self.detach()

    def __array_ufunc__(self, ufunc: Any, method: str, *operands: Any, **options: Any) -> Any:
        if method == "__call__" and not options:
            if ufunc in _TESTS:
                return ufunc(*map(value_of, operands))
            if ufunc in _SLOPES and OPEN_TAPES.get():
                return _arithmetic(ufunc, operands)
        if any(map(is_recorded, options.get("out", ()))) or (method == "at" and is_recorded(operands[0])):
            raise TypeError("a recorded result cannot be changed in place: change a copy")
        return getattr(ufunc, method)(*plain(operands), **options)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") and name != "__cuda_array_interface__":
            raise AttributeError(name)
        value = getattr(self._recorded_value, name)
        return value if name in ("shape", "dtype", "ndim", "size") else getattr(self.released(), name)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        return numpy.array(self.released(), dtype, copy=copy)

    def __reduce__(self) -> Any:
        return operator.pos, (self.released(),)

    def __getitem__(self, index: Any) -> Any:
        return self.released()[index]

    def __iter__(self) -> Iterator[Any]:
        yield from self.released()

    def __float__(self) -> float:
        return float(self.released())

    def __int__(self) -> int:
        return int(self.released())

    def __bool__(self) -> bool:
        return bool(self._recorded_value)

    def __len__(self) -> int:
        return len(self._recorded_value)

    def __format__(self, specification: str) -> str:
        return format(self._recorded_value, specification)

    def __repr__(self) -> str:
        return f"Recorded({self._recorded_value!r})"

    # `total += term` makes a new result, as it does for a number.
    __iadd__, __isub__ = NDArrayOperatorsMixin.__add__, NDArrayOperatorsMixin.__sub__
    __imul__, __itruediv__ = NDArrayOperatorsMixin.__mul__, NDArrayOperatorsMixin.__truediv__


def _arithmetic(ufunc: Any, operands: Sequence[Any]) -> Any:
    def pull(arguments: Sequence[Any], cotangents: Sequence[Any], wanted: Collection[int]) -> list[Any]:
        return [
            _summed_to(slope(*cotangents, *arguments), arguments[position]) if position in wanted else None
            for position, slope in enumerate(_SLOPES[ufunc])
        ]

    (result,) = OPEN_TAPES.get()[-1].record(lambda values: [ufunc(*values)], pull, operands)
    if not is_float(result):
        raise TypeError(f"a tape records arithmetic on floats, but this gives {result.dtype}")
    return result


def _summed_to(gradient: Any, operand: Any) -> Any:
    shape, dtype, whole, wide = operand.shape, operand.dtype, gradient.shape, gradient.dtype
    if (shape, dtype) == (whole, wide):
        return gradient
    library, extents = library_of(operand), (1,) * (len(whole) - len(shape)) + shape
    axes = tuple([axis for axis, extent in enumerate(extents) if extent == 1])
    return linear(
        lambda values: [values[0].sum(axes, dtype="float64").reshape(shape).astype(dtype)],
        lambda values: [library.broadcast_to(values[0].astype(wide), whole)],
        [gradient],
    )[0]


def value_of(array: Any) -> Any:
    return array._recorded_value if is_recorded(array) else array


def is_array(array: Any) -> bool:
    kind: type = type(array)
    return framework_of(kind) in (NUMPY, CUPY)


def is_float(array: Any) -> bool:
    """Whether this is a recorded array that can have a gradient."""
    return is_recorded(array) and name_of(array.dtype) in FLOATS


def library_of(array: Any) -> Any:
    kind: type = type(value_of(array))
    return sys.modules["cupy"] if framework_of(kind) is CUPY else numpy


def snapshot(array: Any) -> Any:
    """A copy, unless nobody can write to the array."""
    owner = array
    while isinstance(owner, numpy.ndarray) and not owner.flags.writeable:
        owner = owner.base
    return array if owner is None else array.copy(order="K")


def is_unchanged(array: Any, copy: Any) -> bool:
    if array is copy:
        return True
    return bool(
        array.shape == copy.shape
        and ((array == copy).all() or ((array == copy) | ((array != array) & (copy != copy))).all())
    )
