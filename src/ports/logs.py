"""Moved."""

from .host import FilePart, ReadsFileParts

__all__ = ["FilePart", "ReadsFileParts"]
