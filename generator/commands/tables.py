"""How the commands print figures."""

from collections.abc import Sequence

import click


def print_table(rows: Sequence[Sequence[str]], indent: str = "") -> None:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        click.echo(indent + "  ".join(map(str.ljust, row, widths)).rstrip())


def scaled(value: float, unit: str = "") -> str:
    """To three digits, with a metric prefix."""
    prefixes = {"T": 1e12, "G": 1e9, "M": 1e6, "k": 1e3, "": 1, "m": 1e-3, "µ": 1e-6, "n": 1e-9}
    prefix = next((prefix for prefix, size in prefixes.items() if value >= 0.9995 * size), "")
    return f"{value / prefixes[prefix]:.3g} {prefix}{unit}".rstrip()
