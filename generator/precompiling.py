"""Compiles a built package's kernels ahead of time, for `runtime/precompiled.py` to find."""

import importlib
import json
import os
import re
import subprocess
import sys
import tempfile
import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

from .errors import BuildError
from .jobs import Progress
from .loading import import_package
from .runtime.compiler import THREAD_COUNT_SOURCE, X86_LEVELS, architectures_here
from .runtime.cuda_grid import REGIONS_SOURCE
from .runtime.plan import Planner
from .runtime.precompiled import FOLDER, LOG_VARIABLE
from .sources import ModulePath
from .variants import plain_variants, preambles, variant_of

# What a back end compiles besides the passes.
_SUPPORT = {"cpu": THREAD_COUNT_SOURCE, "cuda": REGIONS_SOURCE}
_SUFFIXES = {"cpu": ".cpp", "cuda": ".cu"}


def resolve_target(name: str) -> str:
    """The folder for a `--target`. That for `cpu` leaves out AVX-512, which many processors lack."""
    here = architectures_here()
    if name == "cpu":
        name = next(each for each in here if each != "x86-64-v4")
    names = X86_LEVELS if here[0] in X86_LEVELS else here
    if name in names:
        return f"{sys.platform}/{name}"
    if re.fullmatch(r"sm_[0-9]{2,3}", name):
        return name
    raise BuildError(f"`{name}` is no target; use cpu, {', '.join(names)} or a GPU's, such as sm_90")


def sources_used_by(commands: Iterable[str]) -> set[str]:
    with tempfile.NamedTemporaryFile() as log:
        for command in commands:
            if subprocess.run(command, shell=True, env=os.environ | {LOG_VARIABLE: log.name}).returncode:
                raise BuildError(f"`{command}` failed, so no kernels were compiled")
        return set(map(json.loads, log))


class Package:
    """A generated package. It compiles with its own copy of the runtime, which has the headers."""

    def __init__(self, folder: Path, modules: Iterable[ModulePath]) -> None:
        self._name = f"adjgen_{uuid.uuid4().hex}"
        import_package(self._name, folder.absolute())
        launcher = self._module("_runtime").Launcher
        ops = (op for path in modules for op in vars(self._module(".".join(path))).values())
        self._planners: list[Planner] = [
            each.planner for op in ops for each in vars(type(op)).values() if isinstance(each, launcher)
        ]

    def compile(
        self, targets: Iterable[str], used: set[str], jobs: int, progress: Progress
    ) -> dict[str, bytes]:
        """The files to add. `used` has the sources of calls that must work besides the plain ones."""
        files = {}
        pool = ThreadPoolExecutor(jobs)
        try:
            tasks = [task for target in targets for task in self._tasks(target, used)]
            futures = [pool.submit(task) for _, _, task in tasks]
            for (file, name, _), future in zip(tasks, futures, strict=True):
                files[file] = future.result().read_bytes()
                progress(len(files), len(tasks), name)
        except RuntimeError as error:
            raise BuildError(str(error)) from None
        finally:
            pool.shutdown(cancel_futures=True)
        return files

    def _tasks(self, target: str, used: set[str]) -> Iterator[tuple[str, str, Callable[[], Path]]]:
        """The path in the package, the pass's name and the means to compile each kernel."""
        if target.startswith("sm_"):
            back_end, compile_source = (
                "cuda",
                partial(self._module("_runtime.nvrtc").cached_cubin, architecture=target),
            )
        else:
            back_end, compile_source = (
                "cpu",
                self._module("_runtime.compiler").Toolchain(Path(target).name).compile,
            )
        sources = {_SUPPORT[back_end]: "the runtime"}
        for planner in self._planners:
            sources |= dict.fromkeys(self._sources(planner, back_end, used), planner.name)
        for source, name in sources.items():
            file = self._module("_runtime.precompiled").file_name(source, back_end)
            yield f"{FOLDER.name}/{target}/{file}", name, partial(compile_source, name, source)

    def _sources(self, planner: Planner, back_end: str, used: set[str]) -> Sequence[str]:
        read = partial(self._module("_runtime.cache").read_source, planner.description)
        texts = {name: read(suffix) for name, suffix in _SUFFIXES.items()}
        called = [variant_of(source) for source in used if source.endswith(tuple(texts.values()))]
        variants = sorted({*plain_variants(planner), *called})
        return [preamble + texts[back_end] for preamble in preambles(planner, variants, back_end)]

    def _module(self, name: str) -> Any:
        return importlib.import_module(f"{self._name}.{name}")
