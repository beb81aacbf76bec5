"""`adjgen verify`."""

from __future__ import annotations

from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING

import click

from ..errors import BuildError, counted, suggestion
from ..sources import ModulePath, find_specs
from .reporting import reporting_errors

if TYPE_CHECKING:
    from ..inspection.back_ends import BackEnd
    from ..inspection.verifying import Report
    from ..ir.program import Op

# Click exits with 2 at a wrong option.
_WRONG, _NOT_CHECKED = 1, 3
_CELL = 14


@click.command()
@click.argument("specs", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))
@click.option("--op", "chosen", multiple=True, metavar="NAME", help="Only this op. May be repeated.")
@click.option("--seed", default=0, show_default=True, type=click.IntRange(0), help="For the random calls.")
@click.option(
    "--timeout",
    default=60.0,
    show_default=True,
    type=click.FloatRange(0.001, 1e6),
    help="The CPU seconds that the reference may take for one pass.",
)
def verify(specs: tuple[Path, ...], chosen: tuple[str, ...], seed: int, timeout: float) -> None:
    """Check every pass of the ops in SPECS against a symbolic reference, on each back end here.

    Exits with 1 if a result is wrong, and otherwise with 3 if something could not be checked.
    """
    # These import SymPy, which `adjgen --help` should not wait for.
    from ..build import read_modules
    from ..inspection.choosing import is_called
    from ..inspection.verifying import DTYPES, Report, pass_names, verify_op
    from ..ir.view import View
    from ..loading import load

    with reporting_errors():
        sources = find_specs(specs)
        ops: dict[ModulePath, Op | View] = {
            (*path, op.name): op
            for path, module in read_modules(sources).items()
            for members in (module.ops, module.views)
            for op in members
        }
        for name in (name for name in chosen if not any(is_called(path, name) for path in ops)):
            raise BuildError(f"there is no op `{name}`{suggestion(name, (path[-1] for path in ops))}")
        paths = {
            ".".join(path): path
            for path in ops
            if not chosen or any(is_called(path, name) for name in chosen)
        }
        places = _back_ends()
        columns = list(product([each.name for each in places], DTYPES))
        widths = [max(map(len, paths)), _CELL, *[_CELL] * len(columns)]

        def print_row(*cells: str) -> None:
            click.echo("  ".join(map(str.ljust, cells, widths)).rstrip())

        print_row("op", "pass", *map(" ".join, columns))
        reports = {}
        for label, path in paths.items():
            op, spec = ops[path], sources[path[:-1]]
            if isinstance(op, View):
                report, names = (
                    Report(gaps=["the reference does not cover views"], unchecked={"all"}),
                    ["all"],
                )
            else:
                report = verify_op(spec, op, getattr(load(spec.file), op.name), places, seed, timeout)
                names = pass_names(op)
            reports[label] = report
            for name in names:
                print_row(label, name, *(_cell(report, (name, *column)) for column in columns))
    raise SystemExit(_conclude(reports))


def _back_ends() -> list[BackEnd]:
    from ..inspection.back_ends import back_end

    try:
        return [back_end("cpu"), back_end("cuda")]
    except RuntimeError as error:
        click.echo(f"CUDA is left out: {error}\n")
        return [back_end("cpu")]


def _cell(report: Report, key: tuple[str, str, str]) -> str:
    if key in report.wrong:
        return f"WRONG {report.errors[key]:.0e}"
    return "not checked" if key[0] in report.unchecked else f"{report.errors[key]:.0e}"


def _conclude(reports: dict[str, Report]) -> int:
    for label, report in reports.items():
        for text in report.mismatches:
            click.echo(f"\n{label} is wrong on {text}")
        for text in report.gaps:
            click.echo(f"\n{label} was not checked: {text}")
    wrong = sum(bool(each.mismatches) for each in reports.values())
    open_ = sum(bool(each.gaps) and not each.mismatches for each in reports.values())
    click.echo(f"\n{counted(len(reports) - wrong - open_, 'op')} passed, {wrong} wrong, {open_} not checked")
    return _WRONG if wrong else _NOT_CHECKED if open_ else 0
