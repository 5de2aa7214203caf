"""Moved."""

from .inspectors.probes import ambiguity, best_matches, could_name, matches

__all__ = ["ambiguity", "best_matches", "could_name", "matches"]
