"""What a service's health has to do with other units: its timers, its sockets, and the parts of an umbrella."""

from collections import defaultdict
from collections.abc import Iterable

from ...domain.redaction import shown_name
from ...domain.services.facts import Fact
from ...domain.services.service import Service
from .units import Unit, linked, programs

PART_DOWN = "systemd.part_down"


def triggered(unit: Unit) -> set[str]:
    """The services that a timer or a socket starts. A timer whose file is broken names none, but has a namesake."""
    stem, _, kind = unit.get("Id", "").rpartition(".")
    if kind not in ("timer", "socket") or unit.get("LoadState") == "not-found":
        return set()
    names = linked(unit, ["Triggers"]) or ({f"{stem}.service"} if kind == "timer" else set())
    return {name for name in names if name.endswith(".service")}


def triggers_by_service(units: Iterable[Unit]) -> dict[str, list[Unit]]:
    found = defaultdict(list)
    for unit in units:
        for name in triggered(unit):
            found[name].append(unit)
    return found


def parts(unit: Unit) -> list[str]:
    """The services that an umbrella stands for. One such is Debian's postgresql.service, which runs /bin/true."""
    if unit.get("SubState") != "exited":
        return []
    instance = unit["Id"].removesuffix(".service") + "@"
    does_nothing = all(path.rpartition("/")[2] == "true" for path in programs(unit, "ExecStart"))
    members = linked(unit, ["ConsistsOf"]) if does_nothing else set()
    members |= {name for name in linked(unit, ["ConsistsOf", "Wants", "Requires"]) if name.startswith(instance)}
    return sorted(name for name in members if name.endswith(".service"))


def related(unit: Unit) -> set[str]:
    """The units without which this one cannot be judged."""
    return {*triggered(unit), *linked(unit, ["TriggeredBy"]), *parts(unit)}


def part_down(members: Iterable[Service]) -> Fact | None:
    """The symptom of an umbrella with these parts, if one of them is a problem."""
    if not (down := [one for one in members if one.problem]):
        return None
    evidence = tuple(f"{one.name} is {one.state}" for one in down[:4])
    return Fact(name=PART_DOWN, evidence=evidence, words={"part": down[0].name, "part_key": down[0].key})


def socket_failed(service: Service, triggers: Iterable[Unit]) -> Fact | None:
    """The symptom of a service that waits to be started by a socket which no longer listens."""
    for unit in triggers if service.state == "stopped" else ():
        if unit["Id"].endswith(".socket") and unit.get("ActiveState") == "failed":
            name = shown_name(unit["Id"])
            evidence = f"{name}: ActiveState=failed, Result={unit.get('Result', '')}"
            return Fact(name="systemd.socket_failed", evidence=(evidence,), words={"socket": name})
    return None
