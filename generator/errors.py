"""Errors that a user can mend, which are reported without a traceback."""

import difflib
from collections.abc import Iterable
from dataclasses import dataclass


@dataclass(frozen=True, repr=False)
class Location:
    """A place in a spec. Lines and columns count from 1."""

    file: str
    line: int
    column: int
    source_line: str = ""

    def __repr__(self) -> str:
        # A node's digest covers its details, and must not change when a spec is moved or indented.
        return "Location()"


class BuildError(Exception):
    """A build that cannot go on."""


class SpecError(BuildError):
    """A mistake in a spec."""

    def __init__(self, location: Location, message: str) -> None:
        message = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in message)
        super().__init__(location, message)
        self.location, self.message = location, message

    def __str__(self) -> str:
        where = self.location
        heading = f"{where.file}:{where.line}:{where.column}: {self.message}"
        if not where.source_line.strip():
            return heading
        start = max(where.column - 81, 0)
        shown = "".join(c if c.isprintable() else " " for c in where.source_line[start : start + 160])
        return f"{heading}\n    {shown}\n    {' ' * (where.column - 1 - start)}^"


class UnsupportedError(Exception):
    """A formula that is well formed but has no schedule. The build adds the formula's location."""


def suggestion(name: str, candidates: Iterable[str]) -> str:
    close = difflib.get_close_matches(name, list(candidates), n=1)
    return f"; did you mean `{close[0]}`?" if close else ""


def counted(count: int, singular: str, plural: str = "") -> str:
    return f"{count} {singular if count == 1 else plural or singular + 's'}"
