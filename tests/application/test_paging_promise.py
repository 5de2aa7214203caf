"""The pager's promise, held against random lives of three services and their supervisor, checked once a minute.

Within 15 minutes the last thing that the owner was told is true, and bad news never waits past a second check. Only a
mute and a requested stop are exceptions. What the owner knows is read from the messages that the channel took.
"""

from collections import defaultdict
from random import Random

import pytest
from attrs import evolve

from agent_nurse import Nurse, NurseError, Policy
from agent_nurse.domain import Fact
from agent_nurse.ports import Exit, RestartRate
from support.fakes import FakeClock, FakeSupervisor, service

NAMES, SUPERVISOR = ("api", "bot", "job"), "pm2"
SUBJECTS = (*(f"pm2:{name}" for name in NAMES), SUPERVISOR)
MOST_AN_HOUR = 20


class Channel:
    id = label = "chat"
    down = False

    def __init__(self):
        self.messages = []

    def send(self, message):
        if self.down:
            raise NurseError("It is down.", "Wait.")
        self.messages.append(message)


class Pager:
    """Times are the minutes that have really passed. `truth` is "well", "bad" or "stopped" for each subject."""

    def __init__(self):
        self.clock, self.pm2, self.channel, self.minute = FakeClock(), FakeSupervisor(), Channel(), 0
        self.nurse = Nurse([self.pm2], clock=self.clock, policy=Policy(settle_seconds=0))
        alerts = evolve(self.nurse._wiring.alerts(), channels=lambda: [self.channel], word=lambda message: message)
        self.nurse._wiring.alerts = lambda *_: alerts
        self.truth, self.told = dict.fromkeys(SUBJECTS, "well"), dict.fromkeys(SUBJECTS, "well")
        self.checks = dict.fromkeys(SUBJECTS, 0)
        """How many checks have been able to see and tell each subject's present truth."""
        self.sent, self.excuses, self.fallen = defaultdict(list), defaultdict(list), set()
        self.stopped_at, self.leapt_at = {}, -60
        for name in NAMES:
            self._start(name)
        self._check()

    def _become(self, subject, truth):
        if self.truth[subject] != truth:
            self.truth[subject], self.checks[subject] = truth, 0
        if truth == "bad":
            self.fallen.add(subject)

    def _put(self, name, truth, **fields):
        self.clock.sleep(2)
        old = self.pm2.rows.get(name)
        same = {"lifetime": old.lifetime, "restarts": old.restarts} if old else {}
        self.pm2.put(service(name, **same | {"finishes": name == "job"} | fields))
        self._become(f"pm2:{name}", truth)

    def _start(self, name):
        self._put(name, "well", lifetime=str(self.clock.monotonic()))

    def _is_up(self, name):
        return name in self.pm2.rows and self.pm2.rows[name].state == "running"

    def die(self, name, code):
        """An exit with 0 is an outage only of a service that a check has seen up."""
        ending = Exit(code=code, at=self.clock.now() + 1)
        if code:
            self._put(name, "bad", state="errored", last_exit=ending)
        elif name == "job":
            self._put(name, "well", state="stopped", last_exit=ending)
        elif self.truth[f"pm2:{name}"] == "well" and self.checks[f"pm2:{name}"]:
            self._put(name, "bad", state="stopped", seems_done=True, last_exit=ending)

    def ail(self, name, how):
        key, ending = f"pm2:{name}", Exit(code=1, at=self.clock.now() + 1)
        if how == "failing":
            self._put(name, "bad", symptoms=(Fact(name="hung"),))
        elif how == "loop":
            self._put(name, "bad", state="restarting", rate=RestartRate(count=9, seconds=60), last_exit=ending)
        elif how == "vanish" and self._is_up(name) and self.checks[key]:
            del self.pm2.rows[name]
            self._become(key, "bad")
        elif how == "crash" and self.truth[key] == "well":
            self._put(name, "well", restarts=self.pm2.rows[name].restarts + 1, last_exit=ending)
            self.checks[key] = 0
            self.fallen.add(key)

    def start(self, name):
        self._start(name)

    def stop(self, name, deploy):
        if self._is_up(name):
            self._put(name, "stopped", state="stopped", last_exit=Exit(reason="stopped", at=self.clock.now() + 1))
            self.stopped_at[f"pm2:{name}"] = self.minute
            if deploy:
                self._check()
                self._start(name)

    def repair(self, name):
        key = f"pm2:{name}"
        if self.nurse.repair(key, confirm=True, approver=lambda _: True).outcome == "recovered":
            self._start(name)
            self.told[key], self.checks[key] = "well", 0
            self.excuses[key].append(self.minute)

    def mute(self, name, minutes):
        if name in self.pm2.rows and not self.pm2.fault:
            self.nurse.mute(f"pm2:{name}", f"{minutes}m")

    def supervisor(self, readable):
        self.pm2.fault = None if readable else NurseError("It hangs.", "Wait.")
        self._become(SUPERVISOR, "well" if readable else "bad")

    def channel_goes(self, down):
        self.channel.down = down

    def clock_jumps(self, seconds):
        self.clock.wall += seconds
        self.leapt_at = self.minute

    def check_by_hand(self):
        self.nurse.check()

    def time_passes(self, minutes):
        for _ in range(minutes):
            self._check()
            self.the_promise_is_kept()
            self.messages_are_few()

    def _check(self):
        self.clock.sleep(60)
        self.minute += 1
        muted = {mute.service for mute in self.nurse.mutes()}
        self.nurse.notify()
        for message in self.channel.messages:
            for standing in (one for incident in message.incidents for one in incident.members):
                self._hear(standing, muted)
        self.channel.messages.clear()
        for subject in SUBJECTS:
            hidden = self.channel.down or subject in muted or (self.pm2.fault and subject != SUPERVISOR)
            self.checks[subject] = 0 if hidden else self.checks[subject] + 1
            if subject in muted:
                self.excuses[subject].append(self.minute)

    def _hear(self, standing, muted):
        subject = standing.report.subject
        assert subject not in muted
        self.told[subject] = "well" if standing.recovered_at or standing.report.kind == "crashed" else "bad"
        self.sent[subject].append(self.minute)
        if subject not in self.fallen and self.minute - self.leapt_at > 10:
            has_lasted = self.truth[subject] != "stopped" or self.minute - self.stopped_at[subject] >= 9
            assert has_lasted, f"{subject} was paged for a stop that was requested just now"

    def the_promise_is_kept(self):
        for subject in SUBJECTS:
            truth, told, checks = self.truth[subject], self.told[subject], self.checks[subject]
            assert not (truth == "bad" and checks >= 2 and told != "bad"), f"bad news of {subject} was held back"
            assert checks < 15 or (told == "well") == (truth == "well"), f"the last word on {subject} is not true"

    def messages_are_few(self):
        for subject in SUBJECTS if self.minute - self.leapt_at >= 60 else ():
            sent, excused = ([at for at in own[subject] if self.minute - at < 60] for own in (self.sent, self.excuses))
            assert len(sent) <= MOST_AN_HOUR + len(excused)


