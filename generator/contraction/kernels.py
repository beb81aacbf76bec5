"""The specs that every step comes down to. Each is built when a plan first needs it."""

from functools import cache
from textwrap import indent
from typing import Any

from ..loading import loads
from .algebras import Algebra

_SPEC = """\
ops:
  {name}:
    inputs: {{{inputs}}}
    attrs: {{{attributes}}}
    outputs: {{c: "float[{output}]"}}
    formula: |
{formula}
"""


@cache
def _op(name: str, shapes: tuple[str, ...], output: str, formula: str, attributes: str = "") -> Any:
    """An op from the arrays `a`, and perhaps `b`, to `c`."""
    inputs = ", ".join(f'{array}: "float[{shape}] @Diff"' for array, shape in zip("ab", shapes, strict=False))
    formula = indent(formula, " " * 6)
    text = _SPEC.format(name=name, inputs=inputs, attributes=attributes, output=output, formula=formula)
    return getattr(loads(text), name)


def matrix_product(algebra: Algebra, left_transposed: bool, right_transposed: bool) -> Any:
    formula = f"c[m, n] = {algebra.reduction}({{a}} {algebra.operator} {{b}} for k in K)"
    return _matrix_op("matrix_product", formula, left_transposed, right_transposed)


def compiled_product(left_transposed: bool, right_transposed: bool) -> Any:
    """A `standard` product that does not go to BLAS, since it has a factor."""
    formula = "c[m, n] = factor * sum({a} * {b} for k in K)"
    return _matrix_op("compiled_product", formula, left_transposed, right_transposed, "factor: float = 1.0")


def factored_log_product(left_transposed: bool, right_transposed: bool) -> Any:
    """A `log` product with one exponential per entry instead of one per term.

    It gives inf where the sum is so small that terms may have underflowed or its derivatives could overflow.
    """
    formula = """\
row[m] = stop_gradient(max({a} for k in K))
column[n] = stop_gradient(max({b} for k in K))
total[m, n] = sum(exp({a} - row[m]) * exp({b} - column[n]) for k in K)
c[m, n] = row[m] + column[n] + log(total[m, n]) if total[m, n] > 1e-9 else inf"""
    return _matrix_op("factored_log_product", formula, left_transposed, right_transposed)


def _matrix_op(
    name: str, formula: str, left_transposed: bool, right_transposed: bool, attributes: str = ""
) -> Any:
    left, right = "k, m" if left_transposed else "m, k", "n, k" if right_transposed else "k, n"
    shapes = f"..., {left.upper()}", f"..., {right.upper()}"
    return _op(name, shapes, "..., M, N", formula.format(a=f"a[{left}]", b=f"b[{right}]"), attributes)


def inner_product(algebra: Algebra) -> Any:
    formula = f"c = {algebra.reduction}(a[k] {algebra.operator} b[k] for k in K)"
    return _op("inner_product", ("..., K", "..., K"), "...", formula, "axis: axis(K) = -1")


def elementwise_product(algebra: Algebra) -> Any:
    value = f"a {algebra.operator} b"
    if algebra.reduction == "logsumexp":
        # An impossible output has no gradient, whichever kind of step comes last.
        value = f"-inf if {value} == -inf else {value}"
    return _op("elementwise_product", ("...", "..."), "...", f"c = {value}")


def reduction(algebra: Algebra) -> Any:
    formula = f"c = {algebra.reduction}(a[k] for k in K)"
    return _op("reduction", ("..., K",), "...", formula, "axis: axis(K) = -1")


def signed_product() -> Any:
    """The largest and the smallest product, where `S` and `T` run over the operands' own two extremes."""
    # One index for all three loops makes one tile, and one search for the winner.
    terms = "a[j // K // T, m, j % K] * b[j // K % T, j % K, n] for j in S * T * K"
    formula = f"c[e, m, n] = max({terms}) if e == 0 else min({terms})"
    return _op("signed_product", ("..., S, M, K", "..., T, K, N"), "..., 2, M, N", formula)


def signed_reduction() -> Any:
    return _op("signed_reduction", ("..., K",), "..., 2", "c = [max(a[k] for k in K), min(a[k] for k in K)]")
