"""Finds the spec files of a build, and the module that each becomes."""

import keyword
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from .errors import BuildError

ModulePath = tuple[str, ...]
SUFFIXES = (".yaml", ".yml")


@dataclass(frozen=True)
class Spec:
    """`file` is its name in error messages."""

    source: bytes | str
    file: str

    @staticmethod
    def read(path: Path) -> "Spec":
        try:
            return Spec(path.read_bytes(), str(path))
        except OSError as error:
            raise BuildError(f"{path}: {error.strerror}") from None


def is_module_name(name: str) -> bool:
    return name.isidentifier() and not keyword.iskeyword(name) and not name.startswith("_")


def find_specs(paths: Sequence[Path]) -> dict[ModulePath, Spec]:
    """Each path is a spec, or a folder whose subfolders become subpackages."""
    files: dict[ModulePath, Path] = {}
    for root in paths:
        for file in _specs_under(root) if root.is_dir() else [root]:
            relative = file.relative_to(root if root.is_dir() else root.parent)
            module = tuple(unicodedata.normalize("NFKC", part) for part in relative.with_suffix("").parts)
            for part in module:
                if not is_module_name(part):
                    raise BuildError(
                        f"{file}: `{part}` cannot name a Python module; start it with a letter, use only"
                        " letters, digits and underscores, and avoid Python's keywords"
                    )
            for other, other_file in files.items():
                if other[: len(module)] == module[: len(other)] and other_file != file:
                    name = ".".join(module[: len(other)])
                    raise BuildError(
                        f"{other_file} and {file} both need the module name `{name}`; rename one"
                    )
            files[module] = file
    if not files:
        raise BuildError(f"no .yaml or .yml file in {', '.join(map(str, paths))}")
    return {module: Spec.read(file) for module, file in files.items()}


def _specs_under(folder: Path) -> list[Path]:
    files = (
        path for path in sorted(folder.rglob("*")) if path.suffix.lower() in SUFFIXES and not path.is_dir()
    )
    return [
        path for path in files if not any(part.startswith(".") for part in path.relative_to(folder).parts)
    ]
