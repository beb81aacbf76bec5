"""A contraction for operands of known shapes, strides and dtypes, with everything decided once."""

from collections.abc import Sequence
from functools import cached_property, lru_cache, partial

import numpy

from ..runtime import Tensor
from .algebras import algebra_named
from .operands import Description, check, describe, element_of, find_types
from .ordering import pairs_in_order
from .plan import AnyPlan
from .planning import make_plan, reduces_early
from .subscripts import Shape, Terms, read_network


class Contraction:
    """Converts arrays on their way into a plan and out of it."""

    def __init__(
        self, subscripts: str | Terms, algebra: str, strategy: str | bool, *operands: Description
    ) -> None:
        semiring = algebra_named(algebra)
        self._types = types = find_types(operands)
        self._shapes = [shape for _, shape, _, _ in operands]
        network = read_network(subscripts, self._shapes)
        self._output_shape = tuple(network.sizes[label] for label in network.output)
        pairs = pairs_in_order(network, strategy)
        strides = [strides for _, _, strides, _ in operands]
        self._make_plan = partial(make_plan, network, pairs, strides, semiring, types.library)
        self._minds_signs = algebra == "maxmul" and 0 not in network.sizes and reduces_early(network, pairs)
        # One dtype throughout keeps partial results out of half precision, and the ops to one variant.
        self._converts = any(
            kind is not numpy.ndarray or not dtype.isnative or element_of(dtype) != types.arithmetic
            for kind, _, _, dtype in operands
        )

    @cached_property
    def _plan(self) -> AnyPlan:
        return self._make_plan()

    @cached_property
    def _signed_plan(self) -> AnyPlan:
        return self._make_plan(signed=True)

    def forward(self, operands: Sequence[Tensor]) -> Tensor:
        plan, operands = self._begin(operands)
        result = plan.forward(operands)
        return self._types.library.convert(result, self._types.result, result) if self._converts else result

    def backward(self, d_output: Tensor, operands: Sequence[Tensor]) -> list[Tensor]:
        plan, operands = self._begin(operands)
        d_output = self._incoming(d_output, "`d_output`", self._output_shape, operands[0])
        gradients = [None] * len(operands) if d_output is None else plan.backward(d_output, operands)
        return list(map(self._outgoing, gradients, self._shapes, self._types.gradients, operands))

    def backward_backward(
        self, d_d_operands: Sequence[Tensor], d_output: Tensor, operands: Sequence[Tensor]
    ) -> tuple[Tensor, list[Tensor]]:
        plan, operands = self._begin(operands)
        d_d_operands = [
            self._incoming(d_d_operands[number], f"`d_d_inputs[{number}]`", shape, operands[0])
            for number, shape in enumerate(self._shapes)
        ]
        if d_output is None:
            d_output = self._types.library.full(self._output_shape, 0, operands[0])
        d_output = self._incoming(d_output, "`d_output`", self._output_shape, operands[0])
        d_d_output, gradients = plan.backward_backward(d_d_operands, d_output, operands)
        return (
            self._outgoing(d_d_output, self._output_shape, self._types.result, operands[0]),
            list(map(self._outgoing, gradients, self._shapes, self._types.gradients, operands)),
        )

    def _begin(self, operands: Sequence[Tensor]) -> tuple[AnyPlan, Sequence[Tensor]]:
        types = self._types
        if self._converts:
            operands = [
                types.library.convert(each, types.arithmetic, operands[types.leader]) for each in operands
            ]
        # The minimum of an array with a NaN says nothing about its signs.
        if self._minds_signs and not all(
            types.library.is_readable(each) and each.min() >= 0 for each in operands
        ):
            return self._signed_plan, operands
        return self._plan, operands

    def _incoming(self, gradient: Tensor, name: str, shape: Shape, like: Tensor) -> Tensor:
        if gradient is None:
            return None
        if type(gradient) is not type(like) or gradient.dtype != like.dtype:
            check(describe(gradient), name, self._types.library)
            gradient = self._types.library.convert(gradient, self._types.arithmetic, like)
        if gradient.shape != shape:
            raise ValueError(f"einsum: {name} must have shape {shape}, but has shape {tuple(gradient.shape)}")
        return gradient

    def _outgoing(self, gradient: Tensor, shape: Shape, element: str, like: Tensor) -> Tensor:
        library = self._types.library
        return library.convert(library.full(shape, 0, like) if gradient is None else gradient, element, like)


prepare = lru_cache(maxsize=256)(Contraction)
