"""The cases, by suite. To add one, write its formula and a `Case` in one of these modules."""

from collections.abc import Sequence

from benchmarks.case import Case
from benchmarks.suites import (
    contractions,
    dimenet,
    fields,
    graphs,
    library,
    mechanics,
    molecules,
    published,
    recurrent,
    stencils,
    vision,
)

SUITES = {
    "dense": [dimenet.RADIAL_BASIS, *library.CASES, *published.CASES, *vision.CASES],
    "indexed": [
        dimenet.EDGE_TO_EDGE,
        *molecules.CASES,
        *graphs.CASES,
        *mechanics.CASES,
        *stencils.CASES,
        *fields.CASES,
    ],
    "contractions": contractions.CASES,
    "recurrent": recurrent.CASES,
}


def select(names: Sequence[str]) -> list[tuple[str, Case]]:
    """The cases that are named or are in a named suite, each with its suite."""
    everything = [(suite, case) for suite, cases in SUITES.items() for case in cases]
    known = [*SUITES, *(case.name for _, case in everything)]
    for name in names:
        if name not in known:
            raise LookupError(f"There is no suite or case {name!r}. Choose from: {', '.join(known)}.")
    return [(suite, case) for suite, case in everything if suite in names or case.name in names]
