"""Builds specs into the cache and imports them, for use without a build step."""

import hashlib
import importlib
import importlib.util
import os
import sys
import threading
from functools import cache
from pathlib import Path
from types import ModuleType

from .locations import COMPILER, LIBRARY, TEMPLATES
from .output import write_package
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


@cache
def _compiler_digest() -> str:
    files = sorted({*COMPILER.rglob("*.py"), *TEMPLATES.glob("*/*.h"), *TEMPLATES.glob("*/*.jinja")})
    # Any formula may call a library op.
    library = [(module, spec.source) for module, spec in find_specs([LIBRARY]).items()]
    return hashlib.sha256(repr([library, *(file.read_bytes() for file in files)]).encode()).hexdigest()


def _import(specs: dict[ModulePath, Spec], name: str) -> ModuleType:
    content = repr([_compiler_digest(), *((module, spec.source) for module, spec in specs.items())])
    package = f"adjgen_{hashlib.sha256(content.encode()).hexdigest()[:24]}"
    with _lock:
        if package not in sys.modules:
            folder = _cached_package(content, specs)
            found = importlib.util.spec_from_file_location(package, folder / "__init__.py")
            assert found and found.loader
            module = importlib.util.module_from_spec(found)
            found.loader.exec_module(module)
            sys.modules[package] = module
        return importlib.import_module(f"{package}.{name}")


def _cached_package(key: str, specs: dict[ModulePath, Spec]) -> Path:
    def build(folder: Path) -> None:
        from .build import generate  # imports SymPy, which a cached package does not need

        write_package(folder, generate(specs))

    try:
        return cached_file([key], ".package", build)
    except OSError:
        # A folder, unlike a file, cannot replace the one that a quicker process has published.
        return cached_file([key], ".package", build)
