"""Moved."""

from .inspectors.probes import run_probes

__all__ = ["run_probes"]
