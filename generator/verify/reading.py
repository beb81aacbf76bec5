"""Reads a spec that is known to be valid. Reporting mistakes is the compiler's job."""

import ast
import functools
import importlib.resources
import re
from dataclasses import dataclass, field
from typing import Any

import yaml

_ARRAY = re.compile(
    r"(?P<kind>\w+)\s*(?P<shape>\[[^@]*?\])?\s*(?P<diff>@(?i:diff))?\s*(?:=(?P<default>.*))?", re.DOTALL
)


@dataclass(frozen=True)
class Array:
    """An input or an output. `shape` leaves out the batch axes.

    Each axis has a mark: "?" for `M?`, "*" for `*I`, "1" for `H or 1`, or else "".
    """

    kind: str
    batched: bool
    shape: tuple[ast.expr, ...]
    marks: tuple[str, ...]
    differentiable: bool
    default: ast.expr | None


@dataclass(frozen=True)
class Attr:
    kind: str  # float, int, bool, choice or axis
    default: ast.expr | None
    length: ast.expr | None = None  # The 2 of `int[2]`.
    choices: tuple[str, ...] = ()  # An `int[n]` may have some too.
    size: str | None = None  # The D of `axis(D)`.


@dataclass(frozen=True)
class Statement:
    """`name[subscripts] = value`, or `+=`. A subscript written `k:K` has the extent `K`."""

    subscripts: tuple[ast.expr, ...]
    extents: tuple[ast.expr | None, ...]
    value: ast.expr
    adds: bool = False


@dataclass(frozen=True)
class Helper:
    parameters: tuple[str, ...]
    body: ast.expr


@dataclass(frozen=True, eq=False)
class Op:
    name: str
    inputs: dict[str, Array]
    attrs: dict[str, Attr]
    outputs: dict[str, Array]
    requires: tuple[ast.expr, ...]
    helpers: dict[str, Helper]
    # Constants and computed sizes are here too: to the reference they are temporaries like any other.
    statements: dict[str, list[Statement]]
    order: int
    # The ops of its file.
    siblings: dict[str, "Op"] = field(repr=False)

    @property
    def free_sizes(self) -> list[str]:
        """The sizes that a call binds, in order of appearance."""
        extents = [extent for array in self.inputs.values() for extent in array.shape]
        names = dict.fromkeys(extent.id for extent in extents if isinstance(extent, ast.Name))
        return [name for name in names if name not in self.statements and name not in self.attrs]

    @property
    def differentiable(self) -> list[str]:
        return [name for name, array in self.inputs.items() if array.differentiable]


def read_ops(text: str) -> dict[str, Op]:
    """The ops of one spec file, by name. Views, which have no formula, are left out."""
    spec = _merged(yaml.load(text, yaml.BaseLoader))
    ops: dict[str, Op] = {}
    ops |= {name: _op(name, fields, spec, ops) for name, fields in spec["ops"].items() if "formula" in fields}
    return ops


@functools.cache
def library_ops(*module: str) -> dict[str, Op]:
    """The ops of a file or folder that ships with the package."""
    *folders, name = module
    root = importlib.resources.files(f"{__name__.partition('.')[0]}.specs").joinpath(*folders, "")
    files = (root / name).iterdir() if (root / name).is_dir() else [root / f"{name}.yaml"]
    texts = [file.read_text(encoding="utf-8") for file in files if file.name.endswith(".yaml")]
    return {name: op for text in texts for name, op in read_ops(text).items()}


def items(node: ast.expr) -> tuple[ast.expr, ...]:
    """What stands between a pair of square brackets."""
    return tuple(node.elts) if isinstance(node, ast.Tuple | ast.List) else (node,)


def _merged(value: Any) -> Any:
    """YAML's `<<`, which the loader that keeps every scalar as text does not know."""
    if not isinstance(value, dict):
        return value
    entries = {key: _merged(entry) for key, entry in value.items()}
    return entries.pop("<<", {}) | entries


def _op(name: str, fields: dict[str, Any], spec: dict[str, Any], siblings: dict[str, Op]) -> Op:
    definitions = (spec.get("constants") or {}) | (fields.get("sizes") or {})
    conditions = fields.get("requires") or []
    statements = {key: [Statement((), (), _expression(text))] for key, text in definitions.items()}
    return Op(
        name=name,
        inputs={key: _array(text) for key, text in (fields.get("inputs") or {}).items()},
        attrs={key: _attr(text) for key, text in (fields.get("attrs") or {}).items()},
        outputs={key: _array(text) for key, text in fields["outputs"].items()},
        requires=tuple(
            _expression(text)
            for text in ([conditions] if isinstance(conditions, str) else conditions)
            if text
        ),
        helpers=dict(_helper(*entry) for entry in (spec.get("functions") or {}).items()),
        statements=statements | _formula(fields["formula"]),
        order=int(fields.get("order", 2)),
        siblings=siblings,
    )


