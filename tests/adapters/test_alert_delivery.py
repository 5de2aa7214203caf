"""No alert is lost or doubled, whatever befalls a channel, the store or the process, and no secret is shown."""

import errno
import json
import shutil
import sqlite3
import sys
from concurrent.futures import ThreadPoolExecutor
from itertools import count

import pytest

from agent_nurse import Nurse, NurseError
from agent_nurse.adapters.config.file import load_config
from agent_nurse.adapters.notify import apprise_sender
from agent_nurse.adapters.notify.channels import channels_in
from agent_nurse.adapters.store import outbox, snapshots, spare
from agent_nurse.adapters.store.database import Database
from agent_nurse.bootstrap.settings import location
from agent_nurse.domain.alerts.notifications import Alert, ProblemReport, messages_for
from agent_nurse.entrypoints.cli.main import main
from agent_nurse.presentation.alerts import Wording
from support.box import ROOT
from support.channels import Hook, Inbox, configure
from support.fakes import FakeClock, FakeSupervisor, crashed, looping, service

CANARY = "plum-orchard-77"


@pytest.fixture(autouse=True)
def _own_spare(tmp_path, monkeypatch):
    monkeypatch.setattr(spare, "SPARE_ROOT", tmp_path)


@pytest.fixture
def inbox(state, tmp_path):
    one = Inbox(tmp_path)
    configure(state, command=one.command)
    return one


@pytest.fixture
def pm2():
    return FakeSupervisor(crashed(), logs={"api": "Error: Cannot find module 'left-pad'"})


@pytest.fixture
def clock():
    return FakeClock()


@pytest.fixture
def nurse(pm2, clock, state, mocker):
    """Each call is five minutes after the last."""

    def later():
        clock.sleep(300)
        return Nurse([pm2], clock=clock, state_dir=state)

    mocker.patch.object(Nurse, "local", side_effect=later)
    return later


def statuses(nurse):
    return [(item.name, item.status) for item in nurse().doctor() if item.name in ("checks", "alerts", "outbox")]


def test_each_channel_has_its_own_marks_and_a_corrected_one_gets_what_waited(nurse, inbox, state, capsys):
    with Hook() as hook:
        configure(state, command=[*inbox.command, CANARY], urls=[f"nosuch://{CANARY}"])
        assert (main(["check", "--notify", "-v"]), main(["doctor"]), len(inbox.take())) == (1, 0, 1)
        shown = "".join(capsys.readouterr())
        assert "URL 1 (nosuch) is not one that Apprise can use" in shown
        stored = b"".join(file.read_bytes() for file in state.iterdir() if file.name != "config.toml")
        assert (CANARY in shown, CANARY.encode() in stored) == (False, False)
        configure(state, command=[*inbox.command, CANARY], urls=[hook.url])
        assert [main(["check", "--notify"]) for _ in range(2)] == [0, 0]
        assert (inbox.take(), ["left-pad" in message for message in hook.messages]) == ([], [True])


def test_a_channel_that_is_added_later_gets_no_old_news(nurse, inbox, state):
    nurse().notify()
    configure(state, command=[*inbox.command, "other"])
    assert ([receipt.sent for receipt in nurse().notify().receipts], len(inbox.take())) == ([0], 1)


def test_without_the_extra_the_error_says_what_to_install(nurse, state, monkeypatch):
    configure(state, urls=["json://127.0.0.1:1"])
    with monkeypatch.context() as patch:
        nurse().test_alerts()  # Everything that it imports is loaded now.
        patch.setattr(sys, "path", [path for path in sys.path if "site-packages" not in path])
        (receipt,) = nurse().test_alerts().receipts
    assert "pip install apprise" in receipt.error.next_step


def test_a_hung_channel_is_ended_and_keeps_its_news(nurse, inbox, state):
    configure(state, command=["sleep", "600"], timeout_seconds=0.2)
    assert "did not finish within 0.2 s" in str(nurse().notify().receipts[0].error)
    configure(state, command=inbox.command)
    assert (nurse().notify().complete, len(inbox.take())) == (True, 1)


def test_with_no_channel_the_news_is_kept_up_to_date(nurse, pm2, state, tmp_path, capsys):
    assert [main(["check", "--notify", "--json"]), main(["alerts", "test"])] == [1, 1]
    assert "[notify]" in json.loads(capsys.readouterr().out)["next_step"]
    pm2.put(service())
    nurse().check()
    configure(state, command=(inbox := Inbox(tmp_path)).command)
    nurse().notify()
    assert ["was down" in message for message in inbox.take()] == [True]


