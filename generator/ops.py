"""The specs that ship with adjgen: `from adjgen.ops import dimenet`. Each is built on first use."""

from pathlib import Path
from types import ModuleType

from .loading import load
from .locations import LIBRARY
from .sources import SUFFIXES, is_module_name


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
