"""Keeps Dynamo, the front end of `torch.compile`, out of the planning of calls. It imports no PyTorch."""

from itertools import count
from typing import Any
from weakref import WeakValueDictionary

INSTANCES: WeakValueDictionary[str, Any] = WeakValueDictionary()
_handles = count()


class Opaque:
    """Dynamo puts a call of an instance into its graph as one node, and later stages trace what it does.

    The arguments must be positional, and be tensors, constants or sequences of those. So must the results.
    """

    def __init__(self) -> None:
        self._handle = str(next(_handles))  # Dynamo would make an int symbolic
        INSTANCES[self._handle] = self

    def __init_subclass__(cls) -> None:
        # Dynamo traces this attribute in place of the function, so other calls pay nothing for it.
        vars(cls.__call__)["_torchdynamo_inline"] = _call_while_compiling


def _call_while_compiling(self: Opaque, *arguments: Any) -> Any:
    from .pytorch_compile import call_whole

    return call_whole(self._handle, arguments)