@pytest.mark.parametrize("mistake", ["[repair]\ncooldown = 1", "[repair\nnonsense"])
def test_a_mistake_elsewhere_in_the_config_is_sent_like_other_news(nurse, inbox, state, mistake):
    (state / "config.toml").write_text((state / "config.toml").read_text() + mistake)
    nurse().notify()
    assert sorted(message.split()[0] for message in inbox.take()) == ["`config.toml`", "`pm2:api`"]


@pytest.mark.parametrize(
    "text",
    [
        f'[notify]\nurls = "ntfy://{CANARY}"',
        f"[notify]\nurls = [ntfy://{CANARY}]",
        f'[notify]\n"ntfy://{CANARY}" = true',
        f'[notify]\ncommand = ["curl -d@- {CANARY}"]',
        f'[notify]\ncommand = "curl {CANARY}"',
        f'urls = ["ntfy://{CANARY}"]',
    ],
)
def test_a_mistake_in_notify_is_not_echoed_and_loses_nothing(nurse, inbox, state, text):
    (state / "config.toml").write_text(text)
    with pytest.raises(NurseError) as raised:
        load_config(state)
    assert CANARY not in str(raised.value)
    nurse().check()
    assert not nurse().notify().complete
    configure(state, command=inbox.command)
    nurse().notify()
    assert "".join(inbox.take()).count("`pm2:api` is down") == 1


def test_overlapping_runs_send_once(nurse, inbox):
    one = nurse()
    with ThreadPoolExecutor(6) as pool:
        assert all(pool.map(lambda _: one.notify().complete, range(6)))
    assert len(inbox.take()) == 1


class Killed(BaseException):
    pass


def test_a_kill_at_any_write_loses_nothing_and_repeats_only_between_sending_and_marking(nurse, inbox, state, mocker):
    def run_until(write):
        writes = count()

        def fatal(real):
            def step(*arguments):
                if next(writes) >= write:
                    raise Killed
                return real(*arguments)

            return step

        mocker.patch.object(snapshots, "write_private", fatal(real_write))
        mocker.patch.object(outbox.SqliteOutbox, "update", fatal(real_update))
        try:
            return nurse().notify()
        except Killed:
            return None

    real_write, real_update, arrived, finished = snapshots.write_private, outbox.SqliteOutbox.update, [], None
    while finished is None:
        shutil.rmtree(state)
        configure(state, command=inbox.command)
        finished = run_until(len(arrived))
        run_until(1000)
        arrived.append(len(inbox.take()))
    assert sorted(arrived) == [1] * (len(arrived) - 1) + [2]


def test_with_a_full_disk_the_news_goes_out_once_with_a_warning(nurse, pm2, inbox, state, mocker):
    def write(path, data):
        if path.parent == state:
            raise OSError(errno.ENOSPC, "No space left on device")
        real(path, data)

    real = snapshots.write_private
    full = [
        mocker.patch.object(snapshots, "write_private", side_effect=write),
        mocker.patch.object(Database, "_check", side_effect=OSError(errno.ENOSPC, "No space left on device")),
    ]
    assert [bool(nurse().notify().warnings) for _ in range(3)] == [True] * 3
    assert ["Warning: " in message and "No space left" in message for message in inbox.take()] == [True]
    for patch in full:
        mocker.stop(patch)
    assert (nurse().notify().warnings, inbox.take()) == ((), [])
    pm2.put(service())
    nurse().notify()
    assert ["has recovered" in message for message in inbox.take()] == [True]


def test_a_corrupt_outbox_is_set_aside_and_what_is_wrong_is_told(nurse, inbox, state):
    inbox.set_down(True)
    nurse().notify()
    (state / "outbox.sqlite3").write_text("nonsense " * 200)
    inbox.set_down(False)
    assert [bool(nurse().notify().warnings) for _ in range(2)] == [True, False]
    assert ["left-pad" in message and "corrupt" in message for message in inbox.take()] == [True]


def test_an_outbox_of_a_newer_release_is_left_alone(nurse, inbox, state):
    database = sqlite3.connect(state / "outbox.sqlite3")
    database.execute("PRAGMA user_version = 2")
    database.close()
    before = (state / "outbox.sqlite3").read_bytes()
    assert "newer release" in nurse().notify().warnings[0]
    nurse().notify()
    assert (len(inbox.take()), (state / "outbox.sqlite3").read_bytes()) == (1, before)


