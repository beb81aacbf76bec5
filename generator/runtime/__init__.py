"""The runtime that every generated package carries. It imports nothing else of adjgen.

A call goes from `launcher`, which remembers prepared calls, through `call`, which knows the frameworks'
arrays, to `plan`, which knows only layouts and addresses, and ends at a `device`. If autograd or a transform
is following the arrays, it first goes through `pytorch_*`, `jax_*` or `tape`, which share the rules in
`derivatives`, `tracing` and `folding`.
"""

from .description import (
    Array,
    Attribute,
    Buffer,
    Expression,
    Fault,
    Kernel,
    Operand,
    Pass,
    Schedule,
    Signature,
)
from .host import set_host_device
from .launcher import Launcher
from .op import Op, Tensor

__all__ = [
    "Array",
    "Attribute",
    "Buffer",
    "Expression",
    "Fault",
    "Kernel",
    "Launcher",
    "Op",
    "Operand",
    "Pass",
    "Schedule",
    "Signature",
    "Tensor",
    "set_host_device",
]
