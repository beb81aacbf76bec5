"""The `adjgen` command."""

import click

from .bench import bench
from .build import build
from .init import init
from .show import show
from .verify import verify


@click.group()
def main() -> None:
    """Compile formulas into fused forward, backward and double-backward kernels."""


main.add_command(build)
main.add_command(init)
main.add_command(show)
main.add_command(bench)
main.add_command(verify)
