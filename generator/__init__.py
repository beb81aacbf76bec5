"""adjgen compiles a formula into fused kernels for its value and its first and second derivatives."""

import importlib
from typing import TYPE_CHECKING, Any

from .errors import BuildError, SpecError

if TYPE_CHECKING:
    from . import cugraph_ops, ops
    from .contraction import EinsumGradient, einsum, einsum_with_grad
    from .loading import load, loads
    from .runtime.tape import Gradients, Tape

__all__ = [
    "BuildError",
    "EinsumGradient",
    "Gradients",
    "SpecError",
    "Tape",
    "cugraph_ops",
    "einsum",
    "einsum_with_grad",
    "load",
    "loads",
    "ops",
]


def __getattr__(name: str) -> Any:
    """Imports on demand, so that the command line starts quickly."""
    if name in ("load", "loads"):
        return getattr(importlib.import_module(".loading", __name__), name)
    if name in ("EinsumGradient", "einsum", "einsum_with_grad"):
        # Kept, because this lookup would slow every small contraction.
        return globals().setdefault(name, getattr(importlib.import_module(".contraction", __name__), name))
    if name in ("Gradients", "Tape"):
        return getattr(importlib.import_module(".runtime.tape", __name__), name)
    if name in ("cugraph_ops", "ops"):
        return importlib.import_module(f".{name}", __name__)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
