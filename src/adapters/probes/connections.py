"""Connects for a probe, within one time limit for everything from the name's lookup to the last byte."""

import errno
import socket
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from math import inf
from urllib.parse import urlsplit

from ...background import Background, NoThreadError
from ...domain.health.probes import Answer, Outcome, Probe
from ..machine.clock import seconds_until

_OUR_OWN_TROUBLE = {
    *(errno.EMFILE, errno.ENFILE, errno.ENOBUFS, errno.ENOMEM, errno.EACCES, errno.EPERM),
    *(errno.ENETUNREACH, errno.EADDRNOTAVAIL, errno.EAFNOSUPPORT),
}
"""Errors which mean that nothing left this process, and so say nothing of the service."""


class Dialler:
    """Makes the connections of one try, and can cut them from another thread. Its time runs from the first."""

    def __init__(self, seconds: float) -> None:
        self._seconds, self._deadline = seconds, inf
        self._handles: list[socket.socket] = []
        self.has_address = False

    def connect(self, host: str, port: int) -> socket.socket:
        """A connection to the first of the host's addresses that accepts one. They share the time that is left."""
        self._deadline = min(self._deadline, time.monotonic() + self._seconds)
        addresses = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
        self.has_address = True
        errors: list[OSError] = []
        for number, (*_, address) in enumerate(addresses):
            try:
                share = seconds_until(self._deadline) / (len(addresses) - number)
                connection = socket.create_connection((str(address[0]), port), share)
            except OSError as error:
                errors.append(error)
                continue
            connection.settimeout(seconds_until(self._deadline))
            self._handles.append(connection.dup())  # TLS takes over the original.
            return connection
        raise min(errors, key=lambda error: error.errno in _OUR_OWN_TROUBLE)

    def hang_up(self) -> None:
        """End the connections, and with them any read that a slow server is dragging out."""
        while self._handles:
            with self._handles.pop() as handle, suppress(OSError):
                handle.shutdown(socket.SHUT_RDWR)


def within_timeout(probe: Probe, talk: Callable[[Dialler], Answer]) -> Answer:
    """What `talk` answers, or why it did not. It runs on a thread, since a name's lookup cannot be given a timeout."""
    dialler = Dialler(probe.timeout_seconds)
    try:
        return Background(partial(talk, dialler)).result(probe.timeout_seconds)
    except NoThreadError as error:
        return Answer("not_run", str(error))
    except TimeoutError:
        if not dialler.has_address:
            return Answer("not_run", f"the host of {probe.shown} was not looked up within {probe.timeout_seconds:g} s")
        return Answer("failed", f"no full answer from {probe.shown} within {probe.timeout_seconds:g} s")
    except socket.gaierror as error:
        return Answer("not_run", f"the host of {probe.shown} could not be looked up ({error.strerror})")
    except OSError as error:
        outcome: Outcome = "not_run" if error.errno in _OUR_OWN_TROUBLE else "failed"
        return Answer(outcome, f"{error.strerror or 'Connection closed with no answer'} at {probe.shown}")
    finally:
        dialler.hang_up()


def try_port(probe: Probe) -> Answer:
    """A TCP probe passes if a connection is accepted. Nothing is sent."""
    address = urlsplit(probe.target[0])

    def talk(dialler: Dialler) -> Answer:
        with dialler.connect(address.hostname or "", address.port or 0):
            return Answer("passed")

    return within_timeout(probe, talk)
