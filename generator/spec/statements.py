"""One statement of a formula: what it defines, and the range of each of its indices."""

from __future__ import annotations

import ast
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from ..errors import counted, suggestion
from ..ir.algebra import integer
from ..ir.nodes import DATA, Constant, Node
from .checks import without_checks
from .expressions import Evaluator
from .generators import lone_subscripts
from .lists import list_shape
from .shapes import require_equal, shape_of, with_indices
from .syntax import Source, names_in, subscripted
from .variables import LARGEST_SIZE, Variable

if TYPE_CHECKING:
    from .files import File


@dataclass(frozen=True)
class Statement:
    """`sizes` holds what follows the colon in each subscript, if anything does."""

    node: ast.stmt
    name: str
    subscripts: tuple[ast.expr, ...]
    sizes: tuple[ast.expr | None, ...]
    value: ast.expr
    adds: bool
    calls_op: bool

    def element(self, evaluator: Evaluator, subscripts: Sequence[Node]) -> Node:
        """The value, at the subscripts that are left after those on the left."""
        return evaluator.at(subscripts[len(self.subscripts) :]).evaluate(self.value)


@dataclass(frozen=True)
class Ranges:
    """A statement's indices with their extents, and the shape of what it defines."""

    indices: dict[str, Node]
    shape: tuple[Node, ...]


def read_statements(file: File, source: Source, node: ast.stmt) -> list[Statement]:
    """`q, r = op(a)` makes one statement per output."""
    match node:
        case ast.Assign([ast.Tuple(targets)], ast.Call() as value) if callee := file.callee(source, value):
            names = [array.name for array in callee.sound_signature.outputs]
            if len(names) != len(targets):
                outputs = f"{counted(len(names), 'output')}: {', '.join(names)}"
                raise source.error(node, f"`{ast.unparse(value.func)}` has {outputs}")
            return [
                _statement(file, source, node, target, ast.copy_location(ast.Attribute(value, name), value))
                for target, name in zip(targets, names, strict=True)
                if getattr(target, "id", "") != "_"
            ]
        case ast.Assign([target], value) | ast.AugAssign(target, ast.Add(), value):
            pass
        case ast.AugAssign(target, ast.Sub(), operand):
            value = ast.copy_location(ast.UnaryOp(ast.USub(), operand), operand)
        case ast.For() | ast.If() | ast.While():
            raise source.error(node, "a formula has no blocks; write `y[i] = ...` and `a if c else b`")
        case _:
            raise source.error(node, "a statement is `name = ...`, `name[i] = ...` or `name[i] += ...`")
    return [_statement(file, source, node, target, value)]


def _statement(file: File, source: Source, node: ast.stmt, target: ast.expr, value: ast.expr) -> Statement:
    base, written = subscripted(target)
    if not isinstance(base, ast.Name):
        raise source.error(target, "a statement defines one name")
    subscripts: list[ast.expr] = []
    for each in written:
        if isinstance(each, ast.Slice) and (each.lower is None or each.upper is None or each.step):
            raise source.error(each, "an index with its range is written `k:K`")
        subscripts.append(each.lower if isinstance(each, ast.Slice) and each.lower else each)
    sizes = tuple(each.upper if isinstance(each, ast.Slice) else None for each in written)
    adds = isinstance(node, ast.AugAssign)
    return Statement(node, base.id, tuple(subscripts), sizes, value, adds, file.calls_an_op(source, node))


