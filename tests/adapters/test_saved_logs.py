import gzip
import json
import random
import subprocess
import sys

import pytest

from agent_nurse import Nurse
from agent_nurse.entrypoints.cli.main import main

LOG = """\
starting café
Traceback (most recent call last):
  File "/srv/bot.py", line 1, in <module>
    token = os.environ["BOT_TOKEN"]
KeyError: 'BOT_TOKEN'
"""
LONG = "tick\n" * 2_000_000 + LOG
FORMS = {
    "crlf": LOG.replace("\n", "\r\n").encode(),
    "cr": LOG.replace("\n", "\r").encode(),
    "copied from a web page": LOG.replace(" ", "\xa0").replace("\n", "  \n").encode(),
    "bom": LOG.encode("utf-8-sig"),
    "utf-16": LOG.replace("\n", "\r\n").encode("utf-16"),
    "utf-16-be without a mark": LOG.encode("utf-16-be"),
    "latin-1": LOG.encode("latin-1"),
    "invalid bytes": b"\xc3\x28\xff\n" + LOG.encode(),
    "a hole left by a power cut": b"tick\n" + bytes(9999) + LOG.encode(),
    "gzip": gzip.compress(LOG.encode()),
    "gzip of utf-16": gzip.compress(LOG.encode("utf-16")),
    "long": LONG.encode(),
    "long gzip of utf-16": gzip.compress(LONG.encode("utf-16"), 1),
}


@pytest.fixture
def triage(tmp_path, capsys):
    def run(content, *words):
        (tmp_path / "log").write_bytes(content)
        status = main(["triage", "--log", str(tmp_path / "log"), "--json", *words])
        result = json.loads(capsys.readouterr().out)
        assert status == (0 if result["success"] else 1)
        return result

    return run


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_clean_files_answer(triage, form):
    clean = triage(LOG.encode())
    assert (clean["headline"], clean["findings"][0]["subject"]) == ("missing_env", "BOT_TOKEN")
    assert triage(FORMS[form]) == clean


@pytest.mark.parametrize("form", ["gzip", "utf-16", "long"])
def test_a_pipe(form):
    argv = [sys.executable, "-m", "agent_nurse", "triage", "--log", "-"]
    assert subprocess.run(argv, input=FORMS[form], capture_output=True, check=True).stdout.startswith(b"missing_env")


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"", "empty"),
        (b"\xef\xbb\xbf\r\n", "empty"),
        (random.Random(1).randbytes(999), "binary"),
        (b"\x1f\x8bx", "gzip"),
    ],
    ids=range(4),
)
def test_what_is_no_log_gets_a_clear_message(triage, content, words):
    assert words in triage(content)["error"]


def test_a_gzip_cut_short_is_read_with_a_warning(triage):
    result = triage(FORMS["gzip"][:-6])
    assert (result["headline"], "cut short" in result["warnings"][0]) == ("missing_env", True)


def test_the_process_is_dead_unless_said_to_be_running(triage):
    headlines = [triage(b"tick\n", *words)["headline"] for words in ([], ["--running"], ["--exit-code", "137"])]
    assert headlines == ["unknown", "healthy", "killed_by_signal"]


RULE = """\
cause = "licence_expired"
explanation = "Its licence has run out."
remediation = "Renew it."
[[patterns]]
match = 'LIC-\\d+'
samples = ["stopping: LIC-7"]
"""


@pytest.mark.parametrize(
    ("bad", "words"),
    [
        ("cause = ", "line 1"),
        (RULE.replace("remediation", "remedy"), "remedy is not a known key"),
        (RULE.replace("\\d+", "("), "patterns[1].match is not a regular expression"),
        (RULE.replace("\\d+", "(\\w+ ?)*$"), "repeats a group"),
        (RULE.replace("\\d+", "|"), "matches every line"),
        (RULE.replace("LIC-7", "other"), "does not match its sample"),
        ('near_misses = ["LIC-1"]\n' + RULE, "matches its near miss"),
        ("format = 2\n" + RULE, "format is 2"),
    ],
    ids=range(8),
)
def test_an_operators_rule_works_and_a_bad_file_is_named(state, bad, words):
    (state / "rules").mkdir(parents=True)
    (state / "rules/good.toml").write_text(RULE.replace("\n", "\r\n"), encoding="utf-8-sig")
    (state / "rules/bad.toml").write_text(bad + "\n")
    diagnosis = Nurse.local().triage_log("giving up: LIC-42")
    (warning,) = diagnosis.warnings
    assert (diagnosis.headline, "bad.toml" in warning, words in warning) == ("licence_expired", True, True)
    assert Nurse.local().triage_log(LOG).headline == "missing_env"
