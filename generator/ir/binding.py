"""Constructors and rewrites that bind or replace indices: loads, reductions and substitution."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import product

from .algebra import (
    add,
    call,
    constant,
    equal,
    identity,
    in_range,
    integer,
    is_nan,
    less,
    multiply,
    real,
    select,
    subtract,
)
from .cost import is_worth_storing
from .linear import Linear
from .logic import FALSE, TRUE, all_of, any_of, conjuncts, negation
from .nodes import (
    BATCH,
    DATA,
    Array,
    Call,
    Combine,
    Constant,
    Definition,
    Index,
    Load,
    Node,
    Parameter,
    Reduce,
    Table,
    in_order,
    indices_for,
    is_call,
    walk,
)
from .piecewise import rotation

_GATHER_COST = 2


def load(array: Array, subscripts: Sequence[Node]) -> Node:
    if isinstance(array, Definition) and tuple(subscripts) == array.indices:
        return array.body
    if isinstance(array, Table) and all(isinstance(subscript, Constant) for subscript in subscripts):
        position = 0
        for subscript, index in zip(subscripts, array.indices, strict=True):
            if in_range(subscript, index.extent) is FALSE:
                return constant(array.kind, 0)
            position = position * index.extent.detail + subscript.detail
        return constant(array.kind, array.values[position])
    return Load.make(array.kind, None, (array, *subscripts))


def table(name: str, shape: Sequence[Node], entries: Sequence[Node]) -> Table:
    return Table.make(entries[0].kind, (name, indices_for(shape), tuple(entry.detail for entry in entries)))


def positions(shape: Iterable[Node]) -> list[tuple[int, ...]]:
    """Every position in a fixed shape, in row-major order."""
    return list(product(*(range(extent.detail) for extent in shape)))


def read_whole(node: Node, mapping: Mapping[Index, Node]) -> Node:
    """Like `substitute`, but the node is computed once over its own indices and then loaded."""
    indices = in_order(node.free)
    return load(Definition.make(node.kind, ("", indices), (node,)), [mapping.get(i, i) for i in indices])


def rebuild(node: Node, operands: Sequence[Node]) -> Node:
    if all(new is old for new, old in zip(operands, node.operands, strict=True)):
        return node
    if isinstance(node, Call):
        return call(node.name, *operands, setting=node.setting)
    if isinstance(node, Reduce):
        return reduce(node.combine, node.indices, *operands)
    if isinstance(node, Load) and isinstance(operands[0], Array):
        return load(operands[0], operands[1:])
    return node.with_operands(operands)


def rewrite(roots: Iterable[Node], rule: Callable[[Node, list[Node]], Node]) -> dict[Node, Node]:
    """Maps every node to what the rule makes of it and its rewritten operands."""
    new: dict[Node, Node] = {}
    for node in walk(roots):
        new[node] = rule(node, [new[operand] for operand in node.operands])
    return new


def substitute(root: Node, mapping: Mapping[Index, Node], *, repeat_reductions: bool = True) -> Node:
    """Replaces free indices. A reduction is loaded whole unless repeating it is the cheaper way."""
    mapping = {index: value for index, value in mapping.items() if value is not index}
    new: dict[Node, Node] = {}

    def enter(node: Node) -> bool:
        if node.free.isdisjoint(mapping):
            return False
        if isinstance(node, Index):
            new[node] = mapping[node]
        elif isinstance(node, Reduce):
            own = {index: value for index, value in mapping.items() if index in node.free}
            ragged = any(index.is_ragged for index in node.free)
            repeat = ragged or (repeat_reductions and _is_cheaper_repeated(node, own))
            new[node] = _substitute_inside(node, own) if repeat else read_whole(node, own)
        return node not in new

    for node in walk([root], enter):
        new[node] = rebuild(node, [new.get(operand, operand) for operand in node.operands])
    return new.get(root, root)


def picks_rows(value: Node, mapping: Mapping[Index, Node]) -> bool:
    """Whether data picks along one of the value's axes, and the others run over the picked row."""
    picks = [index for index in value.free if index in mapping and mapping[index].traits & DATA]
    if len(picks) != 1 or any(index.is_ragged for index in value.free | mapping[picks[0]].free):
        return False
    picking = mapping[picks[0]].free - {BATCH}
    return bool(picking) and all(mapping.get(i, i).free.isdisjoint(picking) for i in value.free - {*picks})


