"""Gives each step of a contraction its op, and the views that suit how its operands lie in memory."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from itertools import chain, groupby
from math import inf, prod
from typing import Any, NamedTuple

from . import kernels
from .algebras import Algebra
from .libraries import Library
from .log_product import LogProduct
from .plan import AnyPlan, Empty, Plan, Rearrangement, Step
from .subscripts import Labels, Network, Shape
from .views import View

# Up to this many terms every pair is a matrix product, however thin: another op is not worth compiling.
FEW_TERMS = 512
# Likewise, an operand up to this size is copied into the plain layout.
SMALL_OPERAND = 4096
# The shortest rows for which a batch of matrices beats copying them into one.
LONG_ROW = 64
# Beyond this many terms, a `log` product's exponentials cost more than checking a factored result does.
FACTORED_TERMS = 2**15
# On the CPU, BLAS's threads and ours keep spinning after their work, and a step that follows one of the other
# kind waits milliseconds for a core. Products of these sizes gain less than that from BLAS.
COMPILED_TERMS = range(128**3, 512**3)


class Value(NamedTuple):
    """An operand or a step's result."""

    number: int
    # The labels on each axis.
    groups: Sequence[Labels]
    # The distinct labels of size above 1, from the slowest in memory to the fastest.
    order: Labels


def make_plan(
    network: Network,
    pairs: Sequence[tuple[int, int]],
    strides: Sequence[Shape],
    algebra: Algebra,
    library: Library,
    signed: bool = False,
) -> AnyPlan:
    """With `signed`, a plan for `maxmul` that holds for negative entries too."""
    if 0 in network.sizes:
        return Empty(tuple(network.sizes[label] for label in network.output), algebra.zero, library)
    return (SignedPlanner if signed else Planner)(network, algebra, library).plan(pairs, strides)


def reduces_early(network: Network, pairs: Sequence[tuple[int, int]]) -> bool:
    """Whether a label is reduced before the last product, which takes the distributive law."""
    if not pairs:
        return False
    reduced = {label for label, size in enumerate(network.sizes) if size > 1} - set(network.output)
    labels = list(map(set, network.inputs))
    for left, right in pairs[:-1]:
        labels.append(labels[left] | labels[right])
    left, right = pairs[-1]
    return bool(reduced - (labels[left] & labels[right]))


