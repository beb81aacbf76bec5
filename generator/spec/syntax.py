"""Formulas as Python syntax trees. They are parsed and never run."""

import ast
import re
import unicodedata
import warnings
from collections.abc import Sequence
from fractions import Fraction
from functools import cached_property, partial
from itertools import pairwise

from ..errors import Location, Mistakes, SpecError
from .document import Text

DEEPEST_EXPRESSION = 1000
_LONGEST_EXPONENT = 4
_TARGET = re.compile(r"\w[\w, ]*(\[[^=]*\] *)?[-+*/]?=(?!=)")
_SIGN = re.compile(r"[^\s)\\]")
Located = ast.expr | ast.stmt | ast.keyword


class Source:
    """A piece of a spec, parsed with `**` in place of `^` to give it the precedence of a power."""

    def __init__(self, text: Text) -> None:
        self.text = text
        self.written = re.split("\r\n|[\r\n]", text.content)
        self.parsed = list(map(_as_parsed, self.written))

    def statements(self) -> list[ast.stmt]:
        return self._parse(0, len(self.written))

    def statements_apart(self, mistakes: Mistakes, broken: set[str]) -> list[ast.stmt]:
        """Those that can be parsed. The names that the others define are added to `broken`."""
        try:
            return self.statements()
        except SpecError:
            starts = [number for number, line in enumerate(self.written) if _TARGET.match(line) or not number]
            statements: list[ast.stmt] = []
            failed: list[str] = []
            for start, end in pairwise([*starts, len(self.written)]):
                with mistakes.apart(partial(failed.append, "\n".join(self.written[start:end]))):
                    statements += self._parse(start, end)
            if not failed:
                raise
            for line in unicodedata.normalize("NFKC", "\n".join(failed)).splitlines():
                broken.update(re.findall(r"\w+", re.split(r"[\[=]", line)[0]))
            return statements

    def _parse(self, start: int, end: int) -> list[ast.stmt]:
        try:
            tree = parse("\n".join(self.written[start:end]))
        except SyntaxError as error:
            line = min(start + (error.lineno or 1), len(self.written)) - 1
            before = self.parsed[line].decode()[: max((error.offset or 1) - 1, 0)]
            location = self.text.locate(line, self._columns[line][len(before.encode())])
            raise SpecError(location, f"syntax error: {error.msg}") from None
        except (RecursionError, MemoryError):
            raise self._too_deep() from None
        except ValueError as error:
            raise self.text.error(f"syntax error: {error}") from None
        level: list[ast.AST] = [tree]
        for _ in range(DEEPEST_EXPRESSION):
            level = [child for node in level for child in ast.iter_child_nodes(node)]
            if not level:
                return (ast.increment_lineno(tree, start) if start else tree).body
        raise self._too_deep()

    def _too_deep(self) -> SpecError:
        return self.text.error(
            f"an expression may nest {DEEPEST_EXPRESSION} levels deep; use more statements"
        )

    def expression(self) -> ast.expr:
        match self.statements():
            case [ast.Expr(value)]:
                return value
            case [ast.Assign()]:
                raise self.text.error("expected an expression; equality is written `==`")
        raise self.text.error("expected one expression")

    @cached_property
    def _columns(self) -> list[Sequence[int]]:
        """For each line, the column as written of each byte as parsed."""
        return [
            range(len(line) + 1)
            if len(line) == len(parsed)
            else [*(at for at, each in enumerate(line) for _ in _as_parsed(each)), len(line)]
            for line, parsed in zip(self.written, self.parsed, strict=True)
        ]

    def locate(self, node: Located) -> Location:
        return self.text.locate(node.lineno - 1, self._columns[node.lineno - 1][node.col_offset])

    def error(self, node: Located, message: str) -> SpecError:
        return SpecError(self.locate(node), message)

    def is_followed_by(self, node: ast.expr, sign: str) -> bool:
        """As written, and past any closing parentheses."""
        first = (node.end_lineno or 1) - 1
        start = self._columns[first][node.end_col_offset or 0]
        for line in range(first, len(self.written)):
            if found := _SIGN.search(self.written[line], start * (line == first)):
                return found[0] == sign
        return False

    def is_caret(self, power: ast.BinOp) -> bool:
        return self.is_followed_by(power.left, "^")

    def exact(self, literal: ast.Constant) -> Fraction:
        """A decimal literal as written, where Python has rounded it."""
        digits = self.parsed[literal.lineno - 1][literal.col_offset : literal.end_col_offset].decode()
        if len(digits.lower().partition("e")[2].lstrip("+-0")) >= _LONGEST_EXPONENT:
            raise self.error(literal, f"`{digits}` is out of range")
        return Fraction(digits.replace("_", ""))


def parse(text: str) -> ast.Module:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return ast.parse(text.replace("^", "**"))


def _as_parsed(text: str) -> bytes:
    return text.replace("^", "**").encode(errors="replace")


def names_in(node: ast.AST) -> list[ast.Name]:
    """The names used as values, in the order written, apart from those that a `for` binds."""
    found: list[ast.Name] = []
    pending: list[tuple[ast.AST, frozenset[str]]] = [(node, frozenset())]
    while pending:
        node, bound = pending.pop()
        if isinstance(node, ast.Name) and node.id not in bound:
            found.append(node)
        elif isinstance(node, ast.GeneratorExp):
            bound |= bound_by(node)
        elif isinstance(node, ast.Attribute) and node.attr == "ndim" and isinstance(node.value, ast.Name):
            continue
        skipped = node.func if isinstance(node, ast.Call) else None
        pending += [(child, bound) for child in ast.iter_child_nodes(node) if child is not skipped][::-1]
    return found


def assigned_by(statement: ast.stmt) -> set[str]:
    targets = (node for node in ast.walk(statement) if isinstance(node, ast.Name | ast.Subscript))
    bases = (subscripted(node)[0] for node in targets if isinstance(node.ctx, ast.Store))
    return {base.id for base in bases if isinstance(base, ast.Name)}


def bound_by(generator: ast.GeneratorExp) -> frozenset[str]:
    return frozenset(
        clause.target.id for clause in generator.generators if isinstance(clause.target, ast.Name)
    )


def subscripted(node: ast.expr) -> tuple[ast.expr, list[ast.expr]]:
    """Splits `a[i, j]` or `a[i][j]` into `a` and its subscripts."""
    subscripts: list[ast.expr] = []
    while isinstance(node, ast.Subscript):
        subscripts[:0] = node.slice.elts if isinstance(node.slice, ast.Tuple) else [node.slice]
        node = node.value
    return node, subscripts
