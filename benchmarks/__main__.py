"""The command line."""

from pathlib import Path

import click

from benchmarks import options, process

CUDA_SCALE = 20
CALL_SIZE = 8


@click.command()
@click.argument("names", nargs=-1)
@click.option(
    "--device", type=click.Choice(["cpu", "cuda"]), default="cpu", help=f"CUDA has {CUDA_SCALE}× the sizes."
)
@click.option(
    "--interface",
    type=click.Choice(["numpy", "torch", "jax"]),
    help="The arrays that our op is called with: by default numpy, or torch on CUDA.",
)
@click.option("--scale", type=click.FloatRange(0, min_open=True), default=1.0, help="Multiply every size.")
@click.option(
    "--calls", is_flag=True, help=f"Time the cost of a call: size {CALL_SIZE}, and mish by default."
)
@options.rounds
@options.default_allocator
@options.peers
@click.option("--only-ours", is_flag=True, help="Time no peers. Our results are still checked.")
@click.option(
    "--peers-from",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="Take the peers' times from an earlier --json file, for tuning. Implies --only-ours.",
)
@click.option("--json", "json_path", type=click.Path(dir_okay=False, path_type=Path), help="Save the run.")
def main(
    names: tuple[str, ...],
    device: str,
    interface: str | None,
    scale: float,
    calls: bool,
    rounds: int,
    default_allocator: bool,
    peers: tuple[str, ...],
    only_ours: bool,
    peers_from: Path | None,
    json_path: Path | None,
) -> None:
    """Time forward, bwd and bwd_bwd against PyTorch eager, Inductor and JAX, and print Markdown.

    NAMES are cases or suites: dense, which is the default, indexed, contractions and recurrent.
    """
    recycled = not default_allocator and process.recycle_memory()
    threads = process.use_every_core()
    process.level_jax_with_torch()

    # The libraries read those settings as they are imported.
    import jax
    import numpy
    import torch

    from benchmarks import comparison, contenders, measure, memory, report, results, suites, timing

    if device == "cuda":
        if interface == "numpy":
            raise click.UsageError("NumPy arrays cannot be on a GPU: use --interface torch or jax.")
        if not torch.cuda.is_available():
            raise click.ClickException("--device cuda needs an NVIDIA GPU and a CUDA build of PyTorch.")
        scale *= CUDA_SCALE
    try:
        selection = suites.select(names or ["mish" if calls else "dense"])
    except LookupError as error:
        raise click.UsageError(str(error)) from error
    conditions = results.Conditions(device, threads, "recycling" if recycled else "default")
    try:
        earlier = results.EarlierPeers(peers_from, conditions) if peers_from else None
    except (ValueError, LookupError, TypeError) as error:
        raise click.UsageError(f"Cannot take the peers from {peers_from}: {error}") from error

    plan = measure.Plan(
        device,
        interface or ("torch" if device == "cuda" else "numpy"),
        () if only_ours or earlier else peers or tuple(contenders.PEERS),
        rounds,
        with_memory=device == "cpu" and recycled and not calls and memory.can_measure(),
    )
    run = results.Run(
        conditions,
        plan.interface,
        {"NumPy": numpy.__version__, "PyTorch": str(torch.__version__), "JAX": jax.__version__},
        timing.copy_bandwidth(device, rounds),
        str(peers_from) if peers_from else None,
    )
    unit = "µs" if calls else "ms"
    click.echo(report.heading(run, unit))
    for suite, case in selection:
        size = CALL_SIZE if calls else max(1, round(case.size * scale))
        try:
            run.cases[case.name] = results.CaseResult(suite, size, measure.measure_case(case, size, plan))
        except comparison.MismatchError as error:
            raise click.ClickException(str(error)) from error
        if earlier:
            earlier.add_to(case.name, run.cases[case.name])
        click.echo(report.case_rows(run, case.name, unit))
        # Saving after every case means that an interrupted run loses little.
        if json_path:
            run.save(json_path)
    click.echo(report.conclusion(run))


if __name__ == "__main__":
    main()
