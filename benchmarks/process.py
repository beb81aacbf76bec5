"""Settings of the whole process, to be made before an array library is imported."""

import ctypes
import os

# Parameters of glibc's `mallopt`.
M_TRIM_THRESHOLD = -1
M_MMAP_THRESHOLD = -3
M_MMAP_MAX = -4
M_ARENA_MAX = -8


def recycle_memory() -> bool:
    """Make `malloc` keep freed pages, or page faults decide the result. Returns whether it agreed."""
    mallopt = getattr(ctypes.CDLL(None), "mallopt", None)
    # The threshold is unsigned inside glibc, so -1 is the largest there is.
    parameters = {M_MMAP_MAX: 0, M_TRIM_THRESHOLD: -1, M_ARENA_MAX: 1}
    return mallopt is not None and all(mallopt(name, value) for name, value in parameters.items())


def use_every_core() -> int:
    """Give everyone a thread per core, since XLA takes that many whatever it is told."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    os.environ["OMP_NUM_THREADS"] = os.environ["MKL_NUM_THREADS"] = str(cores)
    return cores


def level_jax_with_torch() -> None:
    """On a GPU, JAX would otherwise claim most of the memory and multiply matrices in TensorFloat-32."""
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    os.environ.setdefault("JAX_DEFAULT_MATMUL_PRECISION", "highest")
