"""This release, which hosts tell each other."""

__version__ = "0.3.0"