def _python(text: str) -> str:
    # Replaced before parsing, because Python's own `^` binds more loosely than `+`.
    return text.replace("^", "**").strip()


def _expression(source: str | list[Any]) -> ast.expr:
    if isinstance(source, list):
        return ast.List([_expression(entry) for entry in source])
    return ast.parse(f"({_python(source)}\n)", mode="eval").body


def _default(text: str) -> ast.expr:
    is_truth = text.strip().lower() in ("true", "false")
    return _expression(text.strip().capitalize() if is_truth else text)


def _array(text: str) -> Array:
    match = _ARRAY.fullmatch(text.strip())
    if match is None:
        raise ValueError(f"not an array type: {text!r}")
    shape = items(_expression(re.sub(r"(\w+)\s*\?", r"~\1", match["shape"] or "[...]")))
    batched = bool(shape) and isinstance(shape[0], ast.Constant) and shape[0].value is Ellipsis
    default = _default(match["default"]) if match["default"] else None
    axes = [_marked(axis) for axis in shape[batched:]]
    extents, marks = tuple(extent for extent, _ in axes), tuple(mark for _, mark in axes)
    return Array(match["kind"], batched, extents, marks, bool(match["diff"]), default)


def _marked(axis: ast.expr) -> tuple[ast.expr, str]:
    match axis:
        case ast.UnaryOp(ast.Invert(), extent):
            return extent, "?"
        case ast.Starred(extent):
            return extent, "*"
        case ast.BoolOp(ast.Or(), [extent, ast.Constant(1)]):
            return extent, "1"
    return axis, ""


def _attr(text: str) -> Attr:
    kind, _, default_text = (part.strip() for part in text.partition("="))
    options = [option.strip().strip("\"'") for option in kind.split("|")]
    choices = tuple(option for option in options if "[" not in option) if len(options) > 1 else ()
    default: ast.expr | None = None
    if default_text:
        is_choice = default_text.strip("\"'") in choices
        default = ast.Constant(default_text.strip("\"'")) if is_choice else _default(default_text)
    if len(choices) == len(options):
        return Attr("choice", default, choices=choices)
    match _expression(next(option for option in options if option not in choices)):
        case ast.Call(args=[ast.Name(size)]):
            return Attr("axis", default, size=size)
        case ast.Subscript(ast.Name(element), length):
            return Attr(element, default, length=length, choices=choices)
    return Attr(kind, default)


def _helper(signature: str, body: str) -> tuple[str, Helper]:
    name, *parameters = re.findall(r"[^\s(),]+", signature)
    return name, Helper(tuple(parameters), _expression(body))


def _formula(text: str) -> dict[str, list[Statement]]:
    statements: dict[str, list[Statement]] = {}
    assignments: list[tuple[ast.expr, ast.expr]]
    for node in ast.parse(_python(text)).body:
        match node:
            case ast.Assign([ast.Tuple(targets)], value):
                # `a, b = op(x)` is `a = op(x).0` and `b = op(x).1`.
                assignments = [(each, ast.Attribute(value, str(place))) for place, each in enumerate(targets)]
            case ast.Assign([target], value) | ast.AugAssign(target, ast.Add(), value):
                assignments = [(target, value)]
            case ast.AugAssign(target, ast.Sub(), value):
                assignments = [(target, ast.UnaryOp(ast.USub(), value))]
            case _:
                raise ValueError(f"not a statement of the language: {ast.unparse(node)}")
        for target, value in assignments:
            written = items(target.slice) if isinstance(target, ast.Subscript) else ()
            subscripts = tuple(
                entry.lower if isinstance(entry, ast.Slice) and entry.lower else entry for entry in written
            )
            extents = tuple(entry.upper if isinstance(entry, ast.Slice) else None for entry in written)
            name = ast.unparse(target.value if isinstance(target, ast.Subscript) else target)
            statement = Statement(subscripts, extents, value, isinstance(node, ast.AugAssign))
            statements.setdefault(name, []).append(statement)
    return statements
