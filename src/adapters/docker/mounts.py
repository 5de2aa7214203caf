"""The files of this machine that a container is made from: its Compose files, and what is mounted into it."""

import re
from posixpath import join, normpath

from ...domain.redaction.settings_files import SECRETS_FOLDER, secret_files_in
from ...ports.supervisor import Holding, Sources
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


def holding_of(container: Details) -> Holding:
    """A file inside it is reached through what is mounted or, while it runs, through its process."""

    def reached(*paths: str) -> list[str]:
        inside = [f"/proc/{container.pid}/root{path}" for path in paths if container.pid]
        return [*filter(None, (_on_this_machine(path, container) for path in paths)), *inside]

    mounted = [source for inside, source in container.mounts if inside.startswith(f"{SECRETS_FOLDER}/")]
    return Holding(
        name=container.name,
        variables=container.variables,
        command=container.command,
        directory=container.place.directory or None,
        settings_files=reached(join(container.directory or "/", ".env")),
        secret_files=[*mounted, *reached(SECRETS_FOLDER, *secret_files_in(container.variables))],
    )


def _on_this_machine(path: str, container: Details) -> str | None:
    """The innermost mount that holds a path decides where it is."""
    path = normpath(path)
    for inside, source in sorted(container.mounts, reverse=True):
        if f"{path}/".startswith(f"{inside}/"):
            return source + path.removeprefix(inside)
    return None
