"""Writes a generated package without touching any file that adjgen did not write."""

import errno
import fcntl
import importlib.util
import json
import os
import shutil
import subprocess
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from .errors import BuildError
from .fingerprints import digest

# Maps each generated file to the digests that it may have.
MANIFEST = ".adjgen-manifest.json"
_DRAFTS = ".adjgen-drafts"


def encoded(texts: Mapping[str, str]) -> dict[str, bytes]:
    return {name: text.encode() for name, text in texts.items()}


def read_unchanged(folder: Path, digests: Mapping[str, str]) -> dict[str, bytes]:
    """The contents of the files if they all have these digests, and otherwise nothing."""
    with suppress(OSError):
        files = {name: (folder / name).read_bytes() for name in digests}
        if all(digest(content) == digests[name] for name, content in files.items()):
            return files
    return {}


def write_package(folder: Path, files: Mapping[str, bytes]) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with _only_writer(folder):
            _write(folder, files)
    except OSError as error:
        raise BuildError(f"cannot write {error.filename or folder}: {error.strerror}") from None


def write_bytecode(folder: Path, names: Iterable[str]) -> None:
    """As an installer does. Where Python may not write its own, every import would take six times as long."""
    sources = (name for name in names if name.endswith(".py"))
    if lacking := [name for name in sources if not os.path.exists(_bytecode(folder / name))]:
        # The bytes would depend on which strings this process has interned.
        command = [sys.executable, "-PS", "-m", "compileall", "--invalidation-mode=checked-hash", *lacking]
        subprocess.run(command, cwd=folder, capture_output=True)


def _write(folder: Path, files: Mapping[str, bytes]) -> None:
    previous = _read_manifest(folder)
    digests = {name: digest(content) for name, content in files.items()}
    on_disk = {}
    for name in sorted({*files, *previous}):
        with suppress(FileNotFoundError):
            on_disk[name] = digest((folder / name).read_bytes())
    for name, found in on_disk.items():
        if found != digests.get(name) and found not in previous.get(name, []):
            cause = "was edited by hand" if name in previous else "was not written by adjgen"
            raise BuildError(f"{folder / name} {cause}; move it away, or build into another folder with -o")

    final = {name: [each] for name, each in digests.items()}
    if on_disk == digests and previous == final:
        return
    # Both versions are recorded first, so that an interrupted build is not taken for an edit.
    either = {
        name: sorted({on_disk.get(name), digests.get(name)} - {None}, key=str) for name in {*on_disk, *files}
    }
    changed = sorted((name for name in files if on_disk.get(name) != digests[name]), key=_import_order)
    _replace(folder, {MANIFEST: _json(either), **{name: files[name] for name in changed}})
    for name in on_disk.keys() - files.keys():
        _remove(folder, folder / name)
    _replace(folder, {MANIFEST: _json(final)})


def _import_order(name: str) -> tuple[bool, bool, int]:
    """A file comes after those that it imports, for the sake of a program that starts meanwhile."""
    return not name.startswith(("_runtime/", "_kernels/")), name.endswith("__init__.py"), -name.count("/")


def _json(manifest: Mapping[str, object]) -> bytes:
    return json.dumps(manifest, indent=1, sort_keys=True).encode()


def _read_manifest(folder: Path) -> dict[str, list[str]]:
    path = folder / MANIFEST
    try:
        recorded = dict(json.loads(path.read_bytes())) if path.exists() else {}
        root = os.path.join(os.path.realpath(folder), "")
        return {
            name: list(digests)
            for name, digests in recorded.items()
            if os.path.realpath(os.path.join(root, name)).startswith(root)
        }
    except (ValueError, TypeError):
        raise BuildError(f"{path} is damaged; delete it and the generated files, then build again") from None


@contextmanager
def _only_writer(folder: Path) -> Iterator[None]:
    with ExitStack() as stack:
        with suppress(OSError):  # some network file systems have no locks
            stack.callback(os.close, descriptor := os.open(folder, os.O_RDONLY))
            fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield


def _replace(folder: Path, files: Mapping[str, bytes]) -> None:
    """Writes them all aside first, so that a full disk or a name that is too long changes nothing."""
    drafts = folder / _DRAFTS
    try:
        for name, content in files.items():
            (drafts / name).parent.mkdir(parents=True, exist_ok=True)
            (drafts / name).write_bytes(content)
        for parent in dict.fromkeys((folder / name).parent for name in files):
            parent.mkdir(parents=True, exist_ok=True)
            if not os.access(parent, os.W_OK):
                raise OSError(errno.EACCES, os.strerror(errno.EACCES), str(parent))
        for name in files:
            (drafts / name).replace(folder / name)
            _forget_bytecode(folder / name)
    finally:
        shutil.rmtree(drafts, ignore_errors=True)


def _bytecode(source: Path) -> Path:
    return Path(importlib.util.cache_from_source(str(source)))


def _forget_bytecode(path: Path) -> None:
    """Python would keep using it after an edit of the same length within the same second."""
    if path.suffix == ".py":
        _bytecode(path).unlink(missing_ok=True)


def _remove(folder: Path, path: Path) -> None:
    path.unlink()
    _forget_bytecode(path)
    for emptied in (path.parent / "__pycache__", *path.parents[: len(path.relative_to(folder).parts) - 1]):
        with suppress(OSError):
            emptied.rmdir()
