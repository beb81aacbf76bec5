"""Finds what a call's arrays are: their framework, device, elements and layouts."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy

from .device import Device
from .elements import ACCEPTED, arithmetic, name_of, promote, storage
from .frameworks import NUMPY, Framework, framework_of, is_value
from .host import host_device
from .layout import Layout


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
            values[name] = _checked_value(name, array, kinds[name])
            continue
        if (element := given[name].layout.element) not in (accepted := ACCEPTED[kinds[name]]):
            expected = "of an integer type" if kinds[name] == "int" else " or ".join(accepted)
            raise TypeError(f"`{name}` must be {expected}, but is {element}")

    promoted = promote([each.layout.element for each in given.values()], home.framework.default_float())
    for name, value in values.items():
        element = {"float": arithmetic(promoted), "int": "int64", "bool": "bool"}[kinds[name]]
        given[name] = _converted(value.shape, element, storage(element), home)
    return given, promoted


def _checked_value(name: str, value: Any, kind: str) -> Any:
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
        return array if home.gpu is None else device.library.asarray(array.view(storage(element)))

    return Given(Layout.packed(shape, element), device.address, convert)
