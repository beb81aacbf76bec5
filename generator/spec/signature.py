"""An op's inputs, attrs, sizes, conditions and outputs."""

import ast
import re
from collections import ChainMap
from dataclasses import replace
from typing import Literal

from ..errors import suggestion
from ..ir.algebra import convert, widest
from ..ir.binding import positions
from ..ir.logic import negation
from ..ir.nodes import BATCH, DATA, Argument, Constant, Kind, Node, Parameter, indices_for, walk
from ..ir.program import Attribute, Quoted
from .checks import collect_checks, without_checks
from .document import MISPLACED_MARK, Items, Text, Value
from .expressions import BUILT_IN_CONSTANTS, Evaluator, Shared
from .powers import NEGATIVE_EXPONENT, as_integer
from .syntax import Source
from .unrolling import NotStaticError
from .variables import LARGEST_SIZE, Cells, Input, Variable

_KINDS: dict[str, Kind] = {"float": "real", "int": "int", "bool": "bool"}
_ARRAY = re.compile(r"\s*(?P<kind>\w+)\s*(?:\[(?P<shape>.*)\])?\s*(?:@\s*(?P<mark>\w*))?\s*", re.DOTALL)
_TRUTHS = {"true": "True", "false": "False"}
_LONGEST_TUPLE = 64


def _split_default(text: Text) -> tuple[Text, Text | None]:
    equals = re.search(r"(?<![=<>!])=(?!=)", text.content)
    return (text.part(0, equals.start()), text.part(equals.end())) if equals else (text.part(0), None)


