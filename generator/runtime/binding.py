"""Finds a call's sizes, attrs and batch from its shapes, and checks them against the signature.

An extent may be a symbol that PyTorch is tracing, so none is hashed or converted.
"""

from collections.abc import Mapping, Sequence
from math import prod
from typing import Any, NamedTuple

from .attributes import checked
from .axes import Axes, Groups, declaration, own_size, rank_size, takes_several_axes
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
    """An input or output at one call.

    If the array is `steered` by an `axis` attr, its one group holds the axes that the caller chose.
    """

    shape: Shape
    groups: Groups
    batched: bool
    steered: bool

    @property
    def declared(self) -> tuple[int, ...]:
        """The axes that are not batch axes."""
        return sum(self.groups, ())

    def batch_axes(self) -> list[int]:
        return [axis for axis in range(len(self.shape)) if axis not in self.declared]

    def batch(self) -> Shape:
        return tuple([self.shape[axis] for axis in self.batch_axes()])

    def sizes(self) -> Shape:
        return tuple([prod([self.shape[axis] for axis in group]) for group in self.groups])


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
        self._several_axes = takes_several_axes(signature.outputs)

        self._take_attributes(attributes)
        given = [(array.name, array) for array in signature.inputs if array.name in shapes]
        gradients = [operand for operand in incoming if operand.name in shapes]
        omitted = {array.name: array for array in signature.inputs if array.name not in shapes}
        given += [(each.name, omitted.pop(each.like)) for each in gradients if each.like in omitted]
        steering = next((each for each in signature.attributes if each.kind == "axis"), None)
        self._axes: Axes[int] = Axes(
            signature.outputs, steering, self.values[steering.name] if steering else None
        )
        for name, array in given:
            self.arrays[array.name] = self._bind(name, array)
        self._bind_broadcast_sizes()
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
            if attribute.kind == "ints" and attribute.default and isinstance(value, tuple | list):
                value = value or None  # as in PyTorch, whose pooling takes `stride=()`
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
                    by = f" by `{condition.callee}`" if condition.callee else ""
                    raise ValueError(f"`{condition.text}` is required{by}, but {self._explain(condition)}")

    def _bind(self, name: str, array: Array) -> Bound:
        """Finds an array's declared axes, and takes from them the sizes that are still unknown."""
        shape = self._shapes[name]
        groups = self._axes.groups(name, array, shape)
        if groups is None:
            raise ValueError(f"`{name}` must have shape {declaration(array)}, but has shape {shape}")
        bound = Bound(shape, groups, array.batched, self._axes.steers(array))
        for (size, form), extent in zip(array.axes, bound.sizes(), strict=True):
            if isinstance(size, str) and size not in self.values and form != "broadcast":
                self.values[size], self._origins[size] = extent, name
        if self._signature.reads_ranks:
            self.values[rank_size(array.name)] = len(shape)
        return bound

    def _bind_broadcast_sizes(self) -> None:
        """A size that no other axis gives is the first extent that is not 1."""
        fixed = set(self.values)
        for array in self._signature.inputs:
            bound = self.arrays.get(array.name)
            for axis, (size, form) in enumerate(array.axes):
                if form == "broadcast":
                    self.values[own_size(array.name, axis)] = extent = bound.sizes()[axis] if bound else 1
                    if (
                        bound
                        and isinstance(size, str)
                        and size not in fixed
                        and self.values.get(size, 1) == 1
                    ):
                        self.values[size], self._origins[size] = extent, array.name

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
        bound = self.arrays[array.name]
        for (size, form), group, extent in zip(array.axes, bound.groups, bound.sizes(), strict=True):
            expected = self._value(size)
            if form == "several" and tuple(bound.shape[axis] for axis in group) != self._axes.spans[size]:
                reason = f" with *{size} = {self._axes.spans[size]}"
            elif extent == expected or (form == "broadcast" and extent == 1):
                continue
            elif isinstance(size, Expression):
                reason = f" with {size.text} = {expected} ({self._explain(size)})"
            else:
                reason = f" with {self._quote(size)}" if isinstance(size, str) else ""
            raise ValueError(
                f"`{name}` must have shape {declaration(array)}{reason}, but has shape {bound.shape}"
            )

    def _broadcast(self, given: Sequence[tuple[str, Array]]) -> Shape:
        batches = {name: self.arrays[array.name].batch() for name, array in given if array.batched}
        extents = [1] * max(map(len, batches.values()), default=0)
        for batch in batches.values():
            for axis, extent in enumerate(batch, len(extents) - len(batch)):
                if repr(extent) == repr(extents[axis]):  # a size that data decides cannot be compared with 1
                    continue
                if extents[axis] == 1:
                    extents[axis] = extent
                elif extent != 1 and extent != extents[axis]:
                    found = " and ".join(f"`{name}` has {each}" for name, each in batches.items())
                    raise ValueError(f"batch axes must broadcast against each other, but {found}")
        return tuple(extents)

    def _output(self, output: Array) -> Bound:
        sizes = tuple([self._value(size) for size in output.shape])
        for size, extent in zip(output.shape, sizes, strict=True):
            if isinstance(size, Expression) and extent < 0:
                raise ValueError(
                    f"a size of `{output.name}` must not be negative, "
                    f"but {size.text} = {extent} ({self._explain(size)})"
                )
        is_steered = self._axes.steers(output)
        if is_steered and sizes == (1,) and not output.forms and not self._has_axes():
            return Bound((), ((),), True, True)  # a scalar stays one, as in PyTorch's softmax
        shape, groups = self._axes.output(output, self.batch, sizes)
        return Bound(shape, groups, output.batched, is_steered)

    def _has_axes(self) -> bool:
        return any(bound.shape for bound in self.arrays.values() if bound.batched)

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
        ranks = {rank_size(array.name): f"{array.name}.ndim" for array in self._signature.inputs}
        origin = f" from `{self._origins[name]}`" if name in self._origins else ""
        return f"{ranks.get(name, name)} = {self.values[name]!r}{origin}"
