import pytest
from hypothesis import given
from hypothesis import strategies as st

from agent_nurse.domain.services.restarts import (
    CounterReading,
    RestartHistory,
    filled_in,
    is_crash_loop,
    rate_from_events,
    rate_from_history,
    worth_keeping,
)

NOW = 1_000_000.0
HOUR = 3600


def spread(count, over, until=0):
    return [until + over * number / count for number in range(count)]


@pytest.mark.parametrize(
    ("ages", "lifetime", "uptime", "loop"),
    [
        pytest.param(spread(47, 3 * HOUR, 100), 3.1 * HOUR, 100, True, id="47 over 3 hours"),
        pytest.param(spread(30, 30), 31, 0.5, True, id="every second, shown online"),
        pytest.param([5, 12], 16, None, True, id="in back-off"),
        pytest.param(spread(13, 48 * HOUR, 60), 49 * HOUR, 60, False, id="13 over 48 hours"),
        pytest.param(spread(15, 60, 168 * HOUR), 169 * HOUR, HOUR, False, id="15 last week"),
        pytest.param([1], 221, 1, False, id="one restart 220 s after launch"),
        pytest.param(spread(5, 3000, 10), 9 * HOUR, 10, False, id="exactly 5 an hour"),
        pytest.param(spread(6, 3000, 10), 9 * HOUR, 10, True, id="6 an hour"),
        pytest.param(spread(40, 60, 719), 800, 719, True, id="up for just under 12 minutes"),
        pytest.param(spread(40, 60, 720), 800, 720, False, id="up for 12 minutes"),
        pytest.param(spread(40, 60, 30), 20, 20, False, id="before this lifetime"),
    ],
)
def test_what_is_a_loop(ages, lifetime, uptime, loop):
    rate = rate_from_events([NOW - age for age in ages], since=NOW - lifetime, now=NOW)
    assert is_crash_loop(rate, uptime) is loop


@pytest.mark.parametrize(("ago", "loop"), [(5, True), (900, False)])
def test_giving_up_after_a_long_lifetime_is_a_loop_while_it_is_recent(ago, loop):
    restarts = [NOW - age for age in spread(5, 2, ago)]
    assert is_crash_loop(rate_from_events(restarts, since=0, now=NOW, gave_up_at=NOW - ago), None) is loop


def history(*ages, began=None, whole=None):
    def moment(age):
        return None if age is None else NOW - age

    return RestartHistory(restarts=tuple(map(moment, ages)), began=moment(began), whole_since=moment(whole))


@pytest.mark.parametrize(
    ("known", "count"),
    [
        pytest.param(history(), None, id="nothing can be read"),
        pytest.param(history(whole=1800), None, id="half an hour without a restart is not an hour"),
        pytest.param(history(5, whole=10), None, id="one restart since a flush"),
        pytest.param(history(5, whole=1800), 1, id="one in half an hour"),
        pytest.param(history(9, 5, whole=10), 2, id="a loop shows in part of a history"),
        pytest.param(history(whole=HOUR), 0, id="a whole hour"),
        pytest.param(history(began=10, whole=10), 0, id="a whole lifetime"),
    ],
)
def test_a_history_with_a_gap_never_counts_as_zero(known, count):
    rate = rate_from_history(known, NOW)
    assert (rate and rate.count) == count


@pytest.mark.parametrize(
    ("earlier", "ago", "counter", "count"),
    [
        pytest.param(history(50, 40, 30, began=60, whole=60), 20, 100, 3, id="what was known is kept"),
        pytest.param(history(50, 40, 30, began=60, whole=60), 20, 102, 5, id="and added to"),
        pytest.param(history(50, 40, 30, began=60, whole=60), 20, 1, 4, id="also by a new daemon's counter"),
        pytest.param(history(), 600, 103, 3, id="the counter alone"),
        pytest.param(history(), 90, 100, None, id="a short calm"),
        pytest.param(history(), 2 * HOUR, 100, 0, id="a long calm"),
        pytest.param(history(), 48 * HOUR, 113, None, id="13 at some time in two days"),
        pytest.param(history(), 2 * HOUR, 160, 30, id="too many for two hours"),
    ],
)
def test_an_earlier_look_fills_the_gap(earlier, ago, counter, count):
    reading = CounterReading(at=NOW - ago, counter=100, history=earlier)
    rate = rate_from_history(filled_in(history(), reading, counter=counter, now=NOW), NOW)
    assert (rate and rate.count) == count


@given(st.lists(st.tuples(st.floats(1, 900), st.integers(0, 300)), max_size=40))
def test_what_is_kept_stays_small_and_a_loop_is_never_taken_for_calm(looks):
    reading = CounterReading(at=NOW, counter=0, history=history())
    for seconds, restarts in looks:
        now, counter = reading.at + seconds, reading.counter + restarts
        known = filled_in(history(), reading, counter=counter, now=now)
        assert restarts <= 5 or is_crash_loop(rate_from_history(known, now), None)
        reading = CounterReading(at=now, counter=counter, history=worth_keeping(known, now))
        assert len(reading.history.restarts) <= 100
