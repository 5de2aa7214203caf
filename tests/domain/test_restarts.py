import pytest
from hypothesis import given
from hypothesis import strategies as st

from agent_nurse.domain.restarts import is_crash_loop, rate_from_counter, rate_from_events, with_sample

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


def test_the_counter_gives_a_rate_only_by_its_change():
    assert rate_from_counter([], 500, NOW) is None
    assert rate_from_counter([(NOW - 600, 497)], 500, NOW).per_hour == 18
    assert rate_from_counter([(NOW - 600, 500)], 500, NOW).per_hour == 0
    assert rate_from_counter([(NOW - 5, 500)], 500, NOW) is None
    assert rate_from_counter([(NOW - 600, 900)], 500, NOW) is None
    assert rate_from_counter([(NOW + 600, 497)], 500, NOW) is None


@given(st.lists(st.tuples(st.floats(0, 900), st.integers(0, 5)), max_size=200))
def test_samples_stay_few_and_never_give_a_negative_rate(looks):
    now, counter, samples = NOW, 0, []
    for seconds, restarts in looks:
        now, counter = now + seconds, counter + restarts
        rate = rate_from_counter(samples, counter, now)
        assert rate is None or rate.per_hour >= 0
        samples = with_sample(samples, counter, now)
        assert 1 <= len(samples) <= 13
