"""How memory grows with a case's size: python -m benchmarks.growth."""

import click

from benchmarks import process

SCALES = (1, 10)


@click.command()
@click.argument("names", nargs=-1, required=True)
def main(names: tuple[str, ...]) -> None:
    """Print the peak memory of `bwd_bwd` beside JAX's, at each case's size and at ten times it.

    NAMES are cases or suites. JAX is also the reference, as a PyTorch loop that long takes minutes.
    """
    recycled = process.recycle_memory()
    process.use_every_core()

    # The libraries read those settings as they are imported.
    from benchmarks import comparison, contenders, measure, memory, problem, suites

    if not recycled or not memory.can_measure():
        raise click.ClickException("Measuring memory needs Linux and glibc.")
    try:
        selection = suites.select(names)
    except LookupError as error:
        raise click.UsageError(str(error)) from error
    click.echo("| Op | Size | JAX, MB | Ours, MB |\n|---|--:|--:|--:|")
    for _, case in selection:
        for scale in SCALES:
            sized = problem.Problem(case, scale * case.size, "cpu")
            peer = contenders.PEERS["jax"](sized, "bwd_bwd", "cpu")
            ours = contenders.ours(sized, "bwd_bwd", "cpu", "numpy")
            expected = measure.results_of(peer)
            comparison.compare(case.name, measure.results_of(ours), expected, comparison.PEER_TOLERANCE)
            written = sum(array.nbytes for array in expected)
            peaks = [f"{max(0, memory.peak_bytes(call) - written) / 1e6:,.0f}" for call in (peer, ours)]
            click.echo(f"| `{case.name}` | {scale * case.size:,} | {' | '.join(peaks)} |")


if __name__ == "__main__":
    main()
