"""Every file that nurse reads may be in UTF-8, UTF-16 or UTF-32, with or without a byte-order mark."""

import gzip
import struct

import pytest

from agent_nurse import NurseError
from agent_nurse.adapters.config.file import load_config
from agent_nurse.adapters.store import saved_log
from agent_nurse.adapters.store.documents import parse_json

ENCODINGS = ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"]
LINE = "error: café 日本 😀\n"


@pytest.fixture(params=[(name, mark) for name in ENCODINGS for mark in ("", "\ufeff")], ids=ascii)
def encode(request):
    name, mark = request.param
    return lambda text: (mark + text).encode(name)


@pytest.fixture
def read_log(tmp_path):
    def read(content):
        (tmp_path / "log").write_bytes(content)
        return saved_log.read_saved_log(str(tmp_path / "log"))[0]

    return read


def test_json_and_toml(encode, tmp_path):
    assert parse_json(bytes([byte]) for byte in encode('["日本"]')) == ["日本"]
    (tmp_path / "config.toml").write_bytes(encode('[repair]\nprotected = ["日本"]'))
    assert load_config(tmp_path).policy.protected == ("日本",)


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_a_log_and_the_end_of_a_long_one(encode, pack, read_log, monkeypatch):
    monkeypatch.setattr(saved_log, "_KEPT", 1001)
    assert read_log(pack(encode(LINE))) == LINE
    assert set(read_log(pack(encode("\n\n\n" + LINE * 500))).splitlines(keepends=True)) == {LINE}


def test_the_middle_of_a_long_plain_log_is_passed_over(encode, read_log, monkeypatch):
    monkeypatch.setattr(saved_log, "_KEPT", 1001)
    monkeypatch.setattr(saved_log, "MAX_STREAM_BYTES", 300_000)
    assert set(read_log(encode("\n\n\n" + LINE * 50_000)).splitlines(keepends=True)) == {LINE}


@pytest.mark.parametrize("hole", [4, 5, 6, 7, 400, 9999, 5 << 20])
def test_a_log_that_begins_with_a_hole_is_refused_with_the_way_to_read_it(hole, read_log):
    with pytest.raises(NurseError, match="tr -d"):
        read_log(bytes(hole) + LINE.encode() * 20)


@pytest.mark.parametrize("content", [bytes(99), struct.pack("<ii32s32s", 7, 4242, b"pts/0", b"alice") * 50], ids=len)
def test_binary_data_that_begins_like_utf_32_is_no_log(content, read_log):
    with pytest.raises(NurseError, match="binary"):
        read_log(content)


def test_latin_1_may_be_in_a_comment_but_not_in_a_protected_name(tmp_path):
    (tmp_path / "config.toml").write_text('# café\n[repair]\nprotected = ["db"]', encoding="latin-1")
    assert load_config(tmp_path).policy.protected == ("db",)
    (tmp_path / "config.toml").write_text('[repair]\nprotected = ["café"]', encoding="latin-1")
    with pytest.raises(NurseError, match="save the file as UTF-8"):
        load_config(tmp_path)
