"""Fits the polynomials of the CPU target's maths and writes templates/cpu/coefficients.h."""

import textwrap
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import mpmath as mp

mp.mp.dps = 120
HEADER = Path(__file__).parents[1] / "templates" / "cpu" / "coefficients.h"
NODES = 160

Function = Callable[[mp.mpf], mp.mpf]


class Precision(NamedTuple):
    name: str
    bits: int
    suffix: str
    erf_limit: float  # from where erf rounds to 1
    erfc_limit: int  # from where erfc rounds to 0
    erfc_centre: int

    def rounded(self, value: mp.mpf) -> mp.mpf:
        with mp.workprec(self.bits):
            return +mp.mpf(value)

    def literal(self, value: mp.mpf) -> str:
        return mp.nstr(self.rounded(value), 9 if self.bits == 24 else 17) + self.suffix


PRECISIONS = (Precision("float", 24, "f", 4, 11, 2), Precision("double", 53, "", 6, 28, 4))


class Fit(NamedTuple):
    """A polynomial for `target` from `low` to `high`.

    `weight` turns its error into the relative error of the function that uses it, which must stay below
    `tolerance` rounding errors. `constant` fixes the first coefficient.
    """

    target: Function
    low: mp.mpf
    high: mp.mpf
    weight: Function
    tolerance: float = 0.7
    constant: mp.mpf | None = None


def solve(fit: Fit, precision: Precision) -> list[mp.mpf]:
    """The fewest coefficients that meet the tolerance.

    Least squares at Chebyshev nodes is close to minimax. The coefficients are rounded one at a time,
    so that the later ones make up for it.
    """
    middle, radius = mp.mpf(fit.high + fit.low) / 2, mp.mpf(fit.high - fit.low) / 2
    nodes = [middle + radius * mp.cospi(mp.mpf(2 * k + 1) / (2 * NODES)) for k in range(NODES)]
    weights = [fit.weight(node) for node in nodes]
    goal = [weight * fit.target(node) for weight, node in zip(weights, nodes, strict=True)]
    basis = [weights]
    for size in range(2, 32):
        basis.append([value * node for value, node in zip(basis[-1], nodes, strict=True)])
        gram = mp.matrix([[mp.fdot(row, column) for column in basis] for row in basis])
        coefficients, residual = [], goal
        for term in range(size):
            if term == 0 and fit.constant is not None:
                best = fit.constant
            else:
                best = mp.lu_solve(gram[term:, term:], [mp.fdot(row, residual) for row in basis[term:]])[0]
            coefficients.append(precision.rounded(best))
            residual = [
                rest - coefficients[-1] * value for rest, value in zip(residual, basis[term], strict=True)
            ]
        if max(map(abs, residual)) * 2**precision.bits < fit.tolerance:
            return coefficients
    raise ValueError(f"no polynomial fits from {fit.low} to {fit.high}")


def relative(target: Function, low: mp.mpf, high: mp.mpf, constant: mp.mpf | None = None) -> Fit:
    return Fit(target, low, high, lambda x: 1 / target(x), constant=constant)


def atanh_tail(largest: mp.mpf, tolerance: float = 0.7) -> Fit:
    """P in 2 atanh(s) = 2s + s³ P(s²)."""
    return Fit(
        lambda z: 2 * (mp.atanh(mp.sqrt(z)) / mp.sqrt(z) - 1) / z, 0, largest**2, lambda z: z / 2, tolerance
    )


