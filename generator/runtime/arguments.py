"""Finds what a call's arrays are: their framework, device, elements and layouts."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy

from .device import Device
from .elements import ACCEPTED, arithmetic, name_of, promote, storage
from .frameworks import NUMPY, Framework, framework_of, is_value
from .host import host_device
from .layout import Layout
from .plan import Planner


class Given(NamedTuple):
    """An array as a plan sees it. At each call it goes through `convert`, if set, and then `address`."""

    layout: Layout
    address: Callable[[Any], int]
    convert: Callable[[Any], Any] | None


class Home(NamedTuple):
    """Where a call runs, and whose arrays it returns. `leader` names an argument of that framework."""

    framework: Framework
    gpu: int | None
    leader: str

    def device(self) -> Device:
        if self.gpu is None:
            return host_device()
        from .cuda import cuda_device

        return cuda_device(self.gpu)

    def __str__(self) -> str:
        return f"a {self.framework.name} array on " + ("the CPU" if self.gpu is None else f"cuda:{self.gpu}")


@contextmanager
def naming_errors(planner: Planner) -> Iterator[None]:
    """Begins the message of a caller's mistake with the op and the pass."""
    try:
        yield
    except (TypeError, ValueError) as error:
        error.args = (f"{planner.name}: {error}",)
        raise


def present_arguments(planner: Planner, arrays: Sequence[Any]) -> tuple[dict[str, Any], dict[str, str]]:
    """The arrays that are not None, and the kind of each argument, by name."""
    names, inputs = [each.name for each in planner.arguments], planner.signature.inputs
    present = {name: array for name, array in zip(names, arrays, strict=True) if array is not None}
    for array in inputs:
        if not array.optional and array.name not in present:
            raise TypeError(f"`{array.name}` is required, so it cannot be None")
    return present, dict.fromkeys(names, "float") | {array.name: array.kind for array in inputs}


def find_home(arrays: Mapping[str, Any]) -> Home:
    """NumPy arrays may join another framework's on the CPU, and numbers and lists may join any."""
    homes = []
    for name, array in arrays.items():
        kind: type = type(array)
        if framework := framework_of(kind):
            framework.check(name, array)
            homes.append(Home(framework, framework.gpu(array), name))
        elif not is_value(kind):
            raise TypeError(
                f"`{name}` must be a NumPy, CuPy, PyTorch or JAX array, a number or a list, "
                f"but is {kind.__name__}"
            )
    home = max(homes, key=lambda each: each.framework is not NUMPY, default=Home(NUMPY, None, ""))
    for other in homes:
        if other.gpu != home.gpu or other.framework not in (home.framework, NUMPY):
            raise TypeError(f"`{other.leader}` must be {home}, as `{home.leader}` is, but is {other}")
    return home


def inspect_arguments(
    arrays: Mapping[str, Any], kinds: Mapping[str, str], home: Home
) -> tuple[dict[str, Given], str]:
    """Each argument, and the element of the outputs."""
    given, values = {}, {}
    for name, array in arrays.items():
        kind: type = type(array)
        if framework := framework_of(kind):
            given[name] = Given(framework.layout(array), framework.address, framework.resolver(array))
        elif isinstance(array, numpy.generic):
            given[name] = _converted((), name_of(array.dtype), array.dtype, home)
        else:
            values[name] = checked_value(name, array, kinds[name])
            continue
        check_element(name, given[name].layout.element, kinds[name])

    promoted = promote([each.layout.element for each in given.values()], home.framework.default_float())
    for name, value in values.items():
        element = value_element(kinds[name], promoted)
        given[name] = _converted(value.shape, element, storage(element), home)
    return given, promoted


def check_element(name: str, element: str, kind: str) -> None:
    if element not in ACCEPTED[kind]:
        expected = "of an integer type" if kind == "int" else " or ".join(ACCEPTED[kind])
        raise TypeError(f"`{name}` must be {expected}, but is {element}")


def value_element(kind: str, promoted: str) -> str:
    """The element in which a kernel gets a number or a list."""
    return {"float": arithmetic(promoted), "int": "int64", "bool": "bool"}[kind]


def checked_value(name: str, value: Any, kind: str) -> Any:
    try:
        array = numpy.asarray(value)
    except ValueError:
        raise ValueError(f"`{name}` must be a rectangular list, but its rows differ in length") from None
    if array.size and array.dtype.kind not in {"float": "fiub", "int": "iu", "bool": "b"}[kind]:
        raise TypeError(f"`{name}` must hold {kind} values, but holds {array.dtype}")
    return array


def _converted(shape: tuple[int, ...], element: str, dtype: Any, home: Home) -> Given:
    device = home.device()

    def convert(value: Any) -> Any:
        array = numpy.array(value, dtype, order="C")
        if home.gpu is None:
            return array
        array = array.view(storage(element))
        # A number is passed to a kernel, since a CUDA graph cannot capture a copy from the host.
        return device.library.asarray(array) if shape else device.library.full((), array[()])

    return Given(Layout.packed(shape, element), device.address, convert)
