"""The CPU target's headers on their own: the accuracy of the maths, and memory accesses by lanes."""

import os
import platform
import subprocess
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import mpmath as mp
import numpy as np
import pytest
from scipy import special

NATIVE = Path(__file__).parent / "native"
TEMPLATES = Path(__file__).parents[1] / "templates"
FLAGS = "-std=c++17 -O2 -ffp-contract=off -fno-math-errno -fno-trapping-math -fwrapv"
SAMPLES = 300

# The baseline of x86-64 is SSE2, with no fused multiply-add or masked access.
BEST = "-march=native" if platform.machine() == "x86_64" else ""
BASELINE = ""
# AVX-512's layout, on whatever instructions the machine has.
WIDEST = f"{BEST} -DADJGEN_REGISTER_BYTES=64 -Wno-psabi"


def compile_program(name: str, directory: Path, real: str, parts: int, flags: str) -> Path:
    program = directory / name
    options = f"{FLAGS} {flags} -DADJGEN_REAL={real} -DADJGEN_PARTS={parts}".split()
    command = [os.environ.get("CXX", "c++"), *options, "-I", TEMPLATES, NATIVE / f"{name}.cpp", "-o", program]
    subprocess.run(command, check=True)
    return program


@pytest.mark.parametrize(
    ("real", "parts", "flags"),
    [("float", 2, BEST), ("double", 4, BEST), ("float", 1, BASELINE), ("float", 1, WIDEST)],
)
def test_lanes_agree_with_plain_loops(tmp_path: Path, real: str, parts: int, flags: str) -> None:
    program = compile_program("lanes", tmp_path, real, parts, flags)
    result = subprocess.run([program], capture_output=True, text=True)
    assert (result.returncode, result.stdout) == (0, "")


class Case(NamedTuple):
    """`exact` is the function in mpmath; `plain` is NumPy's or SciPy's, which settles the special values.

    Operands are drawn from within `reach` of zero, from around 1, and from the whole range. The error is
    counted in units in the last place of the result, or of `amplitude` near the zeros of a wave.
    """

    exact: Callable[..., Any]
    plain: Callable[..., Any]
    ulps: float
    reach: float = 4
    arity: int = 1
    amplitude: Callable[..., Any] = np.zeros_like


def bessel_case(order: int, ulps: float) -> Case:
    def exact(x: Any) -> Any:
        size = abs(x)
        return mp.sign(x) ** order * mp.besselj(order + 0.5, size) * mp.sqrt(mp.pi / (2 * size))

    def plain(x: Any) -> Any:
        return special.spherical_jn(order, abs(x)) * np.copysign(1, x) ** order

    return Case(exact, plain, ulps, 2 * order + 5, amplitude=lambda x: np.where(abs(x) > order + 1, 1 / x, 0))


def logistic_slope(x: Any) -> Any:
    return special.expit(x) * special.expit(-x)


