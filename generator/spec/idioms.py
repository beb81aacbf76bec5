"""Textbook spellings that overflow, cancel or lose a derivative, and the stable forms that replace them."""

from ..ir.algebra import call, divide, integer, multiply, negate, real
from ..ir.nodes import Call, Constant, Node, is_call, is_constant

_DEEPEST_PRODUCT = 8


def stable_call(name: str, *operands: Node, setting: int | None = None) -> Node:
    node = call(name, *operands, setting=setting)
    if is_call(node, "negate"):
        return negate(_stable(node.operands[0]))
    return _stable(node)


def _stable(node: Node) -> Node:
    if not isinstance(node, Call) or node.kind != "real":
        return node
    first, last = node.operands[0], node.operands[-1]
    match node.name:
        case "log" if rest := _one_plus(first):
            return stable_call("log1p", rest)
        case "log1p" if is_call(first, "exp"):
            return call("softplus", *first.operands)
        case "subtract" | "add" if is_call(first, "exp") and is_constant(
            last, -1 if node.name == "add" else 1
        ):
            return call("expm1", *first.operands)
        case "divide" if (rest := _one_plus(last)) and is_call(rest, "exp"):
            if first is rest:
                return call("sigmoid", *rest.operands)
            return multiply(first, call("sigmoid", negate(*rest.operands)))
        case "cos" if square := _square_of_norm(first):
            return call("bessel_of_square", square, setting=-1)
        case "bessel" if node.setting == 0 and (square := _square_of_norm(first)):
            return call("bessel_of_square", square, setting=0)
        case "pow" if isinstance(last, Constant) and last.value > 0 and last.value % 2 == 0:
            if square := _square_of_norm(first):
                return call("pow", square, integer(int(last.value) // 2))
        case "multiply":
            left, right = _multiple_of_norm(first), _multiple_of_norm(last)
            if left and right and left[1] is right[1]:
                return multiply(multiply(left[0], right[0]), left[1])
    return node


def _one_plus(node: Node) -> Node | None:
    if is_call(node, "add") and is_constant(node.operands[1], 1):
        return node.operands[0]
    if is_call(node, "subtract") and is_constant(node.operands[0], 1):
        return negate(node.operands[1])
    return None


def _square_of_norm(node: Node) -> Node | None:
    found = _multiple_of_norm(node)
    return multiply(multiply(found[0], found[0]), found[1]) if found else None


def _multiple_of_norm(node: Node, depth: int = _DEEPEST_PRODUCT) -> tuple[Node, Node] | None:
    """Writes the node as c·√u where the root is a `norm`, and returns (c, u)."""
    if not isinstance(node, Call) or depth == 0:
        return None
    if node.name == "norm":
        return real(1), node.operands[0]
    if node.name == "negate" and (found := _multiple_of_norm(node.operands[0], depth - 1)):
        return negate(found[0]), found[1]
    if node.name == "divide" and (found := _multiple_of_norm(node.operands[0], depth - 1)):
        return divide(found[0], node.operands[1]), found[1]
    if node.name == "multiply":
        for factor, other in (node.operands, node.operands[::-1]):
            if found := _multiple_of_norm(factor, depth - 1):
                return multiply(found[0], other), found[1]
    return None
