"""Errors that a user can mend, which are reported without a traceback."""

import difflib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

MOST_MISTAKES = 50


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
    """A mistake in a spec. `mistakes` lists it with the others that were found, in order of place."""

    def __init__(self, location: Location, message: str, later: Sequence["SpecError"] = ()) -> None:
        message = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in message)
        super().__init__(location, message)
        self.location, self.message, self._later = location, message, later

    @property
    def mistakes(self) -> list["SpecError"]:
        return [SpecError(self.location, self.message), *self._later]

    def __str__(self) -> str:
        count = 1 + len(self._later)
        total = f"{count} mistakes" + "; the rest was not read" * (count >= MOST_MISTAKES)
        return "\n".join([*(each._report() for each in self.mistakes), *[total] * (count > 1)])

    def _report(self) -> str:
        where = self.location
        heading = f"{where.file}:{where.line}:{where.column}: {self.message}"
        if not where.source_line.strip():
            return heading
        start = max(where.column - 81, 0)
        shown = "".join(c if c.isprintable() else " " for c in where.source_line[start : start + 160])
        return f"{heading}\n    {shown}\n    {' ' * (where.column - 1 - start)}^"


class LimitError(SpecError):
    """A spec that is too large. Reading stops, since the rest may take as long again."""


class FollowOnError(Exception):
    """Gives up on a part of a spec because of a mistake that has been noted."""


class _TooManyError(Exception):
    pass


class Mistakes:
    """Notes mistakes while reading goes on. As a context, it raises them together at its end."""

    def __init__(self) -> None:
        self._found: dict[tuple[str, int, int, str], SpecError] = {}

    def note(self, error: SpecError) -> None:
        self._keep(error)
        if len(self._found) >= MOST_MISTAKES:
            raise _TooManyError

    def _keep(self, error: SpecError) -> None:
        for each in error.mistakes:
            where = each.location
            self._found.setdefault((where.file, where.line, where.column, each.message), each)

    @contextmanager
    def apart(self, on_failure: Callable[[], object] = lambda: None) -> Iterator[None]:
        """For a part of a spec whose mistake does not keep the next from being read."""
        try:
            yield
        except LimitError:
            raise
        except SpecError as error:
            self.note(error)
            on_failure()
        except FollowOnError:
            on_failure()

    def __enter__(self) -> "Mistakes":
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if isinstance(error, SpecError):
            self._keep(error)
        if self._found and isinstance(error, SpecError | FollowOnError | _TooManyError | None):
            first, *later = (self._found[key] for key in sorted(self._found))
            raise SpecError(first.location, first.message, later) from None


class UnsupportedError(Exception):
    """A formula that is well formed but has no schedule. The build adds the formula's location."""


def closest(name: str, candidates: Iterable[str]) -> str | None:
    """Prefers one that differs only in the order of its letters."""
    candidates, letters = sorted(candidates), sorted(name)
    shuffled = [each for each in candidates if sorted(each) == letters]
    # The comparison takes quadratic time, and nobody mistypes a name this long.
    similar = (difflib.get_close_matches(name[:100], pool, n=1) for pool in (shuffled, candidates))
    return next((close[0] for close in similar if close), None)


def suggestion(name: str, candidates: Iterable[str]) -> str:
    close = closest(name, candidates)
    return f"; did you mean `{close}`?" if close else ""


def counted(count: int, singular: str, plural: str = "") -> str:
    return f"{count} {singular if count == 1 else plural or singular + 's'}"
