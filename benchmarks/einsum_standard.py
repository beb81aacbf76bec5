"""Standard einsum beside `numpy.einsum(optimize=True)` and `torch.einsum`."""

from collections.abc import Iterator
from functools import partial
from statistics import geometric_mean

import adjgen
import numpy
import torch

from benchmarks.case import Draw
from benchmarks.comparison import OUR_TOLERANCE, compare
from benchmarks.libraries import NumPy
from benchmarks.measure import results_of
from benchmarks.report import ratio_text, row, time_text
from benchmarks.results import OURS, PassResult
from benchmarks.timing import Call, median_seconds

# The subscripts, and the size of each index in alphabetical order.
CASES = {
    "tiny product": ("ij,jk->ik", (4, 4, 4)),
    "small product": ("ij,jk->ik", (64, 64, 64)),
    "square product": ("ij,jk->ik", (1024, 1024, 1024)),
    "transposed product": ("ji,kj->ik", (1024, 1024, 1024)),
    "tall product": ("ij,jk->ik", (100_000, 32, 16)),
    "long inner axis": ("ji,jk->ik", (16, 100_000, 32)),
    "short inner axis": ("ij,jk->ik", (2048, 8, 2048)),
    "matrix and vector": ("ij,j->i", (2048, 2048)),
    "vector and matrix": ("i,ij->j", (2048, 2048)),
    "row by row": ("ij,ij->i", (50_000, 64)),
    "outer product": ("i,j->ij", (2048, 2048)),
    "column sums": ("ij->j", (2048, 2048)),
    "many tiny products": ("bij,bjk->bik", (50_000, 4, 4, 4)),
    "attention scores": ("bshd,bthd->bhst", (4, 64, 8, 256, 256)),
    "middle axis": ("ijk,jl->ilk", (128, 128, 128, 32)),
    "small chain": ("ij,jk,kl,lm->im", (8, 8, 8, 8, 8)),
    "large chain": ("ij,jk,kl,lm->im", (512, 64, 1024, 32, 512)),
    "four-index transform": ("pi,qj,ijkl,rk,sl->pqrs", (32,) * 8),
}


def table(scale: float, rounds: int) -> Iterator[str]:
    yield row(["case", "subscripts", "sizes", "NumPy µs", "PyTorch µs", "ours µs", "ratio"])
    yield "|---|---|---|--:|--:|--:|--:|"
    ratios = {}
    for name, (subscripts, sizes) in CASES.items():
        indices = sorted(filter(str.isalpha, set(subscripts)))
        size_of = {index: max(2, round(size * scale)) for index, size in zip(indices, sizes, strict=True)}
        result = measure(name, subscripts, size_of, rounds)
        ratios[name] = result.ratio
        shown = " ".join(f"{index}={size}" for index, size in size_of.items())
        times = [time_text(seconds, "µs") for seconds in result.seconds.values()]
        yield row([name, f"`{subscripts}`", shown, *times, ratio_text(result.ratio)])
    worst = min(ratios, key=ratios.__getitem__)
    mean = geometric_mean(ratios.values())
    yield f"\nGeometric mean: **{ratio_text(mean)}**. Worst: {worst}, {ratio_text(ratios[worst])}."


def measure(name: str, subscripts: str, size_of: dict[str, int], rounds: int) -> PassResult:
    draw = Draw()
    arrays = [draw.normal(*map(size_of.get, term)) for term in subscripts.split("->")[0].split(",")]
    runs = {
        "numpy": partial(numpy.einsum, subscripts, *arrays, optimize=True),
        "torch": partial(torch.einsum, subscripts, *map(torch.from_numpy, arrays)),
        OURS: partial(adjgen.einsum, subscripts, *arrays),
    }
    calls = {contender: Call(run, NumPy("cpu").wait) for contender, run in runs.items()}
    expected = numpy.einsum(subscripts, *(array.astype(float) for array in arrays), optimize=True)
    for contender, call in calls.items():
        compare(f"{name}, {contender}", results_of(call), [expected], OUR_TOLERANCE)
    moved = sum(array.nbytes for array in arrays) + 4 * expected.size
    return PassResult(moved, median_seconds(calls, "cpu", rounds))