def gather(root: Node, mapping: Mapping[Index, Node]) -> Node:
    """Like `substitute`, but what is costly and the same for all who pick a row is computed once per row."""
    if not any(subscript.traits & DATA for subscript in mapping.values()):
        return substitute(root, mapping)
    new: dict[Node, Node] = {}

    def enter(node: Node) -> bool:
        if node.free.isdisjoint(mapping):
            return False
        if not isinstance(node, Call) or node.kind != "real":
            new[node] = substitute(node, mapping)
        elif picks_rows(node, mapping) and is_worth_storing(node, _GATHER_COST):
            new[node] = read_whole(node, mapping)
        return node not in new

    for node in walk([root], enter):
        new[node] = rebuild(node, [new.get(operand, operand) for operand in node.operands])
    return new.get(root, root)


def _is_cheaper_repeated(node: Reduce, mapping: Mapping[Index, Node]) -> bool:
    """True if fewer elements are read than exist, or if all pairs would be stored to read some."""
    if scatter_subscripts(node):
        return False
    if all(value.free <= node.free.difference(mapping) for value in mapping.values()):
        return True
    is_banded = any(value.free & node.free.difference(mapping) - {BATCH} for value in mapping.values())
    if is_banded or (
        any(value.traits & DATA for value in mapping.values()) and not picks_rows(node, mapping)
    ):
        ragged = any(index.is_ragged for value in mapping.values() for index in value.free)
        return ragged or not any(isinstance(each, Load) and node.free <= each.free for each in walk([node]))
    return all(isinstance(value, Index) for value in mapping.values()) and len(node.free - {BATCH}) > 1


def _substitute_inside(node: Reduce, mapping: dict[Index, Node]) -> Node:
    taken = set(node.free.difference(mapping)).union(*(value.free for value in mapping.values()))
    renamed: dict[Index, Index] = {}
    for index in node.indices:
        renamed[index] = Index.unused(index.extent, [*taken, *renamed.values()])
    inside = {**mapping, **renamed}
    return reduce(node.combine, list(renamed.values()), *(substitute(part, inside) for part in node.operands))


def _equations(guard: Node) -> list[tuple[Node, Linear]]:
    """The guard's integer equations, each with the sum that it sets to zero."""
    return [
        (part, Linear.of(part.operands[0]).plus(Linear.of(part.operands[1]), -1))
        for part in conjuncts(guard)
        if is_call(part, "equal") and part.operands[0].kind == "int"
    ]


def _scatter_equation(guard: Node, indices: Sequence[Index]) -> list[tuple[Node, Index, Node]]:
    """The equations that fix a kept index, given the reduced ones: (equation, index, subscript)."""
    found = []
    for part, zero in _equations(guard):
        if not part.free.isdisjoint(indices):
            for index in in_order(part.free.difference(indices)):
                if (sign := zero.coefficient(index)) in (1, -1) and not index.is_ragged:
                    found.append((part, index, zero.without(index).times(-(sign or 0)).node()))
                    break
    return found


def scatter_subscripts(node: Reduce) -> dict[Index, tuple[Node, Node]]:
    """For each kept index that appears only in one equation of the guard: that, and its solution."""
    parts = (*conjuncts(node.guard), node.value)
    return {
        index: (equation, subscript)
        for equation, index, subscript in _scatter_equation(node.guard, node.indices)
        if all(index not in part.free for part in parts if part is not equation)
    }


def eliminate(indices: Sequence[Index], guard: Node, value: Node) -> tuple[list[Index], Node, Node]:
    """Removes the reduced indices that an equation of the guard pins to one value.

    That turns the adjoint of a shifted read into a shifted read, and that of a scatter into a gather.
    """
    for equation, zero in _equations(guard):
        for index in sorted(indices, key=lambda index: not _sizes(index)):  # what remains should be short
            others = [other for other in indices if other is not index]
            solved, exact = _digits(zero, index, others), TRUE
            if not solved and not _is_better_scattered(equation, zero, index, indices):
                solved, exact = _solve(zero, index)
            if solved:
                rest = substitute(all_of(part for part in conjuncts(guard) if part is not equation), solved)
                inside = [in_range(solution, each.extent) for each, solution in solved.items()]
                remaining = [each for each in indices if each not in solved]
                return eliminate(remaining, all_of([rest, exact, *inside]), gather(value, solved))
    return list(indices), guard, value


def _is_better_scattered(equation: Node, zero: Linear, index: Index, indices: Sequence[Index]) -> bool:
    """As a scatter, an equation in several reduced indices visits each term only once.

    So does the gather that comes of solving a window for the index that slides along the kept axis.
    """
    scatters = _scatter_equation(equation, indices)
    if not scatters or equation.free.isdisjoint(other for other in indices if other is not index):
        return False
    ((_, kept, _),) = scatters
    sliding = [each for each in indices if each in equation.free and _sizes(each) & _sizes(kept)]
    is_window = not equation.traits & DATA and not any(
        is_call(n, "floor_divide") and n.free for n in walk([equation])
    )
    return sliding != [index] or zero.coefficient(index) not in (1, -1, None) or not is_window