def test_a_full_outbox_keeps_the_last_word_on_each_subject(state, monkeypatch):
    monkeypatch.setattr(outbox, "KEEP_ROWS", 3)
    store = outbox.SqliteOutbox(state)
    store.update(
        [Alert(report=ProblemReport(subject=name, kind="down", since=0), at=at) for at, name in enumerate("abbbb")], ()
    )
    assert [one.at for one in store.alerts()] == [0, 3, 4]


def test_what_a_released_check_told_is_not_told_again_but_is_reminded_of(nurse, pm2, clock, inbox, state):
    stored = json.loads((ROOT / "tests/contract/stored/version-1/check.json").read_text())
    (state / "check.json").write_text(json.dumps(stored))
    clock.wall = stored["data"]["at"]
    pm2.rows = {"api": looping(), "site": service("site")}
    nurse().notify()
    assert inbox.take() == []
    clock.sleep(86400)
    nurse().notify()
    assert ["is still in a crash loop" in message for message in inbox.take()] == [True]


def test_a_quiet_check_opens_no_database(nurse, inbox, mocker):
    nurse().notify()
    opened = mocker.spy(outbox.SqliteOutbox, "_transaction")
    assert (nurse().notify().complete, nurse().check(), opened.call_count) == (True, (), 0)


def test_doctor_says_whether_checks_run_and_are_delivered(nurse, clock, inbox, state, capsys):
    assert statuses(nurse) == [("checks", "fail"), ("alerts", "ok")]
    inbox.set_down(True)
    nurse().notify()
    assert statuses(nurse) == [("checks", "ok"), ("alerts", "fail")]
    inbox.set_down(False)
    assert (main(["alerts", "test"]), capsys.readouterr().out) == (0, "The command (sh) took the message.\n")
    clock.sleep(3600)
    assert statuses(nurse) == [("checks", "fail"), ("alerts", "ok")]
    (state / "config.toml").unlink()
    assert statuses(nurse) == []
    nurse().notify()
    assert statuses(nurse) == [("alerts", "fail")]


def test_a_second_notify_table_is_no_reason_to_skip_its_channel(state):
    state.mkdir(exist_ok=True)
    (state / "config.toml").write_text('[notify]\ncommand = ["cat"]\n\n[notify]\nurls = ["json://localhost"]\n')
    assert [channel.label for channel in channels_in(state)] == ["The command (cat)", "URL 1 (json)"]


def test_apprise_gets_a_plain_title_and_a_type(nurse, pm2, state, mocker):
    mocker.patch("os.uname").return_value.nodename = "web1"
    pm2.rows = {"api": crashed("<@everyone>*")}
    with Hook() as hook:
        configure(state, urls=[hook.url])
        nurse().notify()
        pm2.rows = {"api": service("<@everyone>*")}
        nurse().notify()
        nurse().test_alerts()
    assert hook.headings == [
        ("web1: pm2:everyone is down since 08:05", "failure"),
        ("web1: pm2:everyone has recovered after 5 min", "success"),
        ("web1: This is a test from nurse. Its alerts will arrive here", "warning"),
    ]


@pytest.mark.parametrize("url", ["opsgenie://key", "jira://key"])
@pytest.mark.parametrize("tone", ["failure", "success", "warning"])
def test_a_service_that_keeps_incidents_drops_no_message(url, tone, mocker):
    post = mocker.patch("requests.post")
    post.return_value.configure_mock(status_code=202, content=b'{"requestId": "1"}')
    assert apprise_sender.send(url, {"title": "web1: api", "text": "api", "tone": tone}) == 0
    assert json.loads(post.call_args.kwargs["data"])["message"] == "web1: api"


def test_advice_keeps_its_brackets():
    report = ProblemReport(
        subject="pm2:api", kind="down", since=0, next_step="Free space (`df -h` shows it), or (`du`)."
    )
    (message,) = messages_for([Alert(report=report, at=0, news="down")], 0, after_an_outage=False, warning="")
    assert "Free space (`df -h` shows it), or (`du`)." in Wording("web1", 0).letter(message).text


@pytest.mark.parametrize("mistake", ["[repair]\ncooldown = 1\n", "[repair\nnonsense\n"])
def test_a_mistake_elsewhere_in_the_config_hides_no_supervisor(state, mistake):
    state.mkdir(exist_ok=True)
    (state / "config.toml").write_text(f'{mistake}[supervisord]\nconfig = "/srv/supervisord.conf"\n')
    assert location(state, "supervisord") == "/srv/supervisord.conf"
