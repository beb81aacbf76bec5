"""The most memory that a call holds at once on the CPU, as Linux counts it.

The resident set sees every library's allocator alike, but not memory that was resident already. So while a
call is measured, the heap's free blocks are taken away, and each large block is mapped when it is allocated
and unmapped when it is freed.
"""

import ctypes
import gc
import re
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

from benchmarks.process import M_MMAP_MAX, M_MMAP_THRESHOLD
from benchmarks.timing import Call, wait_until_idle

STATUS = Path("/proc/self/status")
CLEAR_REFERENCES = Path("/proc/self/clear_refs")
RESET_PEAK = "5"
# Smaller blocks still come from the heap, and may go unseen.
LARGE_BLOCK_BYTES = 2**16
LARGEST_BLOCK_BYTES = 2**30
# A bit of the size that glibc keeps in front of each block.
IS_MAPPED = 2


def can_measure() -> bool:
    try:
        CLEAR_REFERENCES.write_text(RESET_PEAK)
    except OSError:
        return False
    return True


def peak_bytes(call: Call) -> int:
    """The peak of one call that is already compiled, results included. It needs `recycle_memory`."""
    gc.collect()
    wait_until_idle()
    # Workspaces are pooled by thread, ours and the BLAS library's alike, and a new thread has none yet.
    with ThreadPoolExecutor(1) as thread, fresh_memory():
        CLEAR_REFERENCES.write_text(RESET_PEAK)
        before = resident_peak()
        thread.submit(call.seconds).result()
        return resident_peak() - before


def resident_peak() -> int:
    [kibibytes] = re.findall(r"VmHWM:\s*(\d+)", STATUS.read_text())
    return 1024 * int(kibibytes)


@contextmanager
def fresh_memory() -> Iterator[None]:
    library = ctypes.CDLL(None)
    library.malloc.restype, library.malloc.argtypes = ctypes.c_void_p, [ctypes.c_size_t]
    library.free.argtypes = [ctypes.c_void_p]
    library.mallopt(M_MMAP_THRESHOLD, LARGE_BLOCK_BYTES)
    library.mallopt(M_MMAP_MAX, 2**20)
    taken, size = [], LARGEST_BLOCK_BYTES
    try:
        # `malloc` maps a block only when the heap has no free one of that size.
        while size >= LARGE_BLOCK_BYTES:
            block = library.malloc(size)
            if block and not ctypes.c_size_t.from_address(block - 8).value & IS_MAPPED:
                taken.append(block)
            else:
                library.free(block)
                size //= 2
        yield
    finally:
        library.mallopt(M_MMAP_MAX, 0)
        for block in taken:
            library.free(block)
