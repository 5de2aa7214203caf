"""What a table comes to, and what it does and does not cover. It says "No problems" only where that is known."""

from collections import defaultdict
from collections.abc import Iterator

from ..domain.services.table import Table
from .style import counted, in_words

_NAMED = 3


def overview(table: Table) -> str:
    return f"{conclusion(table)} {coverage(table)}".strip()


def conclusion(table: Table) -> str:
    problems = sum(service.problem for service in table.services)
    gaps = [f"{counted(len(table.unverified), 'service')} could not be verified"] if table.unverified else []
    if table.unseen:
        gaps.append(f"{in_words([one.what for one in table.unseen], at_most=_NAMED)} could not be looked at")
    found = [counted(problems, "problem")] if problems else []
    if table.elsewhere:
        keys = in_words([service.key for service in table.elsewhere], at_most=_NAMED)
        found.append(f"{counted(len(table.elsewhere), 'problem')} elsewhere ({keys})")
    if found:
        return f"{'; '.join([' and '.join(found), *gaps])}."
    if gaps:
        return f"Not all is known to be well: {', and '.join(gaps)}."
    return "No problems." if table.anything_read else "No supervisor could be read."


def coverage(table: Table) -> str:
    said = [f"at {in_words(table.covered)}"] if table.covered else []
    said += [f"for problems in {in_words(table.skimmed)}"] if table.skimmed else []
    here = f"Looked {', and '.join(said)}." if said else ""
    hosts = in_words([one.host for one in table.hosts if one.host and one.answered], at_most=_NAMED)
    return f"{here} {'Also asked' if here else 'Asked'} {hosts}.".strip() if hosts else here


def gaps(table: Table) -> Iterator[tuple[str, str]]:
    """A label and a paragraph for each reason that services are unverified, and for each thing unseen."""
    by_doubt: defaultdict[str, list[str]] = defaultdict(list)
    for service in table.services:
        if doubt := service.doubt:
            by_doubt[doubt].append(service.short_name)
    for doubt, names in by_doubt.items():
        yield "Unverified: ", f"{in_words(names, at_most=_NAMED)}. {doubt}"
    for one in table.unseen:
        yield "Not seen: ", f"{one.what}. {one}"
