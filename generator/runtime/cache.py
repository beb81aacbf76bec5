"""The files that devices compile from, and the folder where they keep the results."""

import hashlib
import os
import sys
import tempfile
from collections.abc import Callable, Iterable
from functools import cache
from pathlib import Path

from .description import Pass

INCLUDE_DIRECTORY = Path(__file__).with_name("include")


@cache
def headers(target: str) -> dict[str, str]:
    """The text of every header that `target` ("cpu" or "cuda") may use, by its `#include` name."""
    return {
        path.relative_to(INCLUDE_DIRECTORY).as_posix(): path.read_text(encoding="utf-8")
        for folder in ("common", target)
        for path in sorted((INCLUDE_DIRECTORY / folder).rglob("*.h"))
    }


def read_source(description: Pass, suffix: str) -> str:
    """A pass's source file, provided that it is still the one that its module describes."""
    try:
        texts = {end: Path(description.source + end).read_text(encoding="utf-8") for end in (".cpp", ".cu")}
    except FileNotFoundError as error:
        raise RuntimeError(f"{error.filename} is gone: rebuild the package and reload it") from None
    if not hashlib.sha256("".join(texts.values()).encode()).hexdigest().startswith(description.digest):
        raise RuntimeError(
            f"{description.source}{suffix} has changed since its module was imported: "
            "reload the module, or rebuild the package if the file was edited"
        )
    return texts[suffix]


def cached_file(key: Iterable[str], suffix: str, build: Callable[[Path], None]) -> Path:
    """The file that `build(path)` writes, made at most once for a key.

    The key must hold everything that the result depends on: source, headers, flags, compiler, processor.
    """
    name = hashlib.sha256("\0".join(key).encode()).hexdigest()[:32] + suffix
    if (path := cache_directory() / name).exists():
        return path
    with _staging_directory() as staging:
        draft = Path(staging, name)
        build(draft)
        # A rename is atomic, so other processes see a whole file or none.
        return draft.replace(draft.parent.with_name(name))


def cache_directory() -> Path:
    if chosen := os.environ.get("ADJGEN_CACHE_DIR"):
        return Path(chosen).expanduser().absolute()
    usual = "~/Library/Caches" if sys.platform == "darwin" else "~/.cache"
    return Path(os.path.expanduser(os.environ.get("XDG_CACHE_HOME") or usual), "adjgen").absolute()


def _staging_directory() -> "tempfile.TemporaryDirectory[str]":
    """A private folder in the cache or, if that cannot be written, in a stand-in for it."""
    try:
        cache_directory().mkdir(parents=True, exist_ok=True)
        return tempfile.TemporaryDirectory(dir=cache_directory())
    except OSError:
        return tempfile.TemporaryDirectory(dir=_stand_in().name)


@cache
def _stand_in() -> "tempfile.TemporaryDirectory[str]":
    return tempfile.TemporaryDirectory(prefix="adjgen-")
