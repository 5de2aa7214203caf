"""supervisord's configuration and main log as people have them, and answers that a real daemon rarely gives."""

import os
import time
import xmlrpc.client
from contextlib import contextmanager
from datetime import UTC, datetime
from types import SimpleNamespace

import pytest

from agent_nurse import Nurse, NurseError
from agent_nurse.adapters.machine.clock import SystemClock
from agent_nurse.adapters.machine.local import LocalHost
from agent_nurse.adapters.supervisord import presence, runs
from agent_nurse.adapters.supervisord.client import config, discovery
from agent_nurse.adapters.supervisord.supervisor import Supervisord
from agent_nurse.domain.errors import NoTraceError
from agent_nurse.ports import HostError
from agent_nurse.ports.host import Dates
from support.unix_servers import serving

MAIN = """[unix_http_server]
file=run/supervisor.sock   ; (the path to the socket file)
username = ops
password = 100%%secret
[supervisord]
environment=SHARED="a, b",MODE=fast
[include]
files = conf.d/*.conf
    */more.ini
"""
WEB = """[program:web]
command=/srv/%(program_name)s/bin/run --token abcd1234efgh "two words"
environment=
    KEY='%(here)s',
    OTHER=plain
autorestart=TRUE
"""


@pytest.mark.parametrize("save", [str, lambda text: "\ufeff" + text.replace("\n", "\r\n")], ids=["plain", "windows"])
def test_a_configuration_is_read_as_supervisord_reads_it(tmp_path, save):
    files = {"main.conf": MAIN, "conf.d/web.conf": WEB, "conf.d/.web.conf": "broken", "x/more.ini": "[program:job]"}
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(save(text).encode())
    read = config.read_config(LocalHost(), str(tmp_path / "main.conf"))
    web = read.section_of("web", "web")
    assert (read.socket, read.login, read.whole) == (f"{tmp_path}/run/supervisor.sock", ("ops", "100%secret"), True)
    assert read.programs == ["program:web", "program:job"]
    assert (web.command, web.restarts) == (["/srv/web/bin/run", "--token", "abcd1234efgh", "two words"], "always")
    assert dict(web.variables) == {"SHARED": "a, b", "MODE": "fast", "KEY": f"{tmp_path}/conf.d", "OTHER": "plain"}
    assert ("OTHER", "plain") in read.section_of("removed", "removed").variables


def test_a_recording_keeps_no_password_variable_or_argument():
    kept = config.scrub(MAIN + WEB)
    assert [word for word in ("secret", "ops", "SHARED", "plain", "abcd") if word in kept] == []
    assert config.scrub(kept) == kept


def test_a_broken_configuration_is_named_and_not_quoted(tmp_path):
    (tmp_path / "main.conf").write_text("password = hunter2-hunter2")
    with pytest.raises(NurseError, match="is not a valid INI file") as raised:
        config.read_config(LocalHost(), str(tmp_path / "main.conf"))
    assert "hunter2" not in str(raised.value)


@pytest.mark.parametrize(
    ("command", "file"),
    [
        ("/usr/bin/python3 /usr/bin/supervisord -n -c /etc/a.conf", "/etc/a.conf"),
        ("supervisord --configuration=etc/a.conf", "etc/a.conf"),
        ("python3 -m supervisor.supervisord -nc a.conf", "a.conf"),
        ("supervisord", "supervisord.conf"),
        ("vim supervisord -c quit", None),
    ],
)
def test_the_file_that_a_command_line_names(command, file):
    assert discovery.config_option(command.split()) == file


def logged(*lines, now=1_800_000_000):
    dated = ((datetime.fromtimestamp(now + at, UTC), words) for at, words in lines)
    return "\n".join(f"{at:%F %T},{at.microsecond // 1000:03} INFO {words}" for at, words in dated)


SPAWNED, UP = "spawned: 'web' with pid 7", "success: web entered RUNNING state, process has stayed up"
DIED = "exited: web (exit status 4; not expected)"


