"""`adjgen init`."""

import os
import shlex
from pathlib import Path

import click

from ..errors import BuildError
from ..locations import TEMPLATES
from .reporting import reporting_errors

_FILES = ("specs/decay.yaml", "fit_decay.py")


@click.command()
@click.argument("folder", default=".", type=click.Path(file_okay=False, path_type=Path))
def init(folder: Path) -> None:
    """Write a small project to start from into FOLDER, by default the current one."""
    with reporting_errors():
        if taken := [folder / name for name in _FILES if os.path.lexists(folder / name)]:
            raise BuildError(f"{taken[0]} exists; move it away, or name another folder")
        try:
            for name in _FILES:
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                (folder / name).write_bytes((TEMPLATES / "project" / name).read_bytes())
        except OSError as error:
            raise BuildError(f"cannot write {error.filename}: {error.strerror}") from None
    enter = "" if folder == Path() else f"cd {shlex.quote(str(folder))} && "
    click.echo(f"Wrote {' and '.join(str(folder / name) for name in _FILES)}. Next:")
    click.echo(f"  {enter}adjgen build specs/ && python {_FILES[1]}")
