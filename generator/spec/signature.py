"""An op's inputs, attrs, sizes, conditions and outputs."""

from __future__ import annotations

import ast
import re
from collections import ChainMap
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Literal, TypeVar

from ..errors import suggestion
from ..ir.algebra import convert, widest
from ..ir.binding import positions
from ..ir.logic import negation
from ..ir.nodes import BATCH, DATA, Argument, Constant, Kind, Node, Parameter, indices_for, walk
from ..ir.program import Attribute, Axis, Quoted
from ..runtime.axes import own_size, rank_size
from .checks import collect_checks, without_checks
from .consistency import check_signature
from .context import Shared
from .declarations import Declaration, read_declaration, split_default
from .document import Items, Text, Value
from .expressions import BUILT_IN_CONSTANTS, Evaluator
from .powers import NEGATIVE_EXPONENT, as_integer
from .syntax import Source
from .unrolling import NotStaticError
from .variables import LARGEST_SIZE, AxisName, Cells, Choice, Input, Variable

if TYPE_CHECKING:
    from .files import File

Written = TypeVar("Written")
Read = TypeVar("Read")

_KINDS: dict[str, Kind] = {"float": "real", "int": "int", "bool": "bool"}
_TRUTHS = {"true": "True", "false": "False"}
_LONGEST_TUPLE = 64


def attribute_value(
    attribute: Attribute, values: Sequence[Node], sizes: Mapping[str, Node | Variable]
) -> Node | Variable:
    """What the attr's name means in a formula, where its parameters have these values."""
    name, options = attribute.name, attribute.options
    if attribute.kind == "axis":
        size = sizes.get(attribute.axis_size)
        return AxisName(name, (), size if isinstance(size, Node) else BATCH)
    if attribute.kind != "ints":
        return Choice(name, (), options, values[0]) if options else values[0]
    entries = Cells.of(name, [len(values) - bool(options)], values[: len(values) - bool(options)])
    return Choice(name, entries.shape, options, values[-1], entries) if options else entries


