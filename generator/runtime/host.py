"""Which device runs calls on arrays in host memory, and what keeps it working after a fork."""

import ctypes
import os
from collections.abc import Callable
from contextlib import suppress
from types import MethodType
from typing import Any
from weakref import WeakKeyDictionary

from .device import Device

_device: Device | None = None
# Not WeakMethods, whose callbacks fail when one is collected together with its object, as at exit.
_listeners: WeakKeyDictionary[Any, Callable[[Any], None]] = WeakKeyDictionary()


def host_device() -> Device:
    global _device
    if _device is None:
        from .cpu import Cpu

        _device = Cpu()
    return _device


def set_host_device(device: Device | None) -> None:
    """Puts another device in the CPU's place, or the CPU back for None. Its `library` must be NumPy."""
    global _device
    _device = device
    for listener, function in list(_listeners.items()):
        function(listener)


def on_host_device_change(method: Callable[[], None]) -> None:
    assert isinstance(method, MethodType)
    _listeners[method.__self__] = method.__func__


def _stop_openmp_threads() -> None:
    """A child would wait forever for libgomp's threads, whoever started them. Both sides make new ones."""
    with suppress(OSError, AttributeError):
        ctypes.CDLL("libgomp.so.1", os.RTLD_NOLOAD).omp_pause_resource_all(1)


os.register_at_fork(before=_stop_openmp_threads)
