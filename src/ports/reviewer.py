"""Another model."""

from typing import Protocol


class Reviewer(Protocol):
    def __call__(self, prompt: str, /) -> str | None:
        """Answer in about 220 tokens and 18 s. None, an exception or lateness all mean no advice."""
