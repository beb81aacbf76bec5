"""A spec file, as far as formulas need it: its constants and functions, and the ops that they can call."""

from __future__ import annotations

import ast
from collections import ChainMap, defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property, partial
from pathlib import Path

from ..errors import FollowOnError, Mistakes, suggestion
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
from .syntax import Source, assigned_by
from .unrolling import NotStaticError
from .variables import Cells, Variable
from .views import view_fields

_OP_KEYS = ("doc", "inputs", "attrs", "sizes", "requires", "outputs", "formula", "order", "hints")


class Definition:
    """An op as written. Each part is read when it is first needed, so ops may come in any order.

    Reading `statements` finds its `callees`, the statements with a `miscalled` function or op, and the names
    whose statements are `unreadable`.
    """

    def __init__(self, file: File, name: str, key: Text, value: Value) -> None:
        self.file, self.name, self.key, self.value = file, name, key, value
        self.callees: list[Definition] = []
        self.miscalled: set[ast.stmt] = set()
        self.unreadable: set[str] = set()
        self.has_failed = False

    def fail(self) -> None:
        self.has_failed = True

    @cached_property
    def fields(self) -> dict[str, Value]:
        return self.value.fields(
            f"the op `{self.name}`", _OP_KEYS, ["inputs", "outputs", "formula"], self.file.mistakes
        )

    @cached_property
    def signature(self) -> Signature:
        return Signature(self.file, self.fields)

    @property
    def sound_signature(self) -> Signature:
        if not self.signature.is_sound:
            raise FollowOnError
        return self.signature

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
        file, source, statements = self.file, self.formula, []
        for node in source.statements_apart(file.mistakes, self.unreadable):
            if not check_calls(file, source, node):
                self.miscalled.add(node)
            with file.mistakes.apart(partial(self.miscalled.add, node)):
                self.callees += file.check_op_calls(source, node)
            with file.mistakes.apart(partial(self.unreadable.update, assigned_by(node) or {""})):
                statements += read_statements(file, source, node)
        return statements

    def called(self, evaluator: Evaluator, node: ast.Call) -> OpCall:
        if self.has_failed:
            raise FollowOnError
        return OpCall(self, evaluator, node)


class File:
    def __init__(self, source: bytes | str, name: str, library: Library) -> None:
        self.library, self.mistakes = library, library.mistakes
        document = read_document(source, name, self.mistakes)
        self.fields = document.fields(
            "a spec", ("doc", "constants", "functions", "ops"), ["ops"], self.mistakes
        )
        if not self._entries("ops"):
            raise self.fields["ops"].error("`ops` holds no op")
        self.broken_functions: set[str] = set()
        self.broken_constants: set[str] = set()
        self._calls_an_op: dict[ast.AST, bool] = {}
        ops = self._by_name("ops", "an op")
        self.ops = {name: Definition(self, name, *entry) for name, entry in ops.items()}
        self.helpers = read_helpers(self._entries("functions"), self.mistakes, self.broken_functions)
        self.constants: dict[str, Node | Variable] = {}

    def _entries(self, section: str) -> list[tuple[Text, Value]]:
        return self.fields[section].items(f"`{section}`") if section in self.fields else []

    def _by_name(self, section: str, what: str) -> dict[str, tuple[Text, Value]]:
        named: dict[str, tuple[Text, Value]] = {}
        for key, value in self._entries(section):
            name = key.content
            with self.mistakes.apart():
                name = key.name(what)
            first, _ = named.setdefault(name, (key, value))
            if first is not key:
                self.mistakes.note(key.error(f"to Python, this is the same name as `{first.content}`"))
        return named

    def prepare(self) -> None:
        """Reads the constants and checks the functions, which may lead to other files and back to this."""
        for name, helper in self.helpers.items():
            if not check_calls(self, helper.source, helper.body):
                self.broken_functions.add(name)
        for name, (key, value) in self._by_name("constants", "a constant").items():
            with self.mistakes.apart(partial(self.broken_constants.add, name)), limits_at(key):
                shape, entries = self.constant_entries(value, Shared())
                self.constants[name] = Cells.of(name, shape, entries) if shape else entries[0]
        for name, helper in self.helpers.items():
            with self.mistakes.apart(partial(self.broken_functions.add, name)):
                self.evaluator(Shared(), helper.source).check(helper.body, helper.parameters)
                self.check_op_calls(helper.source, helper.body)

    def evaluator(self, shared: Shared, source: Source) -> Evaluator:
        """One that sees only the constants."""
        return Evaluator(shared, self, source, ChainMap(self.constants, BUILT_IN_CONSTANTS))

    def constant_entries(self, value: Value, shared: Shared) -> tuple[tuple[int, ...], list[Node]]:
        if isinstance(value, Items):
            rows = [self.constant_entries(item, shared) for item in value.values]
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
        if root not in self._calls_an_op:
            self._calls_an_op[root] = any(self.callee(source, node) for node in ast.walk(root))
        return self._calls_an_op[root]

    def check_op_calls(self, source: Source, root: ast.AST) -> list[Definition]:
        """Returns the ops. It goes by the text alone, so it covers what is never evaluated."""
        callees = []
        for node in ast.walk(root):
            if isinstance(node, ast.Call) and (callee := self.callee(source, node)):
                match_arguments(callee.sound_signature, source, node)
                callees.append(callee)
        return callees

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

    def __init__(self, mistakes: Mistakes) -> None:
        self.mistakes = mistakes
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
