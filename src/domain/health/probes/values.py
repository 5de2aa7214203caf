"""Moved."""

from . import GRACE_SECONDS, TIMEOUT_SECONDS, Answer, Entry, Heartbeat, Probe, Settings, without_targets

__all__ = ["GRACE_SECONDS", "TIMEOUT_SECONDS", "Answer", "Entry", "Heartbeat", "Probe", "Settings", "without_targets"]
