"""The recording file. docs/recordings.md describes the format."""

import gzip
import json
import os
import zlib
from pathlib import Path
from typing import Any

from attrs import Factory, asdict, frozen

from ...domain.errors import NurseError
from ...domain.redaction import one_line
from ...ports.host import Caller, FileInfo, Output, Space, Tail
from ..state.files import write_private
from .clock import StoppedClock

FORMAT = "agent-nurse-recording"
VERSION = 1
_MAX_BYTES = 256 << 20
_ERROR_KINDS = ("missing", "denied", "refused", "timeout", "failed")

Call = tuple[str, ...]
"""A Host method's name and what it was asked about."""

_NUMBER = (int, float)
_SHAPES: dict[type, dict[str, type | tuple[type, ...]]] = {
    Output: {"code": int, "stdout": str, "stderr": str, "complete": bool},
    Tail: {"text": str, "modified": _NUMBER, "complete": bool},
    FileInfo: {"modified": _NUMBER, "mode": int, "owner": str},
    Space: {"free_bytes": int, "total_bytes": int, "free_inodes": (int, type(None))},
    Caller: {"uid": int, "user": str, "pid": int, "home": str, "variables": dict},
    StoppedClock: {"epoch": _NUMBER, "since_boot": _NUMBER, "offset": _NUMBER},
}
_ANSWERS = {"run": Output, "tail": Tail, "stat": FileInfo, "space": Space, "exchange": str, "listdir": list}


@frozen
class Failure:
    """A call that raised HostError."""

    kind: Any
    message: str


@frozen(kw_only=True)
class Recording:
    clock: StoppedClock
    caller: Caller
    answers: dict[Call, Any]
    counters: dict[str, Any]
    """The stored restart counters, for services whose events could not be read."""
    rules: dict[str, Any] = Factory(dict)
    """The operator's rule files."""


def save(recording: Recording, path: Path) -> None:
    calls = [
        {"call": call, "error" if isinstance(answer, Failure) else "answer": _plain(answer)}
        for call, answer in sorted(recording.answers.items(), key=lambda item: item[0])
    ]
    document = {
        "format": FORMAT,
        "version": VERSION,
        "clock": asdict(recording.clock),
        "caller": asdict(recording.caller),
        "counters": recording.counters,
        "rules": recording.rules,
        "calls": calls,
    }
    data = json.dumps(document, indent=1, default=str).encode() + b"\n"
    try:
        write_private(path, gzip.compress(data, mtime=0) if path.suffix == ".gz" else data)
    except OSError as error:
        raise NurseError(
            f"Cannot write {path}: {error.strerror}.", "Choose a file in a folder you can write."
        ) from error


def _plain(answer: Any) -> object:
    return answer if isinstance(answer, str | list) else asdict(answer)


def load(path: str | os.PathLike[str]) -> Recording:
    name = one_line(os.fspath(path))
    again = "Make a new one with `nurse record -o FILE`."
    try:
        document = json.loads(_read(Path(path)), parse_constant=int)  # int() rejects NaN and Infinity.
    except (gzip.BadGzipFile, zlib.error, EOFError, ValueError, RecursionError) as error:
        raise NurseError(f"{name} is damaged, or is not a recording ({error}).", again) from error
    except OSError as error:
        raise NurseError(f"Cannot read the recording {name}: {error.strerror}.", "Check the path.") from error
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise NurseError(f"{name} is not a recording.", again)
    version = document.get("version")
    if isinstance(version, int) and version > VERSION:
        raise NurseError(
            f"{name} is a newer recording (version {version}) than this release reads ({VERSION}).",
            "Upgrade agent-nurse.",
        )
    try:
        return _parse(document)
    except (KeyError, IndexError, TypeError) as error:
        raise NurseError(f"The recording {name} is damaged (at {one_line(str(error), 80)}).", again) from error


def _read(path: Path) -> bytes:
    with path.open("rb") as file:
        data = (gzip.open(file) if file.peek(2)[:2] == b"\x1f\x8b" else file).read(_MAX_BYTES + 1)  # noqa: SIM115
    if len(data) > _MAX_BYTES:
        raise ValueError(f"over {_MAX_BYTES >> 20} MB")
    return data


def _parse(document: dict[str, Any]) -> Recording:
    if document["version"] != VERSION:
        raise KeyError("version")
    answers = {}
    for entry in document["calls"]:
        call = tuple(_typed(list, entry["call"]))
        if "error" not in entry:
            answers[call] = _typed(_ANSWERS[call[0]], entry["answer"])
        elif entry["error"]["kind"] in _ERROR_KINDS:
            answers[call] = Failure(entry["error"]["kind"], _typed(str, entry["error"]["message"]))
        else:
            raise KeyError("kind")
    caller = _typed(Caller, document["caller"])
    _typed(list, list(caller.variables.values()))
    clock = _typed(StoppedClock, document["clock"])
    return Recording(
        clock=clock,
        caller=caller,
        answers=answers,
        counters=_typed(dict, document["counters"]),
        rules=_typed(dict, document["rules"]),
    )


def _typed(kind: type, value: Any) -> Any:
    if kind in _SHAPES:
        for name, expected in _SHAPES[kind].items():
            if not isinstance(value[name], expected):
                raise KeyError(name)
        return kind(**{name: value[name] for name in _SHAPES[kind]})
    if not isinstance(value, kind) or (isinstance(value, list) and not all(isinstance(item, str) for item in value)):
        raise TypeError(f"a value that should be a {kind.__name__}")
    return value
