"""A call of an op from a formula: what the callee's sizes and attrs are, and the shapes of its outputs.

This does with expressions what the launcher does with a call's shapes. `inlining` reads the formula.
"""

from __future__ import annotations

import ast
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import TYPE_CHECKING

from ..errors import SpecError, counted, suggestion
from ..ir.algebra import add, equal, integer, less_equal, multiply, product, select
from ..ir.binding import rebuild, rewrite
from ..ir.logic import FALSE, all_of, any_of
from ..ir.nodes import BATCH, Argument, Node, Parameter, walk
from ..ir.program import Attribute
from ..runtime import description
from ..runtime.axes import Axes, Groups, declaration, rank_size, takes_several_axes
from .inlining import Instance, inline
from .settings import chosen_axes, read_setting
from .shapes import Shape, aligned, broadcast, most_definite, shape_of
from .syntax import Source
from .variables import Variable

if TYPE_CHECKING:
    from .expressions import Evaluator
    from .files import Definition
    from .signature import Signature


def match_arguments(signature: Signature, source: Source, node: ast.Call) -> dict[str, ast.expr]:
    """The arguments by name, as Python would pass them to the generated op."""
    op = ast.unparse(node.func)
    declared: list[Argument | Attribute] = [*signature.inputs, *signature.attributes]
    names = [each.name for each in declared]
    if len(node.args) > len(names):
        raise source.error(
            node, f"`{op}` takes at most {counted(len(names), 'argument')}: {', '.join(names)}"
        )
    given = dict(zip(names, node.args, strict=False))
    for keyword in node.keywords:
        if keyword.arg not in names:
            hint = suggestion(keyword.arg or "", names) or f"; it has {', '.join(names)}"
            raise source.error(keyword, f"`{op}` has no argument `{keyword.arg or '**'}`{hint}")
        if given.setdefault(keyword.arg, keyword.value) is not keyword.value:
            raise source.error(keyword, f"`{op}` is given `{keyword.arg}` twice")
    for each in declared:
        is_missing = each.name not in given or (_is_none(given[each.name]) and each.kind != "axis")
        if is_missing and each.default is None:
            raise source.error(node, f"`{op}` needs the argument `{each.name}`")
    return given


def _is_none(node: ast.expr) -> bool:
    return isinstance(node, ast.Constant) and node.value is None


