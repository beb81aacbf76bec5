"""The specs that ship with adjgen: `from adjgen.ops import dimenet`. Each is built on first use."""

import importlib
import importlib.abc
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import ModuleType

from .loading import load
from .locations import LIBRARY
from .sources import SUFFIXES, is_module_name

# Makes this a package, so that `import adjgen.ops.dimenet` reaches the importer below.
__path__: list[str] = []


def _library() -> dict[str, Path]:
    paths = (path for path in sorted(LIBRARY.iterdir()) if path.is_dir() or path.suffix in SUFFIXES)
    return {path.stem: path for path in paths if is_module_name(path.stem)}


def __dir__() -> list[str]:
    return list(_library())


def __getattr__(name: str) -> ModuleType:
    library = _library()
    if name not in library:
        raise AttributeError(f"adjgen.ops has no `{name}`; it has {', '.join(library)}")
    module = globals()[name] = load(library[name])
    return module


class _Importer(importlib.abc.MetaPathFinder, importlib.abc.Loader):
    """Makes `adjgen.ops.NAME` a second name of the module that `load` returns."""

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        is_ours = name.startswith(f"{__name__}.") and name.split(".")[2] in _library()
        return ModuleSpec(name, self) if is_ours else None

    def exec_module(self, module: ModuleType) -> None:
        top, *inner = module.__name__.split(".")[2:]
        sys.modules[module.__name__] = importlib.import_module(".".join([__getattr__(top).__name__, *inner]))


sys.meta_path.insert(0, _Importer())
