"""Brings a package up to date with its specs, and redoes only the modules that need it.

The package keeps a record of what each module was made from and into. A module is current if both still
hold, so it does not matter how the last build ended.
"""

import json
import signal
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from .fingerprints import compiler_digest, digest
from .locations import LIBRARY
from .output import read_unchanged, write_bytecode, write_package
from .sources import ModulePath, Spec, find_specs

if TYPE_CHECKING:
    from .build import Progress

RECORD = ".adjgen-sources.json"
# The part of a package that is no spec's module: the runtime, and each folder's `__init__.py`.
SHARED: ModulePath = ("__init__",)


class Part(NamedTuple):
    """A module's entry in the record. `callees` and `files` map names to digests."""

    key: str
    callees: dict[str, str]
    ops: list[str]
    files: dict[str, str]


class Update:
    """`stale` lists the parts of the package in `folder` that a build would redo."""

    def __init__(self, specs: Mapping[ModulePath, Spec], folder: Path) -> None:
        self._specs, self._folder = specs, folder
        self._keys = {path: _key(spec.source) for path, spec in specs.items()}
        self._keys[SHARED] = _key(list(self._keys.items()))
        self._library = {
            Path(spec.file).relative_to(LIBRARY).as_posix(): _key(spec.source)
            for spec in find_specs([LIBRARY]).values()
        }
        self._parts: dict[ModulePath, Part] = {}
        self._files: dict[str, bytes] = {}
        for path, part in _read_record(folder).items():
            has_same_sources = (
                part.key == self._keys.get(path) and part.callees.items() <= self._library.items()
            )
            if has_same_sources and (files := read_unchanged(folder, part.files)):
                self._parts[path] = part
                self._files |= files
        self.stale = [path for path in self._keys if path not in self._parts]

    def apply(self, jobs: int, progress: "Progress") -> None:
        if self.stale:
            self._redo(jobs, progress)
        record = {".".join(path): part._asdict() for path, part in self._parts.items()}
        self._files[RECORD] = json.dumps(record, indent=1, sort_keys=True).encode()
        with _uninterrupted():
            write_package(self._folder, self._files)
        write_bytecode(self._folder, self._files)

    def _redo(self, jobs: int, progress: "Progress") -> None:
        from . import build  # imports SymPy, which a current package does not need

        modules = build.read_modules({path: self._specs[path] for path in self.stale if path != SHARED})
        ops = {path: part.ops for path, part in self._parts.items()}
        ops |= {path: list(build.op_locations(module)) for path, module in modules.items()}
        self._add(SHARED, build.shared_files(self._specs, ops), {}, [])
        for path, files in build.compile_modules(modules, jobs, progress).items():
            self._add(path, files, self._library, ops[path])

    def _add(
        self, path: ModulePath, texts: Mapping[str, str], callees: dict[str, str], ops: list[str]
    ) -> None:
        files = {name: text.encode() for name, text in texts.items()}
        self._parts[path] = Part(
            self._keys[path], callees, ops, {name: digest(files[name]) for name in files}
        )
        self._files |= files


def _key(source: object) -> str:
    return digest(repr([compiler_digest(), source]).encode())


def _read_record(folder: Path) -> dict[ModulePath, Part]:
    with suppress(OSError, ValueError, TypeError, AttributeError):
        entries = json.loads((folder / RECORD).read_bytes()).items()
        parts = {tuple(name.split(".")): Part(**entry) for name, entry in entries}
        return {
            path: part._replace(callees=dict(part.callees), files=dict(part.files))
            for path, part in parts.items()
        }
    return {}


@contextmanager
def _uninterrupted() -> Iterator[None]:
    """Defers Ctrl-C and the like to the end."""
    received: list[int] = []
    handlers = {}
    with suppress(ValueError):  # outside the main thread
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            handlers[number] = signal.signal(number, lambda number, _: received.append(number))
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
        if received:
            signal.raise_signal(received[0])
