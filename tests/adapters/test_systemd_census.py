"""The listing of a manager that is slow, is not there, or runs many services."""

import pytest

from agent_nurse.adapters.machine.clock import StoppedClock
from agent_nurse.adapters.systemd.client import Manager
from agent_nurse.adapters.systemd.client.units import Unit
from agent_nurse.adapters.systemd.listing.census import MANY_RUNNING
from agent_nurse.adapters.systemd.listing.glimpses import JournalGlimpser
from agent_nurse.adapters.systemd.supervisor import Systemd
from agent_nurse.domain.errors import AbsentError, NurseError
from agent_nurse.domain.services.service import Service
from agent_nurse.ports.host import Caller, FileInfo, HostError, Output

CLOCK = StoppedClock(epoch=1_798_200_000, since_boot=5000, offset=0)
WANTS = {
    "/home/me/.config/systemd/user": ["default.target.wants"],
    "/home/me/.config/systemd/user/default.target.wants": ["bot.service"],
}


class Machine:
    """`list-units` gives `listing`, and showing a unit by name times out."""

    def __init__(self, listing, folders=()):
        self._listing, self._folders = listing, dict(folders)

    def caller(self):
        return Caller(uid=1000, user="me", pid=9, home="/home/me", variables={})

    def run(self, argv, **_):
        if "--" in argv:
            raise HostError("timeout", "systemctl did not answer in time")
        return self._listing if "list-units" in argv or self._listing.code else Output(code=0, stdout="")

    def listdir(self, path):
        return self._folders.get(path, [])

    def stat(self, path):
        if path != "/run/systemd/system":
            raise HostError("missing", path)
        return FileInfo(modified=0, mode=0, owner="root")


def test_units_that_were_not_shown_in_time_are_still_rows_and_never_ok():
    states = (
        "up.service loaded active running",
        "dead.service loaded failed failed",
        "off.service loaded inactive dead",
    )
    machine = Machine(Output(code=0, stdout="".join(f"{line} A description\n" for line in states)))
    listing = Systemd(machine, CLOCK, "user").services()
    health = {one.name: one.health for one in listing.services}
    assert health == {"up.service": "unverified", "dead.service": "down", "off.service": "unverified"}
    assert [one.what for one in listing.unseen] == ["some user units"]


@pytest.mark.parametrize(("folders", "absent"), [(WANTS, False), ({}, True)])
def test_a_manager_that_is_not_running_is_absent_only_if_it_has_nothing_to_run(folders, absent):
    machine = Machine(Output(code=1, stdout="", stderr="Failed to connect to bus: No such file or directory"), folders)
    with pytest.raises(NurseError, match="enable-linger") as raised:
        Systemd(machine, CLOCK, "user").services()
    assert isinstance(raised.value, AbsentError) is absent


class Crowded(Machine):
    """Runs many services, which systemctl shows. Its manager's socket gives `answer`, or raises it."""

    def __init__(self, answer):
        self.names = [f"s{number:02}.service" for number in range(MANY_RUNNING)]
        super().__init__(Output(code=0, stdout="".join(f"{name} loaded active running\n" for name in self.names)))
        self._answer = answer

    def run(self, argv, **_):
        if "--" not in argv:
            return super().run(argv)
        state = "LoadState=loaded\nActiveState=active\nSubState=running\nNRestarts=0"
        blocks = (f"Id={name}\nNames={name}\n{state}\n" for name in argv[argv.index("--") + 1 :])
        return Output(code=0, stdout="\n".join(blocks))

    def exchange(self, path, request, **_):
        assert path == "/run/user/1000/systemd/private"
        if isinstance(self._answer, HostError):
            raise self._answer
        return self._answer


def reply(kind, body=""):
    return f"l{kind:c}\0\1{len(body):c}\0\0\0\1\0\0\0\0\0\0\0{body}"


@pytest.mark.parametrize(
    "answer",
    [
        HostError("denied", "permission is denied"),
        "REJECTED\r\n",
        "OK 1\r\n" + reply(2),
        "OK 1\r\n" + reply(2).replace("l", "B") * 2 * MANY_RUNNING,
        "OK 1\r\n" + (reply(4) + reply(3, "no such interface")) * 2 * MANY_RUNNING,
        "OK 1\r\n" + reply(2, "\2\0\0\0Id\0\1s\0") * 2 * MANY_RUNNING,
        "OK 1\r\n" + reply(2, "\2\0\0\0Id\0") * 2 * MANY_RUNNING,
        "OK 1\r\n" + reply(2, "\2\0\0\0Id\0\1d\0" + "\0" * 14) * 2 * MANY_RUNNING,
    ],
    ids=["denied", "rejected", "cut", "big-endian", "errors", "no value", "no type", "unknown type"],
)
def test_what_the_socket_does_not_answer_is_left_to_systemctl(answer):
    machine = Crowded(answer)
    listing = Systemd(machine, CLOCK, "user").services()
    assert {one.name: one.health for one in listing.services} == dict.fromkeys(machine.names, "ok")
    assert listing.unseen == ()


def test_a_read_of_the_journal_from_before_a_run_began_does_not_speak_for_it():
    reads = []

    class Journal(Machine):
        def run(self, argv, **_):
            reads.append(argv)
            line = "Fri 2027-01-01 00:00:00 UTC user@1000.service/new.service[7]: ERROR refused\n"
            return Output(code=0, stdout=line if "_SYSTEMD_USER_UNIT=new.service" in argv else "")

    def service(name, began):
        unit = Unit(name, Names=(name,), InactiveExitTimestampMonotonic=began * 10**6)
        return Service(name=name, supervisor="systemd", scope="user", state="running", handle=unit)

    glimpser = JournalGlimpser(Manager(Journal(None), CLOCK, "user"))
    glimpser.read_ahead(100)
    found = glimpser.glimpses([service("old.service", 4000), service("new.service", 5000)], 5)
    assert [[line.text for line in one.lines] for one in found.values()] == [[], ["ERROR refused"]]
    assert len(reads) == 2


@pytest.mark.parametrize(("writer", "reads", "unread"), [("init.scope", 1, False), ("other.service", 2, True)])
def test_a_silent_unit_is_no_hidden_journal_once_the_manager_has_been_heard(writer, reads, unread):
    asked = []

    class Journal(Machine):
        def run(self, argv, **_):
            asked.append(argv)
            line = f"Fri 2027-01-01 00:00:00 UTC user@1000.service/{writer}[7]: Started.\n"
            return Output(code=0, stdout=line if "--output=with-unit" in argv else "")

    unit = Unit("a.service", Names=("a.service",), ExecMainPID=7)
    service = Service(name=unit.Id, supervisor="systemd", scope="user", state="running", handle=unit)
    glimpser = JournalGlimpser(Manager(Journal(None), CLOCK, "user"))
    glimpser.read_ahead(100)
    assert (bool(glimpser.glimpses([service], 5)[service.key].unread), len(asked)) == (unread, reads)
