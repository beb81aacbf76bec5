"""`adjgen build`."""

import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

import click

from ..errors import BuildError
from ..jobs import default_jobs
from ..locations import LIBRARY
from ..sources import ModulePath, find_specs
from ..updating import SHARED, Update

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
def build(specs: tuple[Path, ...], output: Path, check: bool, watch: bool) -> None:
    """Build the package of SPECS, which are YAML files or folders of them."""
    if check and watch:
        raise click.UsageError("--check and --watch do not go together")
    action = partial(_reporting_errors, partial(_check if check else _build, specs, output))
    if watch:
        _watch(specs, action)
    else:
        action()


def _reporting_errors(action: Callable[[], None]) -> None:
    try:
        action()
    except BuildError as error:
        click.echo(error, err=True)
        raise SystemExit(1) from None


def _build(specs: Sequence[Path], output: Path) -> None:
    update = Update(find_specs(specs), output)
    update.apply(default_jobs(), _Progress())
    if names := _module_names(update.stale):
        click.echo(f"Built {names} in {output}")
    else:
        click.echo(f"Updated {output}" if update.stale else f"{output} is up to date")


def _check(specs: Sequence[Path], output: Path) -> None:
    if stale := Update(find_specs(specs), output).stale:
        cause = _module_names(stale) or "its list of modules or its runtime"
        raise BuildError(f"{output} is out of date ({cause}); build it without --check")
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


def _module_names(parts: Iterable[ModulePath]) -> str:
    return ", ".join(".".join(path) for path in parts if path != SHARED)
