"""`adjgen show`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import click

from ..errors import BuildError, counted
from .calls import call_arguments
from .reporting import reporting_errors
from .tables import print_table, scaled

if TYPE_CHECKING:
    from ..inspection.workload import Workload
    from ..ir.program import Op, Program


@click.command()
@call_arguments
@click.option("--pass", "passes", multiple=True, metavar="NAME", help="Only this pass. May be repeated.")
@click.option("--latex", is_flag=True, help="Print only the formulas, as LaTeX.")
def show(
    specs: Path, name: str, settings: tuple[str, ...], dtype: str, passes: tuple[str, ...], latex: bool
) -> None:
    """Print the formulas, kernels and costs of each pass of OP.

    Sizes and attrs may follow, as in N=4096 batch=8,16 eps=1e-3.
    """
    # These import SymPy, which `adjgen --help` should not wait for.
    from ..build import deep_recursion, refusals_at
    from ..inspection.choosing import find_op
    from ..inspection.workload import find_workload
    from ..ir.view import View

    with reporting_errors(), deep_recursion():
        _, op = find_op(specs, name)
        if isinstance(op, View):
            click.echo(f"{op.name} is a view, which has no kernels:\n{op.formula}")
            return
        with refusals_at(op.location):
            workload = find_workload(op, settings)
            version = workload.version()
            programs = _programs(version, passes)
            click.echo(
                f"{'% ' * latex}{op.name} in {dtype} {'with ' * bool(workload.settings)}{workload}".rstrip()
            )
            for program in programs:
                if latex:
                    _print_latex(version, program)
                else:
                    _print_text(workload, program, dtype)


def _programs(op: Op, wanted: tuple[str, ...]) -> list[Program]:
    from ..autodiff import derive_passes

    programs = {each.name: each for each in derive_passes(op)}
    if unknown := [name for name in wanted if name not in programs]:
        raise BuildError(f"{op.name} has no pass `{unknown[0]}`; it has {', '.join(programs)}")
    return [programs[name] for name in wanted or programs]


def _print_latex(op: Op, program: Program) -> None:
    from ..emit.latex import aligned
    from ..inspection.equations import Equations

    formula = "\n".join(Equations(op, program).lines)
    click.echo(f"\n% {program.name}\n\\[\n{aligned(formula)}\n\\]")


def _print_text(workload: Workload, program: Program, dtype: str) -> None:
    from ..inspection.costs import pass_costs
    from ..inspection.equations import Equations

    equations = Equations(workload.op, program)
    costs, least = pass_costs(workload, program, dtype)
    ranges = "".join(f" for {index} in {extent}" for index, extent in equations.ranges.items())
    click.echo(f"\n{program.name}{ranges}:")
    click.echo("".join(f"    {line}\n" for line in equations.lines))
    rows = [
        [
            str(number),
            scaled(cost.bytes, "B"),
            scaled(cost.operations),
            f"{', '.join(cost.reads)} -> {', '.join(cost.writes)}".strip(),
        ]
        for number, cost in enumerate(costs, 1)
    ]
    print_table([["kernel", "bytes", "operations", "arrays"], *rows], "    ")
    moved = sum(cost.bytes for cost in costs)
    click.echo(
        f"    {counted(len(costs), 'kernel')}, {scaled(moved, 'B')} moved (at least {scaled(least, 'B')}),"
        f" {scaled(sum(cost.operations for cost in costs))} operations"
    )
