import pytest

from agent_nurse.domain import Fact, ProcessScope
from agent_nurse.domain.health.history import Ports, closed_ports
from agent_nurse.domain.health.processes import Process
from support.fakes import service


@pytest.mark.parametrize(
    ("run", "age", "served", "kind"),
    [
        pytest.param("seen", 60, (), Fact, id="closed in this run"),
        pytest.param("seen", 2, (), str, id="a watcher's new worker"),
        pytest.param("seen", 60, (3000,), type(None), id="served by its parent"),
        pytest.param("new", 5, (), type(None), id="just started"),
        pytest.param("new", 60, (), str, id="never took it"),
        pytest.param("new", 7200, (), type(None), id="has long done without"),
    ],
)
def test_a_service_that_listens_nowhere(run, age, served, kind):
    row = service(uptime_seconds=age, processes=ProcessScope(root=7, run=run))
    tree = [Process(pid=7, parent=1, name="node", age=age)]
    assert type(closed_ports(row, tree, Ports(run="seen", usual=(3000,)), served)) is kind
