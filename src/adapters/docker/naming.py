"""Which containers make one row, and what the rows are called."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ...domain.redaction import shown_name
from ...domain.services.identity import ServiceId
from .containers import Place, Summary


class Group(NamedTuple):
    """A container, or the replicas of a Compose service."""

    name: str
    aliases: tuple[str, ...]
    members: Sequence[Summary]

    @property
    def key(self) -> str:
        return ServiceId(supervisor="docker", name=self.name).key

    @property
    def place(self) -> Place:
        return self.members[0].place


def groups_of(containers: Sequence[Summary]) -> list[Group]:
    """A lone container keeps its own name, and replicas share `PROJECT-SERVICE`. No id is a name."""
    members: defaultdict[tuple[str, str], list[Summary]] = defaultdict(list)
    for one in sorted(containers, key=lambda one: (len(one.name), one.name)):
        is_replica = one.place.service and not one.place.one_off
        members[(one.place.project, one.place.service) if is_replica else (one.id, "")].append(one)
    taken, groups = {one.name for one in containers}, []
    for (project, service), own in members.items():
        names = [one.name for one in own]
        if service and (joint := f"{project}-{service}") not in taken:
            names.insert(len(own) == 1, joint)
            taken.add(joint)
        name, *aliases = dict.fromkeys(map(shown_name, filter(None, [*names, service])))
        groups.append(Group(name, tuple(aliases), own))
    return groups


def host_names(groups: Sequence[Group]) -> Mapping[str, Mapping[str, str]]:
    """For each project, the key of the row behind each host name. Containers outside any are filed under ""."""
    everywhere = {one.name.lower(): group.key for group in groups for one in group.members}
    projects = {"": everywhere}
    for group in groups:
        if group.place.service and not group.place.one_off:
            if group.place.project not in projects:
                projects[group.place.project] = dict(everywhere)
            projects[group.place.project][group.place.service.lower()] = group.key
    return projects
