"""From a program to kernels: what to fuse, what to store, and which loops are tasks and lanes."""

from .scheduler import schedule_pass

__all__ = ["schedule_pass"]
