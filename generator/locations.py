"""Where adjgen's own files are, in a checkout and in an installed wheel alike."""

from pathlib import Path

COMPILER = Path(__file__).parent
RUNTIME = COMPILER / "runtime"
# A wheel moves these two folders inside the package.
_BESIDE = COMPILER if (COMPILER / "templates").is_dir() else COMPILER.parent
TEMPLATES = _BESIDE / "templates"
LIBRARY = _BESIDE / "specs"
