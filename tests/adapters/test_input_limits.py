"""Input that is huge, endless, deep or of the wrong type gets a clear answer. docs/reference.md lists the limits."""

import gzip
import json
import os
from pathlib import Path

import pytest

from agent_nurse import Nurse, NurseError
from agent_nurse.adapters.machine.local import LocalHost
from agent_nurse.adapters.store import saved_log, streams
from agent_nurse.ports.host import HostError
from support.fakes import RECORDINGS, FakeClock, FakeSupervisor, crashed

MB = 1 << 20
REAL = gzip.decompress((RECORDINGS / "systemd.json.gz").read_bytes())
EMPTY_MEMBER = gzip.compress(b"")


def packed(unit, megabytes, start=b"", end=b""):
    """Gzip data that holds `unit` over and over, made without ever holding it unpacked."""
    return gzip.compress(start) + gzip.compress(unit * (MB // len(unit))) * megabytes + gzip.compress(end)


def with_journal(text, copies=1):
    document = json.loads(REAL)
    answer = {"code": 0, "stdout": text, "stderr": "", "complete": True}
    document["calls"] += [{"call": ["run", "journalctl", str(n)], "answer": answer} for n in range(copies)]
    return json.dumps(document).encode()


RECORDINGS_PAST_A_LIMIT = {
    "spaces": lambda: packed(b" ", 2000),
    "lists": lambda: packed(b"[],", 30, b"[", b"[]]"),
    "tiny strings": lambda: packed(b'"ab",', 30, b"[", b'""]'),
    "deep": lambda: b"[" * 100_000,
    "deep within what parses": lambda: REAL.replace(
        b'"counters": {', b'"counters": {"a":%b}, "was": {' % (b"[" * 99 + b"]" * 99)
    ),
    "empty members": lambda: EMPTY_MEMBER * 300_000,
    "newlines in an answer": lambda: with_journal("\n" * 6 * MB),
    "commas in many answers": lambda: with_journal("," * 400_000, 30),
    "lists in an answer": lambda: with_journal("[" + "[]," * 3 * MB + "[]]"),
}


@pytest.mark.parametrize("shape", RECORDINGS_PAST_A_LIMIT)
def test_a_recording_past_a_limit_is_refused(tmp_path, shape):
    (tmp_path / "file").write_bytes(RECORDINGS_PAST_A_LIMIT[shape]())
    with pytest.raises(NurseError, match=r"too large for a recording.*nurse record"):
        Nurse.replay(tmp_path / "file")


@pytest.mark.parametrize("epoch", ["1e999", "9" * 400, "1e18", "-Infinity"])
def test_a_recording_with_an_impossible_clock_is_damaged(tmp_path, epoch):
    (tmp_path / "file").write_bytes(REAL.replace(b'"epoch":', b'"epoch": %b, "was":' % epoch.encode()))
    with pytest.raises(NurseError, match="damaged"):
        Nurse.replay(tmp_path / "file")


def test_a_real_recording_near_the_limit_opens(tmp_path):
    document = json.loads(REAL)
    document["calls"] += [one | {"call": [*one["call"], str(n)]} for n in range(320) for one in document["calls"]]
    (tmp_path / "file").write_text(json.dumps(document, indent=1))
    assert (tmp_path / "file").stat().st_size > 90 * MB
    assert Nurse.replay(tmp_path / "file").list() == Nurse.replay(RECORDINGS / "systemd.json.gz").list()


@pytest.mark.parametrize("read", [Nurse.replay, saved_log.read_saved_log])
def test_an_endless_device_and_a_pipe_that_stays_open_are_refused(tmp_path, monkeypatch, read):
    monkeypatch.setattr(saved_log, "MAX_STREAM_BYTES", 10 * MB)
    with pytest.raises(NurseError, match="more than"):
        read("/dev/zero")
    monkeypatch.setattr(streams, "PIPE_SECONDS", 0.1)
    os.mkfifo(tmp_path / "pipe")
    with open(tmp_path / "pipe", "r+b", buffering=0), pytest.raises(NurseError, match="has not ended"):
        read(str(tmp_path / "pipe"))


ARCHIVES_PAST_A_LIMIT = {
    "lines": lambda: packed(b"tick\n", 4000),
    "empty members": lambda: EMPTY_MEMBER * 300_000,
}


@pytest.mark.parametrize("shape", ARCHIVES_PAST_A_LIMIT)
def test_a_packed_log_past_a_limit_is_refused(tmp_path, shape):
    (path := tmp_path / "log.gz").write_bytes(ARCHIVES_PAST_A_LIMIT[shape]())
    with pytest.raises(NurseError, match=r"more than.*tail -n"):
        saved_log.read_saved_log(str(path))
    with pytest.raises(HostError, match="more than"):
        LocalHost().tail(str(path), limit=99)


def test_a_plain_log_may_be_of_any_size(tmp_path):
    with (tmp_path / "log").open("wb") as file:
        file.write(b"the start\n")
        file.seek(8 << 30)
        file.write(b"\nthe end\n")
    assert saved_log.read_saved_log(str(tmp_path / "log")) == ("the end\n", [])


@pytest.mark.parametrize("size", [1, 7, MB])
def test_gzip_members_and_padding_unpack_however_they_arrive(size):
    data = gzip.compress(b"a" * 200_000) + bytes(20) + EMPTY_MEMBER + gzip.compress(b"end") + bytes(3)
    chunks = (data[start : start + size] for start in range(0, len(data), size))
    assert b"".join(streams.gunzip(chunks, MB)) == b"a" * 200_000 + b"end"


def writing(text):
    return lambda path: path.write_text(text)


UNREADABLE = {
    "a dangling link": lambda path: path.symlink_to("moved"),
    "a link through a file": lambda path: path.symlink_to(Path(__file__, "inside")),
    "a link loop": lambda path: path.symlink_to(path),
    "a link to a device": lambda path: path.symlink_to("/dev/zero"),
    "a pipe": os.mkfifo,
    "a folder": Path.mkdir,
    "huge": writing("#" + " " * 17 * MB),
}
BAD_TOML = {
    "deep lists": writing("a = " + "[" * 5000 + "]" * 5000),
    "deep tables": writing("a = " + "{a=" * 5000 + "1" + "}" * 5000),
    "a deep key": writing("a." * 90_000 + "a = 1"),
    "a deep quoted heading": writing("[" + '"a" . ' * 90_000 + "a]"),
    "a deep inline key": writing("a = {" + "a." * 90_000 + "a = 1}"),
    "many tables": writing("".join(f"[k{n}{'.a' * 20}]\n" for n in range(20_000))),
    "a huge number": writing("format = 0x" + "f" * 9000),
}
BAD_JSON = {
    "deep": writing("[" * 100_000),
    "a huge number": writing('{"pm2:api": [%s]}' % ("9" * 400)),
    "NaN": writing('{"pm2:api": [NaN]}'),
}


def assert_repairs_are_refused(folder, words):
    pm2 = FakeSupervisor(crashed())
    nurse = Nurse([pm2], clock=FakeClock(), state_dir=folder)
    result = nurse.repair("api", confirm=True, approver=lambda _: True)
    assert (result.outcome, pm2.acts, words in result.reason) == ("refused", [], True)
    items = Nurse([pm2], state_dir=folder).doctor()
    assert any(item.status == "fail" and words in item.detail for item in items)


@pytest.mark.parametrize(
    ("name", "make"),
    [
        pytest.param(name, make, id=f"{name}: {fault}")
        for name, faults in [
            ("config.toml", UNREADABLE | BAD_TOML),
            ("restart-ledger.json", UNREADABLE | BAD_JSON),
            ("ledger.sqlite3", {fault: make for fault, make in UNREADABLE.items() if "device" not in fault}),
        ]
        for fault, make in faults.items()
    ],
)
def test_a_guards_file_that_cannot_be_read_refuses_repairs(state, name, make):
    state.mkdir()
    make(state / name)
    assert_repairs_are_refused(state, name)


@pytest.mark.parametrize("below", ["", "plugin-data/nurse"])
def test_a_dangling_link_on_the_way_to_the_config_refuses_repairs(state, below):
    state.symlink_to("moved")
    assert_repairs_are_refused(state / below, "is a link to moved")


@pytest.mark.parametrize("fault", UNREADABLE | BAD_TOML)
def test_a_rule_file_that_cannot_be_read_is_named(state, fault):
    (state / "rules").mkdir(parents=True)
    (UNREADABLE | BAD_TOML)[fault](state / "rules/mine.toml")
    (warning,) = Nurse.local().triage_log("tick").warnings
    assert "mine.toml is not used" in warning


def news(state, place):
    nurse = Nurse([FakeSupervisor(crashed())], clock=FakeClock(), state_dir=state)
    return [one.change.kind for one in (nurse.check() if place == "check" else nurse.briefing().tell())]


FIELDS = ("condition", "finishes", "restarts", "lifetime", "crashed_at", "changed", "flapping", "told", "unheard_of")
WRONG_DATA = [
    *(f'{{"{key}": {value}}}' for key in ("at", "services", "unread") for value in ('"x"', "[[]]", "true", "null")),
    *(f'{{"services": {{"pm2:api": {{"{field}": {value}}}}}}}' for field in FIELDS for value in ('["x"]', "NaN")),
    '{"services": {"pm2:api": 1}}',
    '{"services": {"pm2:api": {"condition": "sideways"}}}',
    '{"services": {"pm2:api": {"changed": [%s]}}}' % ("9" * 400),
    '{"extra": %s}' % ("[" * 900 + "]" * 900),
]


@pytest.mark.parametrize("data", WRONG_DATA, ids=lambda data: data[:60])
@pytest.mark.parametrize("place", ["check", "sessions"])
def test_a_snapshot_with_wrong_types_is_set_aside_and_the_news_is_told(state, place, data):
    state.mkdir()
    (state / f"{place}.json").write_text(text := f'{{"version": 1, "data": {data}}}')
    assert (news(state, place), news(state, place)) == (["down"], [])
    assert (state / f"{place}.damaged").read_text() == text


@pytest.mark.parametrize("fault", [fault for fault in UNREADABLE | BAD_JSON if fault != "a link loop"])
@pytest.mark.parametrize("name", ["check", "counters"])
def test_an_unreadable_snapshot_is_set_aside_and_an_earlier_one_is_kept(state, name, fault):
    state.mkdir()
    (state / f"{name}.damaged").write_text("earlier")
    (UNREADABLE | BAD_JSON)[fault](state / f"{name}.json")
    assert (news(state, "check"), os.path.lexists(state / f"{name}.damaged")) == (["down"], True)
    assert (state / f"{name}.damaged.1").read_text() == "earlier"
