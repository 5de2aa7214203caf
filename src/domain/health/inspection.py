"""What a look at the machine, or a probe, adds to what a supervisor says of its services."""

from collections.abc import Mapping

from attrs import Factory, evolve, frozen

from ..services.facts import Fact
from ..services.service import Service
from ..unseen import Unseen


@frozen(kw_only=True)
class Observation:
    """What was seen of one service or instance. Each field adds to the field of that name in `Service`."""

    symptoms: tuple[Fact, ...] = ()
    doubts: tuple[str, ...] = ()
    cautions: tuple[str, ...] = ()
    memory_bytes: int | None = None
    ports: tuple[int, ...] = ()
    usual_ports: tuple[int, ...] = ()
    extra_logs: tuple[str, ...] = ()
    settling: bool = False
    probed: bool = False


@frozen(kw_only=True)
class Inspection:
    """`observations` are filed by key. `warnings` and `unseen` concern no one service."""

    observations: Mapping[str, Observation] = Factory(dict)
    warnings: tuple[str, ...] = ()
    unseen: tuple[Unseen, ...] = ()


def with_observations(service: Service, observations: Mapping[str, Observation]) -> Service:
    """`service` with what was seen of it and of its instances. A cluster's memory and ports are its instances'."""
    if any(instance.key in observations for instance in service.instances):
        instances = tuple(with_observations(instance, observations) for instance in service.instances)
        service = evolve(
            service,
            instances=instances,
            memory_bytes=sum(one.memory_bytes or 0 for one in instances) or None,
            ports=tuple(sorted({port for one in instances for port in one.ports})),
            usual_ports=tuple(sorted({port for one in instances for port in one.usual_ports})),
        )
    if (seen := observations.get(service.key)) is None:
        return service
    return evolve(
        service,
        symptoms=(*service.symptoms, *seen.symptoms),
        doubts=(*service.doubts, *seen.doubts),
        cautions=(*service.cautions, *seen.cautions),
        memory_bytes=seen.memory_bytes or service.memory_bytes,
        ports=seen.ports or service.ports,
        usual_ports=seen.usual_ports or service.usual_ports,
        extra_logs=(*service.extra_logs, *seen.extra_logs),
        settling=service.settling or seen.settling,
        probed=service.probed or seen.probed,
    )
