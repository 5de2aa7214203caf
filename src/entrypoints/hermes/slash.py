"""Answers `/nurse`. It only reads, and it never raises."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import TypeVar

from attrs import evolve

from ...domain import DoctorItem, NurseError
from ...nurse import Nurse
from ...presentation.chat import past, services, usage
from ...presentation.chat.request import SEE_HELP, Request, parse
from ...presentation.results import as_nurse_error
from .home import current_nurse

T = TypeVar("T")

# About one screen of a phone.
_LOG_LINES = 15
_REPAIRS = 8


def reply(text: str, host_items: Callable[[], Iterable[DoctorItem]]) -> str:
    """The reply to what was typed after `/nurse`. `host_items` is what Hermes adds to doctor's report."""
    try:
        request = parse(text)
        if request.command == "help":
            return usage.HELP
        if request.command == "doctor":
            return services.doctor_reply([*current_nurse().doctor(), *host_items()])
        if read := _READS.get(request.command):
            return read(current_nurse(), request)
        return usage.how_to_ask(request)
    except Exception as fault:
        return usage.error_reply(as_nurse_error(fault))


def _status(nurse: Nurse, request: Request) -> str:
    if request.service:
        try:
            return services.diagnosis_reply(_in_any_case(nurse.triage, request.service), nurse.mutes())
        except NurseError as error:  # The name may be a misspelt command.
            return f"{usage.error_reply(error)}\n{SEE_HELP}"
    table = nurse.list(include_system_units=request.system)
    worst = tuple(services.problems_in_order(table)[: services.EXPLAINED])
    diagnoses = nurse.triage_all(evolve(table, services=worst)) if worst else ()
    return services.overview_reply(table, diagnoses, nurse.mutes())


def _list(nurse: Nurse, request: Request) -> str:
    return services.list_reply(nurse.list(include_system_units=request.system), nurse.mutes())


def _logs(nurse: Nurse, request: Request) -> str:
    since, until, grep, lines = request.since, request.until, request.grep, request.lines or _LOG_LINES
    excerpt = _in_any_case(
        lambda name: nurse.logs(name, since=since, until=until, grep=grep, lines=lines), request.service
    )
    return past.logs_reply(excerpt.without_guessed_secrets(), request)


def _timeline(nurse: Nurse, request: Request) -> str:
    since, until, system = request.since, request.until, request.system
    timeline = _in_any_case(
        lambda name: nurse.timeline(name, since=since, until=until, include_system_units=system), request.service
    )
    return past.timeline_reply(timeline, request)


def _history(nurse: Nurse, request: Request) -> str:
    name, most = request.service, request.lines or _REPAIRS
    # One more than is shown tells whether there are older ones.
    records = _in_any_case(lambda typed: nurse.history(typed or None, limit=most + 1), name)
    if not records and name != name.lower():
        with suppress(NurseError):  # In small letters, the name of a host may be that of none.
            records = nurse.history(name.lower(), limit=most + 1)
    return past.history_reply(records, request, most)


def _in_any_case(ask: Callable[[str], T], name: str) -> T:
    """Ask about `name` as typed and, if that fails, as it would be without a keyboard's capitals."""
    try:
        return ask(name)
    except NurseError as error:
        alike = [
            known for known in error.candidates if name.lower() in (known.lower(), known.lower().partition(".")[0])
        ]
        if (other := alike[0] if len(alike) == 1 else name.lower()) != name:
            with suppress(NurseError):
                return ask(other)
        raise


_READS = {"status": _status, "list": _list, "logs": _logs, "timeline": _timeline, "history": _history}
