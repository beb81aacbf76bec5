"""Statements in the notation of a spec, as LaTeX that MathJax and KaTeX can also show."""

import ast
import re
from collections.abc import Sequence

from ..spec.syntax import parse, subscripted

# Higher binds tighter. A `LARGE` operator takes in the product to its right, and a `FRACTION` needs
# parentheses only as the base of a power.
_LOOSE, _OR, _AND, _RELATION, _SUM, _LARGE, _PRODUCT, _FRACTION, _ATOM = range(9)
_Tex = tuple[str, int]

_INFIX = {
    ast.Add: ("+", _SUM),
    ast.Sub: ("-", _SUM),
    ast.Mod: (r"\bmod", _SUM),
    ast.BitAnd: (r"\mathbin{\&}", _LOOSE),
    ast.BitOr: (r"\mathbin{|}", _LOOSE),
    ast.LShift: (r"\ll", _LOOSE),
    ast.RShift: (r"\gg", _LOOSE),
}
_RELATIONS = {
    ast.Eq: "=",
    ast.NotEq: r"\ne",
    ast.Lt: r"\lt",
    ast.LtE: r"\le",
    ast.Gt: r"\gt",
    ast.GtE: r"\ge",
    ast.In: r"\in",
    ast.NotIn: r"\notin",
}
_ASSIGNMENTS = {ast.Add: r"\mathrel{+}=", ast.Sub: r"\mathrel{-}="}
_FENCES = {
    "sqrt": (r"\sqrt{", "}"),
    "cbrt": (r"\sqrt[3]{", "}"),
    "rsqrt": (r"\frac{1}{\sqrt{", "}}"),
    "abs": (r"\left|", r"\right|"),
    "floor": (r"\left\lfloor ", r"\right\rfloor"),
    "ceil": (r"\left\lceil ", r"\right\rceil"),
}
_LARGE_OPERATORS = {"sum": r"\sum", "prod": r"\prod", "max": r"\max", "min": r"\min"}
_GREEK = (
    "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi omicron pi rho varsigma sigma"
)
_GREEK += " tau upsilon phi chi psi omega"
_LETTERS = {chr(ord("α") + number): name for number, name in enumerate(_GREEK.split()) if name != "omicron"}
_SYMBOLS = {"inf": r"\infty"} | {
    key: f"\\{name}" for letter, name in _LETTERS.items() for key in (letter, name)
}


def aligned(formula: str) -> str:
    rows = []
    for statement in parse(formula).body:
        assert isinstance(statement, ast.Assign | ast.AugAssign)
        if isinstance(statement, ast.Assign):
            target, sign = statement.targets[0], "="
        else:
            target, sign = statement.target, _ASSIGNMENTS[type(statement.op)]
        rows.append(f"{_tex(target)[0]} &{sign} {_tex(statement.value)[0]}")
    return "\n".join([r"\begin{aligned}", " \\\\\n".join(rows), r"\end{aligned}"])


def _word(text: str) -> str:
    return re.sub(r"[^\w.+-]", "~", text).replace("_", r"\_")


def _within(node: ast.expr, binding: int) -> str:
    text, own = _tex(node)
    return text if own >= binding else rf"\left({text}\right)"


def _listed(nodes: Sequence[ast.expr]) -> str:
    return ", ".join(_tex(node)[0] for node in nodes)


def _tex(node: ast.expr) -> _Tex:
    match node:
        case ast.Name(name):
            return _SYMBOLS.get(name) or (
                name if len(name) == 1 and name != "_" else rf"\mathrm{{{_word(name)}}}"
            ), _ATOM
        case ast.Constant(bool(value) | str(value)):
            return rf"\mathtt{{{_word(str(value))}}}", _ATOM
        case ast.Constant(float(value)) if "e" in repr(value):
            digits, exponent = repr(value).split("e")
            return rf"{digits} \cdot " * (digits != "1") + f"10^{{{int(exponent)}}}", _PRODUCT
        case ast.Constant(int(value) | float(value)) if abs(value) < 1e100:
            return repr(value), _ATOM
        case ast.Subscript():
            base, subscripts = subscripted(node)
            return f"{_within(base, _ATOM)}_{{{_listed(subscripts)}}}", _ATOM
        case ast.Slice(ast.expr() as index):
            return _tex(index)
        case ast.Attribute(owner, name):
            return rf"{_within(owner, _ATOM)}.\mathrm{{{_word(name)}}}", _ATOM
        case ast.List(entries):
            return rf"\left[{_listed(entries)}\right]", _ATOM
        case ast.Tuple(entries):
            return rf"\left({_listed(entries)}\right)", _ATOM
        case ast.UnaryOp(ast.USub(), operand):
            return f"-{_within(operand, _LARGE)}", _SUM
        case ast.UnaryOp(ast.UAdd(), operand):
            return _tex(operand)
        case ast.UnaryOp(_, operand):
            return rf"\lnot {_within(operand, _ATOM)}", _PRODUCT
        case ast.BinOp():
            return _binary(node)
        case ast.BoolOp(operator, operands):
            sign, binding = (r" \land ", _AND) if isinstance(operator, ast.And) else (r" \lor ", _OR)
            return sign.join(_within(each, binding) for each in operands), binding
        case ast.Compare(left, operators, others):
            pairs = zip(operators, others, strict=True)
            rest = (f" {_RELATIONS.get(type(sign), '?')} {_within(each, _SUM)}" for sign, each in pairs)
            return _within(left, _SUM) + "".join(rest), _RELATION
        case ast.IfExp():
            return _cases(node)
        case ast.Call():
            return _call(node)
    return r"\ldots", _ATOM


