"""The runtime that every generated package carries. It imports nothing else of adjgen."""

from .host import set_host_device

__all__ = ["set_host_device"]
