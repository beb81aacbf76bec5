"""The semirings, in the words of the spec language."""

from math import inf
from typing import NamedTuple


class Algebra(NamedTuple):
    reduction: str
    operator: str
    # The result of reducing no terms.
    zero: float


ALGEBRAS = {
    "standard": Algebra("sum", "*", 0),
    "maxplus": Algebra("max", "+", -inf),
    "minplus": Algebra("min", "+", inf),
    "maxmul": Algebra("max", "*", 0),
    "log": Algebra("logsumexp", "+", -inf),
}


def algebra_named(name: str) -> Algebra:
    if name not in ALGEBRAS:
        raise ValueError(f"einsum: `algebra` must be one of {', '.join(ALGEBRAS)}, but is {name!r}")
    return ALGEBRAS[name]
