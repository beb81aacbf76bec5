"""Builds specs into the cache and imports them, for use without a build step."""

import importlib
import importlib.util
import os
import sys
import threading
from pathlib import Path
from types import ModuleType

from .fingerprints import compiler_digest, digest, library_digest
from .jobs import generate_without_forking
from .output import encoded, write_package
from .runtime.cache import cached_file
from .sources import ModulePath, Spec, find_specs, is_module_name

_lock = threading.RLock()


def load(path: str | os.PathLike[str]) -> ModuleType:
    """The module of a spec file, or the package of a folder of specs."""
    path = Path(path)
    name = path.stem if is_module_name(path.stem) else "spec"
    if path.is_dir():
        return _import({(name, *module): spec for module, spec in find_specs([path]).items()}, name)
    return _import({(name,): Spec.read(path)}, name)


def loads(text: str) -> ModuleType:
    """The module of a spec given as text."""
    return _import({("spec",): Spec(text, "<string>")}, "spec")


def import_package(name: str, folder: Path) -> None:
    found = importlib.util.spec_from_file_location(name, folder / "__init__.py")
    assert found and found.loader
    module = importlib.util.module_from_spec(found)
    found.loader.exec_module(module)
    sys.modules[name] = module


def _import(specs: dict[ModulePath, Spec], name: str) -> ModuleType:
    def build(folder: Path) -> None:
        write_package(folder, encoded(generate_without_forking(specs)))

    # Any formula may call a library op.
    key = repr([compiler_digest(), library_digest(), *((path, spec.source) for path, spec in specs.items())])
    package = f"adjgen_{digest(key.encode())[:24]}"
    with _lock:
        if package not in sys.modules:
            import_package(package, cached_file([key], ".package", build))
        return importlib.import_module(f"{package}.{name}")
