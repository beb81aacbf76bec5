"""The sizes and attrs of a call to measure. Those that the user leaves open are found by search."""

import ast
import builtins
import math
import random
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache
from itertools import combinations
from typing import Any

from .. import runtime
from ..emit.description import describe_signature
from ..emit.formulas import python_lambda
from ..errors import BuildError, suggestion
from ..ir.nodes import Argument, Node
from ..ir.program import Op, Program
from ..runtime.attributes import checked
from ..runtime.axes import takes_several_axes
from ..runtime.binding import Binding, Shape, evaluate
from ..runtime.description import Expression, Signature
from ..runtime.elements import storage
from ..schedule import schedule_pass
from ..schedule.estimates import work

# The setting for the shape of the batch axes. Users write `batch`, unless the op has that name.
_BATCH = "..."
# Sizes grow until the forward pass has about this many elements, or operations.
_MOST_ELEMENTS, _MOST_WORK = 1 << 23, 1 << 30
_FIRST_SIZE, _SMALL_SIZES, _TRIES = 4, (1, 2, 2, 3, 3, 4, 4, 5, 6, 8, 9, 12, 16, 32, 64), 3000


@cache
def _evaluated(text: str) -> Any:
    """What the emitter's text means in a generated module."""
    return eval(text, {"_runtime": runtime, "_math": math, "_builtins": builtins})


class Workload:
    """A valid call. `settings` has its sizes, the attrs that are passed, and the shape of its batch."""

    def __init__(self, op: Op, signature: Signature, settings: Mapping[str, Any]) -> None:
        self.op, self.signature, self.settings = op, signature, dict(settings)
        self.attributes = {each.name: settings[each.name] for each in op.attributes if each.name in settings}
        values, passed = dict(settings), []
        for each in signature.attributes:
            default = each.default and evaluate(each.default.evaluate, values)
            passed.append(settings.get(each.name, default))
            values[each.name] = checked(each, passed[-1], takes_several_axes(signature.outputs))
        axis = next((values[each.name] for each in op.attributes if each.kind == "axis"), None)
        shapes = {}
        for array in signature.inputs:
            shape = [*settings[_BATCH]] if array.batched else []
            for size in array.shape:
                shape.append(
                    evaluate(size.evaluate, values)
                    if isinstance(size, Expression)
                    else values.get(str(size), size)
                )
            if array.name in op.along_axis and isinstance(axis, int):
                shape.insert(axis % len(shape), shape.pop())
            if min(shape, default=0) < 0:
                raise ValueError(f"`{array.name}` would have the shape {tuple(shape)}")
            shapes[array.name] = tuple(shape)
        binding = Binding(signature, (), shapes, passed)
        self._values = binding.values
        self.shapes: dict[str, Shape] = {name: bound.shape for name, bound in binding.arrays.items()}

    def value(self, node: Node) -> Any:
        """Of an expression of sizes and attrs."""
        return evaluate(_evaluated(python_lambda(node)), self._values)

    def elements(self, arrays: Sequence[Any]) -> int:
        return sum(math.prod(self.shapes[array.name]) for array in arrays)

    def version(self) -> Op:
        return next(each for each in self.op.versions if self.value(each.applies))

    def bytes_of(self, program: Program, array: Argument, dtype: str) -> int:
        likes = {**program.incoming, **{result.array: result.like for result in program.results}}
        element = {"real": dtype, "int": "int64", "bool": "bool"}[array.kind]
        return math.prod(self.shapes[likes.get(array, array.name)]) * storage(element).itemsize

    def __str__(self) -> str:
        texts = {
            name: ",".join(map(str, each)) if isinstance(each, tuple) else each
            for name, each in self.settings.items()
        }
        return " ".join(f"{_spelled(self.op, name)}={text}" for name, text in texts.items())


def _spelled(op: Op, name: str) -> str:
    is_free = all(each.name != "batch" for group in (op.sizes, op.attributes) for each in group)
    return "batch" if name == _BATCH and is_free else name


