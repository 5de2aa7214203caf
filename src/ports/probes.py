"""Moved."""

from .inspector import ProbeRunner

__all__ = ["ProbeRunner"]
