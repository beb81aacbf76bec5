"""Times the passes of an op, and a plain copy of as many bytes."""

import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, NamedTuple

import numpy

from ..autodiff import derive_passes
from ..errors import BuildError
from .arguments import draw_inputs
from .back_ends import BackEnd
from .costs import pass_costs
from .workload import Workload

_SECONDS, _FEWEST_RUNS = 0.2, 3
# Tried in turn until the outputs are finite.
_FLOAT_RANGES = ((-1.0, 1.0), (0.1, 0.9), (1.1, 2.0), (-0.01, 0.01))


class Timing(NamedTuple):
    name: str
    seconds: float
    bytes: int
    floor_seconds: float


def time_passes(workload: Workload, generated: Any, where: BackEnd, dtype: str) -> Iterator[Timing]:
    """`generated` is the built op. Each pass writes into the results of its first call."""
    inputs, random = _finite_inputs(workload, generated, where, dtype), numpy.random.default_rng(1)
    for program in derive_passes(workload.version()):
        incoming = [random.uniform(-1, 1, workload.shapes[like]) for like in program.incoming.values()]
        arrays = [*(where.upload(each.astype(dtype)) for each in incoming), *inputs]
        function = generated if program.name == "forward" else getattr(generated, program.name)
        call = partial(function, *arrays, **workload.attributes)
        size = pass_costs(workload, program, dtype).least_bytes
        yield Timing(program.name, _least(partial(call, out=call()), where), size, _copy_seconds(size, where))


def _finite_inputs(workload: Workload, generated: Any, where: BackEnd, dtype: str) -> list[Any]:
    """NaN and infinity can take other paths, and other times."""
    for floats in _FLOAT_RANGES:
        inputs = list(map(where.upload, draw_inputs(workload, floats, dtype)))
        try:
            outputs = generated(*inputs, **workload.attributes)
        except (IndexError, ZeroDivisionError) as error:
            problem = str(error)
        else:
            if all(
                numpy.isfinite(where.download(each)).all()
                for each in (outputs if isinstance(outputs, tuple) else [outputs])
            ):
                return inputs
            problem = f"{workload.op.name}: the outputs are not finite"
    raise BuildError(f"{problem} with random inputs; say in the op's `hints` what they may hold")


def _least(action: Callable[[], object], where: BackEnd) -> float:
    times: list[float] = []
    end = time.perf_counter() + _SECONDS
    while len(times) < _FEWEST_RUNS or time.perf_counter() < end:
        start = time.perf_counter()
        action()
        where.device.synchronize()
        times.append(time.perf_counter() - start)
    return min(times)


def _copy_seconds(size: int, where: BackEnd) -> float:
    """Half the bytes are read and half written, by one thread or by as many as a kernel has."""
    library = where.device.library
    source, target = (library.ones(size // 2, "uint8") for _ in range(2))
    alone = _least(partial(library.copyto, target, source), where)
    if where.name != "cpu" or (threads := int(str(where.device.settings()))) == 1:
        return alone
    parts = [numpy.array_split(each, threads) for each in (target, source)]
    with ThreadPoolExecutor(threads) as pool:
        return min(alone, _least(lambda: list(pool.map(numpy.copyto, *parts)), where))