class OpCall:
    """`shapes` has those of the arguments that are given, but for any that is not known yet."""

    def __init__(self, callee: Definition, evaluator: Evaluator, node: ast.Call) -> None:
        self.callee, self.evaluator, self.node = callee, evaluator.at(()), node
        self.name, self.signature = ast.unparse(node.func), callee.sound_signature
        self.written = match_arguments(self.signature, evaluator.source, node)
        self.given = {name: each for name, each in self.written.items() if not _is_none(each)}
        self.inputs = [array for array in self.signature.inputs if array.name in self.given]
        shapes = {array.name: shape_of(self.evaluator, self.given[array.name]) for array in self.inputs}
        self.shapes = {name: shape for name, shape in shapes.items() if shape is not None}
        self.arrays = {
            array.name: self._described(array) for array in (*self.signature.inputs, *self.signature.outputs)
        }
        self._values: dict[Node, Node] = {}
        self._instances: dict[tuple[Node, ...], Instance] = {}
        self._axes = self._find_axes()
        self.groups = {name: self._groups(name, shape) for name, shape in self.shapes.items()}
        self._bind_sizes()
        batches = [tuple(self.shapes[name][axis] for axis in self.batch_axes(name)) for name in self.shapes]
        self.batch = broadcast(self.evaluator, node, batches)

    def error(self, message: str, argument: str = "") -> SpecError:
        return self.evaluator.error(self.written.get(argument, self.node), f"`{self.name}`: {message}")

    def _described(self, array: Argument) -> description.Array:
        axes = self.signature.declarations[array.name]
        forms = tuple(axis.form for axis in axes) if any(axis.form != "plain" for axis in axes) else ()
        sizes = tuple(axis.text for axis in axes)
        return description.Array(array.name, "float", BATCH in array.indices, sizes, forms=forms)

    def _find_axes(self) -> Axes[Node]:
        outputs = [self.arrays[array.name] for array in self.signature.outputs]
        attribute = next((each for each in self.signature.attributes if each.kind == "axis"), None)
        if attribute is None:
            return Axes(outputs, None, None)
        steering = description.Attribute(attribute.name, "axis", size=attribute.axis_size)
        return Axes(outputs, steering, chosen_axes(self, attribute, takes_several_axes(outputs)))

    def _groups(self, name: str, shape: Shape) -> Groups:
        array = self.arrays[name]
        try:
            # The caller's batch axes cannot be reached, so an axis attr finds nothing in a single value.
            groups = None if self._axes.steers(array) and not shape else self._axes.groups(name, array, shape)
        except ValueError as error:
            raise self.error(str(error)) from None
        if groups is None:
            found = f"`{ast.unparse(self.given[name])}` has {counted(len(shape), 'axis', 'axes')}"
            raise self.error(f"`{name}` must have shape {declaration(array)}, but {found}", name)
        return groups

    def batch_axes(self, name: str) -> list[int]:
        return [axis for axis in range(len(self.shapes[name])) if axis not in sum(self.groups[name], ())]

    def extents(self, name: str) -> list[Node]:
        """What the argument has for each declared axis."""
        return [product(self.shapes[name][axis] for axis in group) for group in self.groups[name]]

    def _bind_sizes(self) -> None:
        found: dict[Node, list[Node]] = defaultdict(list)
        repeated: dict[Node, list[Node]] = defaultdict(list)
        for name, shape in self.shapes.items():
            self._values[Parameter.size(rank_size(name))] = integer(len(shape))
            for axis, extent in zip(self.signature.declarations[name], self.extents(name), strict=True):
                if axis.size is Parameter.size(axis.text):
                    (repeated if axis.form == "broadcast" else found)[axis.size].append(extent)
        for size, extents in repeated.items():
            longer = dict.fromkeys(extent for extent in extents if extent is not integer(1))
            self._values[size] = reduce(
                lambda first, later: select(equal(first, integer(1)), later, first), [integer(1), *longer]
            )
        self._values |= {size: most_definite(extents) for size, extents in found.items()}

    def resolved(self, root: Node) -> Node:
        """An expression of the callee's sizes and attrs, in the caller's terms."""

        def rule(node: Node, operands: list[Node]) -> Node:
            return self._value(node) if isinstance(node, Parameter) else rebuild(node, operands)

        return rewrite([root], rule)[root]

    def _value(self, parameter: Parameter) -> Node:
        """An attr is read only when needed, since a shape may be asked for before indices have values."""
        if parameter not in self._values:
            if parameter.is_size:
                raise self.error(f"the size {parameter.name} is unknown without an input that has it")
            attribute = next(each for each in self.signature.attributes if parameter in each.parameters)
            self._values |= zip(attribute.parameters, read_setting(self, attribute), strict=True)
        return self._values[parameter]

    def is_known(self, root: Node) -> bool:
        return all(
            node in self._values for node in walk([root]) if isinstance(node, Parameter) and node.is_size
        )

    def sizes(self, name: str) -> Shape:
        """The declared sizes of an input or output."""
        sizes = tuple(self.resolved(axis.size) for axis in self.signature.declarations[name])
        if any(size.free for size in sizes):
            raise self.error(f"the shape of `{name}` cannot depend on an index")
        return sizes

    def layout(self, name: str) -> tuple[Shape, Groups] | None:
        """An output's shape and groups, unless they wait for the shape of an argument."""
        declared = self.signature.declarations[name]
        is_waiting = len(self.shapes) < len(self.inputs)
        if is_waiting and not (declared and all(self.is_known(axis.size) for axis in declared)):
            return (self.batch, ()) if self.batch and not declared else None
        try:
            return self._axes.output(self.arrays[name], self.batch, self.sizes(name))
        except ValueError as error:
            raise self.error(str(error)) from None

    @cached_property
    def arguments(self) -> dict[str, Variable]:
        return {name: self.evaluator.computed(self.given[name], shape) for name, shape in self.shapes.items()}

    def instance(self, batch: Sequence[Node]) -> Instance:
        """The callee's outputs for the item of its batch that has these subscripts."""
        if tuple(batch) not in self._instances:
            if not self._instances:
                self._require()
            self._instances[tuple(batch)] = inline(self, batch)
        return self._instances[tuple(batch)]

    def _require(self) -> None:
        """Adds the callee's conditions to the caller's, and then what the launcher would check of shapes."""
        for quoted in self.signature.requires:
            assert isinstance(quoted.value, Node)
            if self.is_known(quoted.value):  # which the rank of an omitted input is not
                self.evaluator.require(self.node, self.resolved(quoted.value), quoted.text, self.name)
        for name in self.shapes:
            self._require_shape(name)
        for name in (array.name for array in self.signature.outputs):
            for axis, size in zip(self.signature.declarations[name], self.sizes(name), strict=True):
                condition = less_equal(integer(0), size)
                self.evaluator.require(self.node, condition, f"{axis.text} >= 0", self.name)

    def _require_shape(self, name: str) -> None:
        node, text = self.given[name], f"{name}.shape == {declaration(self.arrays[name])}"
        declared = zip(self.signature.declarations[name], self.sizes(name), strict=True)
        for (axis, size), group, extent in zip(declared, self.groups[name], self.extents(name), strict=True):
            condition = equal(extent, size)
            if axis.form == "broadcast":
                condition = any_of([condition, equal(extent, integer(1))])
            elif axis.form == "several":
                own, first = [self.shapes[name][each] for each in group], self._axes.spans[axis.text]
                condition = all_of(map(equal, own, first)) if len(own) == len(first) else FALSE
            self.evaluator.require(node, condition, text, self.name, (size, extent))

    def output(self, node: ast.expr) -> Output:
        """The one that `op(...).name` picks, or the only one."""
        names = [array.name for array in self.signature.outputs]
        if isinstance(node, ast.Attribute):
            if node.attr not in names:
                raise self.error(f"there is no output `{node.attr}`; it has {', '.join(names)}")
            return Output(self, node.attr)
        if len(names) > 1:
            raise self.error(
                f"pick an output, as in `{self.name}(...).{names[0]}`, or write `{', '.join(names)} = ...`"
            )
        return Output(self, names[0])


@dataclass(frozen=True)
class Output:
    call: OpCall
    name: str

    @property
    def shape(self) -> Shape | None:
        layout = self.call.layout(self.name)
        return layout and layout[0]

    def read(self, trailing: Sequence[Node]) -> Node:
        layout = self.call.layout(self.name)
        assert layout is not None
        shape, groups = layout
        if len(shape) > len(trailing):
            raise self.call.error("the result is an array, but one value is needed here; add subscripts")
        subscripts = aligned(shape, trailing)
        batch = [each for axis, each in enumerate(subscripts) if axis not in sum(groups, ())]
        own = [
            _flat([subscripts[axis] for axis in group], [shape[axis] for axis in group]) for group in groups
        ]
        return self.call.instance(batch).read(self.name, own)


def _flat(subscripts: Sequence[Node], shape: Sequence[Node]) -> Node:
    position: Node = integer(0)
    for subscript, extent in zip(subscripts, shape, strict=True):
        position = add(multiply(position, extent), subscript)
    return position
