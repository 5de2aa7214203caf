"""Moved."""

from .host import Dates, PathDates, dates_of, real_path

__all__ = ["Dates", "PathDates", "dates_of", "real_path"]
