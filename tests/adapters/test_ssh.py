"""The ssh adapter, with a script in ssh's place. What it prints is what OpenSSH 9.2 does."""

import os
import subprocess
import sys
import time
from contextlib import closing
from itertools import islice

import pytest

from agent_nurse import __version__
from agent_nurse.adapters.config.file import HostEntry
from agent_nurse.adapters.ssh import command
from agent_nurse.adapters.ssh.archive import build_archive
from agent_nurse.adapters.ssh.link import SshLink
from agent_nurse.domain.hosts.messages import MARKER
from agent_nurse.ports.hosts import LinkError

GREETS = f"echo '{MARKER}'; echo '{{\"hi\": 1}}'"
ECHOES = f"{GREETS}; cat"


@pytest.fixture
def link(tmp_path, monkeypatch):
    """Makes a link whose ssh is the given script. Each run adds its arguments to the file `runs`, as a line."""
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.delenv("XDG_CACHE_HOME", raising=False)
    monkeypatch.setattr(command, "_is_private", lambda _: True)
    monkeypatch.chdir(tmp_path)

    def make(script, **settings):
        (tmp_path / "ssh").write_text(f'#!/bin/sh\necho "$*" >>runs\n{script}\n')
        (tmp_path / "ssh").chmod(0o755)
        return SshLink("web1", HostEntry(ssh="deploy@web1", **settings), "state")

    return make


def messages(send, count=2, request='{"a": 1}', limit=1 << 20):
    with closing(send(request, limit=limit)) as answers:
        return list(islice(answers, count))


def failure(send, **options):
    with pytest.raises(LinkError) as raised:
        messages(send, **options)
    return raised.value


def test_noise_is_passed_over_and_a_large_request_gets_through(link):
    noisy = link(f"echo '{{\"result\": 0}}'; printf 'no newline'; echo oops >&2; {GREETS}; echo 'job done'; cat")
    text = "x" * 500_000
    assert messages(noisy.read, request=f'{{"a": "{text}"}}') == [{"hi": 1}, {"a": text}]


def test_the_owner_cannot_turn_prompts_on_and_nothing_is_said_of_host_keys(link, tmp_path):
    web = link(ECHOES, ssh_options=("-o", "BatchMode=no", "-o", "ConnectTimeout=1"))
    messages(web.read), messages(web.change)
    read, change = (tmp_path / "runs").read_text().splitlines()
    assert read.index("BatchMode=yes") < read.index("BatchMode=no")
    assert read.index("ConnectTimeout=1") < read.index("ConnectTimeout=8")
    assert ("ControlMaster=auto" in read, "ControlPath=none" in change) == (True, True)
    assert ("HostKey" in read + change, "KnownHosts" in read + change) == (False, False)


def test_connections_are_shared_only_between_equal_entries_and_in_a_private_folder(tmp_path, monkeypatch):
    assert command._is_private(str(tmp_path / "new"))
    (tmp_path / "open").mkdir(0o755)
    (tmp_path / "link").symlink_to(tmp_path / "new")
    assert [command._is_private(str(tmp_path / name)) for name in ("open", "link")] == [False, False]
    monkeypatch.setattr(command, "_is_private", lambda _: True)
    entries = [HostEntry(ssh="a"), HostEntry(ssh="a"), HostEntry(ssh="a", ssh_options=("-l", "root"))]
    assert len({command.control_socket(entry, "state") for entry in entries}) == 2


@pytest.mark.parametrize(
    ("said", "status", "words"),
    [
        ("ssh: connect to host web1 port 22: Connection refused", 255, "its sshd runs"),
        ("ssh: connect to host web1 port 22: No route to host", 255, "cannot be reached"),
        ("Connection timed out during banner exchange", 255, "cannot be reached"),
        ("ssh: Could not resolve hostname web1: Name or service not known", 255, "could not be found"),
        ("deploy@web1: Permission denied (publickey).", 255, "refused the login"),
        ("Host key verification failed.", 255, "check the fingerprint"),
        ("WARNING: REMOTE HOST IDENTIFICATION HAS CHANGED!\nHost key verification failed.", 255, "has changed"),
        ("command-line: line 0: Bad configuration option: prot", 255, "ssh_options"),
        ("", 127, "`nurse hosts install web1`"),
        ("nurse: error: argument COMMAND: invalid choice: 'serve'", 2, "too old"),
        ("This account is currently not available.", 1, "not available"),
    ],
)
def test_a_lasting_failure_is_named_and_not_retried(link, tmp_path, said, status, words):
    (tmp_path / "said").write_text(said)
    assert words in str(failure(link(f"cat said >&2; exit {status}").read))
    assert len((tmp_path / "runs").read_text().splitlines()) == 1


