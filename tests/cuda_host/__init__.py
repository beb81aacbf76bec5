"""Runs the generated .cu text on the host, behind the real grid, block and argument logic.

`cuda/intrinsics.h` here takes the place of the CUDA target's, and `fibers.cpp` runs a block's threads.
"""

import ctypes
import functools
import os
import shlex
import subprocess
from pathlib import Path

import adjgen.templates
import numpy as np
from adjgen.runtime.cache import cached_file
from adjgen.runtime.cuda_grid import CudaGrid

HERE = Path(__file__).parent
TEMPLATES = Path(adjgen.templates.__file__).parent
COMPILER = shlex.split(os.environ.get("CXX", "c++"))
FLAGS = ["-std=c++17", "-shared", "-fPIC", "-pipe", "-fvisibility=hidden", "-fno-exceptions", "-fno-rtti"]
# Hundreds of variants run once each on tiny arrays, so compile time is all that counts.
KERNEL_FLAGS = [
    "-O0",
    "-ffp-contract=off",
    "-fwrapv",
    "-fno-asynchronous-unwind-tables",
    "-nostdinc",
    "-nostdlib",
    f"-I{HERE}",
    f"-I{TEMPLATES}",
]
POISON = 0xFF  # NaN as a float, -1 as an integer
GUARD_BYTES = 256


@functools.cache
def emulator():
    return Emulator()


class Emulator(CudaGrid):
    """A GPU so small that tiny shapes take several blocks of several warps, and blocks several tasks."""

    name = "cuda-host"
    library = np
    processors = 3
    threads_per_processor = 64
    fewest_lanes = 64
    long_task = 0

    def address(self, array):
        return array.ctypes.data

    def wrap(self, address, size, owner):
        memory = (ctypes.c_uint8 * size).from_address(address)
        memory.owner = owner
        return np.frombuffer(memory, np.uint8)

    def allocate(self, size):
        memory = np.full(size + GUARD_BYTES + 64, POISON, np.uint8)
        return memory[-self.address(memory) % 64 :][: size + GUARD_BYTES]

    def mapped_word(self):
        return ctypes.c_int64()

    def load(self, name, source):
        run_grid = fibers().run_grid
        library = ctypes.CDLL(str(compile_library(source, KERNEL_FLAGS)))

        def find(kernel_name):
            start = library[f"start_{kernel_name}"]

            def launch(blocks, threads, first, second):
                if error := run_grid(start, blocks, threads, first, len(first), second, len(second)):
                    raise AssertionError(f"{name}, {kernel_name}: {error.decode()}")

            return launch

        return find

    def prepare(self, job):
        """Also checks the end of the workspace, and raises faults at once as the CPU does."""
        run = super().prepare(job)

        def run_and_check(words, workspace):
            memory = self.allocate(job.workspace_bytes)
            run(words, self.address(memory) if workspace is None else workspace)
            assert (memory[-GUARD_BYTES:] == POISON).all(), f"{job.name} wrote past its workspace"
            self.raise_pending_fault()

        return run_and_check


@functools.cache
def fibers():
    # Kernels find its functions among the global symbols. PyDLL keeps the GIL, so one grid runs at a time.
    path = compile_library((HERE / "fibers.cpp").read_text(), ["-O2", "-U_FORTIFY_SOURCE", f"-I{HERE}"])
    library = ctypes.PyDLL(str(path), ctypes.RTLD_GLOBAL)
    library.run_grid.restype = ctypes.c_char_p
    return library


def compile_library(source, flags):
    def build(path):
        command = [*COMPILER, *FLAGS, *flags, "-x", "c++", "-", "-lm", "-o", path]
        result = subprocess.run(command, input=source, capture_output=True, encoding="utf-8", check=False)
        assert result.returncode == 0, result.stderr

    return cached_file([source, *COMPILER, *FLAGS, *flags, header_text()], ".so", build)


@functools.cache
def header_text():
    folders = (HERE, TEMPLATES / "common", TEMPLATES / "cuda")
    return "".join(path.read_text("utf-8") for folder in folders for path in sorted(folder.rglob("*.h")))
