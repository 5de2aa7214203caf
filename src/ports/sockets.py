"""Moved."""

from .processes import Sockets

__all__ = ["Sockets"]