def fits(precision: Precision) -> dict[str, Fit]:
    def scaled_erfc(t: mp.mpf) -> mp.mpf:
        x = centre * (1 + t) / (1 - t)
        return mp.erfc(x) * mp.exp(x * x) * (x + centre)

    centre, limit = precision.erfc_centre, mp.mpf(precision.erfc_limit)
    eighth_turn = mp.pi / 4 * 1.01  # with room for a count of quarter turns that is rounded the wrong way
    log_ratio = (mp.sqrt(2) - 1) / (mp.sqrt(2) + 1)
    extended_log = atanh_tail(log_ratio, 1 / 100)
    if precision.name == "double":  # the kernel adds what rounding takes from the constant
        error = mp.mpf(2) / 3 - precision.rounded(mp.mpf(2) / 3)
        tail = extended_log.target
        extended_log = extended_log._replace(
            target=lambda z: tail(z) - error, tolerance=1 / 1000, constant=mp.mpf(2) / 3
        )
    return {
        "exp": relative(lambda r: mp.expm1(r) / r, -mp.ln2, mp.ln2, 1)._replace(tolerance=1.2),
        "log": atanh_tail(log_ratio),
        "log_to_two": atanh_tail(mp.mpf(1) / 3),
        "extended_log": extended_log,
        "sin": relative(lambda z: mp.sinc(mp.sqrt(z)), 0, eighth_turn**2, 1),
        "cos": relative(lambda z: mp.cos(mp.sqrt(z)), 0, eighth_turn**2, 1),
        "atan": Fit(lambda z: (mp.atan(mp.sqrt(z)) / mp.sqrt(z) - 1) / z, 0, 1, lambda z: z * 1.2),
        "erf": Fit(
            lambda x: (mp.erfc(x) ** -0.25 - 1) / x,
            0,
            precision.erf_limit,
            # Raising the weight of the tail keeps the polynomial growing until erf has reached 1.
            lambda x: (
                4 * x * mp.erfc(x) ** 1.25 / mp.erf(x) + mp.mpf(2) ** -precision.bits * mp.erfc(x) ** 0.25 * x
            ),
            tolerance=1.2,
        ),
        "erfc": relative(scaled_erfc, -1, (limit - centre) / (limit + centre)),
    }


def pieces(value: mp.mpf, *widths: int) -> list[mp.mpf]:
    """Positive numbers of so many bits that add up to nearly `value`. Being positive, they preserve -0."""
    result = []
    for width in widths:
        result.append(mp.fadd(value, 0, prec=width, rounding="d"))
        value -= result[-1]
    return result


def members(precision: Precision) -> Iterator[str]:
    bits = precision.bits
    scalars = {
        "log_2": mp.ln2,
        "log2_e": 1 / mp.ln2,
        "log10_e": 1 / mp.ln10,
        # Both are positive, so that an infinite exponent stays infinite.
        "log10_2": mp.floor(mp.log10(2) * 2**20) / 2**20,
        "log10_2_error": mp.log10(2) % mp.mpf(2) ** -20,
        "two_thirds_error": mp.mpf(2) / 3 - precision.rounded(mp.mpf(2) / 3),
        "root_half": mp.sqrt(0.5),
        "half_pi": mp.pi / 2,
        "two_over_pi": 2 / mp.pi,
        "erf_limit": precision.erf_limit,
        "erfc_limit": precision.erfc_limit,
        "erfc_centre": precision.erfc_centre,
    }
    # A short piece times a small integer is exact even without a fused multiply-add.
    short = 12 if bits == 24 else 33
    arrays = {
        "log_4_pieces": pieces(2 * mp.ln2, bits * 2 // 3, bits),
        "half_pi_pieces": pieces(mp.pi / 2, bits, bits, bits),
        "half_pi_short_pieces": pieces(mp.pi / 2, short, short, short, bits),
    } | {name: solve(fit, precision) for name, fit in fits(precision).items()}
    for name, value in scalars.items():
        yield f"  static constexpr {precision.name} {name} = {precision.literal(value)};"
    for name, values in arrays.items():
        line = (
            f"static constexpr {precision.name} {name}[] = {{{', '.join(map(precision.literal, values))}}};"
        )
        yield textwrap.fill(
            line, 110, initial_indent="  ", subsequent_indent="      ", break_on_hyphens=False
        )


def lines() -> Iterator[str]:
    yield "// Written by tools/fit_coefficients.py. Do not edit.\n#pragma once\n"
    yield '#include "common/arguments.h"\n\nnamespace adjgen {\n'
    yield "template <class Float>\nstruct ConstantsOf;\n"
    for precision in PRECISIONS:
        yield f"template <>\nstruct ConstantsOf<{precision.name}> {{"
        yield from members(precision)
        yield "};\n"
    yield "using Constants = ConstantsOf<real>;\n\n}  // namespace adjgen\n"


if __name__ == "__main__":
    HEADER.write_text("\n".join(lines()))
