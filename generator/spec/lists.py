"""List literals, which add axes of fixed size."""

import ast

from .syntax import Source


def list_shape(source: Source, node: ast.expr) -> tuple[int, ...]:
    """The axes that a list adds. A branch between lists is a list of branches."""
    if isinstance(node, ast.IfExp):
        shapes = {list_shape(source, node.body), list_shape(source, node.orelse)}
    elif isinstance(node, ast.List):
        shapes = {(len(node.elts), *list_shape(source, element)) for element in node.elts}
    else:
        return ()
    if len(shapes) != 1:
        raise source.error(node, "a list must have entries, all of the same shape")
    return shapes.pop()
