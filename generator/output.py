"""Writes a generated package without touching any file that adjgen did not write."""

import contextlib
import hashlib
import importlib.util
import json
import tempfile
from collections.abc import Mapping
from pathlib import Path

from .errors import BuildError

# Maps each generated file to the digests that it may have.
MANIFEST = ".adjgen-manifest.json"


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def write_package(folder: Path, files: Mapping[str, str]) -> None:
    try:
        _write(folder, {name: text.encode() for name, text in files.items()})
    except OSError as error:
        raise BuildError(f"cannot write {error.filename or folder}: {error.strerror}") from None


def _write(folder: Path, files: dict[str, bytes]) -> None:
    previous = _read_manifest(folder)
    digests = {name: _digest(content) for name, content in files.items()}
    on_disk = {}
    for name in sorted({*files, *previous}):
        with contextlib.suppress(FileNotFoundError):
            on_disk[name] = _digest((folder / name).read_bytes())
    for name, digest in on_disk.items():
        if digest != digests.get(name) and digest not in previous.get(name, []):
            cause = "was edited by hand" if name in previous else "was not written by adjgen"
            raise BuildError(f"{folder / name} {cause}; move it away, or build into another folder with -o")

    # Both versions are recorded first, so that an interrupted build is not taken for an edit.
    either = {
        name: sorted({on_disk.get(name), digests.get(name)} - {None}, key=str) for name in {*on_disk, *files}
    }
    changed = {name: content for name, content in files.items() if on_disk.get(name) != digests[name]}
    _replace(folder, {MANIFEST: json.dumps(either, sort_keys=True).encode(), **changed})
    for name in on_disk.keys() - files.keys():
        _remove(folder, folder / name)
    final = {name: [digest] for name, digest in digests.items()}
    _replace(folder, {MANIFEST: json.dumps(final, indent=1, sort_keys=True).encode()})


def _read_manifest(folder: Path) -> dict[str, list[str]]:
    path = folder / MANIFEST
    try:
        recorded = dict(json.loads(path.read_bytes())) if path.exists() else {}
        return {
            name: list(digests)
            for name, digests in recorded.items()
            if folder.resolve() in (folder / name).resolve().parents
        }
    except (ValueError, TypeError):
        raise BuildError(f"{path} is damaged; delete it and the generated files, then build again") from None


def _replace(folder: Path, files: Mapping[str, bytes]) -> None:
    """Writes them all aside first, so that a full disk or a name that is too long changes nothing."""
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".adjgen-", dir=folder) as drafts:
        for name, content in files.items():
            Path(drafts, name).parent.mkdir(parents=True, exist_ok=True)
            Path(drafts, name).write_bytes(content)
        for name in files:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            Path(drafts, name).replace(folder / name)
            _forget_bytecode(folder / name)


def _forget_bytecode(path: Path) -> None:
    """Python would keep using it after an edit of the same length within the same second."""
    if path.suffix == ".py":
        Path(importlib.util.cache_from_source(str(path))).unlink(missing_ok=True)


def _remove(folder: Path, path: Path) -> None:
    path.unlink()
    _forget_bytecode(path)
    for emptied in (path.parent / "__pycache__", *path.parents[: len(path.relative_to(folder).parts) - 1]):
        with contextlib.suppress(OSError):
            emptied.rmdir()
