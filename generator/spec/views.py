"""An op with a `view` in place of a formula."""

import ast
import re
from collections.abc import Mapping
from functools import partial

from ..errors import Mistakes
from ..ir.nodes import Constant
from ..ir.view import Term, View, ViewAttribute
from .document import Items, Text, Value
from .syntax import Source
from .view_terms import read_term

_KEYS = ("doc", "inputs", "attrs", "requires", "outputs", "view", "order")
_ARRAY = re.compile(r"(?:(?P<list>list\s*\[\s*float\s*\])|float)\s*(?P<mark>@\s*(?i:diff))?")
_ATTRIBUTE_TYPES = "a view's attr is `int`, `bool`, `axis(rank)`, a `list[...]` of one, or `int | list[int]`"


def view_fields(name: str, op: Value) -> dict[str, Value]:
    """An op's fields if it is a view, and otherwise none."""
    if all(key.content != "view" for key, _ in op.items(f"the op `{name}`")):
        return {}
    return op.fields(f"the view `{name}`", _KEYS, required=["inputs", "outputs"])


def read_view(
    name: str, fields: Mapping[str, Value], doc: str, order: int, constants: Mapping[str, object]
) -> View:
    with Mistakes() as mistakes:
        view = _read(name, fields, doc, order, _Reader(constants, mistakes))
    return view


def _read(name: str, fields: Mapping[str, Value], doc: str, order: int, reader: "_Reader") -> View:
    source, is_split = reader.array(fields["inputs"], "input")
    reader.known.add(source)
    entries = fields["attrs"].items("`attrs`") if "attrs" in fields else []
    attributes, requires = [], []
    for key, value in entries:
        with reader.mistakes.apart(partial(reader.known.add, key.content)):
            attributes.append(reader.attribute(key, value.text(f"`{key.content}`")))
    result, is_joined = reader.array(fields["outputs"], "output")
    if is_split and is_joined:
        raise fields["outputs"].error("the parts are views of one whole, so only one side can be a list")
    parts = source if is_split else result if is_joined else ""
    for taken, key in reader.keys.items():
        if re.fullmatch(f"(d_)+({source}|{result})|t_{source}", taken):
            raise key.error(f"`{taken}` is the generated name of a derivative")
    text = fields["view"].text("`view`")
    if text.joined:
        raise text.error("YAML joins these lines; start a view of several lines with `view: |`")
    statements = reader.statements(Source(text), source, result, parts)
    listed = fields.get("requires", Items(text.location, []))
    for each in listed.values if isinstance(listed, Items) else [listed]:
        with reader.mistakes.apart():
            if (condition := each.text("a condition")).content:
                requires.append(reader.term(Source(condition)))
    return View(
        name=name,
        doc=doc,
        formula=text.content.strip(),
        location=text.locate(0, 0),
        order=order,
        input=source,
        output=result,
        parts=parts,
        attributes=tuple(attributes),
        requires=tuple(requires),
        statements=statements,
    )


class _Reader:
    def __init__(self, constants: Mapping[str, object], mistakes: Mistakes) -> None:
        self.mistakes = mistakes
        self.keys: dict[str, Text] = {}
        self.known: set[str] = set()
        self.constants = {"true": True, "false": False} | {
            name: int(value.value)
            for name, value in constants.items()
            if isinstance(value, Constant) and value.kind == "int"
        }

    def term(self, source: Source, node: ast.expr | None = None) -> Term:
        return read_term(source, node or source.expression(), self.known, self.constants)

    def array(self, section: Value, what: str) -> tuple[str, bool]:
        """Its name, and whether it is a list."""
        entries = section.items(f"`{what}s`")
        if len(entries) != 1:
            raise section.error(f"a view has one {what}; for any number of arrays, declare it `list[float]`")
        key, value = entries[0]
        match = _ARRAY.fullmatch(value.text(f"`{key.content}`").content)
        if not match or bool(match["mark"]) != (what == "input"):
            mark = " @Diff" * (what == "input")
            raise value.error(f"a view's {what} is `float{mark}` or `list[float]{mark}`")
        return self._claim(key, f"an {what}"), bool(match["list"])

    def attribute(self, key: Text, text: Text) -> ViewAttribute:
        name = self._claim(key, "an attr")
        equals = re.search(r"(?<![=<>!])=(?!=)", text.content)
        source = Source(text.part(0, equals.start() if equals else None))
        match element := source.expression():
            case ast.BinOp(element, ast.BitOr(), ast.Subscript(ast.Name("list"), same)):
                if ast.dump(element) != ast.dump(same):
                    raise text.error(_ATTRIBUTE_TYPES)
                one, many = True, True
            case ast.Subscript(ast.Name("list"), element):
                one, many = False, True
            case _:
                one, many = True, False
        default = self.term(Source(text.part(equals.end()))) if equals else None
        match element:
            case ast.Name("int" | "bool" as kind):
                attribute = ViewAttribute(name, "bool" if kind == "bool" else "int", one, many, None, default)
            case ast.Call(ast.Name("axis"), [rank], []):
                attribute = ViewAttribute(name, "int", one, many, self.term(source, rank), default)
            case _:
                raise text.error(_ATTRIBUTE_TYPES)
        self.known.add(name)
        return attribute

    def statements(self, source: Source, given: str, result: str, parts: str) -> dict[str, Term]:
        """The output is a view of the input, or has a shape of which the input may be a view."""
        statements: dict[str, Term] = {}
        endings = [[f"{result}.axes"], [f"{result}.shape"], [f"{result}.shape", f"{given}.axes"]]
        endings = endings[:1] if parts == result else endings[2:] if parts == given else endings
        wanted = ", or ".join(" and then ".join(f"`{each}`" for each in ending) for ending in endings)
        placed: list[str] = []
        for statement in source.statements():
            match statement:
                case ast.Assign([ast.Name(target)], value):
                    if target in self.known or target in self.keys:
                        raise source.error(statement, f"`{target}` is already defined")
                    if target.startswith("_"):
                        raise source.error(statement, f"`{target}` cannot start with an underscore")
                case ast.Assign([ast.Attribute(ast.Name(array), name)], value):
                    placed.append(target := f"{array}.{name}")
                    if all(placed != ending[: len(placed)] for ending in endings):
                        raise source.error(statement, f"this view must set {wanted}")
                case _:
                    raise source.error(
                        statement, "a view's statement is `name = value`, or sets `axes` or `shape`"
                    )
            with self.mistakes.apart():
                statements[target] = self.term(source, value)
            if not target.endswith(".axes"):
                self.known.add(target.removesuffix(".shape"))
        if placed not in endings:
            raise source.text.error(f"this view must set {wanted}")
        return statements

    def _claim(self, key: Text, what: str) -> str:
        name = key.name(what)
        if name in self.keys:
            raise key.error(f"`{name}` is already declared on line {self.keys[name].location.line}")
        if name.startswith("_") or name in ("out", "wrt"):
            raise key.error(f"`out`, `wrt` and names that start with an underscore cannot name {what}")
        self.keys[name] = key
        return name
