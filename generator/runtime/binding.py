"""Finds a call's sizes, attrs and batch from its shapes, and checks them against the signature."""

from collections.abc import Mapping, Sequence
from math import prod
from typing import Any, NamedTuple

import numpy

from .attributes import checked
from .description import Array, Attribute, Expression, Formula, Operand, Signature

Shape = tuple[int, ...]


def parameters(formula: Formula) -> tuple[str, ...]:
    code = formula.__code__
    return code.co_varnames[: code.co_argcount]


def evaluate(formula: Formula, values: Mapping[str, Any]) -> Any:
    return formula(*[values[name] for name in parameters(formula)])


def deciding_names(signature: Signature) -> set[str]:
    """The sizes and attrs that a shape, a requirement or a default depends on."""
    candidates = (
        *(size for array in signature.inputs + signature.outputs for size in array.shape),
        *(attribute.default for attribute in signature.attributes),
        *signature.requires,
    )
    return {name for each in candidates if isinstance(each, Expression) for name in parameters(each.evaluate)}


class Bound(NamedTuple):
    """An input or output at one call. `declared` lists the axes of `shape` that are not batch axes.

    If the array is `steered` by an `axis` attr, those are the axes that the caller chose.
    """

    shape: Shape
    declared: tuple[int, ...]
    batched: bool
    steered: bool

    def batch_axes(self) -> list[int]:
        return [axis for axis in range(len(self.shape)) if axis not in self.declared]

    def batch(self) -> Shape:
        return tuple([self.shape[axis] for axis in self.batch_axes()])

    def sizes(self) -> Shape:
        extents = tuple([self.shape[axis] for axis in self.declared])
        return (prod(extents),) if self.steered else extents


