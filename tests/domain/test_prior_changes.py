"""The first failure, the window before it, and the parsers of what leaves traces."""

import pytest

from agent_nurse.domain import Finding
from agent_nurse.domain.logs.lines import LogLine
from agent_nurse.domain.services.runs import Run, with_lost_runs
from agent_nurse.domain.timeline import packages
from agent_nurse.domain.timeline.checkouts import checkouts, scrub_reflog
from agent_nurse.domain.timeline.onset import Onset, onset_of_deaths, onset_of_errors
from agent_nurse.domain.timeline.prior_changes import Trace, changes_before
from agent_nurse.domain.timeline.scripts import scripts_in, scripts_of_package
from support.fakes import service

T = 1_800_000_000.5
DAY = 86400
OLD = Trace("definition", "its definition", "written", T - 90 * DAY, T - 90 * DAY)


def runs(*spans):
    return [Run(began=started, ended=ended, ending=outcome) for started, ended, outcome in spans]


@pytest.mark.parametrize(
    ("past", "first"),
    [
        (runs((0, 5000, "crashed"), (5000, 5001, "crashed"), (5001, 5002, "crashed")), 5000),
        (runs((0, 1, "crashed"), (1, 5000, "crashed")), 5000),
        (runs((0, 5, "crashed"), (5, 6, "stopped"), (900, 905, "crashed")), 5),
        (runs((0, 5, "crashed"), (5, 300, "stopped"), (300, 305, "crashed")), 305),
        (runs((0, 5, "crashed"), (60, 65, "finished"), (120, 125, "crashed"), (DAY, DAY + 5, "crashed")), 125),
        (runs((0, 5, "crashed"), (5, 5000, "stopped")), None),
        (runs((None, 5, "lost"), (5, 6, "crashed")), None),
    ],
)
def test_the_first_failure_begins_the_latest_streak(past, first):
    onset = onset_of_deaths(service(), past)
    assert (onset and onset.at) == first


def test_a_loop_that_outran_its_record_is_joined_to_its_start_only_if_the_pace_fits():
    recent, start = runs((9000, 9001, "crashed"), (9001, 9002, "crashed")), runs((0, 1, "crashed"))
    assert onset_of_deaths(service(), with_lost_runs(recent, 9000, start)).at == 1
    assert onset_of_deaths(service(), with_lost_runs(recent, 100, start)) is None


def test_a_service_that_is_up_first_failed_when_its_error_began_to_repeat():
    words = dict.fromkeys(("cause", "explanation", "remediation"), "")
    finding = Finding(severity="warning", confidence=1, evidence=("refused 9 (x3)",), **words)
    lines = [LogLine(f"refused {ago}", T - ago) for ago in (5000, 60, 30, 0)]
    assert onset_of_errors(service(uptime_seconds=DAY), finding, lines, [], T).at == T - 60
    undated = [LogLine("refused 1"), LogLine("refused 2", T)]
    assert onset_of_errors(service(uptime_seconds=DAY), finding, undated, [], T) is None
    assert onset_of_errors(service(uptime_seconds=100), finding, undated, [], T).at == T - 100


@pytest.mark.parametrize(
    ("written", "touched", "previous_start", "words"),
    [
        (-300, -300, None, "was written 5 min before the first failure."),
        (5, 5, None, None),
        (-4000, -4000, None, None),
        (-9000, -9000, -DAY, "The start that failed was the first since then."),
        (-9000, -9000, -8000, None),
        (-8 * DAY, -8 * DAY, -9 * DAY, None),
        (-30 * DAY, -20, None, "was replaced, or had its mode or owner changed, 20 s before"),
        (DAY, -20, None, "was replaced"),
        (DAY, -30 * DAY, None, None),
    ],
)
def test_the_window(written, touched, previous_start, words):
    onset = Onset(T, previous_start=previous_start and T + previous_start)
    found = changes_before(onset, [OLD, Trace("program", "its program", "written", T + written, T + touched)])
    assert [words in one.detail for one in found] == ([True] if words else [])


def test_an_installation_is_one_change_and_a_restored_backup_is_none():
    fresh = [Trace("program", name, "written", T - 9, T - 9) for name in "ab"]
    assert [one.kind for one in changes_before(Onset(T), fresh)] == ["installation"]
    assert changes_before(Onset(T), [one._replace(at=T - DAY) for one in fresh]) == []


def test_a_lock_file_written_as_the_service_started_may_be_its_own_work():
    (found,) = changes_before(Onset(T, started=T - 5), [Trace("lock_file", "its lock file", "written", T - 3)])
    assert found.detail.endswith("may have written it itself.")


@pytest.mark.parametrize(
    "log",
    [
        "2027-01-15 13:29:00 upgrade libssl3:amd64 1 2\n2027-01-15 13:30:00 status installed other:amd64 2\n",
        "[2027-01-15T08:59:00+0100] [ALPM] upgraded libssl3 (1-1 -> 2-1)\n",
        "2027-01-15T07:59:00+0000 SUBDEBUG Upgrade: libssl3-1:3.0.7-27.el9.x86_64\n",
    ],
)
def test_package_logs_are_read_in_their_own_zone_scrubbed_or_not(log):
    for text in (log, packages.scrub(log, since=0)):
        assert packages.package_changes(text, modified=T, utc_offset=0, since=0) == [(T - 60.5, "libssl3")]


def test_a_large_upgrade_before_many_failures_is_one_change_that_names_the_likeliest_package_first():
    changes = [packages.PackageChange(T - 400 + n, f"lib{n}") for n in range(299)]
    changes += [packages.PackageChange(T - 50, "nodejs"), packages.PackageChange(T + 999, "later")]
    (found,) = packages.packages_before([Onset(T + n) for n in range(50)], changes, ["node"])
    assert "(nodejs, lib0, lib1, lib2, lib3 and 295 more) changed 7 min before" in found.detail


def test_a_reflog_gives_short_ids_and_nothing_else():
    reflog = f"{'a' * 40} {'b' * 40} Ada <ada@example.org> 1800000000 +0100\tcommit: private\n"
    assert checkouts(reflog) == [Trace("commit", "commit bbbbbbb", "checked out, in place of aaaaaaa,", 1.8e9)]
    assert checkouts(scrub_reflog(reflog)) == checkouts(reflog)
    assert not {"Ada", "private"} & set(scrub_reflog(reflog).split())


def test_scripts_are_found_in_commands_and_manifests():
    assert scripts_in(["bash", "-c", "node dist/app.js --port 1"]) == ["dist/app.js"]
    assert scripts_in(["uvicorn", "api.main:app"])[0] == "api/main.py"
    assert scripts_of_package('{"scripts": {"prod": "tsx a.ts"}}', ["npm", "run", "prod"]) == ["a.ts"]
    assert scripts_of_package("[1]", ["npm", "start"]) == []
