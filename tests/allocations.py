"""Measures the host memory that a call needs."""

import tracemalloc
from concurrent.futures import ThreadPoolExecutor


def peak_bytes(function, *arguments, **keywords):
    """The most that one call holds at once: its results, its workspace and any copies."""
    function(*arguments, **keywords)  # compiles it
    tracemalloc.start()
    try:
        # Each thread keeps its workspace between calls, so only a new thread has to allocate one.
        with ThreadPoolExecutor(1) as thread:
            thread.submit(function, *arguments, **keywords).result()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
