"""`adjgen build`."""

import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from pathlib import Path

import click

from ..errors import BuildError, counted
from ..jobs import default_jobs
from ..locations import LIBRARY
from ..sources import ModulePath, find_specs
from ..updating import Update
from .reporting import reporting_errors

_PROGRESS_SECONDS, _WATCH_SECONDS = 2, 0.2


@click.command()
@click.argument("specs", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))
@click.option(
    "-o",
    "--output",
    default="generated",
    show_default=True,
    type=click.Path(file_okay=False, path_type=Path),
    help="The folder of the package to write.",
)
@click.option("--check", is_flag=True, help="Write nothing, and fail if the package is out of date.")
@click.option("--watch", is_flag=True, help="Build again whenever a spec is saved.")
@click.option("--compile", "ahead", is_flag=True, help="Compile the kernels too, to ship them.")
@click.option(
    "--target",
    "targets",
    multiple=True,
    metavar="NAME",
    help="What to compile for: cpu (the default), x86-64-v4, sm_90 and so on. May be repeated.",
)
@click.option(
    "--calls",
    multiple=True,
    metavar="COMMAND",
    help="Run this, and compile for its calls as well as the plain ones. May be repeated.",
)
def build(
    specs: tuple[Path, ...],
    output: Path,
    check: bool,
    watch: bool,
    ahead: bool,
    targets: tuple[str, ...],
    calls: tuple[str, ...],
) -> None:
    """Build the package of SPECS, which are YAML files or folders of them."""
    if check and (watch or calls):
        raise click.UsageError("--check goes with neither --watch nor --calls")
    if (targets or calls) and not ahead:
        raise click.UsageError("--target and --calls need --compile")

    def run() -> None:
        with reporting_errors():
            chosen = _resolve(targets or ["cpu"]) if ahead else []
            if check:
                _check(specs, output, chosen)
            else:
                _build(specs, output, chosen, calls)

    if watch:
        _watch(specs, run)
    else:
        run()


def _resolve(targets: Iterable[str]) -> list[str]:
    from ..precompiling import resolve_target  # imports NumPy

    return sorted(set(map(resolve_target, targets)))


def _build(paths: Sequence[Path], output: Path, targets: list[str], calls: Sequence[str]) -> None:
    update = Update(specs := find_specs(paths), output)
    update.apply(default_jobs(), _Progress())
    if update.stale:
        click.echo(f"Built {_names(update.stale)} in {output}")
    else:
        click.echo(f"{output} is up to date" if update.is_current else f"Updated {output}")
    if targets:
        from ..precompiling import Package, sources_used_by

        files = Package(output, specs).compile(targets, sources_used_by(calls), default_jobs(), _Progress())
        update.set_kernels(targets, files)
        click.echo(f"Compiled {counted(len(files), 'kernel')} for {', '.join(targets)}")
    elif update.loses_kernels:
        click.echo("Removed the kernels of an earlier --compile, which were out of date")


def _check(paths: Sequence[Path], output: Path, targets: list[str]) -> None:
    update = Update(find_specs(paths), output)
    if not update.is_current or not {*targets} <= {*update.targets}:
        cause = f" in {_names(update.stale)}" if update.stale else ""
        raise BuildError(f"{output} is out of date{cause}; build it without --check")
    click.echo(f"{output} is up to date")


def _watch(specs: Sequence[Path], action: Callable[[], None]) -> None:
    """Each build is a child, which starts with SymPy imported but remembers no library spec."""
    from .. import build  # noqa: F401
    from ..workers import run_in_child

    def contents() -> object:
        try:
            return find_specs(specs), find_specs([LIBRARY])
        except BuildError as error:
            return str(error)

    click.echo("Watching for changes; Ctrl-C stops")
    built = last = None
    with suppress(KeyboardInterrupt):
        while True:
            # Two equal readings, so that a file is not built while an editor is still writing it.
            if (now := contents()) == last != built:
                built = now
                run_in_child(action)
            last = now
            time.sleep(_WATCH_SECONDS)


class _Progress:
    def __init__(self) -> None:
        self._last = time.monotonic()

    def __call__(self, done: int, total: int, name: str) -> None:
        if time.monotonic() - self._last >= _PROGRESS_SECONDS:
            self._last = time.monotonic()
            click.echo(f"[{done}/{total}] {name}", err=True)


def _names(modules: Iterable[ModulePath]) -> str:
    return ", ".join(map(".".join, modules))
