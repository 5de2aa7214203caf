"""No sequence of calls, crashes, reboots and clock steps gets past the limits."""

from itertools import pairwise

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule

from agent_nurse import Nurse, NurseError
from agent_nurse.domain.services.observation import ACTIONS
from support.fakes import FakeClock, FakeSupervisor, crashed, looping, service

NAMES = st.sampled_from(["api", "bot"])


class TrueClock(FakeClock):
    true = 0.0

    def sleep(self, seconds):
        super().sleep(seconds)
        self.true += seconds


class Killed(BaseException):
    pass


class Limits(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.clock = TrueClock()
        self.pm2 = FakeSupervisor(crashed("api"), service("bot"))
        self.nurse = Nurse([self.pm2], clock=self.clock)
        self.starts = {"api": [], "bot": []}

    def _repair(self, name, action, confirm, yes, fault):
        def act(target, verb):
            assert confirm
            assert yes
            if verb in ("restart", "start", "reload"):
                assert not target.crash_loop
                self.starts[target.name].append(self.clock.true)
            if fault:
                raise fault
            return FakeSupervisor.act(self.pm2, target, verb)

        self.pm2.act = act
        try:
            result = self.nurse.repair(name, action, confirm=confirm, approver=lambda _: yes)
        except Killed:
            return
        assert "AssertionError" not in result.reason
        if action in ("stop", "reset-failed"):
            assert result.outcome != "refused"

    @rule(
        name=NAMES,
        action=st.sampled_from(ACTIONS),
        confirm=st.booleans(),
        yes=st.booleans(),
        fault=st.sampled_from([None, NurseError("No.", "Look."), Killed()]),
    )
    def repair(self, name, action, confirm, yes, fault):
        self._repair(name, action, confirm, yes, fault)

    @rule(seconds=st.sampled_from([0, 60, 114, 120, 900, 3000]))
    def retry(self, seconds):
        self.clock.sleep(seconds)
        self._repair("pm2:api", "restart", True, True, None)

    @rule(name=NAMES, kind=st.sampled_from([service, crashed, looping]))
    def change(self, name, kind):
        self.pm2.put(kind(name))

    @rule(seconds=st.sampled_from([1, 130, 4000, 1e8]))
    def step_back(self, seconds):
        self.clock.wall -= seconds

    @rule(seconds=st.sampled_from([1, 50]))
    def reboot(self, seconds):
        self.clock.sleep(seconds)
        self.clock.since_boot = seconds

    @invariant()
    def limits_hold(self):
        for times in self.starts.values():
            assert all(later - earlier >= 119.999 for earlier, later in pairwise(times))
            assert all(later - earlier >= 3599.999 for earlier, later in zip(times, times[3:], strict=False))


TestLimits = Limits.TestCase
TestLimits.settings = settings(max_examples=120, stateful_step_count=40)