@pytest.mark.parametrize(
    ("lines", "restarts", "automatic"),
    [
        ([(1, UP), (9, DIED), (10, SPAWNED)], "unexpected", True),
        ([(1, UP), (9, DIED), (14, SPAWNED)], "never", False),
        ([(1, UP), (9, DIED), (10, SPAWNED)], "never", True),
        ([(1, UP), (9, "exited: web (exit status 0; expected)"), (14, SPAWNED)], "unexpected", False),
        ([(1, UP), (9, "stopped: web (terminated by SIGTERM)"), (9.1, SPAWNED)], "always", False),
        ([(1, UP), (9, DIED), (9.5, "supervisord started with pid 3"), (10, SPAWNED)], "always", False),
        ([(0.1, DIED), (1.1, SPAWNED), (1.2, DIED), (3.3, SPAWNED)], "never", True),
        ([(0.1, DIED), (60, SPAWNED)], "always", False),
        ([(0.1, DIED), (1, "gave up: web entered FATAL state"), (1.1, SPAWNED)], "always", False),
    ],
)
def test_who_made_the_last_start(lines, restarts, automatic):
    *_, last = runs.parse(logged((0, SPAWNED), *lines), [], 0).runs("web", config.ProgramSection(restarts=restarts))
    assert last.automatic == automatic


@contextmanager
def nurse_of(folder, processes, log=""):
    def answer(request):
        if isinstance(processes, tuple):
            return processes
        results = {"getAllProcessInfo": processes, "getPID": 1, "readLog": log}
        result = results[xmlrpc.client.loads(request.body)[1].removeprefix("supervisor.")]
        return 200, xmlrpc.client.dumps((result,), methodresponse=True).encode()

    with serving(answer) as path:
        (folder / "main.conf").write_text(f"[unix_http_server]\nfile={path}\n[program:web]\n")
        yield Nurse([Supervisord(LocalHost(), SystemClock(), lambda: str(folder / "main.conf"))])


def process(group="web", name="web", **facts):
    quiet = {"pid": 0, "stop": 0, "exitstatus": 0, "spawnerr": "", "stdout_logfile": "", "stderr_logfile": ""}
    return {"group": group, "name": name, "statename": "RUNNING", "start": int(time.time()) - 5} | quiet | facts


@pytest.mark.parametrize(
    ("reply", "why"),
    [((401, b""), "username and password"), ((200, b"<html>"), "not be understood"), ((500, b""), "answered 500")],
)
def test_a_wrong_answer_is_unseen(tmp_path, reply, why):
    with nurse_of(tmp_path, reply) as nurse:
        (unseen,) = nurse.list().unseen
    assert (unseen.what, why in unseen.why) == ("supervisord", True)


def test_fatal_is_never_given_the_code_0_that_the_daemon_reports(tmp_path):
    with nurse_of(tmp_path, [process(statename="FATAL", spawnerr="Exited too quickly")]) as nurse:
        (row,) = nurse.list().services
    assert (row.health, row.exit_code) == ("down", None)


def test_a_loop_that_two_groups_may_have_leaves_both_in_doubt(tmp_path):
    log = logged((-9, SPAWNED), (-8, DIED), (-7, SPAWNED), (-6, DIED), (-5, SPAWNED), now=time.time())
    with nurse_of(tmp_path, [process("a", pid=7), process("b", pid=8)], log) as nurse:
        assert {"in which group" in row.doubt for row in nurse.list().services} == {True}
        assert "2 services are called 'web'" in nurse.repair("web", "stop").reason


def test_a_name_that_means_a_whole_group_is_refused(tmp_path):
    with nurse_of(tmp_path, [process("pool", "*", pid=7)]) as nurse:
        assert "cannot be addressed alone" in nurse.repair("pool:*", "stop").reason


@pytest.mark.parametrize(
    ("programs", "unseen"), [("", []), ("[program:a]\nautostart=false", []), ("[program:a]", ["supervisord"])]
)
def test_a_daemon_that_is_not_running_is_silent_unless_it_has_programs_to_start(tmp_path, programs, unseen):
    (tmp_path / "main.conf").write_text(f"[unix_http_server]\nfile={tmp_path}/gone.sock\n{programs}")
    table = Nurse([Supervisord(LocalHost(), SystemClock(), lambda: str(tmp_path / "main.conf"))]).list()
    assert [one.what for one in table.unseen] == unseen


def test_a_log_that_is_a_link_to_stdout_is_not_opened(tmp_path, capfd):
    (tmp_path / "out.log").symlink_to("/dev/stdout")
    os.write(1, b"ERROR 401 Unauthorized\n" * 5)  # Here, this process's own output is a regular file.
    with nurse_of(tmp_path, [process(statename="FATAL", stdout_logfile=f"{tmp_path}/out.log")]) as nurse:
        diagnosis = nurse.triage("web")
    assert (diagnosis.headline, diagnosis.log_unread) == ("unknown", True)


