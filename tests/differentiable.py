"""A few small ops for the tests of autograd, each beside the same function in an array library."""

import contextlib
from typing import Any, NamedTuple

import adjgen
import backends
import numpy as np

SPEC = """
ops:
  gate:
    inputs:
      x: float[..., D] @Diff
      weight: float[D] @Diff
      shift: float[..., D] @Diff = 0
    attrs:
      scale: float = 1
    outputs:
      y: float[..., D]
    formula: y[d] = x[d] * x[d] * weight[d] * weight[d] * scale + shift[d] * x[d]
  spread:
    inputs:
      x: float[N] @Diff
      mask: float[E] = 1
      index: int[E]
    attrs:
      size: int
    outputs:
      cubes: float[size]
      total: float[]
    formula: |
      cubes[index[e]] += x[index[e]]**3 * mask[e]
      total = sum(x[n]**2 for n in N)
  power_sum:
    inputs:
      x: float[..., D] @Diff
    attrs:
      dim: axis(D) = -1
    outputs:
      y: float[...]
    formula: y = sum(x[d]**4 for d in D)
    order: 3
  square:
    inputs:
      x: float @Diff
    outputs:
      y: float
    formula: y = x * x
    order: 1
"""
INDEX = np.array([2, 0, 2, 1])


@contextlib.contextmanager
def emulated(spec=SPEC):
    """Autograd needs many variants of a pass, and the emulator compiles one five times sooner."""
    with backends.running_on("cuda-host", adjgen.loads(spec)) as module:
        yield module


class Case(NamedTuple):
    """`ours(ops, library, *arrays)` and `theirs(library, *arrays)` give the same array."""

    ours: Any
    theirs: Any
    shapes: list

    def arrays(self, *leading, seed=0):
        random = np.random.default_rng(seed)
        return [random.uniform(0.5, 1.5, (*leading, *shape)) for shape in self.shapes]


def _spread(ops, library, x):
    cubes, total = ops.spread(x, None, library.asarray(INDEX), 3)
    return cubes * total


CASES = {
    "weight": Case(
        lambda ops, library, x, weight: ops.gate(x, weight, scale=0.5),
        lambda library, x, weight: x * x * weight * weight * 0.5,
        [(2, 3), (3,)],
    ),
    "no batch axes": Case(
        _spread, lambda library, x: x**3 * library.asarray(np.bincount(INDEX)) * (x**2).sum(), [(3,)]
    ),
    "axis": Case(lambda ops, library, x: ops.power_sum(x, dim=0), lambda library, x: (x**4).sum(0), [(3, 2)]),
}


def both(name, ops, library):
    """The two functions of a case's arrays."""
    case = CASES[name]
    return lambda *arrays: case.ours(ops, library, *arrays), lambda *arrays: case.theirs(library, *arrays)


@contextlib.contextmanager
def launches(module):
    """A list that gets the name and the computed results of each pass of `module` that is planned."""
    planner = backends.runtime_of(module, "plan").Planner
    plan, seen = planner.plan, []

    def spy(self, request, device):
        seen.append((self.name, sorted(request.wanted)))
        return plan(self, request, device)

    host = backends.runtime_of(module, "host")
    host.set_host_device(host.host_device())  # which makes every launcher forget its plans
    planner.plan = spy
    try:
        yield seen
    finally:
        planner.plan = plan
