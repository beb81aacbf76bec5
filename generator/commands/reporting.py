"""How a command ends on an error that its user can mend."""

from collections.abc import Iterator
from contextlib import contextmanager

import click

from ..errors import BuildError


@contextmanager
def reporting_errors() -> Iterator[None]:
    try:
        yield
    except BuildError as error:
        click.echo(error, err=True)
        raise SystemExit(1) from None
