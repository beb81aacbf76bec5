"""A pass, and the op that it belongs to."""

from dataclasses import dataclass
from typing import Literal

from ..errors import Location
from .nodes import BATCH, Argument, Node, Parameter
from .view import View


@dataclass(frozen=True)
class Piece:
    """Part of a result. Each subscript is the axis's own index, or a constant where it is unrolled."""

    subscripts: tuple[Node, ...]
    value: Node


@dataclass(frozen=True)
class Result:
    """`like` is the input or output whose shape it has, and `of` the argument whose gradient it is."""

    array: Argument
    pieces: tuple[Piece, ...]
    like: str
    of: str = ""


@dataclass(frozen=True)
class Fault:
    error: Literal["IndexError", "ZeroDivisionError"]
    message: str


@dataclass(frozen=True)
class Check:
    """Raises the fault if `failure` holds for any value of its free indices."""

    failure: Node
    fault: Fault


@dataclass(frozen=True)
class Program:
    """The forward pass and every derivative have this one form.

    `incoming` maps each incoming gradient to the input or output whose shape it has. `names` holds
    the spec's names for nodes, and serves only to make the generated code readable.
    """

    name: str
    incoming: dict[Argument, str]
    inputs: tuple[Argument, ...]
    results: tuple[Result, ...]
    checks: tuple[Check, ...]
    names: dict[Node, str]

    @property
    def arrays(self) -> list[Argument]:
        return [*self.incoming, *self.inputs, *(result.array for result in self.results)]

    @property
    def roots(self) -> list[Node]:
        return [piece.value for result in self.results for piece in result.pieces]


@dataclass(frozen=True)
class Quoted:
    """An expression of sizes and attrs, with the spec's text for it."""

    text: str
    value: Node | tuple[Node, ...] | str | None


@dataclass(frozen=True)
class Attribute:
    name: str
    kind: Literal["float", "int", "bool", "ints", "choice", "axis"]
    parameters: tuple[Parameter, ...]
    default: Quoted | None = None
    axis_size: str = ""


@dataclass(frozen=True)
class Op:
    """`declarations` holds each input's and output's shape as written, without the batch axes."""

    name: str
    doc: str
    formula: str
    location: Location
    order: int
    forward: Program
    differentiable: tuple[Argument, ...]
    declarations: dict[str, tuple[Quoted, ...]]
    sizes: tuple[Parameter, ...]
    attributes: tuple[Attribute, ...] = ()
    requires: tuple[Quoted, ...] = ()

    @property
    def along_axis(self) -> frozenset[str]:
        """The inputs and outputs whose one declared axis an `axis` attr places."""
        sizes = [Parameter.size(each.axis_size) for each in self.attributes if each.kind == "axis"]
        inputs = [
            array for array in self.forward.inputs if array.indices and array.indices[-1].extent in sizes
        ]
        outputs = [result.array for result in self.forward.results] if sizes else []
        return frozenset(
            array.name for array in (*inputs, *outputs) if len(array.indices) == 2 and BATCH in array.indices
        )


@dataclass(frozen=True)
class Module:
    doc: str
    ops: tuple[Op, ...]
    views: tuple[View, ...] = ()
