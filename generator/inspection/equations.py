"""A pass as statements in the notation of a spec, with the spec's names."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from fractions import Fraction
from itertools import chain, count
from keyword import kwlist

import numpy

from ..emit.expressions import Code, to_float
from ..ir.binding import nonempty
from ..ir.logic import TRUE
from ..ir.nodes import (
    BATCH,
    Array,
    Call,
    Constant,
    Definition,
    Index,
    Load,
    Node,
    Parameter,
    Reduce,
    State,
    Table,
    is_call,
    is_constant,
    walk,
)
from ..ir.program import Op, Program
from ..spec.expressions import BUILT_IN_CONSTANTS

# Higher binds tighter, as in Python.
_BRANCH, _OR, _AND, _NOT, _RELATION, _BITS, _SUM, _PRODUCT, _SIGN, _POWER, _ATOM = range(11)
_OPERATORS = {
    "add": ("+", _SUM),
    "subtract": ("-", _SUM),
    "multiply": ("*", _PRODUCT),
    "divide": ("/", _PRODUCT),
    "floor_divide": ("//", _PRODUCT),
    "modulo": ("%", _PRODUCT),
    "less": ("<", _RELATION),
    "less_equal": ("<=", _RELATION),
    "equal": ("==", _RELATION),
}
_OPPOSITES = {"less": ">=", "less_equal": ">", "equal": "!="}
_MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<="}
# Each has its text, how tightly that binds, and how tightly its operands must.
_FORMS = {
    "select": ("{1} if {0} else {2}", _BRANCH, _OR),
    "not": ("not {0}", _NOT, _ATOM),
    "negate": ("-{0}", _PRODUCT, _PRODUCT),
    "pow": ("{0}**{1}", _POWER, _ATOM),
    "bit_and": ("{0} & {1}", _BITS, _SIGN),
    "bit_or": ("{0} | {1}", _BITS, _SIGN),
    "shift_left": ("{0} << {1}", _BITS, _SIGN),
    "shift_right": ("{0} >> {1}", _BITS, _SIGN),
    "tanh_slope": ("1 / cosh({0})**2", _PRODUCT, _BRANCH),
    "sigmoid_slope": ("sigmoid({0}) * sigmoid(-{0})", _PRODUCT, _PRODUCT),
    "bessel": ("jn({order}, {0})", _ATOM, _BRANCH),
    "bessel_of_square": ("jn({order}, sqrt({0})) / sqrt({0})**{order}", _PRODUCT, _BRANCH),
    ("bessel", 0): ("sinc({0})", _ATOM, _BRANCH),
    ("bessel_of_square", 0): ("sinc(sqrt({0}))", _ATOM, _BRANCH),
    ("bessel_of_square", -1): ("cos(sqrt({0}))", _ATOM, _BRANCH),
}
_FUNCTIONS = {"to_integer": "int", "maximum": "max", "minimum": "min", "bit_xor": "xor", "norm": "sqrt"}
_REDUCTIONS = {"add": "sum", "multiply": "prod", "max": "max", "min": "min"}
# In characters: what is used twice gets a name from the first length on, and anything from the second.
_SHORT, _LONG = 18, 90
_MOST_LISTED = 64


class Equations:
    """`lines` are the statements, and `ranges` has the extent of each index on their left sides.

    As in a spec, batch axes take no subscript. A sum over them is written `for item in batch`.
    """

    def __init__(self, op: Op, program: Program) -> None:
        self.lines: list[str] = []
        self.ranges: dict[str, str] = {}
        self._hints = program.names
        self._taken = {each.name for group in (program.arrays, op.attributes, op.sizes) for each in group}
        self._names: dict[Node, str] = {array: array.name for array in program.arrays}
        self._codes: dict[Node, Code] = {BATCH: Code("item", _ATOM), BATCH.extent: Code("batch", _ATOM)}
        self._taken |= {"item", "batch", *kwlist}
        self._axes: dict[Node, list[Node]] = {BATCH: [], BATCH.extent: []}
        self._counter = count(1)

        elements: list[tuple[Node, Array, Sequence[Node]]] = [
            (state.body, state, state.indices) for state in _states_in_order(program.roots, set())
        ]
        elements += [
            (piece.value, each.array, piece.subscripts) for each in program.results for piece in each.pieces
        ]
        nodes = list(walk(value for value, _, _ in elements))
        self._uses = Counter(operand for node in nodes for operand in set(node.operands))
        self._stored = {node.body for node in nodes if isinstance(node, Definition)}
        # The value of an array's element is written as that element wherever it is used again.
        self._elements: dict[Node, tuple[Array, Sequence[Node]]] = {}
        for value, array, subscripts in elements:
            if isinstance(value, Call | Reduce) and all(each.free <= value.free for each in subscripts):
                self._elements.setdefault(value, (array, subscripts))
            if isinstance(value, Load) and isinstance(value.array, State) and value.subscripts == subscripts:
                self._names.setdefault(value.array, array.name)
        for value, array, subscripts in elements:
            self._define(array, subscripts, self._code(value))

    def _define(self, node: Node, subscripts: Sequence[Node], value: Code) -> Code:
        for index in (each for each in subscripts if isinstance(each, Index) and each is not BATCH):
            self.ranges[self._code(index).text] = self._extent(index)
        if (target := self._element(node, subscripts)) != value:
            self.lines.append(f"{target.text} = {value.text}")
        return target

    def _element(self, node: Node, subscripts: Iterable[Node]) -> Code:
        listed = ", ".join(self._code(each).text for each in subscripts if each is not BATCH)
        return Code(self._name(node) + f"[{listed}]" * bool(listed), _ATOM)

    def _extent(self, index: Index) -> str:
        extent = index.extent
        is_clipped = is_call(extent, "maximum") and is_constant(extent.operands[1], 0)
        return self._code(extent.operands[0] if is_clipped else extent).within(_OR)

    def _name(self, node: Node) -> str:
        if node not in self._names:
            wanted = [node.name if isinstance(node, Array) else self._hints.get(node, "")]
            if isinstance(node, Index):
                wanted += [
                    node.extent.name.lower() if isinstance(node.extent, Parameter) else "",
                    *"ijklmnpqrs",
                ]
            wanted = [each for each in wanted if each.isidentifier()]
            numbered = (f"{wanted[0]}_{n}" for n in count(2)) if wanted else (f"t{n}" for n in self._counter)
            self._names[node] = next(each for each in chain(wanted, numbered) if each not in self._taken)
            self._taken.add(self._names[node])
        return self._names[node]

    def _code(self, root: Node) -> Code:
        for node in walk([root], lambda node: node not in self._codes):
            if node in self._codes:  # as part of an extent
                continue
            inherited = (index for operand in node.operands for index in self._axes[operand])
            own = [node] if isinstance(node, Index) else dict.fromkeys(inherited)
            self._axes[node] = [index for index in own if index in node.free]
            code = self._written(node)
            if node in self._elements:
                code = self._define(*self._elements[node], code)
            elif node in self._stored or self._deserves_a_name(node, len(code.text)):
                code = self._define(node, self._axes[node], code)
            self._codes[node] = code
        return self._codes[root]

    def _deserves_a_name(self, node: Node, length: int) -> bool:
        is_shared = self._uses[node] > 1 and length > _SHORT * (1 if node.kind == "real" else 2)
        is_long = self._uses[node] > 0 and length > _LONG * (1 if node.kind == "real" else 4)
        return isinstance(node, Call | Reduce) and (node in self._hints or is_shared or is_long)

    def _written(self, node: Node) -> Code:
        if isinstance(node, Constant):
            return _number(node)
        if isinstance(node, Parameter):
            return Code(node.name + f"[{node.element}]" * (node.element >= 0), _ATOM)
        if isinstance(node, Load):
            return self._load(node)
        if isinstance(node, Reduce):
            loops = "".join(
                f" for {self._code(index).text} in {self._extent(index)}" for index in node.indices
            )
            guard = f" if {self._codes[node.guard].within(_OR)}" * (node.guard is not TRUE)
            return Code(
                f"{_REDUCTIONS[node.combine]}({self._codes[node.value].within(_OR)}{loops}{guard})", _ATOM
            )
        if isinstance(node, Call):
            return self._call(node)
        if isinstance(node, Table):
            shape = [index.extent.detail for index in node.indices]
            entries = numpy.reshape(
                [each if node.kind == "int" else to_float(each) for each in node.values], shape
            )
            self.lines.append(
                f"{self._name(node)} = {entries.tolist() if entries.size <= _MOST_LISTED else '[...]'}"
            )
        return Code("" if isinstance(node, Definition) else self._name(node), _ATOM)

    def _load(self, node: Load) -> Code:
        if not isinstance(node.array, Definition):
            return self._element(node.array, node.subscripts)
        body, given = node.array.body, dict[Node, Node](zip(node.array.indices, node.subscripts, strict=True))
        named, axes = self._elements.get(body, (body, self._axes[body]))
        return self._element(named, [given.get(axis, axis) for axis in axes])

    def _call(self, node: Call) -> Code:
        name, first, last = node.name, node.operands[0], node.operands[-1]
        operands = [self._codes[each] for each in node.operands]
        if name == "to_real":
            return operands[0]
        if name == "select" and _only_skips_an_empty_sum(*node.operands):
            return operands[1]
        if name in ("and", "or"):
            binding = _AND if name == "and" else _OR
            return Code(f" {name} ".join(each.within(_NOT) for each in operands), binding)
        if name in _OPPOSITES:
            return self._relation(_OPERATORS[name][0], first, last)
        if (
            name == "not"
            and isinstance(first, Call)
            and first.name in _OPPOSITES
            and first not in self._names
        ):
            # With NaN, `not a < b` is more than `a >= b`.
            if first.name == "equal" or first.operands[0].kind == "int":
                return self._relation(_OPPOSITES[first.name], *first.operands)
        elif name == "multiply" and first is last:
            return Code(f"{operands[0].within(_ATOM)}**2", _POWER)
        elif name == "multiply" and node.kind == "real":
            return self._product(first, last)
        if name in _OPERATORS:
            sign, binding = _OPERATORS[name]
            right = operands[1].within(binding + (name != "add"))
            return Code(f"{operands[0].within(binding)} {sign} {right}", binding)
        if form := _FORMS.get(node.detail) or _FORMS.get(name):
            return Code(
                form[0].format(*(each.within(form[2]) for each in operands), order=node.setting), form[1]
            )
        return Code(f"{_FUNCTIONS.get(name, name)}({', '.join(each.text for each in operands)})", _ATOM)

    def _relation(self, sign: str, left: Node, right: Node) -> Code:
        if isinstance(left, Constant):
            sign, left, right = _MIRRORED.get(sign, sign), right, left
        if isinstance(left, Parameter) and left.choices and isinstance(right, Constant):
            return Code(f'{left.name} {sign} "{left.choices[right.detail]}"', _RELATION)
        return Code(f"{self._codes[left].within(_SUM)} {sign} {self._codes[right].within(_SUM)}", _RELATION)

    def _product(self, *factors: Node) -> Code:
        """Grouping is left out, and a reciprocal becomes a division."""
        left, right = (self._codes[each] for each in factors)
        if left.text.startswith("1 / ") and left.binding == _PRODUCT:
            left, right = right, left
        text = right.within(_PRODUCT + bool(re.search("^-|//|%", right.text)))
        return Code(
            f"{left.within(_PRODUCT)} {text[2:] if text.startswith('1 / ') else '* ' + text}", _PRODUCT
        )


def _only_skips_an_empty_sum(condition: Node, taken: Node, otherwise: Node) -> bool:
    is_sum = isinstance(taken, Reduce) and taken.combine == "add" and is_constant(otherwise, 0)
    return is_sum and isinstance(taken, Reduce) and condition is nonempty(taken.indices)


def _number(node: Constant) -> Code:
    value = node.value
    text = str(value) if node.kind != "real" else f"{to_float(value):.10g}"
    if node is BUILT_IN_CONSTANTS["pi"]:
        text = "pi"
    elif (
        isinstance(value, Fraction)
        and max(map(abs, value.as_integer_ratio())) < 1000
        and Fraction(text) != value
    ):
        return Code(f"{value.numerator} / {value.denominator}", _PRODUCT)
    return Code(text, _SIGN if value < 0 else _ATOM)


def _states_in_order(roots: Iterable[Node], seen: set[Node]) -> Iterator[State]:
    """Each recurrence after those that it reads."""
    for node in walk(roots):
        if isinstance(node, State) and node not in seen:
            seen.add(node)
            yield from _states_in_order([node.body], seen)
            yield node
