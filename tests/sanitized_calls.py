"""The calls that `test_sanitizer.py` makes in a process with AddressSanitizer.

Its arguments name a function here and the back ends to run it on.
"""

import ctypes
import mmap
import sys

import adjgen
import backends
import numpy as np

SPEC = """
ops:
  springs:
    inputs:
      pos: float[N, 3] @Diff
      src: int[E]
      dst: int[E]
    outputs:
      energy: float[N]
    formula: energy[src[e]] += sum((pos[dst[e], k] - pos[src[e], k])**2 for k in 3)

  sparse_product:
    inputs:
      x: float[N, F]
      column: int[E]
      offsets: int[N + 1]
    outputs:
      y: float[N, F]
    formula: y[n, f] = sum(x[column[e], f] for e in range(offsets[n], offsets[n + 1]))

  neighbours:
    inputs:
      u: float[H, W]
    outputs:
      y: float[H, W]
    formula: y[i, j] = u[(i + 1) % H, (j - 1) % W] + (u[i - 1, j + 1] if i > 0 and j + 1 < W else 0)

  scaled:
    inputs:
      x: float[N, 3] @Diff
      weight: float[3] @Diff
    outputs:
      y: float[N, 3]
    formula: y[n, k] = x[n, k] * weight[k]
"""
NO_ACCESS = 0
COUNTS = (1, 17, 70)


def before_a_closed_page(array):
    """A copy that ends where memory does. The sanitizer cannot see masked or gathering vector accesses."""
    size = array.nbytes + -array.nbytes % mmap.PAGESIZE
    memory = np.frombuffer(mmap.mmap(-1, size + mmap.PAGESIZE), np.uint8)
    closed_page = ctypes.c_void_p(memory.ctypes.data + size)
    assert ctypes.CDLL(None).mprotect(closed_page, ctypes.c_size_t(mmap.PAGESIZE), NO_ACCESS) == 0
    copy = memory[size - array.nbytes : size].view(array.dtype).reshape(array.shape)
    copy[...] = array
    return copy


PLACEMENTS = (np.copy, before_a_closed_page)


def check(function, arguments, wanted):
    """The results go to `out`, since those that an op allocates have room to spare for their alignment."""
    for place in PLACEMENTS:
        out = tuple(place(np.full_like(right, np.nan)) for right in wanted)
        function(*map(place, arguments), out=out)
        for result, right in zip(out, wanted, strict=True):
            np.testing.assert_allclose(result, right, rtol=1e-4, atol=1e-4)


def check_refused(function, *arguments):
    for place in PLACEMENTS:
        with np.testing.assert_raises(IndexError):
            function(*map(place, arguments))


def with_last(index, value):
    return np.append(index[:-1], value)


def call_in_bounds(module):
    random = np.random.default_rng(0)
    for count in COUNTS:
        pos, upstream, square = (
            random.standard_normal(shape, np.float32) for shape in [(count, 3), count, (count, count)]
        )
        # The last edge reaches the last row.
        src, dst = (with_last(random.integers(count, size=3 * count), count - 1) for _ in range(2))
        offsets = 3 * np.arange(count + 1)

        pull, d_pos = 2 * upstream[src, None] * (pos[dst] - pos[src]), np.zeros_like(pos)
        np.add.at(d_pos, dst, pull)
        np.add.at(d_pos, src, -pull)
        check(module.springs.bwd, [upstream, pos, src, dst], [d_pos])
        check(module.sparse_product, [square, dst, offsets], [square[dst].reshape(count, 3, count).sum(1)])
        shifted = np.roll(square, (-1, 1), (0, 1)) + np.pad(square, [(1, 0), (0, 1)])[:-1, 1:]
        check(module.neighbours, [square], [shifted])
        check(module.scaled.bwd, [pos, pos, pos[0]], [pos * pos[0], (pos * pos).sum(0)])

        for wrong in (-1, count, 2**40):
            check_refused(module.springs.bwd, upstream, pos, with_last(src, wrong), dst)
            check_refused(module.springs.bwd, upstream, pos, src, with_last(dst, wrong))
            check_refused(module.sparse_product, square, with_last(dst, wrong), offsets)
        check_refused(module.sparse_product, square, dst, offsets + 1)
        check_refused(module.sparse_product, square, dst, offsets - 1)


def overrun(module):
    """Passes an array that claims one more element than it owns, to a gather that reads them singly."""
    count = 1001
    upstream = np.lib.stride_tricks.as_strided(np.ones(count - 1, np.float32), (count,))
    index = np.arange(count)[::-1].copy()
    module.springs.bwd(upstream, np.ones((count, 3), np.float32), index, index)


if __name__ == "__main__":
    function_name, *backend_names = sys.argv[1:]
    for backend in backend_names:
        with backends.running_on(backend, adjgen.loads(SPEC)) as module:
            globals()[function_name](module)
        print(backend)
