"""Finds the kernels that `adjgen build --compile` put into the package."""

import json
import os
import re
from collections.abc import Callable, Sequence
from pathlib import Path

from .cache import digest_of, headers
from .plain_calls import MissingKernelError

FOLDER = Path(__file__).parent.with_name("_compiled")
# Set by `--calls` to a file, which gets a line for each source that a call needs.
LOG_VARIABLE = "ADJGEN_SOURCE_LOG"


def file_name(source: str, back_end: str) -> str:
    return digest_of([source, *headers(back_end).values()]) + {"cpu": ".so", "cuda": ".cubin"}[back_end]


def precompiled_or(
    compile_now: Callable[[], Path], name: str, source: str, back_end: str, targets: Sequence[str]
) -> Path:
    """The file for `source`. `targets` are the folders whose kernels run on this device, the best first."""

    def find(source: str) -> Path | None:
        paths = (FOLDER / target / file_name(source, back_end) for target in targets)
        return next(filter(Path.exists, paths), None)

    if log := os.environ.get(LOG_VARIABLE):
        with open(log, "ab", buffering=0) as file:
            file.write(f"{json.dumps(source)}\n".encode())
    if not FOLDER.is_dir():
        return compile_now()
    try:
        return find(source) or compile_now()
    except RuntimeError as error:
        # A kernel for one size is only quicker than that for any size.
        if general := find(re.sub(r"(?m)^(#define ADJGEN_SIZES) .*", r"\1 0", source)):
            return general
        if any((FOLDER / target).is_dir() for target in targets):
            lack = f"this call of {name}: add it to `--calls`"
        else:
            lack = f"this device: add `--target {targets[0].rpartition('/')[2]}`"
        raise MissingKernelError(f"{error}\n`adjgen build --compile` made no kernel for {lack}") from None