class Signature:
    """Reads the declarations in the order in which they may refer to one another.

    `listed` holds the values of each size or `int` attr that a condition such as `N in (2, 3)` lists.
    In one version of the op, each is `fixed` at one of them.
    """

    def __init__(
        self, file: File, fields: dict[str, Value], fixed: Mapping[Node, Node] | None = None
    ) -> None:
        self.file, self.shared, self.fixed = file, Shared(), fixed or {}
        self.own: dict[str, Node | Variable] = {}
        self.values = ChainMap(self.own, dict(file.constants), BUILT_IN_CONSTANTS)
        self.listed: dict[Node, tuple[Node, ...]] = {}
        self.keys: dict[str, Text] = {}
        self.sizes: list[Parameter] = []
        self.declarations: dict[str, tuple[Axis, ...]] = {}
        self.differentiable: list[Argument] = []
        self.requires: tuple[Quoted, ...] = ()

        inputs, attributes, sizes, outputs = (
            self._section(fields, section) for section in ("inputs", "attrs", "sizes", "outputs")
        )
        if not fields["outputs"].items("`outputs`"):
            raise fields["outputs"].error("an op needs at least one output")
        arrays = self._each(inputs, lambda _, text: self._bind_sizes(read_declaration(text)))
        # A declaration that cannot be read may have been the one to bind a size.
        unread = " ".join(inputs[name].content for name in inputs.keys() - arrays.keys())
        self.shared.broken |= {*re.findall(r"\w+", unread)} - {*self.values, *self.keys}
        declared = self._each(attributes, self._declare_attribute)
        self._each(sizes, self._declare_size)
        self.attributes = tuple(
            self._each(
                declared, lambda name, each: self._with_default(each, attributes[name], [*declared.values()])
            ).values()
        )
        if "requires" in fields:
            self._conditions(
                fields["requires"], {f"{name}.ndim": Parameter.size(rank_size(name)) for name in inputs}
            )
        self.inputs = tuple(self._each(arrays, partial(self._array, is_input=True)).values())
        self.outputs = tuple(
            self._each(
                outputs, lambda name, text: self._array(name, read_declaration(text), is_input=False)
            ).values()
        )
        for array in self.inputs:
            self.own[array.name] = Input(
                array.name, tuple(a.size for a in self.declarations[array.name]), array
            )
        self.along_axis = self._along_axis()
        check_signature(self, {**inputs, **outputs})
        self.is_sound = not self.shared.broken

    def apart(self, name: str = "") -> AbstractContextManager[None]:
        """For one declaration, whose name is broken if it has a mistake."""
        return self.file.mistakes.apart(partial(self.shared.broken.add, name))

    def _each(self, entries: Mapping[str, Written], read: Callable[[str, Written], Read]) -> dict[str, Read]:
        results = {}
        for name, entry in entries.items():
            with self.apart(name):
                results[name] = read(name, entry)
        return results

    def _section(self, fields: dict[str, Value], section: str) -> dict[str, Text]:
        texts = {}
        for key, value in fields[section].items(f"`{section}`") if section in fields else ():
            name = key.content
            with self.apart(name):
                name = self._claim(key, section)
            with self.apart(name):
                texts[name] = value.text(f"`{key.content}`")
        return texts

    def _declare_attribute(self, name: str, text: Text) -> Attribute:
        attribute = self._attribute(name, split_default(text)[0])
        values = [self.fixed.get(parameter, parameter) for parameter in attribute.parameters]
        self.own[name] = attribute_value(attribute, values, self.own)
        return attribute

    def _declare_size(self, name: str, text: Text) -> None:
        self.own[name] = size = self._size(Source(text), Source(text).expression())
        self.shared.names.setdefault(size, name)

    def _claim(self, key: Text, section: str) -> str:
        name = key.name(f"one of an op's {section}")
        if name in self.keys:
            raise key.error(f"`{name}` is already declared on line {self.keys[name].location.line}")
        if name.startswith("_"):
            raise key.error(f"`{name}` cannot start with an underscore")
        if name in ("out", "wrt") and section in ("inputs", "attrs"):
            raise key.error(f"`{name}` is a keyword argument of every generated op; choose another name")
        self.keys[name] = key
        return name

    def _evaluate(self, text: Text, node: ast.expr | None = None) -> Node:
        return without_checks(self._with_checks(text, node))

    def _with_checks(self, text: Text, node: ast.expr | None) -> Node:
        evaluator = Evaluator(self.shared, self.file, Source(text), self.values)
        node = node or evaluator.source.expression()
        evaluator.check(node)
        try:
            value = evaluator.evaluate(node)
        except NotStaticError:
            raise text.error("this value must be known at build time") from None
        if value.traits & DATA:
            raise text.error("a sum over a size, or a lookup by one, belongs in the formula")
        collect_checks([(value, ())])
        return value

    def _size(self, source: Source, node: ast.expr) -> Node:
        size = as_integer(self._with_checks(source.text, node), source.locate(node))
        if size.kind != "int":
            raise source.error(node, "a size must be an integer; divide with `//`, or round with `int()`")
        for check in collect_checks([(size, ())]):
            if check.fault is NEGATIVE_EXPONENT:
                text = f"no negative exponent in {ast.unparse(node)}"
                self.requires += (Quoted(text, negation(check.failure)),)
        return without_checks(size)

    def _bind_sizes(self, declaration: Declaration) -> Declaration:
        known = (self.keys, self.file.constants, self.file.broken_constants)
        for axis, _ in declaration.axes:
            if isinstance(axis, ast.Name) and not any(axis.id in names for names in known):
                if axis.id.startswith("_"):
                    raise declaration.source.error(axis, f"`{axis.id}` cannot start with an underscore")
                if axis.id not in self.own:
                    self.sizes.append(size := Parameter.size(axis.id))
                    self.own[axis.id] = self.fixed.get(size, size)
        return declaration

    def _array(self, name: str, declaration: Declaration, *, is_input: bool) -> Argument:
        text, source, mark, default = (
            declaration.text,
            declaration.source,
            declaration.mark,
            declaration.default,
        )
        if declaration.kind not in _KINDS:
            raise text.error(
                f"unknown type `{declaration.kind}`; use `float` (of any precision), `int` or `bool`"
            )
        kind = _KINDS[declaration.kind]
        if not is_input and (kind != "real" or mark is not None or default):
            raise text.error("an output is a plain `float` array, with no `@Diff` or default")
        axes, extents = [], [BATCH.extent] * declaration.batched
        for number, (node, form) in enumerate(declaration.axes):
            axes.append(axis := Axis(ast.unparse(node), self._size(source, node), form))
            if isinstance(axis.size, Constant) and not 0 <= axis.size.value < LARGEST_SIZE:
                raise source.error(node, f"`{axis.text}` is not a possible size")
            if form in ("optional", "several") and Parameter.size(axis.text) not in self.sizes:
                raise source.error(node, "`?` and `*` go with the name of a size that each call binds")
            if form == "broadcast" and not is_input:
                raise source.error(node, "only an input's axis can broadcast")
            if form == "broadcast":
                self.sizes.append(Parameter.size(own_size(name, number)))
            extents.append(self.sizes[-1] if form == "broadcast" else axis.size)
        self.declarations[name] = tuple(axes)
        array = Argument.of(
            name, kind, indices_for(extents), self._constant(default, kind) if default else None
        )
        if mark is not None:
            if mark.lower() != "diff":
                raise text.error(f"unknown mark `@{mark}`; did you mean `@Diff`?")
            if kind != "real":
                raise text.error("only a `float` input can be `@Diff`")
            self.differentiable.append(array)
        return array

    def _constant(self, text: Text, kind: Kind) -> Node:
        if "@" in text.content:
            raise text.error("`@Diff` goes before the default, as in `float[N] @Diff = 0`")
        value = self.typed(text, kind)
        if not isinstance(value, Constant):
            raise text.error("an input's default must be known at build time")
        return value

    def typed(self, text: Text, kind: Kind, node: ast.expr | None = None) -> Node:
        if text.content.lower() in _TRUTHS and text.content not in self.values:
            node = ast.Constant(text.content.lower() == "true")
        value = self._evaluate(text, node)
        if kind == "int":
            value = without_checks(as_integer(value, text.location))
        if widest([value.kind, kind]) != kind and not (kind == "bool" and isinstance(value, Constant)):
            raise text.error(f"this default is not {'an integer' if kind == 'int' else '`true` or `false`'}")
        return convert(value, kind)

    def _attribute(self, name: str, text: Text) -> Attribute:
        kind: Literal["float", "int", "bool"]
        for kind in ("float", "int", "bool"):
            if text.content == kind:
                return Attribute(name, kind, (Parameter.attribute(name, _KINDS[kind]),))
        if match := re.fullmatch(r"axis\s*\(\s*(\w+)\s*\)", text.content):
            return Attribute(name, "axis", (), axis_size=text.part(*match.span(1)).name("a size"))
        match = re.fullmatch(r"int\s*\[(.+)\]\s*(?:\|(.*))?", text.content)
        listed = match[2] if match else text.content
        choices = tuple(each.strip().strip("\"'") for each in listed.split("|")) if listed is not None else ()
        if (match or len(choices) > 1) and all(re.fullmatch(r"[\w.+-]+", choice) for choice in choices):
            if len(set(choices)) < len(choices):
                raise text.error("a choice is listed twice")
            if not match:
                return Attribute(
                    name, "choice", (Parameter.attribute(name, "int", choices=choices),), choices=choices
                )
            length = self._evaluate(text.part(*match.span(1)))
            if not isinstance(length, Constant) or length.value not in range(1, _LONGEST_TUPLE + 1):
                raise text.error(f"an `int[n]` attr has a fixed length from 1 to {_LONGEST_TUPLE}")
            elements = range(int(length.value) + bool(choices))
            parameters = tuple(Parameter.attribute(name, "int", element) for element in elements)
            return Attribute(name, "ints", parameters, choices=choices)
        if "@" in text.content:
            raise text.error("an attr has no gradient; make it an input of type `float[]`")
        raise text.error("an attr's type is `float`, `int`, `bool`, `int[2]`, `axis(D)` or a choice `a | b`")

    def _with_default(self, attribute: Attribute, text: Text, attributes: list[Attribute]) -> Attribute:
        if attribute.kind == "axis" and any(
            a.kind == "axis" for a in attributes[: attributes.index(attribute)]
        ):
            raise text.error("an op may have only one `axis` attr")
        default = split_default(text)[1]
        if default is None:
            return attribute
        value = self.setting(attribute, default)
        later = {p for each in attributes[attributes.index(attribute) :] for p in each.parameters}
        nodes = [value] if isinstance(value, Node) else value if isinstance(value, tuple) else []
        if not later.isdisjoint(walk(nodes)):
            raise default.error("a default may use only sizes and earlier attrs")
        return replace(attribute, default=Quoted(default.content, value))

    def setting(self, attribute: Attribute, text: Text) -> Node | tuple[Node, ...] | str | None:
        choices, choice = attribute.choices, text.content.strip("\"'")
        length = len(attribute.parameters) - bool(choices)
        if attribute.kind == "choice" or choice in choices:
            if choice not in choices:
                raise text.error(
                    f"`{choice}` is not one of {', '.join(choices)}{suggestion(choice, choices)}"
                )
            return choice
        if attribute.kind in _KINDS:
            return self.typed(text, _KINDS[attribute.kind])
        node = Source(text).expression()
        if attribute.kind == "axis" and text.content == "None":
            return None
        other = self.own.get(text.content)
        if isinstance(other, Cells):
            elements = tuple(other.cell(position) for position in positions(other.shape))
        elif isinstance(node, ast.Tuple | ast.List):
            elements = tuple(self.typed(text, "int", element) for element in node.elts)
        else:
            value = self.typed(text, "int")
            return value if attribute.kind == "axis" else (value,) * length
        if attribute.kind == "ints" and len(elements) != length:
            raise text.error(f"`{attribute.name}` has {length} entries, and so must its default")
        return elements

    def _conditions(self, value: Value, ranks: dict[str, Node | Variable]) -> None:
        self.values.maps.append(ranks)
        for each in value.values if isinstance(value, Items) else [value]:
            with self.apart():
                if (text := each.text("a condition")).content:
                    node = Source(text).expression()
                    self.requires += (Quoted(text.content, convert(self._evaluate(text, node), "bool")),)
                    self._note_listed(text, node)
        self.values.maps.pop()

    def _note_listed(self, text: Text, node: ast.expr) -> None:
        match node:
            case ast.BoolOp(ast.And(), conditions):
                for condition in conditions:
                    self._note_listed(text, condition)
            case ast.Compare(ast.Name(name), [ast.In()], [ast.Tuple(entries) | ast.List(entries)]):
                subject = self.own.get(name)
                if isinstance(subject, Parameter) and subject.kind == "int" and subject.name == name:
                    values = dict.fromkeys(self._evaluate(text, entry) for entry in entries)
                    if all(isinstance(each, Constant) and each.kind == "int" for each in values):
                        self.listed.setdefault(subject, tuple(values))

    def _along_axis(self) -> frozenset[str]:
        """The inputs and outputs whose one declared axis an `axis` attr places."""
        sizes = [each.axis_size for each in self.attributes if each.kind == "axis"]
        return frozenset(
            array.name
            for array in (*self.inputs, *self.outputs)
            if sizes
            and BATCH in array.indices
            and len(axes := self.declarations[array.name]) == 1
            and (axes[0].text in sizes or array in self.outputs)
        )
