"""Moved."""

from .inspectors import inspect, watched_by

__all__ = ["inspect", "watched_by"]
