"""A spec file, as far as formulas need it: its constants and functions, and the ops that they can call."""

from __future__ import annotations

import ast
from collections import ChainMap, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path

from ..errors import suggestion
from ..ir.binding import positions
from ..ir.nodes import Constant, Node
from ..locations import LIBRARY
from ..sources import SUFFIXES
from .calls import call_problem, check_calls, is_function
from .checks import collect_checks
from .context import Shared
from .document import Items, Text, Value, read_document
from .expressions import BUILT_IN_CONSTANTS, Evaluator
from .helpers import read_helpers
from .op_calls import OpCall, match_arguments
from .signature import Signature
from .statements import Statement, read_statements
from .syntax import Source
from .unrolling import NotStaticError
from .variables import Cells, Variable
from .views import view_fields

_OP_KEYS = ("doc", "inputs", "attrs", "sizes", "requires", "outputs", "formula", "order")


class Definition:
    """An op as written. Each part is read when it is first needed, so ops may come in any order."""

    def __init__(self, file: File, name: str, key: Text, value: Value) -> None:
        self.file, self.name, self.key, self.value = file, name, key, value

    @cached_property
    def fields(self) -> dict[str, Value]:
        return self.value.fields(f"the op `{self.name}`", _OP_KEYS, required=["inputs", "outputs", "formula"])

    @cached_property
    def signature(self) -> Signature:
        return Signature(self.file, self.fields)

    @cached_property
    def formula(self) -> Source:
        formula = self.fields["formula"]
        if not isinstance(formula, Text):
            raise formula.error(
                "a formula is text; start it with `formula: |`, then write one statement a line"
            )
        if formula.joined:
            raise formula.error("YAML joins these lines; start a formula of several lines with `formula: |`")
        return Source(formula)

    @cached_property
    def statements(self) -> list[Statement]:
        statements = []
        for node in self.formula.statements():
            statements += read_statements(self.file, self.formula, node)
            check_calls(self.file, self.formula, node)
            self.file.check_op_calls(self.formula, node)
        return statements

    def called(self, evaluator: Evaluator, node: ast.Call) -> OpCall:
        return OpCall(self, evaluator, node)


class File:
    def __init__(self, source: bytes | str, name: str, library: Library) -> None:
        self.library = library
        document = read_document(source, name)
        self.fields = document.fields("a spec", ("doc", "constants", "functions", "ops"), required=["ops"])
        ops = _by_name(self._entries("ops"), "an op")
        if not ops:
            raise self.fields["ops"].error("`ops` holds no op")
        self.ops = {name: Definition(self, name, *entry) for name, entry in ops.items()}
        self.helpers = read_helpers(self._entries("functions"))
        self.constants: dict[str, Node | Variable] = {}

    def _entries(self, section: str) -> list[tuple[Text, Value]]:
        return self.fields[section].items(f"`{section}`") if section in self.fields else []

    def prepare(self) -> None:
        """Reads the constants and checks the functions, which may lead to other files and back to this."""
        for helper in self.helpers.values():
            check_calls(self, helper.source, helper.body)
        for name, (key, value) in _by_name(self._entries("constants"), "a constant").items():
            with limits_at(key):
                shape, entries = self._constant_entries(value, Shared())
            self.constants[name] = Cells.of(name, shape, entries) if shape else entries[0]
        for helper in self.helpers.values():
            self.evaluator(Shared(), helper.source).check_names(helper.body, helper.parameters)
            self.check_op_calls(helper.source, helper.body)

    def evaluator(self, shared: Shared, source: Source) -> Evaluator:
        """One that sees only the constants."""
        return Evaluator(shared, self, source, ChainMap(self.constants, BUILT_IN_CONSTANTS))

    def _constant_entries(self, value: Value, shared: Shared) -> tuple[tuple[int, ...], list[Node]]:
        if isinstance(value, Items):
            rows = [self._constant_entries(item, shared) for item in value.values]
            if len({shape for shape, _ in rows}) != 1:
                raise value.error("a list must have entries, all of the same shape")
            return (len(rows), *rows[0][0]), [entry for _, entries in rows for entry in entries]
        source = Source(value.text("a constant"))
        evaluator, node = self.evaluator(shared, source), source.expression()
        evaluator.check(node)
        cells = evaluator.literal("constant", node)
        entries = [cells.cell(position) for position in positions(cells.shape)]
        collect_checks([(entry, ()) for entry in entries])
        if not all(isinstance(entry, Constant) for entry in entries):
            raise value.error("a constant must be known at build time")
        return tuple(extent.detail for extent in cells.shape), entries

    def callee(self, source: Source, node: ast.AST) -> Definition | None:
        """The op that the node calls, if any. A function of its name wins if the call suits it."""
        if not isinstance(node, ast.Call):
            return None
        name = node.func.id if isinstance(node.func, ast.Name) else ast.unparse(node.func)
        if name == "range" or (is_function(self, name) and not call_problem(self, node)):
            return None
        callee = self._in_library(source, node, name) if "." in name else self.ops.get(name)
        if callee and view_fields(callee.name, callee.value):
            raise source.error(node, f"`{name}` is a view; in a formula, use subscripts instead")
        return callee

    def calls_an_op(self, source: Source, root: ast.AST) -> bool:
        return any(self.callee(source, node) for node in ast.walk(root))

    def check_op_calls(self, source: Source, root: ast.AST) -> None:
        """Goes by the text alone, so it covers what is never evaluated."""
        for node in ast.walk(root):
            if isinstance(node, ast.Call) and (callee := self.callee(source, node)):
                match_arguments(callee.signature, source, node)

    def _in_library(self, source: Source, node: ast.Call, name: str) -> Definition | None:
        """A folder stands for all its files, as in `adjgen.ops`."""
        module, _, op = name.rpartition(".")
        known: list[str] = []
        for path in self.library.paths.get(module, ()):
            if op in (ops := self.library.file(path).ops):
                return ops[op]
            known += ops
        if known:
            raise source.error(node, f"`{module}` has no op `{op}`{suggestion(op, known)}")
        return None


class Library:
    """The specs of `adjgen.ops`, as far as they have been `opened` for the spec being built."""

    def __init__(self) -> None:
        self.opened: dict[Path, File] = {}

    @cached_property
    def paths(self) -> dict[str, list[Path]]:
        """The files that each dotted name stands for."""
        paths: dict[str, list[Path]] = defaultdict(list)
        for path in sorted(path for path in LIBRARY.rglob("*") if path.suffix in SUFFIXES):
            parts = path.relative_to(LIBRARY).with_suffix("").parts
            for module in (parts, parts[:-1]):
                paths[".".join(module)].append(path)
        return paths

    def file(self, path: Path) -> File:
        if path not in self.opened:
            self.opened[path] = File(path.read_bytes(), str(path), self)
            self.opened[path].prepare()
        return self.opened[path]


def _by_name(entries: Sequence[tuple[Text, Value]], what: str) -> dict[str, tuple[Text, Value]]:
    named: dict[str, tuple[Text, Value]] = {}
    for key, value in entries:
        first, _ = named.setdefault(key.name(what), (key, value))
        if first is not key:
            raise key.error(f"to Python, this is the same name as `{first.content}`")
    return named


@contextmanager
def limits_at(key: Text) -> Iterator[None]:
    try:
        yield
    except RecursionError:
        raise key.error(f"`{key.content}` has too long a chain of definitions") from None
    except OverflowError:
        raise key.error(f"`{key.content}` computes a number that is too large to hold exactly") from None
    except NotStaticError:
        raise key.error(f"`{key.content}` needs a value at build time that is not known then") from None
