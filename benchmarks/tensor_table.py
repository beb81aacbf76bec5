"""Measures the rows of the tensor benchmark, and lays them out as one table."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from statistics import geometric_mean

from benchmarks.case import Array, Case, Formula
from benchmarks.measure import Plan, measure_pass
from benchmarks.problem import PASSES, Problem, by_pass
from benchmarks.report import TOLERABLE_LOAD, ratio_text, row, time_text
from benchmarks.results import OURS, PassResult
from benchmarks.tensor_cases import SPECS, Row

UNITS = {"large": "ms", "tiny": "µs"}


class Joining(Problem):
    """`concat` takes in one list the arrays that a problem keeps apart."""

    @cached_property
    def our_passes(self) -> dict[str, Formula]:
        forward, bwd, bwd_bwd = super().our_passes.values()
        count = len(self.differentiable)

        def second(*arrays: Array) -> tuple[Array, ...]:
            d_d_y, d_parts = bwd_bwd(arrays[:count], arrays[count], arrays[-count:])
            return d_d_y, *d_parts

        return by_pass([lambda *parts: forward(parts), lambda d_y, *parts: bwd(d_y, parts)[0], second])


class Splitting(Problem):
    """`split` likewise gives one list."""

    @cached_property
    def our_passes(self) -> dict[str, Formula]:
        forward, bwd, bwd_bwd = super().our_passes.values()

        def second(d_d_x: Array, *arrays: Array) -> tuple[Array, ...]:
            d_d_parts, d_x = bwd_bwd(d_d_x, arrays[:-1], arrays[-1])
            return *d_d_parts, d_x

        return by_pass([forward, lambda *arrays: bwd(arrays[:-1], arrays[-1]), second])


class Unmasked(Problem):
    """Attention's passes have a place for the gradient of the mask, which is omitted."""

    @cached_property
    def our_passes(self) -> dict[str, Formula]:
        forward, bwd, bwd_bwd = super().our_passes.values()

        def second(*arrays: Array) -> tuple[Array, ...]:
            return bwd_bwd(*arrays[:3], None, *arrays[3:])[:-1]

        return by_pass([forward, lambda *arrays: bwd(*arrays)[:-1], second])


PROBLEMS = {"concat": Joining, "split": Splitting, "scaled_dot_product_attention": Unmasked}


def measure_row(each: Row, size: str, plan: Plan) -> list[PassResult]:
    shapes = each.large if size == "large" else each.tiny
    case = Case(
        f"{each.name} ({size})",
        SPECS[each.op],
        1,
        lambda draw, _: (
            {f"array {place}": array for place, array in enumerate(each.draw(draw, shapes))} | each.attributes
        ),
        torch=each.torch,
        torch_second_order=each.torch_second_order,
        op=each.op,
    )
    problem = PROBLEMS.get(each.op, Problem)(case, 1, plan.device)
    return [measure_pass(problem, name, plan) for name in PASSES]


def table(rows: Sequence[Row], sizes: Sequence[str], plan: Plan, threads: int) -> Iterator[str]:
    yield row(
        ["op", "large shapes", *(text for size in sizes for text in (f"{size}, {UNITS[size]}", "ratio"))]
    )
    yield "|---|---|" + "--:|" * 2 * len(sizes)
    ratios: dict[str, list[list[float]]] = {size: [] for size in sizes}
    disturbed = {}
    for each in rows:
        cells = [each.name, ", ".join("×".join(map(str, shape)) for shape in each.large)]
        for size in sizes:
            results = measure_row(each, size, plan)
            ratios[size].append([result.seconds["eager"] / result.seconds[OURS] for result in results])
            target = each.target if size == "large" else 0
            cells += [
                " / ".join(time_text(result.seconds[OURS], UNITS[size]) for result in results),
                " / ".join(
                    ("**{}**" if r < target else "{}").format(ratio_text(r)) for r in ratios[size][-1]
                ),
            ]
            if any(result.other_load > TOLERABLE_LOAD * threads for result in results):
                disturbed[each.name] = None
        yield row(cells)
    means = [
        " / ".join(ratio_text(geometric_mean(column)) for column in zip(*ratios[size], strict=True))
        for size in sizes
    ]
    yield row(["**Geometric mean**", "", *(text for mean in means for text in ("", mean))])
    if disturbed:
        yield f"\n**Other processes were busy**, so measure these again: {' '.join(disturbed)}"
