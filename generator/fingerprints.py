"""Digests of what generated files depend on. They leave out where anything lies on this machine."""

import hashlib
from functools import cache

from .locations import COMPILER, LIBRARY, TEMPLATES
from .sources import find_specs


def digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


@cache
def compiler_digest() -> str:
    """Of adjgen's code rather than its version, which an edit in a checkout does not change."""
    code = [path for path in sorted(COMPILER.rglob("*.py")) if not {LIBRARY, TEMPLATES} & {*path.parents}]
    templates = sorted([*TEMPLATES.glob("*/*.h"), *TEMPLATES.glob("*/*.jinja")])
    return digest(b"\0".join(path.read_bytes() for path in code + templates))


@cache
def library_digest() -> str:
    return digest(repr([(module, spec.source) for module, spec in find_specs([LIBRARY]).items()]).encode())
