"""Moved."""

from . import checked

__all__ = ["checked"]
