"""Holds a built op to the symbolic reference."""

import signal
import unicodedata
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from itertools import product
from typing import Any

import numpy

from .. import verify
from ..ir.logic import conjuncts
from ..ir.program import Op
from ..sources import Spec
from ..spec.document import plain_text
from .arguments import hinted
from .back_ends import BackEnd

DTYPES = ("float64", "float32")


@dataclass
class Report:
    """`errors` has the largest error of each pass, back end and dtype that was checked, and `wrong` those
    that failed. An op passes only if there are no `mismatches` and no `gaps`, which say what was left out.
    """

    errors: dict[tuple[str, str, str], float] = field(default_factory=dict)
    wrong: set[tuple[str, str, str]] = field(default_factory=set)
    mismatches: list[str] = field(default_factory=list)
    gaps: list[str] = field(default_factory=list)
    unchecked: set[str] = field(default_factory=set)


def pass_names(op: Op) -> list[str]:
    backward = ["_".join(["bwd"] * order) for order in range(1, op.order + 1) if op.differentiable]
    return ["forward", *backward, *["jvp"] * bool(backward)]


def verify_op(
    spec: Spec, op: Op, generated: Any, places: Sequence[BackEnd], seed: int, seconds: float
) -> Report:
    """The reference may take `seconds` for each step."""
    report, names = Report(), pass_names(op)
    inputs = {
        each.name: partial(hinted, op.hints, each)
        for each in op.forward.inputs
        if each.name in op.hints.inputs
    }
    for switches in _switch_settings(op):
        context = "".join(f", with {name}={value}" for name, value in switches.items())
        case = None
        with _reference(report, names, f"{context}, at finding a call", seconds):
            text = unicodedata.normalize("NFKC", plain_text(spec.source, spec.file))
            reference = verify.read_ops(text)[op.name]
            sizes = {name: size for name, size in switches.items() if name not in reference.attrs}
            attributes = {name: value for name, value in switches.items() if name in reference.attrs}
            case = verify.find_case(
                reference, seed, op.hints.attributes | attributes, op.hints.sizes | sizes, inputs
            )
        for name in names if case else ():
            expectation = None
            with _reference(report, [name], f"{context}, at `{name}`", seconds):
                assert case
                expectation = verify.expect(reference, "op" if name == "forward" else name, case, seed)
            for where, dtype in product(places, DTYPES) if expectation else ():
                assert expectation
                _compare(report, (name, where.name, dtype), expectation, _Recorder(generated, where))
    return report


def _switch_settings(op: Op) -> list[dict[str, Any]]:
    """Each version and each value of each switch comes up. Every combination would compile for too long."""
    switches = [each for each in op.attributes if each.kind in ("bool", "choice")]
    groups = [[{each.name: value} for value in each.choices or (False, True)] for each in switches]
    equations = ([each.operands for each in conjuncts(version.applies)] for version in op.versions)
    groups.append([{parameter.detail[0]: value.detail for parameter, value in each} for each in equations])
    hinted = op.hints.attributes | op.hints.sizes
    settings = (
        {
            name: value
            for group in groups
            for name, value in group[turn % len(group)].items()
            if name not in hinted
        }
        for turn in range(max(map(len, groups)))
    )
    return list({str(each): each for each in settings}.values())


class _OutOfTime(BaseException):
    """SymPy and the reference catch many kinds of `Exception`."""


@contextmanager
def _reference(report: Report, names: Sequence[str], step: str, seconds: float) -> Iterator[None]:
    """Whatever stops the reference leaves these passes unchecked."""

    def interrupt(*_: object) -> None:
        raise _OutOfTime(f"it took more than {seconds:g} seconds; raise --timeout, or hint at smaller sizes")

    handler = signal.signal(signal.SIGVTALRM, interrupt)
    try:
        # It repeats, in case the exception is raised where Python ignores it.
        signal.setitimer(signal.ITIMER_VIRTUAL, seconds, 1)
        try:
            yield
        finally:
            signal.setitimer(signal.ITIMER_VIRTUAL, 0)
    except (Exception, _OutOfTime) as error:
        advice = "; give the op `hints`" * ("found no small call" in str(error))
        report.gaps.append(f"the reference stopped{step}: {str(error) or type(error).__name__}{advice}")
        report.unchecked.update(names)
    finally:
        signal.signal(signal.SIGVTALRM, handler)


def _compare(
    report: Report, key: tuple[str, str, str], expectation: verify.Expectation, op: "_Recorder"
) -> None:
    try:
        expectation.check(op, key[2])
    except (verify.MismatchError, ArithmeticError, IndexError, RuntimeError, TypeError, ValueError) as error:
        report.wrong.add(key)
        report.mismatches.append(f"{key[1]}, {key[2]}: {error}")
    errors = [
        _error(*pair) for pair in zip(op.results, expectation.results, strict=False) if pair[1] is not None
    ]
    report.errors[key] = max([report.errors.get(key, 0.0), *errors]) if op.results else numpy.inf


def _error(result: Any, right: Any) -> float:
    """On the scale of the reference's tolerances."""
    if numpy.shape(result) != right.shape or result is None:
        return numpy.inf
    differs = (result != right) & ~(numpy.isnan(result) & numpy.isnan(right))
    distances = numpy.nan_to_num(numpy.abs(result[differs] - right[differs]), nan=numpy.inf, posinf=numpy.inf)
    return float(distances.max(initial=0) / numpy.abs(right[numpy.isfinite(right)]).max(initial=1))


class _Recorder:
    """Stands for an op on NumPy arrays, runs it on a back end and keeps its results."""

    def __init__(self, generated: Any, where: BackEnd) -> None:
        self._generated, self._where = generated, where
        self.results: Sequence[Any] = ()

    def __call__(self, /, *arrays: Any, **attributes: Any) -> Any:
        return self._run(self._generated, *arrays, **attributes)

    def __getattr__(self, name: str) -> Any:
        return partial(self._run, getattr(self._generated, name))

    def _run(self, function: Any, /, *arrays: Any, **attributes: Any) -> Any:
        returned = function(*map(self._where.upload, arrays), **attributes)
        is_tuple = isinstance(returned, tuple)
        self.results = list(map(self._where.download, returned if is_tuple else [returned]))
        return returned._make(self.results) if is_tuple else self.results[0]
