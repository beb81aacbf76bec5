"""What a run measured, the ratios that follow from it, and its JSON form."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from statistics import geometric_mean
from typing import Any

OURS = "ours"


@dataclass(frozen=True)
class Conditions:
    """What two runs must share for their times to be comparable."""

    device: str
    threads: int
    allocator: str


@dataclass
class PassResult:
    bytes_moved: int
    # These three are keyed by contender.
    seconds: dict[str, float] = field(default_factory=dict)
    errors: dict[str, float] = field(default_factory=dict)
    unavailable: dict[str, str] = field(default_factory=dict)
    # How many cores other processes kept busy during the timing.
    other_load: float = 0
    # By contender, the peak memory beyond the arguments and results. Empty where it cannot be measured.
    extra_bytes: dict[str, int] = field(default_factory=dict)

    @property
    def peer_seconds(self) -> dict[str, float]:
        return {name: seconds for name, seconds in self.seconds.items() if name != OURS}

    @property
    def ratio(self) -> float | None:
        return ratio_of([self])


@dataclass
class CaseResult:
    suite: str
    size: int
    passes: dict[str, PassResult]

    @property
    def ratio(self) -> float | None:
        return ratio_of(list(self.passes.values()))


def ratio_of(passes: list[PassResult]) -> float | None:
    """The time of the fastest peer for each pass over ours, if every pass has a peer."""
    if not all(result.peer_seconds for result in passes):
        return None
    peers = sum(min(result.peer_seconds.values()) for result in passes)
    return peers / sum(result.seconds[OURS] for result in passes)


@dataclass(frozen=True)
class SuiteSummary:
    ratio: float
    case_count: int
    worst_pass: str
    worst_ratio: float


@dataclass
class Run:
    conditions: Conditions
    interface: str
    versions: dict[str, str]
    copy_bandwidth: float
    # The earlier run that the peers' times come from, if they were not measured in this one.
    peers_from: str | None = None
    cases: dict[str, CaseResult] = field(default_factory=dict)

    def floor_seconds(self, result: PassResult) -> float:
        return result.bytes_moved / self.copy_bandwidth

    def summaries(self) -> dict[str, SuiteSummary]:
        suites: dict[str, dict[str, CaseResult]] = {}
        for name, case in self.cases.items():
            if case.ratio is not None:
                suites.setdefault(case.suite, {})[name] = case
        return {suite: summarise(cases) for suite, cases in suites.items()}

    def save(self, path: Path) -> None:
        document = asdict(self)
        for name, case in self.cases.items():
            entry = document["cases"][name]
            entry["ratio"] = case.ratio
            for pass_name, result in case.passes.items():
                entry["passes"][pass_name].update(
                    ratio=result.ratio, floor_seconds=self.floor_seconds(result)
                )
        document["suites"] = {suite: asdict(summary) for suite, summary in self.summaries().items()}
        path.write_text(json.dumps(document, indent=2) + "\n")


def summarise(cases: dict[str, CaseResult]) -> SuiteSummary:
    worst_ratio, worst_pass = min(
        (result.ratio, f"{name}.{pass_name}")
        for name, case in cases.items()
        for pass_name, result in case.passes.items()
    )
    return SuiteSummary(
        geometric_mean(case.ratio for case in cases.values()), len(cases), worst_pass, worst_ratio
    )


class EarlierPeers:
    """The peers' times and memory in a saved run."""

    def __init__(self, path: Path, conditions: Conditions) -> None:
        document = json.loads(path.read_text())
        if document["conditions"] != asdict(conditions):
            raise ValueError(f"it was measured with {document['conditions']}, not {asdict(conditions)}")
        self.cases: dict[str, Any] = document["cases"]

    def add_to(self, name: str, case: CaseResult) -> None:
        """Fill in the peers of a case, unless the saved run did not have it at this size."""
        earlier = self.cases.get(name)
        if earlier is not None and earlier["size"] == case.size:
            for pass_name, result in case.passes.items():
                result.seconds = earlier["passes"][pass_name]["seconds"] | result.seconds
                result.unavailable = earlier["passes"][pass_name]["unavailable"]
                result.extra_bytes = earlier["passes"][pass_name].get("extra_bytes", {}) | result.extra_bytes
