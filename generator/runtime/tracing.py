"""A pass on arrays that have only a shape and a dtype, as a framework's transforms make them."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy

from .arguments import check_element, checked_value, naming_errors, present_arguments, value_element
from .binding import Binding, Shape
from .elements import promote
from .folding import find_fold
from .frameworks import Framework, framework_of, is_value
from .selection import wanted_results

if TYPE_CHECKING:
    from .launcher import Launcher

Arrays = Sequence[Any]


class Tracing(ABC):
    """What PyTorch's and JAX's bindings share. In `arrays` and in results, None is an absent one."""

    framework: Framework

    @abstractmethod
    def element(self, array: Any) -> str: ...

    @abstractmethod
    def is_weak(self, array: Any) -> bool:
        """Whether this is what the framework makes of a Python number."""

    @abstractmethod
    def convert(self, value: Any, element: str | None, example: Any) -> Any:
        """The framework's array, on `example`'s device, for a number, a list or any array."""

    @abstractmethod
    def broadcast(self, array: Any, shape: Shape) -> Any: ...

    @abstractmethod
    def launch(self, launcher: "Launcher", arrays: Arrays, attributes: Any, wrt: Any) -> Arrays:
        """Hands the pass, with the framework's own arrays, to the transforms."""

    def call(self, launcher: "Launcher", arrays: Arrays, attributes: Any, wrt: Any) -> tuple[Any, ...]:
        """`launch` for whatever a caller may pass."""
        planner = launcher.planner
        with naming_errors(planner):
            given, kinds = present_arguments(planner, arrays)
            wanted = wanted_results(planner.signature, planner.description, given.keys(), wrt)
            example = next((each for each in arrays if self._is_own(each)), None)
            weak = {name: given.pop(name) for name in list(given) if self._widens_nothing(given[name])}
            given = {name: self._adopt(name, array, example) for name, array in given.items()}
            promoted = promote(map(self.element, given.values()), self.framework.default_float())
            for name, value in weak.items():
                if is_value(type(value)):
                    checked_value(name, value, kinds[name])
                elif kinds[name] != "float" and self._is_own(value):
                    check_element(name, self.element(value), kinds[name])
                given[name] = self.convert(value, value_element(kinds[name], promoted), example)
        arrays = [given.get(each.name) for each in planner.arguments]
        results = list(self.launch(launcher, arrays, attributes, wrt and tuple([each.of for each in wanted])))
        # A number has become an array of at least float32, which widens results of half precision.
        for position, each in enumerate(planner.description.results):
            if weak and results[position] is not None and each.of not in given:
                results[position] = self.convert(results[position], promoted, example)
        return tuple(results)

    def result_types(
        self, launcher: "Launcher", arrays: Arrays, attributes: Any, wrt: Any
    ) -> list[tuple[Shape, str] | None]:
        """The shape and element of each result. It checks the call as a launch would."""
        planner = launcher.planner
        with naming_errors(planner):
            given, kinds = present_arguments(planner, arrays)
            wanted = wanted_results(planner.signature, planner.description, given.keys(), wrt)
            elements = {name: self.element(array) for name, array in given.items()}
            for name, element in elements.items():
                check_element(name, element, kinds[name])
            shapes = {name: tuple(array.shape) for name, array in given.items()}
            binding = Binding(planner.signature, planner.description.incoming, shapes, attributes)
        promoted = promote(elements.values(), self.framework.default_float())
        return [
            (binding.arrays[each.like].shape, elements.get(each.of, promoted)) if each in wanted else None
            for each in planner.description.results
        ]

    def fold(
        self, launcher: "Launcher", arrays: Arrays, mapped: Sequence[bool], attributes: Any, wrt: Any
    ) -> Arrays | None:
        """One launch for every step along the first axis of the `mapped` arrays, or None if none is right."""
        planner = launcher.planner
        size = arrays[mapped.index(True)].shape[0]
        arguments = list(zip(planner.arguments, arrays, mapped, strict=True))
        shapes = {
            each.name: tuple(array.shape[flag:]) for each, array, flag in arguments if array is not None
        }
        with naming_errors(planner):
            fold = find_fold(
                planner, shapes, {each.name for each, _, flag in arguments if flag}, size, attributes, wrt
            )
        if fold is None:
            return None
        folded = list(arrays)
        for position, (each, array, flag) in enumerate(arguments):
            if array is not None:
                shape = fold.shapes[each.name]
                if each.like in fold.growing and not flag:
                    array = self.broadcast(array.reshape((1, *shape[1:])), shape)
                folded[position] = array.reshape(shape)
        results = self.launch(launcher, folded, fold.attributes, wrt)
        return [
            None if result is None else result.reshape((size, *fold.single.arrays[each.like].shape))
            for each, result in zip(planner.description.results, results, strict=True)
        ]

    def _is_own(self, array: Any) -> bool:
        kind: type = type(array)
        return framework_of(kind) is self.framework

    def _widens_nothing(self, array: Any) -> bool:
        return self.is_weak(array) or (is_value(type(array)) and not isinstance(array, numpy.generic))

    def _adopt(self, name: str, array: Any, example: Any) -> Any:
        if self._is_own(array):
            return array
        if isinstance(array, numpy.ndarray | numpy.generic):
            return self.convert(array, None, example)
        raise TypeError(
            f"`{name}` must be a {self.framework.name} or NumPy array, a number or a list, "
            f"but is {type(array).__name__}"
        )
