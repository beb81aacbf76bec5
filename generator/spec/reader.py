"""A spec file: its constants, functions and ops."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from ..ir.binding import positions
from ..ir.nodes import Constant, Node
from ..ir.program import Module, Op, Program
from .calls import check_calls
from .checks import collect_checks
from .document import Items, Text, Value, read_document
from .expressions import Evaluator, Shared
from .formula import read_formula
from .helpers import read_helpers
from .signature import Signature
from .syntax import Source
from .unrolling import NotStaticError
from .variables import Cells, Variable
from .views import read_view, view_fields

HIGHEST_DERIVATIVE = 6
_OP_KEYS = ("doc", "inputs", "attrs", "sizes", "requires", "outputs", "formula", "order")


def read_module(source: bytes | str, file: str) -> Module:
    document = read_document(source, file)
    fields = document.fields("a spec", ("doc", "constants", "functions", "ops"), required=["ops"])

    def entries(section: str) -> list[tuple[Text, Value]]:
        return fields[section].items(f"`{section}`") if section in fields else []

    ops = _by_name(entries("ops"), "an op")
    if not ops:
        raise fields["ops"].error("`ops` holds no op")
    shared = Shared({}, read_helpers(entries("functions")), ops)
    for helper in shared.helpers.values():
        check_calls(shared, helper.source, helper.body)
    for name, (key, value) in _by_name(entries("constants"), "a constant").items():
        with _limits_at(key):
            shared.constants[name] = _read_constant(name, value, shared.fork())
    for helper in shared.helpers.values():
        shared.evaluator(helper.source).check_names(helper.body, helper.parameters)
    read, views = [], []
    for name, (key, value) in ops.items():
        if name.startswith("_"):
            raise key.error("an op's name cannot start with an underscore")
        with _limits_at(key):
            if view := view_fields(name, value):
                views.append(read_view(name, view, _doc(view), _order(view), shared.constants))
            else:
                read.append(_read_op(name, key, value, shared.fork()))
    return Module(_doc(fields), tuple(read), tuple(views))


def _by_name(entries: Sequence[tuple[Text, Value]], what: str) -> dict[str, tuple[Text, Value]]:
    named: dict[str, tuple[Text, Value]] = {}
    for key, value in entries:
        first, _ = named.setdefault(key.name(what), (key, value))
        if first is not key:
            raise key.error(f"to Python, this is the same name as `{first.content}`")
    return named


@contextmanager
def _limits_at(key: Text) -> Iterator[None]:
    try:
        yield
    except RecursionError:
        raise key.error(f"`{key.content}` has too long a chain of definitions") from None
    except OverflowError:
        raise key.error(f"`{key.content}` computes a number that is too large to hold exactly") from None
    except NotStaticError:
        raise key.error(f"`{key.content}` needs a value at build time that is not known then") from None


def _doc(fields: dict[str, Value]) -> str:
    return fields["doc"].text("`doc`").content.strip() if "doc" in fields else ""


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
    evaluator, node = shared.evaluator(source), source.expression()
    evaluator.check(node)
    cells = evaluator.literal("constant", node)
    entries = [cells.cell(position) for position in positions(cells.shape)]
    collect_checks([(entry, ()) for entry in entries])
    if not all(isinstance(entry, Constant) for entry in entries):
        raise value.error("a constant must be known at build time")
    return tuple(extent.detail for extent in cells.shape), entries


def _read_op(name: str, key: Text, value: Value, shared: Shared) -> Op:
    fields = value.fields(f"the op `{name}`", _OP_KEYS, required=["inputs", "outputs", "formula"])
    signature = Signature(shared, fields)
    formula = fields["formula"]
    if not isinstance(formula, Text):
        raise formula.error("a formula is text; start it with `formula: |`, then write one statement a line")
    if formula.joined:
        raise formula.error("YAML joins these lines; start a formula of several lines with `formula: |`")
    evaluator = Evaluator(shared, Source(formula), signature.values)
    results, checks, names = read_formula(evaluator, signature.outputs)
    return Op(
        name=name,
        doc=_doc(fields),
        formula=formula.content.strip(),
        location=formula.locate(0, 0),
        order=_order(fields),
        forward=Program("forward", {}, signature.inputs, results, checks, names),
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
