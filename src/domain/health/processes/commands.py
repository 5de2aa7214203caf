"""Moved."""

from ..roles import AS_ANOTHER_USER

__all__ = ["AS_ANOTHER_USER"]
