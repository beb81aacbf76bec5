"""A run as Markdown, in parts that can be printed as soon as they are known."""

from benchmarks.contenders import PEERS
from benchmarks.results import OURS, PassResult, Run

UNITS_PER_SECOND = {"ms": 1e3, "µs": 1e6}
CONTENDERS = (*PEERS, OURS)
# As a share of the cores. Threads that spin at a barrier can lose a whole time slice to another process.
TOLERABLE_LOAD = 0.1


def heading(run: Run, unit: str) -> str:
    conditions = run.conditions
    versions = ", ".join(f"{name} {version}" for name, version in run.versions.items())
    columns = ["op", "size", "pass", *CONTENDERS, "floor", "ratio", *(f"{name} MB" for name in CONTENDERS)]
    return (
        f"Median times in {unit}, float32, on {conditions.device} with {conditions.threads} threads and the "
        f"{conditions.allocator} allocator. Ours is called with {run.interface} arrays. {versions}.\n"
        f"The floor is the time to move a pass's arguments and results at the copy bandwidth, "
        f"{run.copy_bandwidth / 1e9:.1f} GB/s. A pass that fits in the cache can beat it.\n"
        f"The ratio is the fastest peer's time over ours.\n"
        f"MB is the peak memory beyond arguments and results, on the CPU with the recycling allocator.\n\n"
        f"{row(columns)}\n|---|--:|---|{'--:|' * (len(columns) - 3)}"
    )


def case_rows(run: Run, name: str, unit: str) -> str:
    case = run.cases[name]
    rows = [
        [
            name,
            f"{case.size:,}",
            pass_name,
            *time_cells(run, result, unit),
            ratio_text(result.ratio),
            *memory_cells(result),
        ]
        for pass_name, result in case.passes.items()
    ]
    if case.ratio is not None:
        blanks = [""] * len(CONTENDERS)
        rows.append([f"**{name}**", "", "**step**", *blanks, "", f"**{ratio_text(case.ratio)}**", *blanks])
    return "\n".join(map(row, rows))


def conclusion(run: Run) -> str:
    lines = [
        f"- **{suite}**: ratio **{ratio_text(summary.ratio)}**, the geometric mean of "
        f"{summary.case_count} op(s). Worst pass: {summary.worst_pass}, {ratio_text(summary.worst_ratio)}."
        for suite, summary in run.summaries().items()
    ]
    reasons = (
        f"- {peer} was unavailable (n/a). {reason}"
        for case in run.cases.values()
        for result in case.passes.values()
        for peer, reason in result.unavailable.items()
    )
    lines.extend(dict.fromkeys(reasons))
    disturbed = [
        name
        for name, case in run.cases.items()
        if any(result.other_load > TOLERABLE_LOAD * run.conditions.threads for result in case.passes.values())
    ]
    if disturbed:
        lines.append(f"- **Other processes were busy**, so measure these again: {' '.join(disturbed)}")
    if run.peers_from:
        lines.append(f"- **These are not one-run ratios**: the peers' times come from {run.peers_from}.")
    return "\n" + "\n".join(lines)


def time_cells(run: Run, result: PassResult, unit: str) -> list[str]:
    cells = dict.fromkeys(result.unavailable, "n/a")
    cells |= {name: time_text(seconds, unit) for name, seconds in result.seconds.items()}
    return [*(cells.get(name, "") for name in CONTENDERS), time_text(run.floor_seconds(result), unit)]


def memory_cells(result: PassResult) -> list[str]:
    cells = {name: f"{count / 1e6:.1f}" for name, count in result.extra_bytes.items()}
    return [cells.get(name, "") for name in CONTENDERS]


def time_text(seconds: float, unit: str) -> str:
    value = seconds * UNITS_PER_SECOND[unit]
    decimals = 3 if value < 1 else 2 if value < 10 else 1
    return f"{value:.{decimals}f}"


def ratio_text(ratio: float | None) -> str:
    return "" if ratio is None else f"{ratio:.2f}"


def row(cells: list[str]) -> str:
    return f"| {' | '.join(cells)} |"
