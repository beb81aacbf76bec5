"""The `for` and `if` clauses of a reduction."""

from __future__ import annotations

import ast
from collections.abc import Collection, Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

from ..ir.algebra import add, call, integer, less, multiply, select, subtract
from ..ir.binding import reduce, substitute
from ..ir.linear import Linear
from ..ir.logic import FALSE, TRUE
from ..ir.nodes import DATA, Constant, Index, Node, in_order
from .checks import without_checks
from .clipping import clipped_count, step_limit
from .reductions import Term
from .shapes import shape_of
from .syntax import bound_by, subscripted
from .unrolling import NotStaticError, can_unroll, loop_or_unroll

if TYPE_CHECKING:
    from .expressions import Evaluator


def read_generator(evaluator: Evaluator, node: ast.GeneratorExp, clause: int = 0) -> Term:
    if clause == len(node.generators):
        return Term(value=evaluator.evaluate(node.elt))
    generator = node.generators[clause]
    if not isinstance(generator.target, ast.Name):
        raise evaluator.source.error(
            generator.target, "a `for` takes one index, as in `for i in I for j in J`"
        )
    name = generator.target.id
    start, count, step = _range(evaluator.at(()), generator.iter)
    if count.traits & DATA:
        evaluator = replace(evaluator, ranges={**evaluator.ranges, name: generator.iter})

    def term(offset: Node, guard: Node, copies: int) -> Term:
        inside = evaluator.binding({name: add(start, multiply(step, offset))}, copies)
        for test in generator.ifs:
            guard = guard if guard is FALSE else select(guard, inside.at(()).condition(test), FALSE)
        if guard is FALSE:
            return Term()
        rest = read_generator(inside, node, clause + 1)
        return Term(guard, parts=(rest,), index=offset if isinstance(offset, Index) else None)

    extent = _longest(without_checks(count))
    # An index that the generator does not mention may be reused, which lets equal terms be one node.
    earlier = [evaluator.indices[each] for each in bound_by(node) - {name} if each in evaluator.indices]
    taken = evaluator.indices_in(node).union(*(value.free for value in earlier))
    index = Index.unused(extent, taken)
    if count.traits & DATA and not start.traits & DATA:
        # Ranges that all begin alike are a masked loop over an axis, along which values can be stored.
        limit, applies = step_limit(index, term(index, TRUE, 1))
        index = Index.unused(limit, taken) if applies is TRUE else index

    def looped() -> Term:
        evaluator.shared.names.setdefault(index, name)
        if count.traits & DATA:
            body = term(index, TRUE, 1)
            inside = less(index, clipped_count(count, index, body))
            return replace(body, guard=select(inside, body.guard, FALSE))
        whole = term(index, less(index, count), 1)
        if can_unroll(count) and not any(node.traits or node.free - {index} for node in whole.nodes):
            raise NotStaticError([index])  # a reduction of constants is a constant
        return whole

    def unrolled(length: int) -> Term:
        return Term(parts=tuple(term(integer(offset), TRUE, length) for offset in range(length)))

    return loop_or_unroll(index, count, evaluator.copies, evaluator.shared.longest_unrolled, looped, unrolled)


def _range(evaluator: Evaluator, node: ast.expr) -> tuple[Node, Node, Node]:
    """The first value, the number of values and the step."""
    match node:
        case ast.Call(ast.Name("range"), arguments):
            bounds = [evaluator.integer(argument, "a bound of `range`") for argument in arguments]
        case _:
            bounds = [evaluator.integer(node, "the size after `in`")]
    start, stop = (integer(0), bounds[0]) if len(bounds) == 1 else bounds[:2]
    step = bounds[2] if len(bounds) == 3 else integer(1)
    if not isinstance(step, Constant) or step.value == 0:
        raise evaluator.source.error(node, "the step of `range` must be known at build time, and not 0")
    span = subtract(stop, start) if step.value > 0 else subtract(start, stop)
    stride = abs(int(step.value))
    count = call("floor_divide", add(span, integer(stride - 1)), integer(stride))
    return start, call("maximum", count, integer(0)), step


def _longest(count: Node) -> Node:
    """The greatest value that a count takes over all its indices."""
    if not count.free:
        return count
    bare = (
        count.operands[0] if count.detail == ("maximum", None) and count.operands[1] is integer(0) else count
    )
    if not count.traits & DATA and all(Linear.of(bare).coefficient(index) for index in count.free):
        slopes = Linear.of(bare).terms
        corner = {i: subtract(i.extent, integer(1)) if slopes[i] > 0 else integer(0) for i in count.free}
        return call("maximum", substitute(bare, corner), integer(0))
    if not count.traits and all(isinstance(index.extent, Constant) for index in count.free):
        raise NotStaticError(count.free)
    return call("maximum", reduce("max", in_order(count.free), TRUE, count), integer(0))


def lone_subscripts(
    evaluator: Evaluator, root: ast.AST, name: str, ignored: Collection[str] = ()
) -> Iterator[Node]:
    """The size of each axis for which an index stands alone as the subscript."""
    pending = [root]
    while pending:
        node = pending.pop()
        if isinstance(node, ast.GeneratorExp) and name in bound_by(node):
            continue
        children = list(ast.iter_child_nodes(node))
        if isinstance(node, ast.Subscript):
            base, subscripts = subscripted(node)
            children = [base, *subscripts]
            lone = [
                axis for axis, each in enumerate(subscripts) if isinstance(each, ast.Name) and each.id == name
            ]
            is_name = isinstance(base, ast.Name)
            if lone and (getattr(base, "id", None) not in ignored if is_name else evaluator.takes_arrays):
                yield from (
                    extent for axis, extent in enumerate(shape_of(evaluator, base) or ()) if axis in lone
                )
        pending += children[::-1]
