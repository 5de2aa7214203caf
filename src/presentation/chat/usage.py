"""Replies that read nothing: help, errors, and how to ask for what `/nurse` will not do."""

from ...domain.commands import argument
from ...domain.errors import NurseError
from ...domain.redaction import one_line
from ...domain.services.observation import ACTIONS
from . import COMMAND
from .layout import advice, evidence
from .request import REPAIRS, Request

HELP = f"""\
`/nurse` what is wrong now
`/nurse list` every service
`/nurse api` why `api` is down
`/nurse logs api` its last lines
`/nurse logs api 2h --grep timeout`
`/nurse logs api 50` more lines
`/nurse timeline` the last 12 hours
`/nurse timeline api 3d`
`/nurse history` past repairs
`/nurse doctor` what needs setting up

These only read. For a repair, ask me in words, such as "restart api", and approve the prompt.
Alerts and the rest are in a shell: `{COMMAND} --help`"""


def error_reply(error: NurseError) -> str:
    return f"{advice(error.problem)}\n{advice(error.next_step)}".strip()


def how_to_ask(request: Request) -> str:
    """Hermes does not say who sent a slash command, so no change can be made on the strength of one."""
    command, words = request.command, [one_line(word, 80) for word in request.words]
    if command in REPAIRS:
        action = next((word.lower() for word in (command, *words[::-1]) if word.lower() in ACTIONS), "restart")
        service = " ".join(word for word in words if word.lower() != action and word[:1] != "-") or "SERVICE"
        return (
            "Nothing was changed: a repair needs your approval.\n"
            f"Ask me in words, with no slash: {evidence(f'{action} {service}')}. I will show you a prompt to approve.\n"
            f"Or in a shell: {_in_a_shell('repair', service, action)}"
        )
    usual = ["SERVICE", "2h"] if command == "mute" else ["SERVICE"]
    typed = _in_a_shell(command, *words, *usual[len(words) :])
    return f"Nothing was changed: neither a chat nor the agent can {command} alerts.\nIn a shell: {typed}"


def _in_a_shell(*words: str) -> str:
    return evidence(" ".join([COMMAND, *map(argument, words)]))
