"""The files of this machine that a container is made from: its Compose files, and what is mounted into it."""

import re
from posixpath import join, normpath

from ...ports.prior_changes import Sources
from .containers import Details


def sources_of(container: Details) -> Sources:
    """Its command is cut down to the files that it names on this machine."""
    words = re.findall(r"[\w./@+-]+", " ".join(container.command))
    paths = (_on_this_machine(join(container.directory or "/", word), container) for word in words)
    return Sources(
        command=list(filter(None, paths)),
        definition_files=container.place.files,
        directory=_on_this_machine(container.directory or "/", container),
        mounts=[source for _, source in container.mounts],
    )


def _on_this_machine(path: str, container: Details) -> str | None:
    """The innermost mount that holds a path decides where it is."""
    path = normpath(path)
    for inside, source in sorted(container.mounts, reverse=True):
        if f"{path}/".startswith(f"{inside}/"):
            return source + path.removeprefix(inside)
    return None
