"""`adjgen build`."""

from pathlib import Path

import click

from ..errors import BuildError
from ..output import write_package
from ..sources import find_specs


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
def build(specs: tuple[Path, ...], output: Path) -> None:
    """Build the package of SPECS, which are YAML files or folders of them."""
    from ..build import generate  # imports SymPy, which `--help` does not need

    try:
        found = find_specs(specs)
        write_package(output, generate(found))
    except BuildError as error:
        click.echo(error, err=True)
        raise SystemExit(1) from None
    click.echo(f"Built {', '.join('.'.join(module) for module in found)} in {output}")