def test_a_dropped_read_is_tried_again(link):
    flaky = link(f"[ -e tried ] || {{ touch tried; {GREETS}; exit 255; }}; {ECHOES}")
    assert messages(flaky.read) == [{"hi": 1}, {"a": 1}]


@pytest.mark.parametrize(("script", "delivered"), [("exit 255", False), (f"{GREETS}; read -r _; exit 255", True)])
def test_a_change_is_never_retried_and_says_whether_it_was_sent(link, tmp_path, script, delivered):
    assert failure(link(script).change).delivered is delivered
    assert len((tmp_path / "runs").read_text().splitlines()) == 1


@pytest.mark.parametrize(
    ("script", "words"),
    [
        ("sleep 60", "did not answer within 1 s"),
        (f"{GREETS}; sleep 60", "is slow"),
        (f"{GREETS}; while :; do echo busy; sleep 0.1; done", "is slow"),
        ("yes | tr -d '\\n'", "more than 1 MB before nurse started"),
        (f"{GREETS}; yes | tr -d '\\n'", "more than 1 MB"),
        (f"{GREETS}; echo '{{broken'", "cannot be used"),
        (f"{GREETS}; echo MemoryError >&2; exit 1", "ended without an answer: MemoryError"),
    ],
)
def test_every_read_ends(link, script, words):
    began = time.monotonic()
    assert words in str(failure(link(script, timeout_seconds=30 if "MB" in words else 1).read))
    assert time.monotonic() - began < 30


def test_a_missing_client_is_named(link, monkeypatch, tmp_path):
    web = link("")
    monkeypatch.setenv("PATH", str(tmp_path / "nothing"))
    assert "Install the OpenSSH client" in str(failure(web.read))


def test_the_installed_file_runs_alone_and_mends_its_cache(link, tmp_path):
    python = tmp_path / "python3"
    python.symlink_to(os.path.realpath(sys.executable))
    path = link('for last; do :; done; exec sh -c "$last"').install(build_archive())
    assert path == str(tmp_path / "home" / command.COPY)

    def run(*words):
        return subprocess.run([path, *words], capture_output=True, text=True, check=True).stdout

    assert run("--version") == f"nurse {__version__}\n"
    (unpacked,) = (tmp_path / "home/.cache/agent-nurse").iterdir()
    (unpacked / "__main__.py").unlink()
    assert "port_in_use" in run("demo")
    assert (unpacked / "__main__.py").exists()


@pytest.mark.parametrize(
    ("script", "words"),
    [("exit 127", "no Python 3.11"), (f"echo '{MARKER}'; echo '{{\"protocol\": 1}}'", "confined")],
)
def test_an_install_that_cannot_work_says_why(link, script, words):
    with pytest.raises(LinkError, match=words):
        link(script).install(b"x")


def test_a_copy_that_does_not_run_replaces_nothing(link, tmp_path):
    (tmp_path / "python3").symlink_to(os.path.realpath(sys.executable))
    earlier = tmp_path / "home" / command.COPY
    earlier.parent.mkdir(parents=True)
    earlier.write_text("earlier")
    with pytest.raises(LinkError, match="does not run"):
        link('for last; do :; done; exec sh -c "$last"').install(b"no archive")
    assert [path.read_text() for path in earlier.parent.iterdir()] == ["earlier"]


@pytest.mark.parametrize(("start", "words"), [("nurse", "or run"), ("/opt/nurse", "or remove its `command`")])
def test_a_release_without_serve_gets_a_step_that_fits_its_command(link, start, words):
    old = link("echo \"invalid choice: 'serve'\" >&2; exit 2", command=start)
    assert failure(old.read).next_step.startswith(f"Upgrade agent-nurse on web1, {words}")