def tail_of(function: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """Spares mpmath exponents with hundreds of digits."""
    return lambda x: function(max(-2000, min(x, 2000)))


CASES = {
    "abs": Case(abs, np.abs, 0),
    "sign": Case(mp.sign, np.sign, 0),
    "floor": Case(mp.floor, np.floor, 0),
    "ceil": Case(mp.ceil, np.ceil, 0),
    "round": Case(mp.nint, np.rint, 0),
    "maximum": Case(max, np.maximum, 0, arity=2),
    "minimum": Case(min, np.minimum, 0, arity=2),
    "sqrt": Case(mp.sqrt, np.sqrt, 0.5),
    "rsqrt": Case(lambda x: 1 / mp.sqrt(x), lambda x: 1 / np.sqrt(x), 1.5),
    "cbrt": Case(lambda x: mp.sign(x) * mp.cbrt(abs(x)), np.cbrt, 1.5),
    "hypot": Case(mp.hypot, np.hypot, 1.5, arity=2),
    "pow": Case(lambda a, b: mp.power(a, max(-1e30, min(b, 1e30))), np.power, 5, reach=30, arity=2),
    "exp": Case(tail_of(mp.exp), np.exp, 2),
    "expm1": Case(tail_of(mp.expm1), np.expm1, 4),
    "log": Case(mp.log, np.log, 2),
    "log1p": Case(mp.log1p, np.log1p, 2),
    "log2": Case(lambda x: mp.log(x, 2), np.log2, 3),
    "log10": Case(mp.log10, np.log10, 3),
    "sin": Case(mp.sin, np.sin, 3, reach=100),
    "cos": Case(mp.cos, np.cos, 3, reach=100),
    "tan": Case(mp.tan, np.tan, 5, reach=100),
    "asin": Case(mp.asin, np.arcsin, 3, reach=1),
    "acos": Case(mp.acos, np.arccos, 3, reach=1),
    "atan": Case(mp.atan, np.arctan, 3),
    "atan2": Case(mp.atan2, np.arctan2, 3, arity=2),
    "sinh": Case(tail_of(mp.sinh), np.sinh, 4),
    "cosh": Case(tail_of(mp.cosh), np.cosh, 3),
    "tanh": Case(mp.tanh, np.tanh, 4),
    "asinh": Case(mp.asinh, np.arcsinh, 3),
    "acosh": Case(mp.acosh, np.arccosh, 3),
    "atanh": Case(mp.atanh, np.arctanh, 3, reach=1),
    "erf": Case(tail_of(mp.erf), special.erf, 5, reach=7),
    "erfc": Case(tail_of(mp.erfc), special.erfc, 6, reach=28),
    "sigmoid": Case(tail_of(lambda x: 1 / (1 + mp.exp(-x))), special.expit, 4),
    "softplus": Case(
        lambda x: max(x, 0) + mp.log1p(tail_of(mp.exp)(-abs(x))), lambda x: np.logaddexp(x, 0), 4
    ),
    "sigmoid_slope": Case(tail_of(lambda x: mp.sech(x / 2) ** 2 / 4), logistic_slope, 6),
    "tanh_slope": Case(tail_of(lambda x: mp.sech(x) ** 2), lambda x: 4 * logistic_slope(2 * x), 6),
    "j0": bessel_case(0, 4),
    "j1": bessel_case(1, 8),
    "j2": bessel_case(2, 8),
    "j6": bessel_case(6, 16),
    "j8": bessel_case(8, 16),
    "j40": bessel_case(40, 64),
}


@pytest.fixture(scope="module", params=[("float", BEST), ("double", BEST), ("float", BASELINE)], ids=str)
def maths(request: pytest.FixtureRequest, tmp_path_factory: pytest.TempPathFactory) -> "Maths":
    real, flags = request.param
    program = compile_program("maths", tmp_path_factory.mktemp("maths"), real, 1, flags)
    return Maths(program, np.dtype("float32" if real == "float" else "float64"))


class Maths(NamedTuple):
    program: Path
    dtype: np.dtype[Any]

    def evaluate(self, name: str, operands: np.ndarray) -> np.ndarray:
        """The results for rows of one or two operands, which must not depend on whether those are uniform."""
        pairs = operands[:, [0, -1]].astype(self.dtype)
        output = subprocess.run([self.program, name], input=pairs.tobytes(), capture_output=True, check=True)
        varying, uniform = np.frombuffer(output.stdout, self.dtype).reshape(2, -1)
        np.testing.assert_array_equal(varying, uniform)
        return varying

    def operands(self, case: Case, count: int) -> np.ndarray:
        random, limits, shape = np.random.default_rng(0), np.finfo(self.dtype), (count // 5, case.arity)
        overflow = np.log(limits.max)
        sizes = [
            random.uniform(0, case.reach, shape),
            random.uniform(0, case.reach, shape) * random.uniform(size=shape),
            random.uniform(0, 1.2 * overflow, shape),
            1 + random.uniform(-1, 1, shape) ** 9,
            np.exp(random.uniform(np.log(limits.smallest_subnormal), overflow, shape)),
        ]
        values = random.permuted(np.concatenate(sizes), axis=0)
        return (values * random.choice([-1, 1, 1], values.shape)).astype(self.dtype)

    def errors(self, results: np.ndarray, expected: np.ndarray, amplitude: np.ndarray) -> np.ndarray:
        """In units in the last place. Infinities and NaNs must match."""
        rounded = expected.astype(self.dtype)
        scale = np.minimum(np.maximum(abs(rounded), abs(amplitude)), np.finfo(self.dtype).max / 2)
        errors = abs(results - expected) / np.spacing(scale.astype(self.dtype))
        matches = (results == rounded) | np.isnan(results) & np.isnan(rounded)
        return np.where(matches, 0, np.nan_to_num(errors, nan=np.inf))


@mp.workprec(100)
def exact_value(case: Case, operands: np.ndarray) -> float:
    value = case.exact(*map(mp.mpf, operands.tolist()))
    return np.nan if mp.im(value) else float(mp.re(value))


@pytest.mark.parametrize("name", CASES)
@np.errstate(all="ignore")
def test_accuracy(maths: Maths, name: str) -> None:
    case = CASES[name]
    operands = maths.operands(case, SAMPLES)
    expected = np.array([exact_value(case, row) for row in operands])
    errors = maths.errors(maths.evaluate(name, operands), expected, case.amplitude(operands[:, 0]))
    assert errors.max() <= np.ceil(case.ulps), operands[errors.argmax()]


@pytest.mark.parametrize("name", CASES)
@np.errstate(all="ignore")
def test_special_values(maths: Maths, name: str) -> None:
    case, limits = CASES[name], np.finfo(maths.dtype)
    sizes = np.array([0, 0.5, 1, 2, 2.5, 3, 1e10, limits.max, np.inf, np.nan], maths.dtype)
    values = np.concatenate([sizes, -sizes]).astype(float)
    operands = np.stack(np.meshgrid(*[values] * case.arity), -1).reshape(-1, case.arity)
    results, expected = maths.evaluate(name, operands), case.plain(*operands.T)
    errors = maths.errors(results, expected, case.amplitude(operands[:, 0]))
    assert errors.max() <= 2 * case.ulps, operands[errors.argmax()]
    if name not in ("sign", "maximum", "minimum") and case.amplitude is np.zeros_like:
        np.testing.assert_array_equal(np.signbit(results[expected == 0]), np.signbit(expected[expected == 0]))


@pytest.mark.parametrize(
    ("name", "operands", "expected"),
    [
        ("exp", [0], 1),
        ("cos", [0], 1),
        ("cosh", [0], 1),
        ("erfc", [0], 1),
        ("erf", [-7], -1),
        ("tanh", [20], 1),
        ("sigmoid", [0], 0.5),
        ("log2", [1024], 10),
        ("log10", [1000], 3),
        ("cbrt", [-27], -3),
        ("pow", [2, 10], 1024),
        ("j0", [0], 1),
    ],
)
def test_exact_values(maths: Maths, name: str, operands: list[float], expected: float) -> None:
    assert maths.evaluate(name, np.array([operands])) == expected


def test_bessel_of_square(maths: Maths) -> None:
    x = np.arange(1, 80) / 8
    squares, tolerance = np.append(0, x * x)[:, None], 16 * np.finfo(maths.dtype).eps
    cosine, second = np.append(1, np.cos(x)), np.append(1 / 15, special.spherical_jn(2, x) / x**2)
    np.testing.assert_allclose(maths.evaluate("j-1_of_square", squares), cosine, rtol=0, atol=tolerance)
    np.testing.assert_allclose(maths.evaluate("j2_of_square", squares), second, rtol=0, atol=tolerance / 15)