class Binding:
    """`values` holds what formulas need, and `arrays` each input and output whose shape is known."""

    def __init__(
        self,
        signature: Signature,
        incoming: Sequence[Operand],
        shapes: Mapping[str, Shape],
        attributes: Sequence[Any],
    ) -> None:
        """`shapes` has an entry for each input and incoming gradient that was given."""
        self.values: dict[str, Any] = {}
        self.arrays: dict[str, Bound] = {}
        self._signature = signature
        self._shapes = shapes
        self._unchecked = list(signature.requires)
        self._origins: dict[str, str] = {}
        self._several_axes = all(len(output.shape) != 1 for output in signature.outputs)

        self._take_attributes(attributes)
        given = [(array.name, array) for array in signature.inputs if array.name in shapes]
        gradients = [operand for operand in incoming if operand.name in shapes]
        omitted = {array.name: array for array in signature.inputs if array.name not in shapes}
        given += [(each.name, omitted.pop(each.like)) for each in gradients if each.like in omitted]
        for name, array in given:
            self.arrays[array.name] = self._bind(name, array)
        self._bind_remaining_sizes(gradients)
        self._take_defaults()
        for name, array in given:
            self._check_sizes(name, array)
        self.batch = self._broadcast(given)
        self.values["_batch"] = prod(self.batch)
        for output in signature.outputs:
            self.arrays[output.name] = self._output(output)
        for operand in gradients:
            if shapes[operand.name] != (expected := self.arrays[operand.like].shape):
                raise ValueError(
                    f"`{operand.name}` must have the shape of `{operand.like}`, {expected}, "
                    f"but has shape {shapes[operand.name]}"
                )

    def _take_attributes(self, values: Sequence[Any]) -> None:
        for attribute, value in zip(self._signature.attributes, values, strict=True):
            is_axis = attribute.kind == "axis"
            if value is not None or (is_axis and self._several_axes):
                self.values[attribute.name] = checked(attribute, value, self._several_axes)
            elif attribute.default is None:
                raise TypeError(f"`{attribute.name}` has no default, so it cannot be None")
            elif is_axis or not parameters(attribute.default.evaluate):
                self._take_default(attribute)
        self._check_requirements()

    def _take_defaults(self) -> None:
        self._check_requirements()
        for attribute in self._signature.attributes:
            if attribute.name not in self.values:
                self._take_default(attribute)
                self._check_requirements()

    def _take_default(self, attribute: Attribute) -> None:
        assert attribute.default is not None
        self.values[attribute.name] = checked(attribute, self._value(attribute.default), self._several_axes)

    def _check_requirements(self) -> None:
        for condition in list(self._unchecked):
            if all(name in self.values for name in parameters(condition.evaluate)):
                self._unchecked.remove(condition)
                if not self._value(condition):
                    raise ValueError(f"`{condition.text}` is required, but {self._explain(condition)}")

    def _bind(self, name: str, array: Array) -> Bound:
        """Finds an array's declared axes, and takes from them the sizes that are still unknown."""
        shape = self._shapes[name]
        if attribute := self._steering(array):
            bound = Bound(shape, self._chosen_axes(attribute, name, len(shape)), True, True)
        elif len(shape) == len(array.shape) or (array.batched and len(shape) > len(array.shape)):
            bound = Bound(
                shape, tuple(range(len(shape) - len(array.shape), len(shape))), array.batched, False
            )
        else:
            raise ValueError(f"`{name}` must have shape {_declaration(array)}, but has shape {shape}")
        for size, extent in zip(array.shape, bound.sizes(), strict=True):
            if isinstance(size, str) and size not in self.values:
                self.values[size], self._origins[size] = extent, name
        return bound

    def _bind_remaining_sizes(self, gradients: Sequence[Operand]) -> None:
        for size in self._signature.sizes:
            if size in self.values:
                continue
            for operand in gradients:
                for output in self._signature.outputs:
                    if output.name == operand.like and size in output.shape:
                        self._bind(operand.name, output)
            if size not in self.values:
                names = " or ".join(f"`{each.name}`" for each in self._signature.inputs if size in each.shape)
                raise ValueError(f"the size {size} is unknown without {names}, which was omitted")

    def _check_sizes(self, name: str, array: Array) -> None:
        for size, extent in zip(array.shape, self.arrays[array.name].sizes(), strict=True):
            if extent != (expected := self._value(size)):
                if isinstance(size, Expression):
                    reason = f" with {size.text} = {expected} ({self._explain(size)})"
                else:
                    reason = f" with {self._quote(size)}" if isinstance(size, str) else ""
                raise ValueError(
                    f"`{name}` must have shape {_declaration(array)}{reason}, "
                    f"but has shape {self._shapes[name]}"
                )

    def _broadcast(self, given: Sequence[tuple[str, Array]]) -> Shape:
        batches = {name: self.arrays[array.name].batch() for name, array in given if array.batched}
        if len(distinct := set(batches.values())) == 1:
            return distinct.pop()
        try:
            return numpy.broadcast_shapes(*distinct)
        except ValueError:
            found = " and ".join(f"`{name}` has {batch}" for name, batch in batches.items())
            raise ValueError(f"batch axes must broadcast against each other, but {found}") from None

    def _output(self, output: Array) -> Bound:
        sizes = tuple([self._value(size) for size in output.shape])
        for size, extent in zip(output.shape, sizes, strict=True):
            if isinstance(size, Expression) and extent < 0:
                raise ValueError(
                    f"a size of `{output.name}` must not be negative, "
                    f"but {size.text} = {extent} ({self._explain(size)})"
                )
        batch = self.batch if output.batched else ()
        if attribute := self._steering(output):
            if sizes == (1,) and not batch and not any(bound.shape for bound in self.arrays.values()):
                return Bound((), (), True, True)  # a scalar stays one, as in PyTorch's softmax
            (axis,) = self._chosen_axes(attribute, output.name, len(batch) + 1)
            return Bound(batch[:axis] + sizes + batch[axis:], (axis,), True, True)
        return Bound(batch + sizes, tuple(range(len(batch), len(batch + sizes))), output.batched, False)

    def _steering(self, array: Array) -> Attribute | None:
        """The `axis` attr, if any, that says where this array's one declared axis is."""
        if not array.batched or len(array.shape) != 1:
            return None
        axes = [attribute for attribute in self._signature.attributes if attribute.kind == "axis"]
        matching = [attribute for attribute in axes if attribute.size == array.shape[0]]
        return next(iter(matching or (axes if array in self._signature.outputs else ())), None)

    def _chosen_axes(self, attribute: Attribute, name: str, rank: int) -> tuple[int, ...]:
        value = self.values[attribute.name]
        if value is None or (rank == 0 and value in (0, -1, (0,), (-1,))):
            return tuple(range(rank))
        axes = value if isinstance(value, tuple) else (value,)
        if not all(-rank <= axis < rank for axis in axes):
            raise ValueError(
                f"`{attribute.name}` must be from {-max(rank, 1)} to {max(rank, 1) - 1}, "
                f"since `{name}` has {rank} axes, but is {value}"
            )
        if len(chosen := {axis % rank for axis in axes}) < len(axes):
            raise ValueError(f"`{attribute.name}` must name each axis once, but is {value}")
        return tuple(sorted(chosen))

    def _value(self, size: int | str | Expression) -> Any:
        if not isinstance(size, Expression):
            return self.values[size] if isinstance(size, str) else size
        try:
            return evaluate(size.evaluate, self.values)
        except (ArithmeticError, ValueError) as error:
            raise ValueError(f"`{size.text}` has no value when {self._explain(size)}: {error}") from None

    def _explain(self, expression: Expression) -> str:
        return ", ".join(map(self._quote, parameters(expression.evaluate))) or "it is constant"

    def _quote(self, name: str) -> str:
        origin = f" from `{self._origins[name]}`" if name in self._origins else ""
        return f"{name} = {self.values[name]!r}{origin}"


def _declaration(array: Array) -> str:
    sizes = [size.text if isinstance(size, Expression) else str(size) for size in array.shape]
    return "[" + ", ".join(["..."] * array.batched + sizes) + "]"
