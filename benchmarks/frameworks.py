"""What autograd adds to an op's passes: `python -m benchmarks.frameworks`."""

import click

from benchmarks import options, process


@click.command(help=__doc__)
@click.option("--scale", type=click.FloatRange(0, min_open=True), default=1.0, help="Multiplies the rows.")
@options.rounds
@options.default_allocator
def main(scale: float, rounds: int, default_allocator: bool) -> None:
    process.use_every_core()
    if not default_allocator:
        process.recycle_memory()
    from benchmarks import framework_paths  # it imports the array libraries, which read those settings

    print(framework_paths.large_table(scale, rounds), framework_paths.small_table(rounds), sep="\n\n")


if __name__ == "__main__":
    main()
