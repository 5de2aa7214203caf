"""Units as `systemctl show` would give them, and journal entries as a manager would write them."""

from agent_nurse.adapters.systemd.client.journal import JournalEntry
from agent_nurse.adapters.systemd.client.units import Unit, parse_properties


def shown(**properties):
    text = "\n".join(f"{key}={value}" for key, value in ({"Id": "a.service"} | properties).items())
    [fields] = parse_properties(text)
    return Unit(**fields)


def told(kind="", message="said", *, at=0, invocation="1", **fields):
    return JournalEntry(at, message, "a.service", invocation, True, kind, fields)
