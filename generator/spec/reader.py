"""A spec file: its constants, functions and ops."""

import ast

from ..ir.binding import positions
from ..ir.nodes import Constant, Node
from ..ir.program import Module, Op, Program
from .checks import collect_checks
from .document import Items, Text, Value, read_document
from .expressions import BUILT_IN_CONSTANTS, Evaluator, Helper, Shared
from .formula import read_formula
from .signature import Signature
from .syntax import Source
from .variables import Cells, NotStaticError, Variable

HIGHEST_DERIVATIVE = 6
_OP_KEYS = ("doc", "inputs", "attrs", "sizes", "requires", "outputs", "formula", "order")


def read_module(source: bytes | str, file: str) -> Module:
    document = read_document(source, file)
    fields = document.fields("a spec", ("doc", "constants", "functions", "ops"), required=["ops"])

    def entries(section: str) -> list[tuple[Text, Value]]:
        return fields[section].items(f"`{section}`") if section in fields else []

    helpers: dict[str, Helper] = {}
    for key, value in entries("functions"):
        name, helper = _read_helper(key, value.text("a function's body"))
        if helpers.setdefault(name, helper) is not helper:
            raise key.error(f"the function `{name}` is defined twice")
    constants: dict[str, Node | Variable] = {}
    for key, value in entries("constants"):
        name = key.name("a constant")
        constants[name] = _read_constant(name, value, Shared(constants, helpers))
    if not entries("ops"):
        raise fields["ops"].error("`ops` holds no op")
    ops = [_read_op(key, value, Shared(constants, helpers)) for key, value in entries("ops")]
    return Module(_doc(fields), tuple(ops))


def _doc(fields: dict[str, Value]) -> str:
    return fields["doc"].text("`doc`").content.strip() if "doc" in fields else ""


def _read_helper(key: Text, body: Text) -> tuple[str, Helper]:
    match Source(key).expression():
        case ast.Call(ast.Name(name), arguments, []) if all(isinstance(each, ast.Name) for each in arguments):
            parameters = tuple(ast.unparse(each) for each in arguments)
            if len(set(parameters)) == len(parameters):
                source = Source(body)
                return name, Helper(parameters, source, source.expression())
    raise key.error("a function is declared as `name(a, b): expression`, with distinct parameters")


def _read_constant(name: str, value: Value, shared: Shared) -> Node | Variable:
    shape, entries = _constant_entries(value, shared)
    return Cells.of(name, shape, entries) if shape else entries[0]


def _constant_entries(value: Value, shared: Shared) -> tuple[tuple[int, ...], list[Node]]:
    if isinstance(value, Items):
        rows = [_constant_entries(item, shared) for item in value.values]
        if len({shape for shape, _ in rows}) != 1:
            raise value.error("a list must have entries, all of the same shape")
        return (len(rows), *rows[0][0]), [entry for _, entries in rows for entry in entries]
    source = Source(value.text("a constant"))
    evaluator = Evaluator(shared, source, {**BUILT_IN_CONSTANTS, **shared.constants})
    try:
        cells = evaluator.literal("constant", source.expression())
        entries = [cells.cell(position) for position in positions(cells.shape)]
    except NotStaticError:
        entries = []
    collect_checks([(entry, ()) for entry in entries])
    if not entries or not all(isinstance(entry, Constant) for entry in entries):
        raise value.error("a constant must be known at build time")
    return tuple(extent.detail for extent in cells.shape), entries


def _read_op(key: Text, value: Value, shared: Shared) -> Op:
    name = key.name("an op")
    if name.startswith("_"):
        raise key.error("an op's name cannot start with an underscore")
    fields = value.fields(f"the op `{name}`", _OP_KEYS, required=["inputs", "outputs", "formula"])
    signature = Signature(shared, fields)
    formula = fields["formula"].text("`formula`")
    if formula.joined:
        raise formula.error("YAML joins these lines; start a formula of several lines with `formula: |`")
    results, checks = read_formula(Evaluator(shared, Source(formula), signature.values), signature.outputs)
    return Op(
        name=name,
        doc=_doc(fields),
        formula=formula.content.strip(),
        location=formula.locate(0, 0),
        order=_order(fields),
        forward=Program("forward", {}, signature.inputs, results, checks, shared.names),
        differentiable=tuple(signature.differentiable),
        declarations=signature.declarations,
        sizes=tuple(signature.sizes),
        attributes=signature.attributes,
        requires=signature.requires,
    )


def _order(fields: dict[str, Value]) -> int:
    if "order" not in fields:
        return 2
    text = fields["order"].text("`order`")
    if text.content not in map(str, range(HIGHEST_DERIVATIVE + 1)):
        raise text.error(f"`order` is a whole number from 0 to {HIGHEST_DERIVATIVE}")
    return int(text.content)
