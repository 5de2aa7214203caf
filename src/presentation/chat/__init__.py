"""`/nurse`: what a person types in a Hermes chat, and replies that fit a phone."""

from ...domain.advice import ChatReader, Reader

HERMES = Reader("hermes nurse")
"""A Hermes user at a shell, or their agent. A plugin install puts no `nurse` on PATH."""
CHAT = ChatReader(HERMES.program, ("list", "triage", "logs", "timeline", "history", "doctor"))