def _binary(node: ast.BinOp) -> _Tex:
    left, right = node.left, node.right
    match node.op:
        case ast.Pow():
            return f"{{{_within(left, _ATOM)}}}^{{{_tex(right)[0]}}}", _FRACTION
        case ast.Div():
            return rf"\frac{{{_tex(left)[0]}}}{{{_tex(right)[0]}}}", _FRACTION
        case ast.FloorDiv():
            return rf"\left\lfloor \frac{{{_tex(left)[0]}}}{{{_tex(right)[0]}}}\right\rfloor", _ATOM
        case ast.Mult():
            text, binding = _tex(right)
            text = text if binding >= _LARGE else rf"\left({text}\right)"
            sign = r" \cdot " if re.match(r"\{*\d|\\frac", text) else r" \, "
            return _within(left, _PRODUCT) + sign + text, _LARGE if binding == _LARGE else _PRODUCT
    sign, binding = _INFIX.get(type(node.op), ("?", _LOOSE))
    if isinstance(node.op, ast.Add | ast.Sub):
        return f"{_within(left, _SUM)} {sign} {_within(right, _LARGE)}", _SUM
    # People disagree on how tightly the others bind.
    return f"{_within(left, _PRODUCT)} {sign} {_within(right, _FRACTION)}", min(binding, _RELATION)


def _cases(node: ast.expr) -> _Tex:
    rows = []
    while isinstance(node, ast.IfExp):
        rows.append(rf"{_tex(node.body)[0]} & \text{{if }} {_tex(node.test)[0]} \\ ")
        node = node.orelse
    return rf"\begin{{cases}} {''.join(rows)}{_tex(node)[0]} & \text{{otherwise}} \end{{cases}}", _SUM


def _call(node: ast.Call) -> _Tex:
    name = ast.unparse(node.func)
    operator = rf"\operatorname{{{_word(name)}}}"
    match node.args:
        case [ast.GeneratorExp(term, clauses)]:
            limits = [text for clause in clauses for text in _limits(clause)]
            below = limits[0] if len(limits) == 1 else r"\substack{" + r" \\ ".join(limits) + "}"
            symbol = _LARGE_OPERATORS.get(name, rf"\operatorname*{{{_word(name)}}}")
            return f"{symbol}_{{{below}}} {_within(term, _LARGE)}", _LARGE
        case [test, taken, otherwise] if name == "where":
            return _cases(ast.IfExp(test, taken, otherwise))
        case [argument] if name in _FENCES and not node.keywords:
            return _tex(argument)[0].join(_FENCES[name]), _FRACTION if name == "rsqrt" else _ATOM
    named = "".join(
        rf", \mathrm{{{_word(each.arg or '')}}} = {_tex(each.value)[0]}" for each in node.keywords
    )
    return rf"{operator}\left({(_listed(node.args) + named).removeprefix(', ')}\right)", _ATOM


def _limits(clause: ast.comprehension) -> list[str]:
    index, conditions = _tex(clause.target)[0], [_tex(each)[0] for each in clause.ifs]
    match clause.iter:
        case ast.Name("batch") if ast.unparse(clause.target) == "item":
            return [r"\mathrm{batch}", *conditions]
        case ast.Call(ast.Name("range"), [first, end]):
            return [rf"{_tex(first)[0]} \le {index} \lt {_tex(end)[0]}", *conditions]
        case ast.Call(ast.Name("range"), [_, _, _]):
            return [rf"{index} \in {_tex(clause.iter)[0]}", *conditions]
        case ast.Call(ast.Name("range"), [end]) | end:
            return [rf"{index} \lt {_tex(end)[0]}", *conditions]