class Signature:
    """Reads the declarations in the order in which they may refer to one another."""

    def __init__(self, shared: Shared, fields: dict[str, Value]) -> None:
        self.shared = shared
        self.own: dict[str, Node | Variable] = {}
        self.values = ChainMap(self.own, dict(shared.constants), BUILT_IN_CONSTANTS)
        self.keys: dict[str, Text] = {}
        self.sizes: list[Parameter] = []
        self.declarations: dict[str, tuple[Quoted, ...]] = {}
        self.differentiable: list[Argument] = []
        self.requires: tuple[Quoted, ...] = ()

        inputs, attributes, sizes, outputs = (
            {
                self._claim(key, section): value.text(f"`{key.content}`")
                for key, value in fields[section].items(f"`{section}`")
            }
            if section in fields
            else {}
            for section in ("inputs", "attrs", "sizes", "outputs")
        )
        if not outputs:
            raise fields["outputs"].error("an op needs at least one output")
        for text in inputs.values():
            self._bind_sizes(text)
        declared = [self._attribute(name, _split_default(text)[0]) for name, text in attributes.items()]
        for name, text in sizes.items():
            self.own[name] = size = self._size(Source(text), Source(text).expression())
            shared.names.setdefault(size, name)
        self.attributes = tuple(
            self._with_default(each, attributes[each.name], declared) for each in declared
        )
        self.requires += tuple(self._conditions(fields["requires"])) if "requires" in fields else ()
        self.inputs = tuple(self._array(name, text, is_input=True) for name, text in inputs.items())
        self.outputs = tuple(self._array(name, text, is_input=False) for name, text in outputs.items())
        for array in self.inputs:
            self.own[array.name] = Input(
                array.name, tuple(i.extent for i in array.indices if i is not BATCH), array
            )
        self._check_batch(outputs)
        self._check_generated_names(outputs)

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
        evaluator = Evaluator(self.shared, Source(text), self.values)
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

    def _shape(self, text: Text) -> tuple[re.Match[str], Source | None, list[ast.expr]]:
        declaration = _split_default(text)[0]
        match = _ARRAY.fullmatch(declaration.content)
        if text.content.lstrip().startswith("@"):
            raise text.error(MISPLACED_MARK)
        if not match:
            raise text.error("expected a type such as `float[N, 3]`, then `@Diff`, then `= default`")
        if match["shape"] is None:
            return match, None, [ast.Constant(...)]
        if not match["shape"].strip():
            return match, None, []
        source = Source(declaration.part(*match.span("shape")))
        axes = source.expression()
        return match, source, axes.elts if isinstance(axes, ast.Tuple) else [axes]

    def _bind_sizes(self, text: Text) -> None:
        _, source, axes = self._shape(text)
        for axis in axes:
            if (
                source
                and isinstance(axis, ast.Name)
                and not (axis.id in self.keys or axis.id in self.values.maps[1])
            ):
                if axis.id.startswith("_"):
                    raise source.error(axis, f"`{axis.id}` cannot start with an underscore")
                if axis.id not in self.own:
                    self.sizes.append(Parameter.size(axis.id))
                    self.own[axis.id] = self.sizes[-1]

    def _array(self, name: str, text: Text, *, is_input: bool) -> Argument:
        match, source, axes = self._shape(text)
        if match["kind"] not in _KINDS:
            raise text.error(
                f"unknown type `{match['kind']}`; use `float` (of any precision), `int` or `bool`"
            )
        kind, default = _KINDS[match["kind"]], _split_default(text)[1]
        if not is_input and (kind != "real" or match["mark"] is not None or default):
            raise text.error("an output is a plain `float` array, with no `@Diff` or default")
        batched = bool(axes) and isinstance(axes[0], ast.Constant) and axes[0].value is Ellipsis
        shape = []
        for axis in axes[batched:]:
            assert source is not None
            if isinstance(axis, ast.Constant) and axis.value is Ellipsis:
                raise source.error(axis, "`...` must come first in a shape")
            shape.append(Quoted(ast.unparse(axis), size := self._size(source, axis)))
            if isinstance(size, Constant) and not 0 <= size.value < LARGEST_SIZE:
                raise source.error(axis, f"`{ast.unparse(axis)}` is not a possible size")
        self.declarations[name] = tuple(shape)
        indices = indices_for(
            [BATCH.extent] * batched + [axis.value for axis in shape if isinstance(axis.value, Node)]
        )
        array = Argument.of(name, kind, indices, self._constant(default, kind) if default else None)
        if match["mark"] is not None:
            if match["mark"].lower() != "diff":
                raise text.error(f"unknown mark `@{match['mark']}`; did you mean `@Diff`?")
            if kind != "real":
                raise text.error("only a `float` input can be `@Diff`")
            self.differentiable.append(array)
        return array

    def _constant(self, text: Text, kind: Kind) -> Node:
        if "@" in text.content:
            raise text.error("`@Diff` goes before the default, as in `float[N] @Diff = 0`")
        value = self._typed(text, kind)
        if not isinstance(value, Constant):
            raise text.error("an input's default must be known at build time")
        return value

    def _typed(self, text: Text, kind: Kind, node: ast.expr | None = None) -> Node:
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
                self.own[name] = parameter = Parameter.attribute(name, _KINDS[kind])
                return Attribute(name, kind, (parameter,))
        if match := re.fullmatch(r"int\s*\[(.+)\]", text.content):
            length = self._evaluate(text.part(*match.span(1)))
            if not isinstance(length, Constant) or length.value not in range(1, _LONGEST_TUPLE + 1):
                raise text.error(f"an `int[n]` attr has a fixed length from 1 to {_LONGEST_TUPLE}")
            elements = tuple(
                Parameter.attribute(name, "int", element) for element in range(int(length.value))
            )
            self.own[name] = Cells.of(name, [len(elements)], elements)
            return Attribute(name, "ints", elements)
        if match := re.fullmatch(r"axis\s*\(\s*(\w+)\s*\)", text.content):
            return Attribute(name, "axis", (), axis_size=text.part(*match.span(1)).name("a size"))
        choices = tuple(choice.strip().strip("\"'") for choice in text.content.split("|"))
        if len(choices) > 1 and all(re.fullmatch(r"[\w.+-]+", choice) for choice in choices):
            if len(set(choices)) < len(choices):
                raise text.error("a choice is listed twice")
            self.own[name] = parameter = Parameter.attribute(name, "int", choices=choices)
            return Attribute(name, "choice", (parameter,))
        if "@" in text.content:
            raise text.error("an attr has no gradient; make it an input of type `float[]`")
        raise text.error("an attr's type is `float`, `int`, `bool`, `int[2]`, `axis(D)` or a choice `a | b`")

    def _with_default(self, attribute: Attribute, text: Text, attributes: list[Attribute]) -> Attribute:
        if attribute.kind == "axis" and any(
            a.kind == "axis" for a in attributes[: attributes.index(attribute)]
        ):
            raise text.error("an op may have only one `axis` attr")
        default = _split_default(text)[1]
        if default is None:
            return attribute
        value = self._default(attribute, default)
        later = {p for each in attributes[attributes.index(attribute) :] for p in each.parameters}
        nodes = [value] if isinstance(value, Node) else value if isinstance(value, tuple) else []
        if not later.isdisjoint(walk(nodes)):
            raise default.error("a default may use only sizes and earlier attrs")
        return replace(attribute, default=Quoted(default.content, value))

    def _default(self, attribute: Attribute, text: Text) -> Node | tuple[Node, ...] | str | None:
        if attribute.kind == "choice":
            choices, choice = attribute.parameters[0].choices, text.content.strip("\"'")
            if choice not in choices:
                raise text.error(
                    f"`{choice}` is not one of {', '.join(choices)}{suggestion(choice, choices)}"
                )
            return choice
        if attribute.kind in _KINDS:
            return self._typed(text, _KINDS[attribute.kind])
        node = Source(text).expression()
        if attribute.kind == "axis" and text.content == "None":
            return None
        other = self.own.get(text.content)
        if isinstance(other, Cells):
            elements = tuple(other.cell(position) for position in positions(other.shape))
        elif isinstance(node, ast.Tuple | ast.List):
            elements = tuple(self._typed(text, "int", element) for element in node.elts)
        else:
            value = self._typed(text, "int")
            return value if attribute.kind == "axis" else (value,) * len(attribute.parameters)
        if attribute.kind == "ints" and len(elements) != len(attribute.parameters):
            raise text.error(
                f"`{attribute.name}` has {len(attribute.parameters)} entries, and so must its default"
            )
        return elements

    def _conditions(self, value: Value) -> list[Quoted]:
        texts = [each.text("a condition") for each in (value.values if isinstance(value, Items) else [value])]
        return [Quoted(text.content, convert(self._evaluate(text), "bool")) for text in texts if text.content]

    def _check_batch(self, outputs: dict[str, Text]) -> None:
        batched = [array for array in self.inputs if BATCH in array.indices]
        for array in self.outputs:
            if batched and BATCH not in array.indices:
                raise outputs[array.name].error(
                    f"`{batched[0].name}` has batch axes, so every output needs `...`"
                )
            if not batched and BATCH in array.indices:
                raise outputs[array.name].error("no input has batch axes; a single value is `float[]`")
        for each in self.attributes:
            along = (BATCH, *indices_for([Parameter.size(each.axis_size)]))
            if each.kind == "axis" and all(array.indices != along for array in batched):
                message = f"`axis({each.axis_size})` needs an input declared `float[..., {each.axis_size}]`"
                raise self.keys[each.name].error(message)

    def _check_generated_names(self, outputs: dict[str, Text]) -> None:
        with_gradient = {*outputs, *(array.name for array in self.differentiable)}
        for name in (each.name for group in (self.inputs, self.attributes, self.outputs) for each in group):
            stem = name
            while stem.startswith("d_"):
                stem = stem[2:]
                if stem in with_gradient:
                    raise self.keys[name].error(f"`{name}` is the generated name of a gradient of `{stem}`")
