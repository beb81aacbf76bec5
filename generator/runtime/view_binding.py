"""Runs a view's statements for one call's shapes and attrs, and checks what they give."""

from collections.abc import Sequence
from math import prod
from textwrap import shorten
from typing import Any, NamedTuple

from .attributes import checked
from .binding import evaluate, parameters
from .description import Array, Attribute, Expression, Signature
from .view_axes import Axis, Shaped
from .view_libraries import NumPyLike, Shape
from .view_moves import Moves, many_parts, one_part, reshaping, shape_of

# NumPy's limit.
_MOST_AXES = 64
# A list may have thousands of parts.
_LONGEST_QUOTE = 200


class Form(NamedTuple):
    """An attr takes `one` value, `many` or either. With a `rank`, each is one of that many axes."""

    one: bool
    many: bool
    rank: Expression | None = None


class View(NamedTuple):
    """A view's signature. `forms` has an entry per attr. `parts` names the array that is a list, if any."""

    name: str
    inputs: tuple[Array]
    attributes: tuple[Attribute, ...]
    outputs: tuple[Array]
    requires: tuple[Expression, ...]
    forms: tuple[Form, ...]
    statements: tuple[tuple[str, Expression], ...]
    parts: str

    @property
    def signature(self) -> Signature:
        return Signature(self.name, self.inputs, self.attributes, self.outputs, (), self.requires)


def is_symbolic(value: Any) -> bool:
    """Whether this is a size that PyTorch is tracing, which must not be made concrete or remembered."""
    return type(value).__name__ == "SymInt"


class Placement:
    """`shapes` lists the shape of each part of the input and of the output, by name.

    `forward` takes the input to the output, and `adjoint` is its adjoint.
    """

    def __init__(
        self, view: View, library: NumPyLike, shapes: list[Shape], attributes: Sequence[Any]
    ) -> None:
        self._input, self._output = view.inputs[0].name, view.outputs[0].name
        self._view, self._library = view, library
        self.shapes = {self._input: shapes}
        arrays = [Shaped(shape) for shape in shapes]
        self._values: dict[str, Any] = {self._input: arrays if view.parts == self._input else arrays[0]}
        self._unchecked = list(view.requires)
        self._check_requirements()
        for attribute, form, value in zip(view.attributes, view.forms, attributes, strict=True):
            self._define(attribute.name, self._attribute(attribute, form, value))
        for target, expression in view.statements:
            if target.endswith(".shape"):
                self.shapes[self._output] = [self._shape(target, self._value(expression))]
                self._define(self._output, Shaped(*self.shapes[self._output]))
            else:
                self._define(target, self._value(expression))
        self.forward, self.adjoint = self._moves()

    def _moves(self) -> Moves:
        source, result = self._input, self._output
        if f"{result}.axes" in self._values:
            moves, self.shapes[result] = self._place(result, *self.shapes[source])
            return moves
        if f"{source}.axes" in self._values:
            moves, shapes = self._place(source, *self.shapes[result])
            if len(shapes) != len(self.shapes[source]):
                raise ValueError(
                    f"`{source}.axes` must place {len(self.shapes[source])} parts, not {len(shapes)}"
                )
            for place, (given, shape) in enumerate(zip(self.shapes[source], shapes, strict=True)):
                if given != shape:
                    name = f"{source}[{place}]" if self._view.parts else source
                    raise ValueError(f"`{name}` must have shape {shape}, but has shape {given}")
            return Moves(moves.put, moves.take)
        (given,), (shape,) = self.shapes[source], self.shapes[result]
        if prod(given) != prod(shape):
            raise ValueError(
                f"`{source}` must have {prod(shape)} elements to become {shape}, but has shape {given}"
            )
        return reshaping(self._library, given, shape)

    def _place(self, name: str, whole: Shape) -> tuple[Moves, list[Shape]]:
        target = f"{name}.axes"
        if name != self._view.parts:
            axes = self._axes(target, self._values[target])
            return one_part(self._library, whole, axes), [shape_of(axes)]
        if not isinstance(listed := self._values[target], list):
            raise ValueError(f"`{target}` must be a list with the axes of each part, but is {listed!r}")
        parts = [self._axes(f"{target}[{place}]", axes) for place, axes in enumerate(listed)]
        return many_parts(self._library, whole, parts), [shape_of(axes) for axes in parts]

    def _axes(self, target: str, value: Any) -> list[Axis]:
        if not isinstance(value, list) or not all(isinstance(axis, Axis | range) for axis in value):
            raise ValueError(f"`{target}` must be a list of axes, but is {value!r}")
        axes = [axis if isinstance(axis, Axis) else Axis(None, 0, 1, len(axis)) for axis in value]
        self._shape(target, [*shape_of(axes)])
        return axes

    def _shape(self, target: str, value: Any) -> Shape:
        if not isinstance(value, list) or not all(
            (type(n) is int or is_symbolic(n)) and n >= 0 for n in value
        ):
            raise ValueError(f"`{target}` must be a list of sizes, none negative, but is {value!r}")
        if len(value) > _MOST_AXES:
            raise ValueError(f"an array has at most {_MOST_AXES} axes, but `{target}` has {len(value)}")
        return tuple(value)

    def _attribute(self, attribute: Attribute, form: Form, value: Any) -> Any:
        if value is None:
            if attribute.default is None:
                raise TypeError(f"`{attribute.name}` has no default, so it cannot be None")
            if (value := self._value(attribute.default)) is None:
                return None
        is_list = form.many and (isinstance(value, tuple | list | range) or getattr(value, "ndim", 0) == 1)
        entries = [*value] if is_list else [value]
        entries = [each if is_symbolic(each) else checked(attribute, each, False) for each in entries]
        if form.rank:
            count = max(
                self._value(form.rank), 1
            )  # an array without axes counts as having one, as in PyTorch
            if not all(-count <= axis < count for axis in entries):
                raise ValueError(
                    f"`{attribute.name}` must be from {-count} to {count - 1}, "
                    f"since {self._explain(form.rank)}, but is {value}"
                )
            entries = [int(axis) % count for axis in entries]
            if len(set(entries)) < len(entries):
                raise ValueError(f"`{attribute.name}` must name each axis once, but is {value}")
        return entries if is_list or not form.one else entries[0]

    def _define(self, name: str, value: Any) -> None:
        self._values[name] = value
        self._check_requirements()

    def _check_requirements(self) -> None:
        for condition in list(self._unchecked):
            if all(name in self._values for name in parameters(condition.evaluate)):
                self._unchecked.remove(condition)
                if not self._value(condition):
                    raise ValueError(f"`{condition.text}` is required, but {self._explain(condition)}")

    def _value(self, expression: Expression) -> Any:
        try:
            return evaluate(expression.evaluate, self._values)
        except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
            raise ValueError(
                f"`{expression.text}` has no value when {self._explain(expression)}: {error}"
            ) from None

    def _explain(self, expression: Expression) -> str:
        names = parameters(expression.evaluate)
        return (
            ", ".join(f"{name} = {shorten(repr(self._values[name]), _LONGEST_QUOTE)}" for name in names)
            or "it is constant"
        )
