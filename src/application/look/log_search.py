"""Finds lines in one service's log."""

from collections.abc import Sequence

from attrs import evolve

from ...domain.errors import NurseError
from ...domain.logs.excerpt import Excerpt
from ...domain.logs.lines import MAX_LINES
from ...domain.logs.pages import Source, sources_of, unreadable
from ...domain.logs.search import search
from ...domain.moments import Span
from ...domain.redaction import one_line, printable
from ...domain.services.service import Service
from ...ports import Supervisor
from ...ports.logs import PagesLogs
from .inspecting import inspect
from .probing import ProbeInspector
from .secrets import masked_page
from .survey import warnings_about
from .triage import Triage

_MOST_LINES = 10_000
_LONGEST_TEXT = 500
"""Half of what is shown of a line, so that a match can always be shown whole."""
_SECONDS = 20.0
"""About four times what a search's own limit on work takes. Only a stalled disk or a starved machine meets this."""


def search_log(triage: Triage, name: str, span: Span, *, grep: str, lines: int) -> Excerpt:
    """Raises NurseError if the request is unusable, or none of the log can be read."""
    text, clock = _checked(grep, lines), triage.clock
    triage.secrets.gather()
    service, table = triage.survey.find(name)
    service, warnings = _with_configured_logs(service, triage)
    warnings += warnings_about(name, service, table)
    if lines > _MOST_LINES:
        warnings.append(f"At most {_MOST_LINES:,} lines are shown at once.")
    supervisor, deadline = triage.survey.supervisors[service.id.owner], clock.monotonic() + _SECONDS
    if isinstance(supervisor, PagesLogs):
        sources = supervisor.log_sources(service, span)
    else:
        sources = _recent_lines(supervisor, service, clock.now())
    mask = triage.secrets.mask_for(service)
    sources = [one._replace(pages=(masked_page(page, mask) for page in one.pages)) for one in sources]
    count = min(lines, _MOST_LINES)
    excerpt, readable = search(
        service, sources, span, text=text, count=count, is_late=lambda: clock.monotonic() > deadline
    )
    if not readable:
        raise NurseError(f"The log of {service.key} could not be read.", " ".join(excerpt.warnings[:3]))
    if not isinstance(supervisor, PagesLogs) and not excerpt.left_out:
        warnings.append(f"Only the recent lines that {service.supervisor} gives here were searched. There may be more.")
        excerpt = evolve(excerpt, complete=False, begins=None)
    return evolve(excerpt, warnings=(*excerpt.warnings, *warnings))


def _checked(grep: str, lines: int) -> str:
    """The text to look for, as it would stand in a line that is shown."""
    if lines < 1:
        raise NurseError(f"lines cannot be {lines}.", "Pass a whole number above 0.")
    if len(grep) > _LONGEST_TEXT:
        raise NurseError(f"grep is longer than {_LONGEST_TEXT} characters.", "Search for a part of that text.")
    text = printable(grep).strip("\n")
    if "\n" in text:
        raise NurseError("grep holds a line break, and lines are searched one by one.", "Search for one of its lines.")
    if grep and not text:
        raise NurseError("grep holds only control characters, which are never shown.", "Search for visible text.")
    return text


def _with_configured_logs(service: Service, triage: Triage) -> tuple[Service, list[str]]:
    """The service with the `logs` that config.toml gives it, and any fault in that file. No probe is run."""
    readers = [evolve(one, run=lambda _: {}) for one in triage.inspectors if isinstance(one, ProbeInspector)]
    (inspected,), inspections = inspect([service], readers)
    faults = [str(fault) for inspection in inspections for fault in inspection.unseen]
    return evolve(service, extra_logs=inspected.extra_logs), faults


def _recent_lines(supervisor: Supervisor, service: Service, now: float) -> Sequence[Source]:
    log = supervisor.log(service, MAX_LINES)
    gaps = [*log.warnings] or (["Its supervisor did not say why. Read it by hand."] if log.unread else [])
    unread = [path for path in service.extra_logs if all(line.stream != path for line in log.lines)]
    gaps += [one_line(f"{service.supervisor} gave no line of {path}. Look at it by hand.") for path in unread]
    return [*sources_of(log.lines, now), *map(unreadable, gaps), *([] if log.unread else [Source("", [])])]
