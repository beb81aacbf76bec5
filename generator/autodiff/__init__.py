"""Reverse-mode differentiation, from one program to the next."""

from .passes import derive_passes

__all__ = ["derive_passes"]
