"""Moved."""

from .inspectors.probes import ProbeInspector

__all__ = ["ProbeInspector"]
