"""`adjgen bench`."""

from pathlib import Path

import click

from ..errors import BuildError
from .calls import call_arguments
from .reporting import reporting_errors
from .tables import print_table, scaled


@click.command()
@call_arguments
@click.option("--device", type=click.Choice(["cpu", "cuda"]), default="cpu", show_default=True)
def bench(specs: Path, name: str, settings: tuple[str, ...], dtype: str, device: str) -> None:
    """Time each pass of OP against a copy of as many bytes as its arguments and results have.

    Sizes and attrs may follow, as in N=4096 batch=8,16 eps=1e-3.
    """
    # These import SymPy, which `adjgen --help` should not wait for.
    from ..build import deep_recursion, refusals_at
    from ..inspection.back_ends import back_end
    from ..inspection.choosing import find_op
    from ..inspection.timing import time_passes
    from ..inspection.workload import find_workload
    from ..ir.view import View
    from ..loading import load

    with reporting_errors(), deep_recursion():
        spec, op = find_op(specs, name)
        if isinstance(op, View):
            raise BuildError(f"{op.name} is a view, which has no kernels to time")
        with refusals_at(op.location):
            workload = find_workload(op, settings)
        click.echo(f"{op.name} on {device} in {dtype} {'with ' * bool(workload.settings)}{workload}".rstrip())
        try:
            timings = list(time_passes(workload, getattr(load(spec.file), op.name), back_end(device), dtype))
        except (RuntimeError, MemoryError, ValueError) as error:  # no GPU or compiler, or arrays too large
            raise BuildError(str(error)) from None
        rows = [
            [name, scaled(seconds, "s"), scaled(size, "B"), scaled(floor, "s"), f"{seconds / floor:.1f}"]
            for name, seconds, size, floor in timings
        ]
        print_table([["pass", "time", "bytes", "floor", "time/floor"], *rows])
