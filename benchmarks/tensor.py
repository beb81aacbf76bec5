"""The command line for the tensor library: python -m benchmarks.tensor."""

import click

from benchmarks import options, process

SIZES = ("large", "tiny")


@click.command(context_settings={"default_map": {"rounds": 3}})
@click.argument("names", nargs=-1)
@click.option("--size", "sizes", type=click.Choice(SIZES), multiple=True, help="Time only this size.")
@click.option(
    "--interface",
    type=click.Choice(["numpy", "torch"]),
    default="numpy",
    show_default=True,
    help="The arrays that our op is called with.",
)
@options.rounds
@options.default_allocator
def main(
    names: tuple[str, ...], sizes: tuple[str, ...], interface: str, rounds: int, default_allocator: bool
) -> None:
    """Time the three passes of each op of `adjgen.ops.tensor` beside PyTorch eager, and print Markdown.

    NAMES are ops, rows such as sum:all, or files of the library such as convolutions. The default is all.
    """
    recycled = not default_allocator and process.recycle_memory()
    threads = process.use_every_core()

    # The libraries read those settings as they are imported.
    import numpy
    import torch

    from benchmarks import comparison, measure, tensor_cases, tensor_table

    try:
        rows = tensor_cases.select(names)
    except LookupError as error:
        raise click.UsageError(str(error)) from error
    click.echo(
        f"Median times of forward / `bwd` / `bwd_bwd` in float32, with {threads} threads and the "
        f"{'recycling' if recycled else 'default'} allocator. Ours is called with {interface} arrays. "
        f"NumPy {numpy.__version__}, PyTorch {torch.__version__}.\n"
        f"The ratio is PyTorch eager's time over ours. A large pass that misses its target is in bold.\n"
    )
    try:
        plan = measure.Plan("cpu", interface, ("eager",), rounds)
        for line in tensor_table.table(rows, sizes or SIZES, plan, threads):
            click.echo(line)
    except comparison.MismatchError as error:
        raise click.ClickException(str(error)) from error


if __name__ == "__main__":
    main()
