"""The inspector for what the operator has set in config.toml: probes, heartbeats and extra logs."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial

from attrs import frozen

from ...background import Background
from ...domain.errors import NurseError
from ...domain.gaps import Gap
from ...domain.health.inspection import Inspection, Signs
from ...domain.health.probes import judging
from ...domain.health.probes.judging import doubt
from ...domain.health.probes.values import Entry, Heartbeat, Settings
from ...domain.quantities import first_few
from ...domain.redaction import one_line
from ...domain.services.service import Service
from ...ports import Clock, Host, HostError
from ...ports.host import reading
from ...ports.probes import ProbeRunner
from .probe_owners import Meaning, ambiguity, could_name, meanings, unqualified
from .survey import Survey

_FILE_SECONDS = 6.0
"""After so long no more files are looked at. Each on a dead mount costs the Host's own timeout of 5 s."""
_LISTING_SECONDS = 30.0
"""The longest that can have passed since a supervisor gave a service's uptime."""
_NAMES_SHOWN = 5


@frozen(kw_only=True)
class ProbeInspector:
    """An `Inspector`. It reads files through `host`, and leaves all that connects or runs to `run`."""

    settings: Settings
    run: ProbeRunner
    survey: Survey
    host: Host
    clock: Clock

    def __call__(self, services: Sequence[Service], *, whole: bool) -> Inspection:
        settings = self.settings
        faults = () if settings.fault is None else (settings.fault,)
        if not settings.names_known:
            unknown = doubt("config.toml cannot be used, and may set a probe for it.")
            return Inspection(signs={one.key: unknown for one in services if judging.is_up(one)}, gaps=faults)
        if not settings.entries:
            return Inspection(gaps=faults)
        meant = meanings({entry.name for entry in settings.entries}, services, self.survey, whole=whole)
        at_hand = {service.key for service in services}
        pairs = [(entry, one) for entry in settings.entries for one in meant[entry.name].services]
        signs = self._observe([(entry, one) for entry, one in pairs if one.key in at_hand], meant)
        if not whole:
            return Inspection(signs=signs, gaps=faults)
        left_out = [one for entry, one in pairs if one.key not in at_hand and one.scope == "system" and one.active]
        names = [entry.name for entry in settings.entries if not entry.unusable]
        warnings = (one_line(ambiguity(name, meant[name].services)) for name in names if len(meant[name].services) > 1)
        unseen = (*faults, *_misnamed(names, meant), *_unprobed(left_out))
        return Inspection(signs=signs, warnings=tuple(warnings), gaps=unseen)

    def watched(self) -> tuple[str, ...]:
        """How the system's services that may have an entry would be named. A look should take them in unasked."""
        return tuple(
            f"{owner.prefix}:{unqualified(entry.name, owner)}"
            for entry in self.settings.entries
            for owner in self.survey.supervisors
            if owner.scope == "system" and could_name(entry.name, owner, self.survey)
        )

    def _observe(self, pairs: Sequence[tuple[Entry, Service]], meant: Mapping[str, Meaning]) -> dict[str, Signs]:
        seen: defaultdict[str, list[Signs]] = defaultdict(list)
        due: list[tuple[Entry, Service]] = []
        for entry, service in pairs:
            if why := _why_unused(entry, meant[entry.name]):
                seen[service.key] += [doubt(why)] if judging.is_up(service) else []
                continue
            seen[service.key].append(Signs(extra_logs=entry.logs))
            due += [(entry, service)] if judging.is_up(service) else []
        probing = Background(partial(self.run, {entry.name: entry.probe for entry, _ in due if entry.probe}))
        deadline = self.clock.monotonic() + _FILE_SECONDS
        of_files = [list(self._files(entry, service, deadline)) for entry, service in due]
        answers = probing.result()
        for (entry, service), more in zip(due, of_files, strict=True):
            if entry.probe is not None:
                seen[service.key].append(judging.judge_probe(entry.probe, answers.get(entry.name), service, entry))
            seen[service.key] += more
        return {key: judging.together(parts) for key, parts in seen.items()}

    def _files(self, entry: Entry, service: Service, deadline: float) -> Iterator[Signs]:
        looks = [partial(self._heartbeat, entry.heartbeat)] if entry.heartbeat else []
        for look in (*looks, *(partial(self._log, path) for path in entry.logs)):
            late = self.clock.monotonic() > deadline
            yield doubt("A file in its settings was not read: time ran out.") if late else look(service, entry)

    def _heartbeat(self, heartbeat: Heartbeat, service: Service, entry: Entry) -> Signs:
        try:
            beat = self.host.stat(heartbeat.file).modified
        except HostError as error:
            if error.kind != "missing":
                return doubt(f"Its heartbeat could not be read: {error}.")
            beat = None
        now, uptime = self.clock.now(), judging.uptime_of(service)
        started = None if uptime is None else now - uptime
        fresh = beat is not None and now - beat <= heartbeat.max_age_seconds
        if fresh and beat and started and started - _LISTING_SECONDS < beat < started:
            started = self._exact_start(service) or started
        return judging.judge_heartbeat(heartbeat, service, entry, beat=beat, started=started, now=now)

    def _exact_start(self, service: Service) -> float | None:
        """An uptime that was read a while ago puts the start too late, and so after the run's own first beat."""
        with suppress(NurseError):
            before = self.clock.now()
            if (again := self.survey.glance(service)) and (uptime := judging.uptime_of(again)) is not None:
                return before - uptime
        return None

    def _log(self, path: str, service: Service, entry: Entry) -> Signs:
        """Only whether it can be read. Its supervisor reads it, and knows what to mask."""
        try:
            reading(self.host, "extra log", path).tail(path, limit=1, scrub=lambda _: "")
        except HostError as error:
            soon = error.kind == "missing" and judging.has_just_started(service, entry.grace_seconds)
            return doubt(f"A log that config.toml names for it could not be read: {error}.", settling=soon)
        return Signs()


def _why_unused(entry: Entry, meaning: Meaning) -> str | None:
    if entry.unusable:
        return "config.toml has a mistake, so the probe or logs that it sets for it were not looked at."
    return ambiguity(entry.name, meaning.services) if len(meaning.services) > 1 else None


def _misnamed(names: Sequence[str], meant: Mapping[str, Meaning]) -> list[Gap]:
    """A name that fits no service is a misspelling, or a service that is gone. Neither is good news."""
    if not (unknown := [name for name in names if meant[name].certain and not meant[name].services]):
        return []
    why = f"config.toml has settings for {_listed(unknown)}, but no such service was found, so they are not used."
    return [Gap(what="services named in config.toml", why=why, next_step="See similar names with `nurse doctor`.")]


def _unprobed(services: Sequence[Service]) -> list[Gap]:
    if not services:
        return []
    why = f"config.toml has settings for {_listed([one.key for one in services])}, which this table leaves out."
    return [Gap(what="probes of system services", why=why, next_step="Run `nurse list --system`.", fault=False)]


def _listed(names: Sequence[str]) -> str:
    return first_few(names, _NAMES_SHOWN, lambda name: one_line(name, 80, names=[name]))