class Planner:
    def __init__(self, network: Network, algebra: Algebra, library: Library) -> None:
        self.network, self.algebra, self.library = network, algebra, library
        self.sizes = list(network.sizes)
        self.output = tuple(label for label in dict.fromkeys(network.output) if self.sizes[label] > 1)
        self.steps: list[Step] = []

    def plan(self, pairs: Sequence[tuple[int, int]], strides: Sequence[Shape]) -> AnyPlan:
        operands = [self.operand(number, each) for number, each in enumerate(strides)]
        uses = Counter(self.output) + Counter(label for value in operands for label in value.order)
        # A reduction of one term is still one: under `log` it stops the gradient of -inf.
        if not pairs and not set(self.network.inputs[0]) <= set(self.network.output):
            return self.finish(self.reduce(operands[0], _without(operands[0].order, self.output)))

        values = []
        for value in operands:
            alone = tuple(label for label in value.order if uses[label] == 1)
            values.append(self.reduce(value, alone) if alone else value)
        for first, second in pairs:
            left, right = values[first], values[second]
            shared = _within(left.order, right.order)
            uses.subtract(shared)
            values.append(self.contract(left, right, {label for label in shared if uses[label] == 1}))
        return self.finish(values[-1])

    def operand(self, number: int, strides: Shape) -> Value:
        labels = self.network.inputs[number]
        steps: Counter[int] = Counter()
        for label, stride in zip(labels, strides, strict=True):
            if self.sizes[label] > 1:
                steps[label] += stride
        order = sorted(steps, key=lambda label: abs(steps[label]) or inf, reverse=True)
        return Value(number, _each(labels), tuple(order))

    def finish(self, value: Value) -> AnyPlan:
        groups = value.groups if self.steps else _each(self.output)
        output = View(_each(self.network.output), groups, self.sizes)
        if self.steps:
            return Plan(self.steps, output, self.algebra.zero, self.library)
        return Rearrangement(View(value.groups, groups, self.sizes), output, self.algebra.zero, self.library)

    def reduce(self, value: Value, reduced: Labels) -> Value:
        groups, kept, axis = self.around(value.order, reduced)
        return self.add_step(kernels.reduction(self.algebra), [(value, groups)], kept, axis=axis)

    def contract(self, left: Value, right: Value, reduced: Collection[int]) -> Value:
        # The result is contiguous in the caller's order more often if its last label comes from the right.
        if self.output and self.output[-1] in _without(left.order, right.order):
            left, right = right, left
        larger, smaller = (left, right) if self.size(left.order) >= self.size(right.order) else (right, left)
        extra = _without(smaller.order, larger.order)
        if (reduced and extra) or self.size(larger.order + extra) <= FEW_TERMS:
            return self.matrix_product(left, right, _within(larger.order, reduced))

        order = _without(left.order, right.order) + right.order if extra else larger.order
        if not reduced:
            groups = _each(order)
            arguments = [(value, _aligned(value, groups)) for value in (left, right)]
            return self.add_step(kernels.elementwise_product(self.algebra), arguments, groups)
        groups, kept, axis = self.around(order, _within(order, reduced))
        arguments = [(value, _aligned(value, groups)) for value in (left, right)]
        return self.add_step(kernels.inner_product(self.algebra), arguments, kept, axis=axis)

    def around(self, order: Labels, reduced: Labels) -> tuple[list[Labels], list[Labels], int]:
        """The axes with `reduced` merged where the last of it lies, the other axes, and that position."""
        kept = _each(_without(order, reduced))
        after = len(order) - 1 - order.index(reduced[-1]) if reduced else 0
        return [*kept[: len(kept) - after], reduced, *kept[len(kept) - after :]], kept, -1 - after

    def matrix_product(self, left: Value, right: Value, inner: Labels) -> Value:
        shared = _without(_within(left.order, right.order), inner)
        left_batch, rows = self.free_labels(left, right, inner)
        right_batch, columns = self.free_labels(right, left, inner)
        are_small = [self.size(value.order) <= SMALL_OPERAND for value in (left, right)]
        left_transposed = not are_small[0] and _within(left.order, rows + inner)[-1] in rows
        right_transposed = not are_small[1] and _within(right.order, inner + columns)[-1] in inner

        batch = _each(shared + left_batch + right_batch)
        left_groups = [inner, rows] if left_transposed else [rows, inner]
        right_groups = [columns, inner] if right_transposed else [inner, columns]
        arguments = [
            (left, _aligned(left, batch) + left_groups),
            (right, _aligned(right, batch) + right_groups),
        ]
        terms = self.size({*left.order, *right.order})
        shares_cores = self.library.name == "NumPy" and len(self.network.inputs) > 2
        if self.algebra.reduction == "logsumexp" and terms > FACTORED_TERMS:
            op = LogProduct(left_transposed, right_transposed, self.library)
        elif self.algebra.reduction == "sum" and shares_cores and terms in COMPILED_TERMS:
            op = kernels.compiled_product(left_transposed, right_transposed)
        else:
            op = kernels.matrix_product(self.algebra, left_transposed, right_transposed)
        return self.add_step(op, arguments, [*batch, rows, columns], are_small)

    def free_labels(self, value: Value, other: Value, inner: Labels) -> tuple[Labels, Labels]:
        """The labels that `other` lacks: those to broadcast it over, and those to merge into one axis."""
        free = _without(value.order, other.order)
        runs = [tuple(run) for _, run in groupby(_within(value.order, free + inner), inner.__contains__)]
        is_split = len(runs) == 3 and runs[1] == inner and self.size(value.order) > SMALL_OPERAND
        return (runs[0], runs[2]) if is_split and self.size(runs[2]) >= LONG_ROW else ((), free)

    def add_step(
        self,
        op: Any,
        arguments: Sequence[tuple[Value, Sequence[Labels]]],
        groups: Sequence[Labels],
        packed: Sequence[bool] = (),
        **attributes: int,
    ) -> Value:
        sources = [value.number for value, _ in arguments]
        views = [View(value.groups, wanted, self.sizes) for value, wanted in arguments]
        number = len(self.network.inputs) + len(self.steps)
        self.steps.append(Step(op, attributes, sources, views, self.library, packed or [False] * len(views)))
        return Value(number, groups, tuple(chain(*groups)))

    def size(self, labels: Iterable[int]) -> int:
        return prod(self.sizes[label] for label in labels)


class SignedPlanner(Planner):
    """A negative factor turns the smallest partial product into the largest, so every step keeps both.

    They lie along one more label, which each step reduces in its operands and makes anew in its result.
    """

    def __init__(self, network: Network, algebra: Algebra, library: Library) -> None:
        super().__init__(network, algebra, library)
        self.extremes = (len(self.sizes),)
        self.sizes.append(2)

    def reduce(self, value: Value, reduced: Labels) -> Value:
        kept = _each(_without(value.order, reduced))
        return self.add_step(kernels.signed_reduction(), [(value, [*kept, reduced])], [*kept, self.extremes])

    def contract(self, left: Value, right: Value, reduced: Collection[int]) -> Value:
        inner = _within(left.order, reduced)
        batch = _without(_within(left.order, right.order), inner + self.extremes)
        rows = _without(left.order, right.order + self.extremes)
        columns = _without(right.order, left.order + self.extremes)
        arguments = [
            (left, [batch, _within(left.order, self.extremes), rows, inner]),
            (right, [batch, _within(right.order, self.extremes), inner, columns]),
        ]
        groups = [batch, self.extremes, rows, columns]
        return self.add_step(kernels.signed_product(), arguments, groups, [True, True])

    def finish(self, value: Value) -> AnyPlan:
        return super().finish(super().reduce(value, self.extremes))


def _aligned(value: Value, groups: Sequence[Labels]) -> list[Labels]:
    """The groups, with an axis of size 1 wherever the value must broadcast."""
    return [_within(group, value.order) for group in groups]


def _within(labels: Labels, others: Collection[int]) -> Labels:
    return tuple(label for label in labels if label in others)


def _without(labels: Labels, others: Collection[int]) -> Labels:
    return tuple(label for label in labels if label not in others)


def _each(labels: Labels) -> list[Labels]:
    return [(label,) for label in labels]
