"""Compiles C++ for this processor into shared libraries, through the cache."""

import ctypes
import os
import platform
import shlex
import shutil
import subprocess
from contextlib import suppress
from itertools import chain, takewhile
from pathlib import Path

from .cache import INCLUDE_DIRECTORY, cached_file, headers

_FLAGS = (
    *("-std=c++17", "-O2", "-shared", "-fPIC"),
    *("-ffp-contract=off", "-fno-math-errno", "-fno-trapping-math", "-fwrapv"),
    # GCC's search for stores that a load may follow takes time in the square of a kernel's length.
    *("--param=sccvn-max-alias-queries-per-access=100", "--param=dse-max-alias-queries-per-store=30"),
)
_THREAD_COUNT_SOURCE = """
#ifdef _OPENMP
#include <omp.h>
extern "C" int thread_count() { return omp_get_max_threads(); }
#else
extern "C" int thread_count() { return 1; }
#endif
"""


class CompileError(RuntimeError):
    """There is no C++ compiler, or it failed."""


class Compiler:
    """`thread_count()` is how many threads OpenMP would use now, or 1 for a compiler without it."""

    def __init__(self) -> None:
        # Flags in $CXX come last, so that they win: CXX="g++ -march=haswell" builds for AVX2.
        self._command, chosen_flags = _find_command()
        self._identity = [_run([*self._command, "--version"]).stdout, _processor_features()]
        self._flags = [*_FLAGS, "-march=native", "-fopenmp", *chosen_flags]
        try:
            probe = self.load(_THREAD_COUNT_SOURCE, "a test program")
        except (CompileError, OSError):
            self._flags.remove("-fopenmp")
            probe = self.load(_THREAD_COUNT_SOURCE, "a test program")
        self.thread_count = probe.thread_count

    def load(self, source: str, name: str) -> ctypes.CDLL:
        def build(path: Path) -> None:
            command = [
                *self._command,
                *self._flags,
                "-I",
                str(INCLUDE_DIRECTORY),
                "-o",
                str(path),
                "-x",
                "c++",
                "-",
            ]
            if (process := _run(command, source)).returncode:
                raise CompileError(
                    f"`{shlex.join(self._command)}` failed to compile {name}. Set CXX to a C++17 compiler "
                    f"such as g++ or clang++ if it is not one. It said:\n{process.stderr[:4000]}"
                )

        key = [source, *self._command, *self._flags, *self._identity, *chain(*headers("cpu").items())]
        return ctypes.CDLL(str(cached_file(key, ".so", build)))


def _find_command() -> tuple[list[str], list[str]]:
    """The words of the compiler's command before its first flag, and the rest."""
    chosen = os.environ.get("CXX", "").strip()
    words = [chosen] if chosen and shutil.which(chosen) else shlex.split(chosen) or ["c++"]
    if not shutil.which(words[0]):
        cause = f"CXX names `{words[0]}`, which was not found" if chosen else "`c++` was not found"
        raise CompileError(
            f"CPU kernels need a C++17 compiler, but {cause}. Install one (`apt install g++`, or "
            "`xcode-select --install` on macOS) or set CXX to its path"
        )
    command = list(takewhile(lambda word: not word.startswith("-"), words))
    return command, words[len(command) :]


def _processor_features() -> str:
    """What `-march=native` depends on, since several machines may share one cache."""
    with suppress(OSError), open("/proc/cpuinfo", encoding="utf-8") as lines:
        first_processor = takewhile(str.strip, lines)
        return "".join(
            line for line in first_processor if line.startswith(("model", "flags", "Features", "CPU"))
        )
    return f"{platform.machine()} {platform.node()}"


def _run(command: list[str], text: str = "") -> subprocess.CompletedProcess[str]:
    return subprocess.run(command, input=text, capture_output=True, encoding="utf-8", errors="replace")
