"""The `adjgen` command."""

import click

from .build import build


@click.group()
def main() -> None:
    """Compile formulas into fused forward, backward and double-backward kernels."""


main.add_command(build)
