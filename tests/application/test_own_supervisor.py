"""A supervisor of a user's own, with the mistakes that one makes."""

import pytest
from attrs import evolve

from agent_nurse import Nurse, NurseError
from agent_nurse.ports import Fact, Holding, Log, LogStream, Page, Run, RunRecord, dated_page
from agent_nurse.testing import SupervisorContract
from support.fakes import FakeClock, FakeSupervisor, crashed, service

NOW = FakeClock().now()
LOGS = {"api": "one\ntwo\nthree\nfour", "site": "ready"}


def own(**methods):
    supervisor = FakeSupervisor(service("site"), crashed(), logs=LOGS)
    vars(supervisor).update(methods)
    return supervisor


def broken(*_):
    raise FileNotFoundError("gone")


class Paged(LogStream):
    def __init__(self, *pages):
        self._pages = pages

    def pages(self, span, lines=None):
        return iter(self._pages)


def streams(change=list, page=Page, logs=LOGS):
    def of(one):
        lines = logs[one.name].split()
        return [Paged(*map(page, change([part for part in (lines[2:], lines[:2]) if part])))]

    return of


def failures(supervisor):
    contract, failed = type("Contract", (SupervisorContract,), {"supervisor": lambda _: supervisor})(), []
    for name in (name for name in dir(contract) if name.startswith("test_")):
        try:
            getattr(contract, name)()
        except AssertionError:
            failed.append(name)
    return failed


def test_sound_streams_pass_the_contract_and_are_searched():
    supervisor = own(streams=streams())
    assert failures(supervisor) == []
    assert [line.text for line in Nurse([supervisor]).logs("api", grep="o").lines] == ["one", "two", "four"]


@pytest.mark.parametrize(
    "methods",
    [
        {"streams": streams(logs={"api": "ready", "site": "ready"})},
        {"streams": streams(reversed)},
        {"streams": streams(lambda pages: [page[::-1] for page in pages])},
        {"streams": streams(lambda pages: pages[:1])},
        {"streams": streams(page=lambda lines: dated_page(lines, [NOW * 1000] * len(lines)))},
        {"runs": lambda *_: RunRecord(runs={"api": [Run(began=NOW - 9, ended=NOW, ending="failed")]})},
    ],
    ids=["another's", "oldest first", "reversed lines", "one page", "milliseconds", "no such ending"],
)
def test_the_contract_catches(methods):
    assert failures(own(**methods))


@pytest.mark.parametrize(
    ("given", "words"),
    [(FakeSupervisor, "FakeSupervisor is a class"), (FakeSupervisor(name=""), "FakeSupervisor has no name")],
)
def test_what_is_no_supervisor_is_told_why(given, words):
    with pytest.raises(NurseError, match=words):
        Nurse([given])


def test_a_state_that_is_not_known_costs_only_that_supervisor():
    table = Nurse([own(), FakeSupervisor(evolve(service(), state="failed"), name="mine")]).list()
    assert [one.key for one in table.services] == ["pm2:api", "pm2:site"]
    assert "the state 'failed'. Have it give one of: running," in str(table.unseen[0])


def test_a_log_that_raises_is_unread_and_costs_nothing_else():
    nurse = Nurse([own(log=broken)], clock=FakeClock())
    assert [one.log_unread for one in nurse.triage_all(nurse.list())] == [True, True]
    assert nurse.timeline().events
    assert nurse.repair("api", "stop", confirm=True, approver=lambda _: True).outcome == "done"
    with pytest.raises(NurseError, match=r"The log of pm2:api could not be read \(FileNotFoundError"):
        nurse.logs("api")


def test_a_record_of_the_wrong_type_is_a_gap():
    assert "could not be read (AttributeError" in Nurse([own(runs=lambda *_: {"api": []})]).timeline().unseen[0].why


def test_secrets_that_were_given_before_a_failure_are_masked_and_the_rest_are_warned_of():
    def holdings():
        yield Holding(name="api", variables=[("DB_PASSWORD", "correcthorsebattery")])
        broken()

    nurse = Nurse([own(holdings=holdings, logs={"api": "login failed with correcthorsebattery"})])
    for result in (nurse.logs("api"), nurse.triage("api")):
        assert "correcthorse" not in repr(result)
        assert "Not all secrets of pm2 could be read" in " ".join(result.warnings)


def test_a_rule_of_facts_alone_words_what_a_supervisor_knows(state):
    (state / "rules").mkdir(parents=True)
    words = 'format = 1\ncause = "quota"\nexplanation = "It is over its quota."\nremediation = "Raise it."\n'
    (state / "rules/quota.toml").write_text(
        f'{words}[[facts]]\nname = "mine.quota"\nexplanation = "Over."\nremediation = "Raise."'
    )
    supervisor = own(log=lambda *_: Log(facts=(Fact(name="mine.quota"),)))
    assert Nurse([supervisor], state_dir=state).triage("api").headline == "quota"


def test_the_lines_of_a_stream_without_a_mask_are_still_stripped_and_redacted():
    page = Page(["\x1b[31mlogin\x1b[0m\x07 with password=hunter2-hunter2"])
    (line,) = Nurse([own(streams=lambda _: [Paged(page)])]).logs("api", grep="login with").lines
    assert (line.text.isprintable(), "hunter2" in line.text) == (True, False)
