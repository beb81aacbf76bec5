"""Brings a package up to date with its specs, and redoes only the modules that need it.

The package keeps a record of what each module was made from and into. A module is current if both still
hold, so it does not matter how the last build ended.
"""

import json
import signal
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from .fingerprints import compiler_digest, digest
from .jobs import Progress
from .locations import LIBRARY
from .output import encoded, read_unchanged, write_bytecode, write_package
from .sources import ModulePath, Spec, find_specs

RECORD = ".adjgen-sources.json"
# The parts of a package that are no spec's module: the runtime with each folder's `__init__.py`, and the
# kernels that were compiled ahead of time.
_SHARED: ModulePath = ("__init__",)
_COMPILED: ModulePath = ("_compiled",)


class Part(NamedTuple):
    """An entry of the record. `callees` and `files` map names to digests. `names` are ops, or targets."""

    key: str
    callees: dict[str, str]
    names: list[str]
    files: dict[str, str]


class Update:
    """`stale` lists the modules of the package in `folder` that a build would redo."""

    def __init__(self, specs: Mapping[ModulePath, Spec], folder: Path) -> None:
        self._specs, self._folder = specs, folder
        self._keys = {path: _key(spec.source) for path, spec in specs.items()}
        self._keys |= dict.fromkeys([_SHARED, _COMPILED], _key(list(self._keys.items())))
        self._library = {
            _callee(Path(spec.file)): _key(spec.source) for spec in find_specs([LIBRARY]).values()
        }
        self._parts: dict[ModulePath, Part] = {}
        self._files: dict[ModulePath, dict[str, bytes]] = {}
        record = _read_record(folder)
        for path, part in record.items():
            has_same_sources = (
                part.key == self._keys.get(path) and part.callees.items() <= self._library.items()
            )
            if has_same_sources and (files := read_unchanged(folder, part.files)):
                self._parts[path], self._files[path] = part, files
        self.stale = [path for path in specs if path not in self._parts]
        if self.stale:
            self._parts.pop(_COMPILED, None)
        self.loses_kernels = _COMPILED in record and _COMPILED not in self._parts
        self.is_current = _SHARED in self._parts and not self.stale and not self.loses_kernels

    @property
    def targets(self) -> list[str]:
        """Those that the package has current kernels for."""
        return self._parts[_COMPILED].names if _COMPILED in self._parts else []

    def apply(self, jobs: int, progress: Progress) -> None:
        if not self.is_current:
            from . import build  # imports SymPy, which a current package does not need

            modules = build.read_modules({path: self._specs[path] for path in self.stale})
            ops = {path: part.names for path, part in self._parts.items()}
            ops |= {path: list(build.op_locations(module)) for path, module in modules.items()}
            self._add(_SHARED, encoded(build.shared_files(self._specs, ops)), [])
            for path, files in build.compile_modules(modules, jobs, progress).items():
                self._add(path, encoded(files), ops[path], modules[path].library_files)
        self._write()

    def set_kernels(self, targets: list[str], files: dict[str, bytes]) -> None:
        self._add(_COMPILED, files, targets)
        self._write()

    def _add(
        self, path: ModulePath, files: dict[str, bytes], names: list[str], callees: Iterable[Path] = ()
    ) -> None:
        called = {name: self._library[name] for name in map(_callee, callees)}
        self._parts[path] = Part(
            self._keys[path], called, names, {name: digest(files[name]) for name in files}
        )
        self._files[path] = files

    def _write(self) -> None:
        record = {".".join(path): part._asdict() for path, part in self._parts.items()}
        files = {name: content for path in self._parts for name, content in self._files[path].items()}
        files[RECORD] = json.dumps(record, indent=1, sort_keys=True).encode()
        with _uninterrupted():
            write_package(self._folder, files)
        write_bytecode(self._folder, files)


def _callee(file: Path) -> str:
    return file.relative_to(LIBRARY).as_posix()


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
