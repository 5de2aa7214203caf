"""Reads which commits were checked out from a repository's own files. git is not run: a repository can configure
it to run anything.
"""

from contextlib import suppress
from posixpath import dirname, join

from ....domain.redaction import redact
from ....domain.timeline.checkouts import checkout, checkouts, commit_in, pointer_in, scrub_pointer, scrub_reflog
from ....domain.timeline.prior_changes import Trace
from ....ports import Host, HostError
from ....ports.host import Scrub, Tail, reading
from ....ports.prior_changes import PathDates

_LIMIT = 32 << 10
"""Some 200 lines of a reflog."""


def read_checkouts(host: Host, marker: PathDates) -> list[Trace]:
    """`marker` is a `.git`: the repository's folder or, in a worktree, a file that names it."""

    def read(name: str, path: str, scrub: Scrub = scrub_pointer) -> Tail:
        return reading(host, "git", redact(marker.target), name).tail(path, limit=_LIMIT, scrub=scrub)

    with suppress(HostError):
        folder = marker.target
        if marker.modified is not None:
            folder = join(dirname(folder), pointer_in(read("pointer", folder).text))
        with suppress(HostError):
            if moves := checkouts(read("reflog", f"{folder}/logs/HEAD", scrub_reflog).text):
                return moves
        # With the reflog turned off or expired, only the latest move has left a date.
        head = tip = read("head", f"{folder}/HEAD")
        if branch := pointer_in(head.text):
            shared = f"{folder}/../.." if "/worktrees/" in folder else folder
            tip = read("branch", f"{shared}/{branch}")
        if commit := commit_in(tip.text):
            return [checkout(commit, max(head.modified, tip.modified))]
    return []
