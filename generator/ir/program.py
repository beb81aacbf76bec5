"""A pass, and the op that it belongs to."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from ..errors import Location
from ..runtime.description import Form
from .logic import TRUE
from .nodes import Argument, Node, Parameter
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
    """An expression of sizes and attrs, with the spec's text for it. That may be the spec of a `callee`."""

    text: str
    value: Node | tuple[Node, ...] | str | None
    callee: str = ""


@dataclass(frozen=True)
class Axis:
    """A declared axis. `text` is that of its size, without the marks of its form."""

    text: str
    size: Node
    form: Form = "plain"


@dataclass(frozen=True)
class Attribute:
    """An `ints` attr with `choices` has one more parameter: 0, or the choice counted from 1."""

    name: str
    kind: Literal["float", "int", "bool", "ints", "choice", "axis"]
    parameters: tuple[Parameter, ...]
    default: Quoted | None = None
    axis_size: str = ""
    choices: tuple[str, ...] = ()

    @property
    def options(self) -> tuple[str, ...]:
        """What each value of the last parameter stands for. Empty text stands for integers."""
        return ("", *self.choices) if self.kind == "ints" and self.choices else self.choices


@dataclass(frozen=True, eq=False)
class Hints:
    """Values for trial calls. An input has a range, which includes its ends, or an array to broadcast."""

    sizes: dict[str, int] = field(default_factory=dict)
    attributes: dict[str, Any] = field(default_factory=dict)
    ranges: dict[str, tuple[float, float]] = field(default_factory=dict)
    arrays: dict[str, Any] = field(default_factory=dict)

    @property
    def inputs(self) -> set[str]:
        return {*self.ranges, *self.arrays}


@dataclass(frozen=True)
class Op:
    """`declarations` holds each input's and output's shape as written, without the batch axes.

    `along_axis` names those whose one declared axis an `axis` attr places.

    An op that requires `N in (2, 3)` has a version for each value, whose program takes `N` as a constant and
    serves the calls to which it `applies`. The op is its own first version, and holds the `others`.
    """

    name: str
    doc: str
    formula: str
    location: Location
    order: int
    forward: Program
    differentiable: tuple[Argument, ...]
    declarations: dict[str, tuple[Axis, ...]]
    sizes: tuple[Parameter, ...]
    attributes: tuple[Attribute, ...] = ()
    requires: tuple[Quoted, ...] = ()
    along_axis: frozenset[str] = frozenset()
    applies: Node = TRUE
    others: tuple["Op", ...] = ()
    hints: Hints = field(default_factory=Hints)

    @property
    def versions(self) -> tuple["Op", ...]:
        return (self, *self.others)


@dataclass(frozen=True)
class Module:
    """`library_files` are the specs of `adjgen.ops` that were opened to find the ops that it calls."""

    doc: str
    ops: tuple[Op, ...]
    views: tuple[View, ...] = ()
    library_files: frozenset[Path] = frozenset()
