"""Why a container did not start. It then has no log, and only its state's error says."""

import re

from ...domain.commands import argument
from ...domain.redaction import shown_name
from ...domain.services.facts import Fact
from .containers import Details
from .history import Ending

_LEFT_TO_THE_RULES = r"already allocated|already in use|no space left on device"
_KINDS = {
    "docker.program_missing": r'exec: \\?"(?P<name>[^"\\]+)\\?": (?:executable file not found|stat .*no such file)',
    "docker.program_refused": r'exec: \\?"(?P<name>[^"\\]+)\\?": (?:permission denied|is a directory)',
    "docker.user_unknown": r"unable to find (?:user|group) (?P<name>[^\s:]+)",
    "docker.mount_failed": r'(?:error mounting \\?"|bind source path does not exist: )(?P<name>[^"\\\s]+)',
    "docker.network_gone": r"network (?P<name>\S+) not found|cannot join network",
    "docker.start_failed": r"",
}


def facts_in(error: str, container: Details, ending: Ending) -> tuple[Fact, ...]:
    """What a container's masked `error`, or else its ending, shows that no log does."""
    words = {"container": argument(shown_name(container.name))}
    if not error:
        # A new engine gives this code to whatever it finds was running, and has no event of that.
        lost = container.code == 255 and container.status == "exited" and not ending.witnessed
        return (Fact(name="docker.cut_off", evidence=("exited with code 255",), words=words),) if lost else ()
    if re.search(_LEFT_TO_THE_RULES, error):
        return ()
    name, found = next((name, found) for name, pattern in _KINDS.items() if (found := re.search(pattern, error)))
    return (Fact(name=name, evidence=(error,), words=words | {"name": argument(found.groupdict().get("name") or "?")}),)
