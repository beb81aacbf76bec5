"""Our op and its peers, each as a call of one pass that is ready to be timed."""

from collections.abc import Callable
from functools import partial

import jax
import torch
from torch.fx.experimental.proxy_tensor import make_fx

from benchmarks.libraries import INTERFACES, Jax, Torch
from benchmarks.problem import Problem
from benchmarks.timing import Call


def ours(problem: Problem, pass_name: str, device: str, interface: str) -> Call:
    library = INTERFACES[interface](device)
    arguments = problem.arguments_in(library, pass_name)
    return Call(partial(problem.our_passes[pass_name], *arguments), library.wait)


def eager(problem: Problem, pass_name: str, device: str, precision: torch.dtype = torch.float32) -> Call:
    library = Torch(device, precision)
    arguments = problem.peer_arguments_in(library, pass_name)
    return Call(partial(problem.peer_passes(library)[pass_name], *arguments), library.wait)


def inductor(problem: Problem, pass_name: str, device: str) -> Call:
    """`torch.compile` cannot differentiate twice, but it can compile a trace of eager mode doing so."""
    call = eager(problem, pass_name, device)
    trace = make_fx(call.run.func)(*call.run.args)
    # With `fullgraph`, what cannot be compiled is an error instead of being timed in eager mode.
    compiled = torch.compile(trace, dynamic=False, fullgraph=True)
    return Call(partial(compiled, *call.run.args), call.wait)


def jitted(problem: Problem, pass_name: str, device: str) -> Call:
    library = Jax(device)
    arguments = problem.peer_arguments_in(library, pass_name)
    return Call(partial(jax.jit(problem.peer_passes(library)[pass_name]), *arguments), library.wait)


PEERS: dict[str, Callable[[Problem, str, str], Call]] = {"eager": eager, "inductor": inductor, "jax": jitted}
