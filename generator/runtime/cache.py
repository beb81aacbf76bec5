"""The files that devices compile from, and the folder where they keep the results."""

import atexit
import fcntl
import hashlib
import os
import shutil
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path

from .description import Pass

INCLUDE_DIRECTORY = Path(__file__).with_name("include")
_LONGEST_WAIT, _PAUSE = 60, 0.02  # seconds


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


def digest_of(key: Iterable[str]) -> str:
    return hashlib.sha256("\0".join(key).encode()).hexdigest()[:32]


def cached_file(key: Iterable[str], suffix: str, build: Callable[[Path], None]) -> Path:
    """The file or folder that `build(path)` writes, made once for a key, and again if it is damaged.

    The key must hold everything that the result depends on: source, headers, flags, compiler, processor.
    """
    name = digest_of(key) + suffix
    if _is_whole(entry := cache_directory() / name):
        return entry
    entry = _writable_directory() / name
    with _turn_to_build(entry):
        if not _is_whole(entry):
            with tempfile.TemporaryDirectory(dir=entry.parent) as staging:
                build(draft := Path(staging, name))
                _publish(draft, entry)
    return entry


def cache_directory() -> Path:
    if chosen := os.environ.get("ADJGEN_CACHE_DIR"):
        return Path(chosen).expanduser().absolute()
    usual = "~/Library/Caches" if sys.platform == "darwin" else "~/.cache"
    return Path(os.path.expanduser(os.environ.get("XDG_CACHE_HOME") or usual), "adjgen").absolute()


def _seal(entry: Path) -> Path:
    """The file with an entry's checksum. Loading a truncated library would crash the process."""
    return entry.with_name(f"{entry.name}.sha256")


def _checksum(entry: Path) -> bytes:
    digest = hashlib.sha256()
    for path in [entry, *sorted(entry.rglob("*"))]:
        if path.is_file() and path.parent.name != "__pycache__":
            digest.update(path.read_bytes())
    return digest.hexdigest().encode()


def _is_whole(entry: Path) -> bool:
    try:
        return _seal(entry).read_bytes() == _checksum(entry)
    except OSError:
        return False


def _publish(draft: Path, entry: Path) -> None:
    """A rename is atomic, so other processes see a whole entry or none."""
    checksum = _checksum(draft)
    try:
        draft.replace(entry)
    except OSError:
        # A folder is in the way: a damaged one, or the same from a quicker process, which may be using it.
        if _checksum(entry) != checksum:
            entry.replace(draft.with_suffix(".damaged"))
            draft.replace(entry)
    (seal := _seal(draft)).write_bytes(checksum)
    seal.replace(_seal(entry))


@contextmanager
def _turn_to_build(entry: Path) -> Iterator[None]:
    """Waits for whoever is building the entry. This only saves work, so it does not insist on the lock."""
    path = entry.with_name(f"{entry.name}.lock")
    with ExitStack() as stack:
        with suppress(OSError):
            lock = stack.enter_context(path.open("a"))
            for _ in range(int(_LONGEST_WAIT / _PAUSE)):
                with suppress(BlockingIOError):
                    fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    # Closing is not enough, as a child forked meanwhile shares the lock.
                    stack.callback(fcntl.flock, lock, fcntl.LOCK_UN)
                    stack.callback(path.unlink, missing_ok=True)
                    break
                time.sleep(_PAUSE)
        yield


def _writable_directory() -> Path:
    """The cache or, if that cannot be written, a stand-in for it."""
    try:
        cache_directory().mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=cache_directory()).close()
    except OSError:
        return _stand_in()
    return cache_directory()


@cache
def _stand_in() -> Path:
    folder, owner = tempfile.mkdtemp(prefix="adjgen-"), os.getpid()

    @atexit.register
    def remove() -> None:
        if os.getpid() == owner:  # and not a forked child
            shutil.rmtree(folder, ignore_errors=True)

    return Path(folder)