def events_of(name):
    """What may happen, each as a method of Pager with its arguments. Those of a line come about equally often."""
    yield [("die", name, 0), ("die", name, 1)]
    yield [("mute", name, 2), ("mute", name, 20)]
    yield [("supervisor", False), ("supervisor", True), ("supervisor", True)]
    yield [("channel_goes", True), ("channel_goes", False), ("channel_goes", False)]
    yield [("clock_jumps", seconds) for seconds in (-40 * 86400, -3600, 3600, 40 * 86400)]
    yield [("check_by_hand",)]
    if name != "job":
        yield [("ail", name, how) for how in ("failing", "loop", "vanish", "crash")]
        yield [("stop", name, False), ("stop", name, True)]
        yield [("repair", name)]


@pytest.mark.parametrize("seed", [*range(9), 52, 64, 74, 83])
def test_the_promise_holds_through_storms_and_the_calms_after_them(seed):
    """A storm has few kinds of event, mostly of one service, so that it repeats itself as real trouble does."""
    random, pager = Random(seed), Pager()
    for _ in range(5):
        name = random.choice(NAMES)
        deaths, *others = events_of(name)
        kinds = [deaths, [("start", name)], *random.sample(others, 2), random.choice([*events_of("bot")])]
        for _ in range(random.choice([3, 10, 70])):
            for kind in random.sample(kinds, random.randint(1, 3)):
                method, *arguments = random.choice(kind)
                print(pager.minute, method, *arguments)
                getattr(pager, method)(*arguments)
            pager.time_passes(random.choice([1, 1, 1, 2]))
        pager.supervisor(readable=True)
        pager.channel_goes(down=False)
        pager.time_passes(random.choice([16, 16, 40]))
