"""Compiles C++ into shared libraries, through the cache."""

import ctypes
import os
import platform
import shlex
import shutil
import subprocess
import sys
from contextlib import suppress
from functools import cached_property
from itertools import chain, takewhile
from pathlib import Path

from .cache import INCLUDE_DIRECTORY, cached_file, headers
from .precompiled import precompiled_or

_FLAGS = (
    *("-std=c++17", "-O2", "-shared", "-fPIC"),
    *("-ffp-contract=off", "-fno-math-errno", "-fno-trapping-math", "-fwrapv"),
    # GCC's search for stores that a load may follow takes time in the square of a kernel's length.
    *("--param=sccvn-max-alias-queries-per-access=100", "--param=dse-max-alias-queries-per-store=30"),
)
# With the features that tell them apart.
X86_LEVELS = {
    "x86-64-v4": "avx512f avx512bw avx512cd avx512dq avx512vl",
    "x86-64-v3": "avx2 bmi1 bmi2 f16c fma movbe",
    "x86-64": "",
}
THREAD_COUNT_SOURCE = """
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
        self._targets = [f"{sys.platform}/{architecture}" for architecture in architectures_here()]
        self.thread_count = self.load(THREAD_COUNT_SOURCE, "a test program").thread_count

    @cached_property
    def _toolchain(self) -> "Toolchain":
        return Toolchain()

    def load(self, source: str, name: str) -> ctypes.CDLL:
        path = precompiled_or(
            lambda: self._toolchain.compile(name, source), name, source, "cpu", self._targets
        )
        try:
            return ctypes.CDLL(str(path))
        except OSError as error:
            raise CompileError(
                f"cannot load {name} ({error}). A package that was compiled elsewhere needs that "
                "compiler's OpenMP library here, such as Debian's libgomp1"
            ) from None


class Toolchain:
    """The C++ compiler, set up for this very processor or else for all of an architecture."""

    def __init__(self, architecture: str | None = None) -> None:
        # Flags in $CXX come after ours, so that they win: CXX="g++ -march=haswell" builds for AVX2.
        self._command, chosen_flags = _find_command()
        self._identity = [_run([*self._command, "--version"]).stdout, _processor_features()]
        self._flags = [*_FLAGS, *([] if architecture else ["-march=native"]), "-fopenmp", *chosen_flags]
        if architecture in X86_LEVELS:
            self._flags.append(f"-march={architecture}")
        try:
            ctypes.CDLL(str(self.compile("a test program", THREAD_COUNT_SOURCE)))
        except (CompileError, OSError):
            self._flags.remove("-fopenmp")

    def compile(self, name: str, source: str) -> Path:
        def build(path: Path) -> None:
            files = ["-I", str(INCLUDE_DIRECTORY), "-o", str(path), "-x", "c++", "-"]
            if (process := _run([*self._command, *self._flags, *files], source)).returncode:
                raise CompileError(
                    f"`{shlex.join(self._command)}` failed to compile {name}. Set CXX to a C++17 compiler "
                    f"such as g++ or clang++ if it is not one. It said:\n{process.stderr[:4000]}"
                )

        key = [source, *self._command, *self._flags, *self._identity, *chain(*headers("cpu").items())]
        return cached_file(key, ".so", build)


def architectures_here() -> list[str]:
    """Those that this processor can run, the quickest first."""
    if platform.machine() != "x86_64":
        return [platform.machine()]
    features = set(_processor_features().split())
    return [level for level, needed in X86_LEVELS.items() if features.issuperset(needed.split())]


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
