"""Looks for the traces of changes on the files that a service is made from.

All its paths are dated in one read, each under a label that begins with what the path is to the service. A recording
files that read under the service's key, so a replay needs neither its command line nor its package.json.
"""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from posixpath import dirname, isabs, join, normpath

from ....domain.redaction import one_line
from ....domain.services.observation import Program
from ....domain.services.service import Service
from ....domain.timeline.prior_changes import Trace
from ....domain.timeline.scripts import runs_a_package, scripts_in, scripts_of_package
from ....domain.timeline.values import ChangeKind
from ....ports import Host, HostError
from ....ports.host import reading
from ....ports.prior_changes import PathDates, dates_of
from ....ports.supervisor import Sources
from .repositories import read_checkouts

_LOCK_FILES = (
    *("package-lock.json", "npm-shrinkwrap.json", "yarn.lock", "pnpm-lock.yaml", "bun.lock", "bun.lockb", "deno.lock"),
    *("uv.lock", "poetry.lock", "pdm.lock", "Pipfile.lock", "requirements.txt"),
    *("Cargo.lock", "go.sum", "Gemfile.lock", "composer.lock", "mix.lock"),
)
_ENVIRONMENT_FILES = (".env", ".env.local", ".env.production")
_NOUNS: dict[ChangeKind, str] = {
    "program": "program",
    "definition": "definition",
    "environment": "environment file",
    "lock_file": "lock file",
}
_SHARED = ("/usr/bin/", "/usr/sbin/", "/usr/lib/", "/usr/libexec/", "/usr/share/", "/bin/", "/sbin/", "/lib/", "/nix/")
_LEVELS = 5
"""The folders searched for a project's root, from the service's own up. `apps/api/dist/src` needs five."""
_MANIFEST_LIMIT = 1 << 20
_PATH_LENGTH = 120


class OwnFiles:
    """For one search, in which a repository is read once however many services run from it."""

    def __init__(self, host: Host) -> None:
        self._host = host
        self._home = host.caller().home
        self._checkouts: dict[str, list[Trace]] = {}

    def traces(self, service: Service, sources: Sources) -> list[Trace]:
        try:
            paths = dict(self._paths(service.program, sources))
            found = dates_of(reading(self._host, "own files", service.key), paths).found
        except HostError:
            return []
        traces = {one.subject: one for one in reversed([*_switched_links(found), *_written_files(found)])}
        return [*reversed(traces.values()), *self._commits(found)]

    def _paths(self, program: Program, sources: Sources) -> Iterator[tuple[str, str]]:
        directory = program.directory if program.directory and isabs(program.directory) else ""
        scripts = self._scripts(program, sources, directory)
        main = next(iter(scripts), program.path or "")
        # A unit that names no directory runs in the root or in its user's home, which is no project.
        folders = [one for one in (directory, dirname(main)) if isabs(one) and self._may_be_a_project(one)]
        environment = [join(one, name) for one in (directory, *folders) if one for name in _ENVIRONMENT_FILES]
        files = {
            "program": scripts or [main],
            "interpreter": [program.interpreter or "", program.path or ""],
            "definition": sources.definition_files,
            "environment": [*program.environment_files, *sources.environment_files, *environment],
        }
        yield from ((f"{role} {n}", path) for role, own in files.items() for n, path in enumerate(own) if isabs(path))
        above = [directory, *(dirname(path) for own in files.values() for path in own)]
        yield from ((f"link {n}", path) for n, path in enumerate(dict.fromkeys(_with_parents(above))))
        for number, folder in enumerate(dict.fromkeys(folders)):
            for level in range(min(_LEVELS, folder.count("/"))):
                # Unlike the parent in its name, `..` leads up from where a link points.
                place = folder + "/.." * level
                if level and not self._may_be_a_project(normpath(place)):
                    break
                yield f"repository {number}.{level}", f"{place}/.git"
                yield from ((f"lock_file {number}.{level} {name}", f"{place}/{name}") for name in _LOCK_FILES)

    def _scripts(self, program: Program, sources: Sources, directory: str) -> list[str]:
        """The files that it is given to run. A package manager's own script is not one of them."""
        command = [*(sources.command or [program.path or ""]), program.script or ""]
        names = [name for name in scripts_in(command) if not runs_a_package([name])]
        if directory and runs_a_package(command):
            with suppress(HostError):
                manifest = join(directory, "package.json")
                text = reading(self._host, "manifest", one_line(manifest)).tail(
                    manifest, limit=_MANIFEST_LIMIT, scrub=lambda _: ""
                )
                names += [*scripts_of_package(text.text, command), manifest]
        return [normpath(path) for name in names if isabs(path := join(directory, name))]

    def _may_be_a_project(self, folder: str) -> bool:
        return folder not in ("/", self._home) and not f"{folder}/".startswith(_SHARED)

    def _commits(self, found: Mapping[str, PathDates]) -> list[Trace]:
        for marker in _nearest(found, "repository")[:1]:
            if marker.target not in self._checkouts:
                self._checkouts[marker.target] = read_checkouts(self._host, marker)
            return self._checkouts[marker.target]
        return []


def _with_parents(folders: list[str]) -> Iterator[str]:
    for folder in filter(isabs, dict.fromkeys(folders)):
        parts = folder.rstrip("/").split("/")
        yield from ("/".join(parts[:end]) for end in range(2, len(parts) + 1))


def _labelled(found: Mapping[str, PathDates], role: str) -> dict[str, PathDates]:
    return {label: one for label, one in found.items() if label.startswith(f"{role} ")}


def _nearest(found: Mapping[str, PathDates], role: str) -> list[PathDates]:
    """Those in the nearest folder that has any, and not above the root of the service's repository."""
    own = _labelled(found, role)
    place = min((label.split()[1] for label in own), default="")
    roots = (label.split()[1] for label in _labelled(found, "repository"))
    outside = any(root[0] == place[:1] and root < place for root in roots)
    return [] if outside else [one for label, one in own.items() if label.split()[1] == place]


def _switched_links(found: Mapping[str, PathDates]) -> Iterator[Trace]:
    for label, one in found.items():
        if one.linked is not None and (role := label.split()[0]) not in ("repository", "lock_file"):
            kind: ChangeKind = next((known for known in _NOUNS if known == role), "program")
            shared = role == "interpreter" or f"{one.path}/".startswith(_SHARED)
            verb = f"pointed at {_shown(one.target)}"
            yield Trace(kind, f"the link {_shown(one.path)}", verb, one.linked, shared=shared)


def _written_files(found: Mapping[str, PathDates]) -> Iterator[Trace]:
    seen = set()
    roles: list[tuple[ChangeKind, str, str]] = [(kind, kind, noun) for kind, noun in _NOUNS.items()]
    for kind, role, noun in (*roles, ("program", "interpreter", "interpreter")):
        for one in _nearest(found, role) if role == "lock_file" else _labelled(found, role).values():
            if one.modified is not None and one.target not in seen:
                seen.add(one.target)
                subject = f"its {noun} {_shown(one.target if '/../' in one.path else one.path)}"
                shared = role == "interpreter" or one.target.startswith(_SHARED)
                yield Trace(kind, subject, "written", one.modified, one.touched, shared)


def _shown(path: str) -> str:
    return one_line(path, _PATH_LENGTH)
