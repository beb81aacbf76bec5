"""The command line for `adjgen.einsum`: python -m benchmarks.einsum."""

import click

from benchmarks import options, process

PARTS = ("standard", "algebras")


@click.command()
@click.argument("parts", nargs=-1, type=click.Choice(PARTS))
@click.option("--scale", type=click.FloatRange(0, min_open=True), default=1.0, help="Multiply every axis.")
@options.rounds
@options.default_allocator
@options.peers
def main(
    parts: tuple[str, ...], scale: float, rounds: int, default_allocator: bool, peers: tuple[str, ...]
) -> None:
    """Time einsum on the CPU and print Markdown.

    `standard` runs beside NumPy's and PyTorch's einsum, and the other `algebras` beside PyTorch eager,
    Inductor and JAX. The default is both.
    """
    recycled = not default_allocator and process.recycle_memory()
    threads = process.use_every_core()

    # The libraries read those settings as they are imported.
    import jax
    import numpy
    import torch

    from benchmarks import comparison, contenders, einsum_algebras, einsum_standard, measure, memory

    click.echo(
        f"Median times in float32, with {threads} threads and the {'recycling' if recycled else 'default'} "
        f"allocator. NumPy {numpy.__version__}, PyTorch {torch.__version__}, JAX {jax.__version__}.\n"
        f"The ratio is the fastest peer's time over ours. MB is the peak memory beyond arguments and results."
    )
    plan = measure.Plan(
        "cpu", "numpy", peers or tuple(contenders.PEERS), rounds, recycled and memory.can_measure()
    )
    tables = {
        "standard": einsum_standard.table(scale, rounds),
        "algebras": einsum_algebras.table(scale, plan),
    }
    try:
        for part in parts or PARTS:
            click.echo()
            for line in tables[part]:
                click.echo(line)
    except comparison.MismatchError as error:
        raise click.ClickException(str(error)) from error


if __name__ == "__main__":
    main()
