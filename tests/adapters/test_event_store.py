"""The store of events."""

from agent_nurse.adapters.store import events as store
from agent_nurse.domain.timeline.occurrences import Occurrence


def test_the_store_is_bounded_and_a_loop_does_not_push_out_the_rest(tmp_path):
    events = store.SqliteEvents(tmp_path)
    events.add([Occurrence(at=0, service="quiet", kind="crashed")])
    events.add([Occurrence(at=1e9, service="loop", kind="crashed")] * (store.KEEP_ROWS + 1))
    assert [one.service for one in events.since(0)] == ["quiet", *["loop"] * store.KEEP_ROWS_OF_A_SERVICE]
    events.add([Occurrence(at=1e9, service=str(number), kind="crashed") for number in range(store.KEEP_ROWS)])
    assert len(events.since(0)) == store.KEEP_ROWS
