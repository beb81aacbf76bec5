"""Prints the values and memory accesses of one kernel."""

from collections import ChainMap

from ..ir.logic import TRUE
from ..ir.nodes import BATCH, Call, Constant, Index, Node, Parameter, Table, is_call
from ..schedule.arithmetic import AttributeValue
from ..schedule.loops import Accumulator
from ..schedule.places import Geometry, Place
from .expressions import SUM, Code, function, in_double, infix, literal, operation
from .members import Members

_NOUNS = {
    "add": "sum",
    "subtract": "difference",
    "multiply": "product",
    "divide": "quotient",
    "negate": "negative",
    "fma": "sum",
    "select": "chosen",
    "to_real": "number",
    "to_integer": "whole",
}


class ValuePrinter:
    """`code` holds the text of the nodes that have been defined, in a map per open block."""

    def __init__(self, members: Members) -> None:
        self.members, self.hints, self.names = members, members.program.names, members.names.nested()
        self.code: ChainMap[Node, Code] = ChainMap()
        self.accumulators: dict[Node, str] = {}
        self.windows: dict[Node, str] = {}
        self.indices: dict[Index, str] = {}

    def index(self, index: Index) -> str:
        if index not in self.indices:
            self.indices[index] = self.names.fresh("item" if index is BATCH else self.hints.get(index, "i"))
        return self.indices[index]

    def hint(self, node: Node) -> str:
        if node in self.hints:
            return self.hints[node]
        if isinstance(node, Accumulator):
            return str(node.array.name)
        if isinstance(node, AttributeValue):
            return f"{node.detail.name}_value" if isinstance(node.detail, Parameter) else "setting"
        assert isinstance(node, Call)
        first = node.operands[0]
        if isinstance(first, Place):
            return f"{first.array.name}_{'row' if first.width > 1 else 'value'}"
        if is_call(node, "column") and isinstance(first.operands[0], Place):
            return f"{first.operands[0].array.name}_{node.setting}"
        if is_call(node, "or_default") or is_call(node, "column"):
            return self.hint(first)
        return "holds" if node.kind == "bool" else _NOUNS.get(node.name, node.name)

    def expression(self, node: Node) -> Code:
        if node in self.code:
            return self.code[node]
        if isinstance(node, Constant):
            return literal(node)
        if isinstance(node, Index):
            return Code(self.index(node))
        if node is BATCH.extent:
            return Code("context.outer[0] * context.outer[1] * context.outer[2] * context.inner", SUM)
        if isinstance(node, Parameter):
            return Code(self.members.of[node])
        if isinstance(node, Geometry):
            return self._geometry(*node.detail)
        return self.computed(node)

    def _geometry(self, what: str, whose: Node | None) -> Code:
        if isinstance(whose, Index):
            return Code(f"{self.index(whose)}.slot()")
        if whose:
            return Code(f"{self.members.of[whose]}.{what}")
        return Code("lane_count()") if what == "lane_count" else Code("task.outer * context.inner", SUM)

    def computed(self, node: Node) -> Code:
        if isinstance(node, Accumulator):
            return Code(f"{self.accumulators[node]}.value()")
        if isinstance(node, AttributeValue):
            return function("real", [in_double(node.detail, self.expression)])
        assert isinstance(node, Call)
        if isinstance(place := node.operands[0], Place):
            return operation(node, self.access(place, []))
        return operation(node, [self.expression(operand) for operand in node.operands])

    def access(self, place: Place, values: list[Code]) -> list[Code]:
        name = self.members.of[place.array]
        view = Code(f"view({name})" if isinstance(place.array, Table) else name)
        offset, valid = self.expression(place.offset), []
        if place.valid is not TRUE:
            valid = [self.expression(place.valid)]
        if place.form == "window":
            return [Code(self.windows[place.array]), offset, *values, *valid]
        if place.form == "uniform":
            return [view, offset, *values, *valid]
        lane = self.expression(place.lane)
        if place.form == "row":
            return [view, offset, lane, *values]
        if place.is_gathered or place.form == "spaced":
            places = function("Ints" if place.is_gathered else "spaced", [offset])
            active = infix("&", 0, [Code(f"{lane.text}.active()"), *valid])
            return [view, places, *values, active] if place.width == 1 else [view, places, active, *values]
        buffer = self.members.schedule.buffers.get(place.array)
        if buffer and buffer.layout.per_lane:
            lane = Code(f"{lane.text}.slot()")
        return [view, lane if offset.text == "0" else infix("+", SUM, [offset, lane]), *values, *valid]
