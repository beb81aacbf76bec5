"""The syntax of an array's declaration, such as `float[..., M?, K] @Diff = 0`."""

import ast
import re
from dataclasses import dataclass, replace

from ..runtime.description import Form
from .document import MISPLACED_MARK, Text
from .syntax import Source

_ARRAY = re.compile(r"\s*+(?P<kind>\w+)\s*+(?:\[(?P<shape>.*)\])?\s*+(?:@\s*+(?P<mark>\w*))?\s*", re.DOTALL)


@dataclass(frozen=True)
class Declaration:
    """`source` is the text between the brackets, from which `axes` come."""

    text: Text
    kind: str
    mark: str | None
    default: Text | None
    source: Source
    batched: bool
    axes: list[tuple[ast.expr, Form]]


def split_default(text: Text) -> tuple[Text, Text | None]:
    equals = re.search(r"(?<![=<>!])=(?!=)", text.content)
    return (text.part(0, equals.start()), text.part(equals.end())) if equals else (text.part(0), None)


def read_declaration(text: Text) -> Declaration:
    written, default = split_default(text)
    match = _ARRAY.fullmatch(written.content)
    if text.content.lstrip().startswith("@"):
        raise text.error(MISPLACED_MARK)
    if not match:
        raise text.error("expected a type such as `float[N, 3]`, then `@Diff`, then `= default`")
    shape = written.part(*match.span("shape")) if match["shape"] else written.part(0, 0)
    # Python has no `?`. A space in its place keeps every column.
    source = Source(replace(shape, content=re.sub(r"\?(?=\s*(,|$))", " ", shape.content)))
    nodes = []
    if shape.content:
        whole = source.expression()
        nodes = whole.elts if isinstance(whole, ast.Tuple) else [whole]
    is_dots = [isinstance(node, ast.Constant) and node.value is Ellipsis for node in nodes]
    if any(is_dots[1:]):
        raise source.error(nodes[is_dots.index(True, 1)], "`...` must come first in a shape")
    axes = [_axis(Source(shape), node) for node in nodes[any(is_dots) :]]
    batched = match["shape"] is None or any(is_dots)
    return Declaration(text, match["kind"], match["mark"], default, source, batched, axes)


def _axis(written: Source, node: ast.expr) -> tuple[ast.expr, Form]:
    if written.is_followed_by(node, "?"):
        return node, "optional"
    match node:
        case ast.Starred(size):
            return size, "several"
        case ast.BoolOp(ast.Or(), [size, ast.Constant(1)]):
            return size, "broadcast"
    return node, "plain"
