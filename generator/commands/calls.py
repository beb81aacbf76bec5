"""The arguments with which `adjgen show` and `adjgen bench` name an op and a call of it."""

from collections.abc import Callable
from pathlib import Path

import click


def call_arguments(command: Callable[..., None]) -> Callable[..., None]:
    dtypes = click.Choice(["float16", "float32", "float64"])
    for decorator in (
        click.option(
            "--dtype", type=dtypes, default="float32", show_default=True, help="Of the float arrays."
        ),
        click.argument("settings", nargs=-1, metavar="[NAME=VALUE]..."),
        click.argument("name", metavar="OP"),
        click.argument("specs", type=click.Path(exists=True, path_type=Path)),
    ):
        command = decorator(command)
    return command
