"""Fits the commands in a service's advice to the machine that it runs on."""

from functools import cached_property

from attrs import evolve

from ...domain.services.service import Service
from ...ports import Host
from .presence import is_linux


class LocalAdvice:
    """A convention for a Survey. It asks the machine once, when the first service is listed."""

    def __init__(self, host: Host | None) -> None:
        self._host = host

    def __call__(self, service: Service) -> Service:
        if self._on_linux:
            return service
        from ...domain.diagnosis.macos import COMMANDS

        return evolve(service, advice_words={**COMMANDS, **service.advice_words})

    @cached_property
    def _on_linux(self) -> bool:
        return self._host is None or is_linux(self._host)
