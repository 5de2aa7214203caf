"""Moved."""

from .inspectors.unfinished_restarts import UnfinishedRestarts

__all__ = ["UnfinishedRestarts"]
