"""From the text of a spec to each op's forward program."""

from .reader import read_module

__all__ = ["read_module"]