def find_workload(op: Op, arguments: Sequence[str]) -> Workload:
    """Each argument is `NAME=VALUE`. The open sizes start small, and double while the call stays valid."""
    signature: Signature = _evaluated(describe_signature(op).flat())
    sizes = [name for name in signature.sizes if not name.startswith("_")]
    sizes += [_BATCH] * any(array.batched for array in signature.inputs)
    fixed = op.hints.attributes | _parse(op, arguments, sizes)
    guesses = {"float": 0.5, "bool": False, "axis": -1}
    for each in (each for each in op.attributes if each.default is None and each.name not in fixed):
        if each.kind in ("int", "ints"):
            sizes.append(each.name)
        else:
            fixed[each.name] = guesses[each.kind] if each.kind in guesses else each.choices[0]
    open_sizes = [name for name in sizes if name not in fixed]
    problem: Exception | None = None
    for start in _starts(open_sizes, [size for size in fixed.values() if type(size) is int]):
        hinted = {name: size for name, size in op.hints.sizes.items() if name in open_sizes}
        try:
            workload = Workload(op, signature, start | hinted | fixed)
        except (ValueError, TypeError, ArithmeticError) as error:
            problem = problem or error
        else:
            return _grown(workload, open_sizes)
    blamed = [_spelled(op, name) for name in open_sizes if f" {name} = " in str(problem)]
    advice = f"; no other small sizes suit it either, so give some, as in `{blamed[0]}=8`" if blamed else ""
    raise BuildError(f"{op.name}: {problem}{advice}")


def _parse(op: Op, arguments: Sequence[str], sizes: Sequence[str]) -> dict[str, Any]:
    settings = {}
    known = {_spelled(op, name): name for name in (*sizes, *(each.name for each in op.attributes))}
    for name, equals, text in (argument.partition("=") for argument in arguments):
        if not equals or name not in known:
            hint = suggestion(name, set(known) - {name}) or f"; the names are {', '.join(known) or 'none'}"
            raise BuildError(f"`{name}{equals}{text}` must be NAME=VALUE for a size or attr{hint}")
        value: Any = {"true": True, "false": False, "": ()}.get(text, text)
        with suppress(ValueError, SyntaxError):
            value = float(text)
        with suppress(ValueError, SyntaxError):
            value = ast.literal_eval(text)
        extents = value if known[name] == _BATCH and isinstance(value, tuple) else (value,)
        if known[name] in sizes and not all(type(each) is int and 0 <= each < 2**62 for each in extents):
            raise BuildError(f"`{name}` is a size, so it cannot be {text}")
        settings[known[name]] = extents if known[name] == _BATCH else value
    return settings


def _starts(names: Sequence[str], given: Sequence[int]) -> Iterator[dict[str, Any]]:
    yield {name: (_FIRST_SIZE,) if name == _BATCH else _FIRST_SIZE for name in names}
    chance, sizes = (
        random.Random(0),
        [*_SMALL_SIZES, *(factor * size for size in given for factor in (1, 1, 2, 3))],
    )
    for _ in range(_TRIES if names else 0):
        batch = (_FIRST_SIZE,) * chance.choice([0, 1, 1, 1, 2, 3])
        yield {name: batch if name == _BATCH else chance.choice(sizes) for name in names}


def _grown(workload: Workload, names: Sequence[str]) -> Workload:
    """A size whose growth would shrink an output, as a window's does, stays small."""
    op, signature = workload.op, workload.signature
    arrays = (*signature.inputs, *signature.outputs)

    @cache
    def works(version: int) -> list[Node]:
        each = op.versions[version]
        return [work(kernel) for kernel in next(schedule_pass(each, each.forward)).kernels]

    def doubled(group: Sequence[str]) -> Workload | None:
        settings = dict(workload.settings)
        for name in group:
            size = settings[name]
            settings[name] = (*(2 * each for each in size[:1]), *size[1:]) if name == _BATCH else 2 * size
        with suppress(ValueError, ArithmeticError):
            larger = Workload(op, signature, settings)
            keeps_lists = all(
                larger.shapes[name][-each.ndim :] == each.shape
                for name, each in op.hints.arrays.items()
                if each.ndim
            )
            operations = sum(
                map(
                    larger.value,
                    works([each.applies for each in op.versions].index(larger.version().applies)),
                )
            )
            is_affordable = larger.elements(arrays) <= _MOST_ELEMENTS and operations <= _MOST_WORK
            if (
                keeps_lists
                and is_affordable
                and larger.elements(signature.outputs) >= workload.elements(signature.outputs)
            ):
                return larger
        return None

    before = -1
    while before < (before := workload.elements(arrays)):
        stuck = []
        for name in names:
            workload = (larger := doubled([name])) or workload
            stuck += [name] * (not larger)
        # Those that `requires` ties together.
        for pair in combinations(stuck, 2):
            workload = doubled(pair) or workload
    return workload
