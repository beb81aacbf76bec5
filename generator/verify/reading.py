"""Reads a spec that is known to be valid. Reporting mistakes is the compiler's job."""

import ast
import re
from dataclasses import dataclass
from typing import Any

import yaml

_ARRAY = re.compile(
    r"(?P<kind>\w+)\s*(?P<shape>\[[^@]*?\])?\s*(?P<diff>@(?i:diff))?\s*(?:=(?P<default>.*))?", re.DOTALL
)


@dataclass(frozen=True)
class Array:
    """An input or an output. `shape` leaves out the batch axes."""

    kind: str
    batched: bool
    shape: tuple[ast.expr, ...]
    differentiable: bool
    default: ast.expr | None


@dataclass(frozen=True)
class Attr:
    kind: str  # float, int, bool, choice or axis
    default: ast.expr | None
    length: ast.expr | None = None  # The 2 of `int[2]`.
    choices: tuple[str, ...] = ()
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
    return {name: _op(name, fields, spec) for name, fields in spec["ops"].items() if "formula" in fields}


def items(node: ast.expr) -> tuple[ast.expr, ...]:
    """What stands between a pair of square brackets."""
    return tuple(node.elts) if isinstance(node, ast.Tuple | ast.List) else (node,)


def _merged(value: Any) -> Any:
    """YAML's `<<`, which the loader that keeps every scalar as text does not know."""
    if not isinstance(value, dict):
        return value
    entries = {key: _merged(entry) for key, entry in value.items()}
    return entries.pop("<<", {}) | entries


def _op(name: str, fields: dict[str, Any], spec: dict[str, Any]) -> Op:
    definitions = (spec.get("constants") or {}) | (fields.get("sizes") or {})
    statements = {key: [Statement((), (), _expression(text))] for key, text in definitions.items()}
    return Op(
        name=name,
        inputs={key: _array(text) for key, text in (fields.get("inputs") or {}).items()},
        attrs={key: _attr(text) for key, text in (fields.get("attrs") or {}).items()},
        outputs={key: _array(text) for key, text in fields["outputs"].items()},
        requires=tuple(_expression(text) for text in fields.get("requires") or ()),
        helpers=dict(_helper(*entry) for entry in (spec.get("functions") or {}).items()),
        statements=statements | _formula(fields["formula"]),
        order=int(fields.get("order", 2)),
    )


def _python(text: str) -> str:
    # Replaced before parsing, because Python's own `^` binds more loosely than `+`.
    return text.replace("^", "**").strip()


def _expression(source: str | list[Any]) -> ast.expr:
    if isinstance(source, list):
        return ast.List([_expression(entry) for entry in source])
    return ast.parse(f"({_python(source)}\n)", mode="eval").body


def _array(text: str) -> Array:
    match = _ARRAY.fullmatch(text.strip())
    if match is None:
        raise ValueError(f"not an array type: {text!r}")
    shape = items(_expression(match["shape"] or "[...]"))
    batched = bool(shape) and isinstance(shape[0], ast.Constant) and shape[0].value is Ellipsis
    default = _expression(match["default"]) if match["default"] else None
    return Array(match["kind"], batched, shape[batched:], bool(match["diff"]), default)


def _attr(text: str) -> Attr:
    kind, _, default_text = (part.strip() for part in text.partition("="))
    if "|" in kind:
        choices = tuple(choice.strip() for choice in kind.split("|"))
        return Attr(
            "choice", ast.Constant(default_text.strip("\"'")) if default_text else None, choices=choices
        )
    default = _expression(default_text) if default_text else None
    match _expression(kind):
        case ast.Call(args=[ast.Name(size)]):
            return Attr("axis", default, size=size)
        case ast.Subscript(ast.Name(element), length):
            return Attr(element, default, length=length)
    return Attr(kind, default)


def _helper(signature: str, body: str) -> tuple[str, Helper]:
    name, *parameters = re.findall(r"[^\s(),]+", signature)
    return name, Helper(tuple(parameters), _expression(body))


def _formula(text: str) -> dict[str, list[Statement]]:
    statements: dict[str, list[Statement]] = {}
    for node in ast.parse(_python(text)).body:
        match node:
            case ast.Assign([target], value) | ast.AugAssign(target, ast.Add(), value):
                written = items(target.slice) if isinstance(target, ast.Subscript) else ()
                subscripts = tuple(
                    entry.lower if isinstance(entry, ast.Slice) and entry.lower else entry
                    for entry in written
                )
                extents = tuple(entry.upper if isinstance(entry, ast.Slice) else None for entry in written)
                name = ast.unparse(target.value if isinstance(target, ast.Subscript) else target)
                statement = Statement(subscripts, extents, value, isinstance(node, ast.AugAssign))
                statements.setdefault(name, []).append(statement)
            case _:
                raise ValueError(f"not a statement of the language: {ast.unparse(node)}")
    return statements
