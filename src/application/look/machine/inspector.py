"""Moved."""

from ..inspectors.machine import PROCESSES, MachineInspector

__all__ = ["PROCESSES", "MachineInspector"]
