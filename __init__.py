"""What `hermes plugins install` loads. The plugin itself is src/adapters/hermes."""

from .src.adapters.hermes import register

__all__ = ["register"]