def _sizes(index: Index) -> set[Node]:
    return {node for node in walk([index.extent]) if isinstance(node, Parameter) and node.is_size}


def _solve(zero: Linear, index: Index) -> tuple[dict[Index, Node], Node]:
    """The index's one value, if it has no more, and the condition on which it has that."""
    if slope := zero.coefficient(index):
        multiple, step = zero.without(index).times(-1 if slope > 0 else 1).node(), integer(abs(slope))
        return {index: call("floor_divide", multiple, step)}, equal(
            call("modulo", multiple, step), integer(0)
        )
    term, *further = [term for term in zero.terms if index in term.free] or [index]
    if not further and (shift := rotation(term, index)) and zero.terms[term] in (1, -1):
        remainder = zero.without(term).times(-zero.terms[term]).node()
        if not shift.traits & DATA:
            solution = call("modulo", subtract(remainder, shift), index.extent)
            return {index: solution}, in_range(remainder, index.extent)
    return {}, TRUE


def _digits(zero: Linear, low: Index, others: Sequence[Index]) -> dict[Index, Node]:
    """Solves n = high·K + low, where K is the extent of `low`, for both at once."""
    sign = zero.coefficient(low)
    for high in others if sign in (1, -1) else ():
        whole = Linear.of(add(multiply(high, low.extent), low)).plus(zero, -(sign or 0)).node()
        if whole.free.isdisjoint([low, *others]):
            return {high: call("floor_divide", whole, low.extent), low: call("modulo", whole, low.extent)}
    return {}


def nonempty(indices: Iterable[Index]) -> Node:
    return all_of(less(integer(0), index.extent) for index in indices)


def split_guard(guard: Node, indices: Iterable[Index]) -> tuple[Node, Node]:
    """The part of a guard that does not depend on the indices, and the part that does."""
    varying = [part for part in conjuncts(guard) if not part.free.isdisjoint(indices)]
    return all_of(part for part in conjuncts(guard) if part not in varying), all_of(varying)


def reduce(combine: Combine, indices: Sequence[Index], guard: Node, value: Node) -> Node:
    empty = identity(combine, value.kind)
    while is_call(value, "select") and empty in value.operands[1:]:
        condition, taken, otherwise = value.operands
        guard = all_of([guard, condition if otherwise is empty else negation(condition)])
        value = taken if otherwise is empty else otherwise
    indices, guard, value = eliminate(indices, guard, value)
    outside, guard = split_guard(guard, indices)
    if value is empty or outside is FALSE:
        return empty

    for equation, index, subscript in _scatter_equation(guard, indices):
        if equation in conjuncts(guard):
            rest = all_of(part for part in conjuncts(guard) if part is not equation)
            rest, value = substitute(rest, {index: subscript}), gather(value, {index: subscript})
            guard = all_of([equation, rest])

    idle = [index for index in indices if index not in guard.free | value.free and combine != "multiply"]
    looped = in_order(index for index in indices if index not in idle)
    if looped:
        total: Node = Reduce.make(value.kind, (combine, looped), (guard, value))
    else:
        total = select(guard, value, empty)
    is_count = combine == "add" and isinstance(total, Constant) and not isinstance(total.value, float)
    for index in idle if combine == "add" else ():
        total = multiply(total, call("maximum", index.extent, integer(0)))
    return select(outside if is_count else all_of([outside, nonempty(idle)]), total, empty)


def exists(indices: Sequence[Index], condition: Node) -> Node:
    indices, condition, _ = eliminate(indices, condition, TRUE)
    outside, inside = split_guard(condition, indices)
    if inside is TRUE:
        return all_of([outside, nonempty(indices)])
    return all_of([outside, less(real(0), reduce("max", indices, inside, real(1)))])


def assume_nonempty(condition: Node, indices: Iterable[Index]) -> Node:
    """Drops what is known wherever the indices have a value."""
    if condition is TRUE:
        return condition
    known = conjuncts(nonempty(indices))
    return all_of(part for part in conjuncts(condition) if part not in known)


def first_extreme(combine: Combine, first: Node, second: Node) -> Node:
    """The greater or lesser of two. The first wins a tie, and NaN wins over a number."""
    beaten = less(first, second) if combine == "max" else less(second, first)
    return select(any_of([beaten, is_nan(second)]), second, first)
