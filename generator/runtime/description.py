"""What a generated module tells the runtime about an op: its signature, passes and kernels."""

from collections.abc import Callable
from typing import Any, Literal, NamedTuple

# A lambda whose parameters are named after the sizes and attrs that it needs. An `int[n]` attr is
# passed as a tuple and a choice as its text. `_batch` is the number of items in the batch.
Formula = Callable[..., Any]
# An argument's name, and whether it is transposed.
Factor = tuple[str, bool]
# How an axis is declared: `N`, `N?`, `*N` or `N or 1`.
Form = Literal["plain", "optional", "several", "broadcast"]


class Expression(NamedTuple):
    """A formula with the spec's text for it, which error messages quote.

    A condition that comes from an op that the formula calls names that `callee`.
    """

    text: str
    evaluate: Formula
    callee: str = ""


class Array(NamedTuple):
    """An input or output. In `shape`, which has no batch axes, a `str` is a size bound by the call.

    `forms` is empty if every axis is plain.
    """

    name: str
    kind: Literal["float", "int", "bool"]
    batched: bool
    shape: tuple[int | str | Expression, ...]
    differentiable: bool = False
    optional: bool = False
    forms: tuple[Form, ...] = ()

    @property
    def axes(self) -> list[tuple[int | str | Expression, Form]]:
        return [(size, self.forms[axis] if self.forms else "plain") for axis, size in enumerate(self.shape)]


class Attribute(NamedTuple):
    """A call-time value. `length` belongs to `ints`, `choices` to `choice` and `ints`, `size` to `axis`."""

    name: str
    kind: Literal["float", "int", "bool", "ints", "choice", "axis"]
    default: Expression | None = None
    length: int = 0
    choices: tuple[str, ...] = ()
    size: str = ""


class Signature(NamedTuple):
    """An op as its caller sees it. `sizes` lists the bound sizes in the order that kernels take them."""

    name: str
    inputs: tuple[Array, ...]
    attributes: tuple[Attribute, ...]
    outputs: tuple[Array, ...]
    sizes: tuple[str, ...]
    requires: tuple[Expression, ...] = ()
    reads_ranks: bool = False  # whether a condition uses `ndim`

    @property
    def minds_ranks(self) -> bool:
        """Whether one more leading axis may be anything other than one more batch axis."""
        return self.reads_ranks or any(array.forms for array in self.inputs)


class Operand(NamedTuple):
    """An incoming gradient or a result of a pass.

    It has the shape of the input or output `like`. A result that is a gradient names the argument
    that it belongs to in `of`: it takes that argument's type, and `wrt=` selects it by that name.
    """

    name: str
    like: str
    of: str = ""


class Buffer(NamedTuple):
    """A temporary in the workspace, needed when any result in `wanted_by` is, or always if that is empty.

    `shared`: one copy, which lives from kernel to kernel.
    `scratch`: one copy per worker of `kernel`; `lane_scratch`: one per lane of each worker.
    `partial`: one copy per worker, cleared before `kernel` and merged into the first copy after it.
    `scattered`: a partial written at computed subscripts, so a target with atomics may keep one copy.
    """

    name: str
    role: Literal["shared", "scratch", "lane_scratch", "partial", "scattered"]
    element: Literal["real", "double", "i64"]
    elements: Formula
    wanted_by: tuple[str, ...]
    kernel: int = 0
    combine: Literal["add", "multiply", "max", "min"] = "add"


class Kernel(NamedTuple):
    """One launch, needed when any result in `wanted_by` is, or always if that is empty.

    Its tasks cover the batch, if `batched`, and then the extents that `blocks` returns. The last of
    these axes (the inner batch axis if `blocks` returns none) is cut into tiles. With `tiles_lanes`
    the lanes run along that axis; otherwise along inner loops, of which the longest has `lane_extent`
    steps. `work` estimates the arithmetic operations of the whole launch. `reduces_in_loop` marks a
    kernel that sums across its lanes at every step, which is cheap only while they are few.
    `multiplies` marks one with a matrix product, and `scatters` one whose lanes may share a target.
    """

    batched: bool
    blocks: Formula
    tiles_lanes: bool
    lane_extent: Formula
    work: Formula
    wanted_by: tuple[str, ...]
    reduces_in_loop: bool = False
    multiplies: bool = False
    scatters: bool = False


class Schedule(NamedTuple):
    """One way to run a pass.

    `rows` expects each array's declared axes to be contiguous. `split` has the same layout and more tasks,
    for calls where `rows` has too few to fill the device, and `chunks` gets still more by cutting a linear
    recurrence's time. `direct` replaces them all where the products would be too thin. `columns` exists for
    ops with an `axis` attr: the inner batch axis has stride one, and the chosen axis any stride. `stripes`
    has that layout too, but goes through many columns row by row, which suits a processor that lives on its
    caches. `applies` says which values of the attrs and sizes it serves. `inner_sizes` gives the extents of
    inner loops and the strides of windows.
    """

    kind: Literal["rows", "split", "chunks", "direct", "columns", "stripes"]
    kernels: tuple[Kernel, ...]
    buffers: tuple[Buffer, ...] = ()
    applies: Formula = lambda: True
    inner_sizes: Formula = lambda: ()


class Fault(NamedTuple):
    """What to raise when a kernel writes this fault's number, counted from 1."""

    error: type[Exception]
    message: str


class Pass(NamedTuple):
    """The forward pass or a derivative. Its arrays are `incoming`, then the op's inputs, then `results`.

    `source` is the path of its `.cpp` and `.cu` files, without the suffix. `digest` begins the SHA-256 of
    their texts, joined in that order, so that a module never runs the kernels of a later build. If each
    result is a sum of matrix products of arguments, `products` lists their terms.
    """

    name: str
    source: str
    incoming: tuple[Operand, ...]
    results: tuple[Operand, ...]
    schedules: tuple[Schedule, ...]
    faults: tuple[Fault, ...] = ()
    digest: str = ""
    products: tuple[tuple[tuple[Factor, Factor], ...], ...] = ()
