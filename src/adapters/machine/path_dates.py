"""Moved."""

from ...ports.host import Dates

scrubbed = Dates.scrubbed
