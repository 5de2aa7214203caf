"""Moved."""

from . import CheckContext

__all__ = ["CheckContext"]