def find_ranges(
    evaluator: Evaluator,
    statement: Statement,
    declared: tuple[Node, ...] | None,
    defined: Mapping[str, Sequence[Statement]],
) -> Ranges:
    """`declared` is the shape if it is known already. `defined` holds the whole formula, by name."""
    source, name = evaluator.source, statement.name
    sizes = [None if size is None else _size(evaluator, size) for size in statement.sizes]
    listed: tuple[Node, ...] = (
        () if evaluator.takes_arrays else tuple(map(integer, list_shape(source, statement.value)))
    )
    if declared is not None:
        trailing = declared[len(sizes) :] if evaluator.takes_arrays else listed
        _check_rank(source, statement, len(trailing), declared)
        pairs = zip([*sizes, *trailing], declared, strict=True)
        # A callee is checked on its own, where its sizes are still the names that it wrote.
        if not evaluator.caller.location and any(size not in (None, expected) for size, expected in pairs):
            raise source.error(statement.node, f"this statement's sizes differ from the shape of `{name}`")

    indices: dict[str, Node] = {}
    sides = [statement.value, *statement.subscripts]
    uses = _index_names(evaluator, statement, defined)
    for side in sides:
        evaluator.check_names(side, {*defined, *(use.id for use in uses)})
    later = list(defined)[list(defined).index(name) :]
    # What is found while shapes are still unknown is no condition yet; `check_shape` comes later.
    draft = with_indices(
        replace(evaluator, shared=replace(evaluator.shared, requires={})), [use.id for use in uses]
    )

    def read(use: ast.Name, ignored: Collection[str]) -> list[Node]:
        return [extent for side in sides for extent in lone_subscripts(draft, side, use.id, ignored)]

    for use in uses:
        axes = [axis for axis, each in enumerate(statement.subscripts) if getattr(each, "id", None) == use.id]
        written = [size for axis in axes if (size := sizes[axis])]
        of_target = [declared[axis] for axis in axes] if declared else []
        given_extent = next(iter(written or of_target), None)
        # A later array is asked last, since its own range may come from this one.
        indices[use.id] = given_extent or _agreed(evaluator, use, read(use, later) or read(use, ()))

    shape = []
    for axis, subscript in enumerate(statement.subscripts):
        size = sizes[axis] or (declared[axis] if declared else indices.get(getattr(subscript, "id", "")))
        if size is None:
            raise source.error(subscript, f"give the size of this axis of `{name}`, as in `{name}[dst[e]:N]`")
        shape.append(size)
    if evaluator.takes_arrays:
        listed = shape_of(draft, statement.value) or () if declared is None else declared[len(sizes) :]
    return Ranges(indices, (*shape, *listed))


def check_shape(evaluator: Evaluator, statement: Statement, ranges: Ranges) -> None:
    """For a statement that calls an op, once every array's shape is known."""
    trailing = shape_of(with_indices(evaluator, ranges.indices), statement.value) or ()
    _check_rank(evaluator.source, statement, len(trailing), ranges.shape)
    for sizes in zip(ranges.shape[len(statement.subscripts) :], trailing, strict=True):
        require_equal(evaluator, statement.node, *sizes)


def _check_rank(source: Source, statement: Statement, trailing: int, shape: Sequence[Node]) -> None:
    if (given := len(statement.subscripts) + trailing) != len(shape):
        axes = counted(len(shape), "axis", "axes")
        raise source.error(
            statement.node, f"`{statement.name}` has {axes}, but this statement gives it {given}"
        )


def _size(evaluator: Evaluator, node: ast.expr) -> Node:
    evaluator.check_names(node, ())
    size = without_checks(evaluator.integer(node, "a size"))
    if size.free or (size.traits & DATA):
        raise evaluator.source.error(node, "a size may use only sizes, constants and attrs")
    if isinstance(size, Constant) and not 0 <= size.value < LARGEST_SIZE:
        raise evaluator.source.error(node, f"`{ast.unparse(node)}` is not a possible size")
    return size


def _agreed(evaluator: Evaluator, use: ast.Name, extents: list[Node]) -> Node:
    if not extents:
        hint = suggestion(use.id, evaluator.values) if len(use.id) > 1 else ""
        message = f"nothing gives the range of `{use.id}`; write `{use.id}:SIZE` on the left{hint}"
        raise evaluator.source.error(use, message)
    for extent in extents if not evaluator.caller.location else ():
        if isinstance(extent, Constant) and isinstance(extents[0], Constant) and extent is not extents[0]:
            message = f"`{use.id}` runs over axes of sizes {extents[0].value} and {extent.value}"
            raise evaluator.source.error(use, f"{message}; write `{use.id}:SIZE` on the left")
    return extents[0]


def _index_names(
    evaluator: Evaluator, statement: Statement, defined: Mapping[str, Sequence[Statement]]
) -> list[ast.Name]:
    if not statement.adds:
        uses: dict[str, ast.Name] = {}
        for each in statement.subscripts:
            if not isinstance(each, ast.Name) or each.id in uses:
                message = "`=` defines every element, so each subscript must be an index of its own"
                raise evaluator.source.error(each, f"{message}; use a list, a branch or `+=`")
            uses[each.id] = each
        return list(uses.values())
    sides = [*statement.subscripts, statement.value]
    arrays = {id(node.value) for side in sides for node in ast.walk(side) if isinstance(node, ast.Subscript)}
    scalars = {name for name, (first, *_) in defined.items() if not first.subscripts}
    bare = [
        use for side in sides for use in names_in(side) if id(use) not in arrays and use.id not in scalars
    ]
    if evaluator.takes_arrays:
        bare = [use for use in bare if use.id not in defined and use.id not in evaluator.values]
    return list({use.id: use for use in bare if not _is_scalar(evaluator, use.id)}.values())


def _is_scalar(evaluator: Evaluator, name: str) -> bool:
    value = evaluator.values.get(name)
    return value is not None and not (isinstance(value, Variable) and value.shape)
