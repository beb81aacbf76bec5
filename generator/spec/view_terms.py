"""The expressions of a view: a subset of Python over integers, lists and axes, checked node by node."""

import ast
from collections.abc import Mapping, Set

from ..errors import counted, suggestion
from ..ir.view import Term
from .syntax import Source

# The least and the most arguments of each.
FUNCTIONS = {
    "abs": (1, 1),
    "all": (1, 1),
    "any": (1, 1),
    "isinstance": (2, 2),
    "len": (1, 1),
    "max": (1, 64),
    "min": (1, 64),
    "prod": (1, 1),
    "range": (1, 3),
    "runs": (2, 2),
    "sum": (1, 1),
    "zip": (2, 64),
}
# Python's own parser, which reads the generated module, stops at 200 brackets.
_DEEPEST = 64
_PROPERTIES = ("shape", "ndim", "axes")
_ARITHMETIC = (ast.Add, ast.Sub, ast.Mult, ast.FloorDiv, ast.Mod)
_PLAIN = (ast.BoolOp, ast.Compare, ast.IfExp, ast.List, ast.Slice, ast.Subscript, ast.UnaryOp)


def read_term(source: Source, node: ast.expr, known: Set[str], constants: Mapping[str, int]) -> Term:
    """Builds a new tree from the allowed nodes alone, with the constants filled in."""
    checker = _Checker(source, known, constants)
    tree = checker.copy(node, frozenset(), 0)
    return Term(tree, tuple(checker.names))


class _Checker:
    def __init__(self, source: Source, known: Set[str], constants: Mapping[str, int]) -> None:
        self.source, self.known, self.constants = source, known, constants
        self.names: dict[str, None] = {}

    def copy(self, node: ast.expr, bound: frozenset[str], depth: int) -> ast.expr:
        def inner(child: ast.AST, bound: frozenset[str] = bound) -> ast.expr:
            return self.copy(child, bound, depth + 1) if isinstance(child, ast.expr) else child  # type: ignore[return-value]

        if depth > _DEEPEST:
            raise self.source.error(node, f"a view's expression may nest {_DEEPEST} levels deep")
        match node:
            case ast.Constant(int() | None as value):
                if value and value >= 2**63:
                    raise self.source.error(node, "this integer does not fit in 64 bits")
                return ast.Constant(value)
            case ast.Name():
                return self._name(node, bound)
            case ast.Attribute(ast.Name() as array, name) if name in _PROPERTIES:
                return ast.Attribute(inner(array), name)
            case ast.Attribute(ast.Subscript() as part, name) if name in _PROPERTIES:
                return ast.Attribute(inner(part), name)
            case ast.Attribute():
                raise self.source.error(node, "only an array has properties: `shape`, `ndim` and `axes`")
            case ast.BinOp(left, operator, right) if isinstance(operator, _ARITHMETIC):
                return ast.BinOp(inner(left), operator, inner(right))
            case ast.BinOp():
                raise self.source.error(node, "a view computes with integers: use `+`, `-`, `*`, `//` or `%`")
            case ast.Tuple(entries):
                return ast.List([inner(entry) for entry in entries])
            case ast.Call(ast.Name("isinstance"), [value, ast.Name("list")], []):
                return ast.Call(ast.Name("isinstance"), [inner(value), ast.Name("list")], [])
            case ast.Call(ast.Name(name), arguments, []):
                self._check_call(node, name, len(arguments))
                return ast.Call(ast.Name(name), [inner(argument) for argument in arguments], [])
            case ast.ListComp(element, clauses) | ast.GeneratorExp(element, clauses):
                copies = []
                for clause in clauses:
                    values = inner(clause.iter, bound)
                    bound |= self._targets(clause.target)
                    filters = [inner(each, bound) for each in clause.ifs]
                    copies.append(ast.comprehension(clause.target, values, filters, 0))
                return type(node)(inner(element, bound), copies)
            case _ if isinstance(node, _PLAIN):
                fields = {
                    field: [inner(each) for each in value] if isinstance(value, list) else inner(value)
                    for field, value in ast.iter_fields(node)
                }
                return type(node)(**fields)  # type: ignore[arg-type]
        raise self.source.error(node, "a view computes with integers, lists and axes, so it cannot hold this")

    def _name(self, node: ast.Name, bound: frozenset[str]) -> ast.expr:
        if node.id in bound:
            return ast.Name(node.id)
        if node.id in self.known:
            self.names[node.id] = None
            return ast.Name(node.id)
        if node.id in self.constants:
            value = self.constants[node.id]
            return ast.UnaryOp(ast.USub(), ast.Constant(-value)) if value < 0 else ast.Constant(value)
        hint = suggestion(node.id, [*bound, *self.known, *self.constants])
        raise self.source.error(node, f"`{node.id}` has no value here{hint}")

    def _check_call(self, node: ast.expr, name: str, count: int) -> None:
        if name not in FUNCTIONS:
            hint = suggestion(name, FUNCTIONS) or f"; a view has {', '.join(FUNCTIONS)}"
            raise self.source.error(node, f"unknown function `{name}`{hint}")
        if name == "isinstance":
            raise self.source.error(node, "the only test of a type is `isinstance(value, list)`")
        least, most = FUNCTIONS[name]
        if not least <= count <= most:
            wanted = counted(least, "argument") if least == most else f"{least} to {most} arguments"
            raise self.source.error(node, f"`{name}` takes {wanted}, but has {count}")

    def _targets(self, target: ast.expr) -> frozenset[str]:
        entries = target.elts if isinstance(target, ast.Tuple) else [target]
        names = [entry.id for entry in entries if isinstance(entry, ast.Name)]
        if len(names) < len(entries) or any(name.startswith("_") and name != "_" for name in names):
            raise self.source.error(target, "`for` takes plain names that do not start with an underscore")
        return frozenset(names)
