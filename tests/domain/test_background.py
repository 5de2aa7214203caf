"""The one pool of threads."""

from threading import Barrier, Event

import pytest

from agent_nurse.background import side_by_side


def test_results_keep_their_order_and_so_many_run_at_once():
    together = Barrier(3, timeout=30)
    done = side_by_side(lambda number: (together.wait(), -number)[1], range(9), at_once=3)
    assert done == [(number, -number) for number in range(9)]


def test_nothing_is_begun_once_time_has_run_out():
    left = iter([5, 5, 0])
    assert side_by_side(str, range(9), at_once=1, time_left=lambda: next(left)) == [(0, "0"), (1, "1")]


def test_work_that_hangs_is_left_behind():
    hung, begun = Event(), Event()
    time_left = lambda: 0 if begun.is_set() else 0.1  # noqa: E731
    done = side_by_side(lambda _: (begun.set(), hung.wait(30)), [1], at_once=1, time_left=time_left, leave_behind=True)
    hung.set()
    assert (begun.is_set(), done) == (True, [])


def test_what_work_raises_is_raised():
    with pytest.raises(ZeroDivisionError):
        side_by_side(lambda number: 1 / number, [1, 0], at_once=2)
