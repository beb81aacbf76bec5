"""A large matrix product under `log`, by the quicker of two ops that is accurate for its operands."""

from math import inf
from typing import Any

from ..runtime import Tensor
from . import kernels
from .algebras import ALGEBRAS
from .libraries import Library


class LogProduct:
    """Has an op's three passes. One spec with a branch would compute both of its sides."""

    def __init__(self, left_transposed: bool, right_transposed: bool, library: Library) -> None:
        self._library = library
        self._layout = left_transposed, right_transposed
        self._factored = kernels.factored_log_product(*self._layout)

    def __call__(self, a: Tensor, b: Tensor) -> Tensor:
        c = self._try_factored(a, b)
        return self._term_by_term()(a, b) if c is None else c

    def bwd(self, *arguments: Tensor) -> Any:
        return self._choose(*arguments[-2:]).bwd(*arguments)

    def bwd_bwd(self, *arguments: Tensor) -> Any:
        return self._choose(*arguments[-2:]).bwd_bwd(*arguments)

    def _choose(self, a: Tensor, b: Tensor) -> Any:
        return self._term_by_term() if self._try_factored(a, b) is None else self._factored

    def _try_factored(self, a: Tensor, b: Tensor) -> Tensor | None:
        if not (self._library.is_readable(a) and self._library.is_readable(b)):
            return None
        c = self._factored(a, b)
        return c if c.max() < inf else None

    def _term_by_term(self) -> Any:
        return kernels.matrix_product(ALGEBRAS["log"], *self._layout)