@pytest.mark.parametrize(
    ("error", "logfile", "advice"),
    [
        ("unknown error making dispatchers for 'web': ENXIO", "/dev/stdout", "Name a regular file"),
        ("unknown error making dispatchers for 'web': EACCES", "/srv/web.log", "may write its `stdout_logfile`"),
        ("can't find command 'gunicorn'", "/dev/stdout", "give a full path"),
    ],
)
def test_a_log_that_cannot_be_opened_is_not_blamed_on_the_command(tmp_path, error, logfile, advice):
    with nurse_of(tmp_path, [process(statename="FATAL", spawnerr=error, stdout_logfile=logfile)]) as nurse:
        finding = nurse.triage("web").findings[0]
    assert (finding.cause, advice in finding.remediation) == ("exec_failed", True)


class BesideAnotherUsersDaemon(LocalHost):
    """A machine with no configuration in the usual places, whose process 375 is closed to this user."""

    def __init__(self, option, socket):
        super().__init__()
        self.option, self.socket = option, socket

    def stat(self, path):
        raise HostError("denied" if "/375/" in path else "missing", path)

    def dates(self, paths):
        return Dates({})

    def tail(self, path, **_):
        return SimpleNamespace(text=f"0: 00000002 00000000 00010000 0001 01 986370 {self.socket}\n")

    def run(self, argv, **_):
        return SimpleNamespace(stdout=f"375 /usr/bin/python3 /usr/bin/supervisord -n -c {self.option}\n")


def test_another_users_daemon_is_not_taken_for_absent(monkeypatch):
    monkeypatch.delenv("SUPERVISORD_CONFIG", raising=False)

    def find(option, socket="/srv/supervisor.sock.375"):
        return presence.find_places(BesideAnotherUsersDaemon(option, socket), None)

    assert find("/srv/main.conf") == ("/srv/main.conf",)
    with pytest.raises(NurseError, match="Another user's supervisord is running"):
        find("main.conf")
    with pytest.raises(NoTraceError):
        find("/srv/main.conf", socket="/run/supervisor.sock.1")  # It is in a container, on the host's network.


@pytest.mark.parametrize("kind", ["missing", "timeout"])
@pytest.mark.parametrize(
    ("socket", "said"), [("/srv/supervisor.sock.375", "pgrep"), ("/run/other-supervisor.sock", "No supervisord")]
)
def test_a_daemon_that_cannot_be_searched_for_is_not_taken_for_absent(monkeypatch, kind, socket, said):
    class WithoutPgrep(BesideAnotherUsersDaemon):
        def run(self, argv, **_):
            raise HostError(kind, argv[0])

    monkeypatch.delenv("SUPERVISORD_CONFIG", raising=False)
    with pytest.raises(NurseError, match=said) as raised:
        presence.find_places(WithoutPgrep("/srv/main.conf", socket), None)
    assert isinstance(raised.value, NoTraceError) == (said != "pgrep")


def test_a_program_that_could_not_be_started_has_its_reason_in_a_search_and_in_the_timeline(tmp_path):
    failed = process(statename="FATAL", spawnerr="can't find command 'gunicorn'", stdout_logfile=f"{tmp_path}/out.log")
    with nurse_of(tmp_path, [failed], logged((-60, "supervisord started with pid 3"), now=time.time())) as nurse:
        assert [line.text for line in nurse.logs("web").lines] == ["can't find command 'gunicorn'"]
        assert [(one.kind, one.cause) for one in nurse.timeline().events] == [("crashed", "exec_failed")]


def test_a_running_program_is_unverified_once_one_of_its_logs_is_gone(tmp_path):
    (tmp_path / "err.log").write_text("listening\n")
    running = process(pid=7, stdout_logfile=f"{tmp_path}/out.log", stderr_logfile=f"{tmp_path}/err.log")
    with nurse_of(tmp_path, [running], logged((-5, SPAWNED), now=time.time())) as nurse:
        assert "deleted or moved" in nurse.list().unseen[0].why
        assert nurse.triage("web").service.health == "unverified"
        (tmp_path / "out.log").touch()
        assert nurse.list().services[0].health == "ok"
