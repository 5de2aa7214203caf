"""Why ssh ended without an answer, and what to do about it.

ssh exits with 255 for every failure of its own, so only its words tell them apart. They are not translated.
"""

import re
import shlex
from typing import NamedTuple

from ...domain.hosts.values import upgrade_step
from ...domain.redaction import excerpt, one_line
from ..config.file import HostEntry
from .command import NOT_FOUND, finds_the_copy

_SSH_FAILED = 255
_NOT_EXECUTABLE = 126

# What ssh says, then the problem and the next step. The first that matches stands.
_BEFORE_A_LOGIN = (
    (
        r"REMOTE HOST IDENTIFICATION HAS CHANGED|host key for .* has changed|REVOKED HOST KEY",
        "The host key of {name}, or of a jump host before it, has changed.",
        "Have a person find out why: it was reinstalled, or someone is in between. `{ssh}` shows the details.",
    ),
    (
        r"Host key verification failed",
        "The host key of {name}, or of a jump host before it, is not known here.",
        "Have a person run `{ssh}` once as this user, and check the fingerprint before accepting it.",
    ),
    (
        r"Permission denied \(|Too many authentication failures|[Aa]uthentication failed",
        "{name} refused the login: {said}",
        "Make `{ssh}` work without a password or passphrase. A scheduled check has no ssh agent.",
    ),
    (
        r"Could not resolve hostname",
        "The address of {name} could not be found: {said}",
        "Correct its `ssh` in config.toml, or mend the name service.",
    ),
    (
        r"Connection refused",
        "{name} refused the connection: {said}",
        "See that its sshd runs, and that the port is right. Try `{ssh}`.",
    ),
    (
        r"timed out|No route to|Network is unreachable|[Hh]ost is down",
        "{name} cannot be reached: {said}",
        "See that it is up, and that no firewall is in between. Try `{ssh}`.",
    ),
    (
        r"[Bb]ad (?:configuration|port|owner)|command-line|Can't open user config|(?:unknown|illegal) option",
        "ssh cannot use its settings for {name}: {said}",
        "Correct its `ssh_options` in config.toml, or ssh's own configuration.",
    ),
)
_DROPPED = r"kex_exchange_identification|Connection (?:closed|reset)|closed by remote|Broken pipe|mux_client"


class SshFailure(NamedTuple):
    """One that is `passing` may well be gone a moment later, as when sshd sheds a burst of connections."""

    problem: str
    next_step: str
    passing: bool = False


def by_hand(entry: HostEntry) -> str:
    """The command with which a person tries the same login."""
    return one_line(shlex.join(["ssh", *entry.ssh_options, entry.ssh]).replace("`", "?"))


def failure_of(name: str, entry: HostEntry, *, status: int | None, said: str, started: bool) -> SshFailure:
    """`said` is what was printed, and `started` whether nurse had begun to answer."""
    lines, ssh = [line.strip() for line in said.splitlines() if line.strip()], by_hand(entry)
    last = f": {_sentence(lines[-1])}" if lines else "."
    if started and status in (_SSH_FAILED, None):
        return SshFailure(f"The link to {name} was lost before it had answered{last}", f"Try `{ssh}`.", passing=True)
    if started:
        return SshFailure(f"nurse on {name} ended without an answer{last}", f"Run `nurse doctor` on {name}.")
    if status == _SSH_FAILED:
        for pattern, problem, step in _BEFORE_A_LOGIN:
            if line := next((line for line in lines if re.search(pattern, line)), None):
                return SshFailure(problem.format(name=name, said=_sentence(line)), step.format(ssh=ssh))
        dropped = not lines or re.search(_DROPPED, said) is not None
        return SshFailure(f"ssh could not get through to {name}{last}", f"Try `{ssh}`.", passing=dropped)
    install = f"`nurse hosts install {name}`"
    instead = f"Run {install}, or set its `command` in config.toml."
    if not finds_the_copy(entry):
        instead = f"Correct its `command` in config.toml, or remove that and run {install}."
    if status in (NOT_FOUND, _NOT_EXECUTABLE):
        return SshFailure(f"nurse was not found on {name}, or cannot be run there{last}", instead)
    if re.search(r"(?:invalid choice:|No service is called) 'serve'", said):
        step = upgrade_step(name, finds_the_copy=finds_the_copy(entry))
        return SshFailure(f"The nurse on {name} is too old to be asked over ssh.", step)
    return SshFailure(f"nurse did not start on {name} (exit {status}){last}", f"See what `{ssh}` gives. {instead}")


def _sentence(line: str) -> str:
    return f"{excerpt(line, 200).rstrip('.')}."
