"""The `adjgen` command."""

import click

from .build import build
from .init import init


@click.group()
def main() -> None:
    """Compile formulas into fused forward, backward and double-backward kernels."""


main.add_command(build)
main.add_command(init)
