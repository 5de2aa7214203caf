"""Asks the manager about many running services at once, in D-Bus' wire format, over the socket that systemctl uses.

`systemctl show` asks about one unit at a time, and takes twice as long to print an answer as the manager took to give
it. Asked all at once, the same questions take a quarter of the time. A general client would lose that again by
decoding all 400 properties of each unit, so the few that are wanted are searched for.

This is only a short cut: whatever it does not answer is left to systemctl, which also says what is wrong. That is so
for an ordinary user and the system's manager.
"""

import logging
import re
import struct
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from ....background import side_by_side
from ....ports import Host, HostError
from .units import NOT_SET, PROPERTIES, ExecCommand, Unit

_LOG = logging.getLogger(__name__)

_BATCH = 100
_LIMIT = 16 << 20
"""A unit's answer takes 14 KB, and more with a large environment."""
_INTERFACES = ("org.freedesktop.systemd1.Unit", "org.freedesktop.systemd1.Service")
_HEADER = struct.Struct("<cBxxIxxxxI")
"""The byte order, the kind of message, the length of its body and the length of its header's fields."""
_RETURN, _ERROR = 2, 3
_LENGTH = struct.Struct("<I")
_NUMBERS = {
    code: struct.Struct(f"<{kind}") for code, kind in {"y": "B", "b": "I", "i": "i", "u": "I", "t": "Q"}.items()
}
_FIELD_FROM: dict[str, Callable[[Any], object]] = {
    "s": str,
    "b": bool,
    "i": int,
    "u": int,
    "t": lambda number: number if number < NOT_SET else 0,
    "as": tuple,
    "ay": bytes.hex,
    "(ss)": lambda error: error[1],
    "a(sb)": lambda files: tuple((path, bool(optional)) for path, optional in files),
    "a(sasbttttuii)": lambda runs: tuple(ExecCommand(x[0], " ".join(x[1]), ended=x[5] // 10**6) for x in runs),
}
"""By signature, what makes a Unit's field of a value."""


def running_services(host: Host, path: str, names: Sequence[str], time_left: Callable[[], float]) -> list[Unit]:
    """Those of the named services that are loaded and running, with their PROPERTIES."""
    found: list[Unit] = []

    def read(start: int) -> None:
        found.extend(_units_in(_ask(host, path, names[start : start + _BATCH], time_left())))

    try:
        # The manager works on one batch while the other is parsed.
        side_by_side(read, range(0, len(names), _BATCH), at_once=2, time_left=time_left)
    except (HostError, ValueError) as error:
        _LOG.debug("%s is of no use: %s", path, error)
    return [unit for unit in found if (unit.LoadState, unit.SubState) == ("loaded", "running")]


def _ask(host: Host, path: str, names: Sequence[str], seconds: float) -> list[bytes]:
    calls = [(unit, interface) for unit in map(_object_path, names) for interface in _INTERFACES]
    request, replies = _request(host.caller().uid, calls), _BusReplies(len(calls))
    answer = host.exchange(path, request, timeout=seconds, limit=_LIMIT, complete=replies.complete, scrub=lambda _: "")
    return replies.bodies(answer.encode("latin-1"))  # On Host, a character is a byte.


def _object_path(name: str) -> str:
    """Where the manager keeps the unit of that name."""
    return "/org/freedesktop/systemd1/unit/" + re.sub(r"^\d|[^A-Za-z\d]", lambda char: f"_{ord(char[0]):02x}", name)


def _units_in(bodies: Sequence[bytes]) -> list[Unit]:
    """The services among the replies, of which each unit has one for each interface. Raises ValueError."""
    pairs = [pair for pair in zip(bodies[::2], bodies[1::2], strict=True) if all(pair)]
    if not pairs:
        return []
    of_a_unit, of_a_service = map(_reader, pairs[0])
    found = (of_a_unit(unit) | of_a_service(service) for unit, service in pairs)
    return [Unit(**fields) for fields in found if "Id" in fields]


def _request(uid: int, calls: Iterable[tuple[str, str]]) -> str:
    """The greeting, and then a call of `GetAll` for each object path and interface."""
    greeting = f"\0AUTH EXTERNAL {str(uid).encode().hex()}\r\nBEGIN\r\n".encode()
    messages = (_get_all(serial, path, interface) for serial, (path, interface) in enumerate(calls, 1))
    return b"".join((greeting, *messages)).decode("latin-1")


def _get_all(serial: int, path: str, interface: str) -> bytes:
    fields = _padded(b"\1\1o\0" + _string(path)) + _GET_ALL
    body = _string(interface)
    return _padded(b"l\1\0\1" + struct.pack("<III", len(body), serial, len(fields)) + fields) + body


def _string(text: str) -> bytes:
    return _LENGTH.pack(len(text)) + text.encode("ascii") + b"\0"


def _padded(data: bytes) -> bytes:
    return data + bytes(-len(data) % 8)


_GET_ALL = (
    _padded(b"\2\1s\0" + _string("org.freedesktop.DBus.Properties"))
    + _padded(b"\3\1s\0" + _string("GetAll"))
    + b"\x08\1g\0\1s\0"
)
"""The header's fields for the interface, the method and the signature of its argument."""


class _BusReplies:
    """Follows the answer to a `_request` as it arrives. Each method raises ValueError if it is no such answer."""

    def __init__(self, expected: int) -> None:
        self._expected = expected
        self._bodies: list[slice] = []
        self._next = 0

    def complete(self, answer: bytes) -> bool:
        """Whether every call has its reply. `answer` is all that has come so far."""
        if not self._next:
            if (end := answer.find(b"\r\n")) < 0:
                return False
            if not answer.startswith(b"OK "):
                raise ValueError("the greeting was rejected")
            self._next = end + 2
        while len(self._bodies) < self._expected and self._next + _HEADER.size <= len(answer):
            order, kind, body, fields = _HEADER.unpack_from(answer, self._next)
            if order != b"l":
                raise ValueError("the answer is not little-endian")
            start = self._next + _HEADER.size + fields + -fields % 8
            if start + body > len(answer):
                break
            self._next = start + body
            if kind in (_RETURN, _ERROR):  # The manager also sends every client its signals.
                self._bodies.append(slice(start, self._next if kind == _RETURN else start))
        return len(self._bodies) == self._expected

    def bodies(self, answer: bytes) -> list[bytes]:
        """The body of each reply, in the order of the calls. That of an error is empty."""
        if not self.complete(answer):
            raise ValueError("the answer is cut short")
        return [answer[body] for body in self._bodies]


def _reader(sample: bytes) -> Callable[[bytes], dict[str, Any]]:
    """What reads those PROPERTIES that `sample` has from a reply like it. Both raise ValueError."""
    entries = []
    for at, name in sorted((sample.find(_string(name)), name) for name in PROPERTIES.split(",")):
        if at >= 0:
            # After the name come the signature's length, the signature and a NUL.
            start = at + len(_string(name)) + 1
            end = sample.index(b"\0", start)
            if (signature := sample[start:end].decode()) not in _FIELD_FROM:
                raise ValueError(f"{name} is of the unknown type {signature}")
            field_from = (lambda micros: micros // 10**6) if name.endswith("Timestamp") else _FIELD_FROM[signature]
            entries.append((name, sample[at : end + 1], signature, field_from))

    def read(body: bytes) -> dict[str, Any]:
        fields, at = {}, 0
        try:
            for name, key, signature, field_from in entries:
                value, at = _value(body, body.index(key, at) + len(key), signature)
                fields[name] = field_from(value)
        except (struct.error, IndexError) as error:
            raise ValueError("a value is cut short") from error
        return fields

    return read


def _value(body: bytes, at: int, signature: str) -> tuple[Any, int]:
    """The value that begins at `at` or after the padding there, and where it ends."""
    if number := _NUMBERS.get(signature):
        at += -at % number.size
        return number.unpack_from(body, at)[0], at + number.size
    items = []
    if signature[0] == "(":
        at, rest = at + -at % 8, signature[1:-1]
        while rest:
            width = 2 if rest[0] == "a" else 1
            item, at = _value(body, at, rest[:width])
            items.append(item)
            rest = rest[width:]
        return items, at
    at += -at % 4 + 4
    (length,) = _LENGTH.unpack_from(body, at - 4)
    if signature == "s":
        return body[at : at + length].decode(errors="replace"), at + length + 1
    if signature == "ay":
        return body[at : at + length], at + length
    at += -at % 8 if signature[1] in "(t" else 0
    end = at + length
    while at < end:
        item, at = _value(body, at, signature[1:])
        items.append(item)
    return items, at
