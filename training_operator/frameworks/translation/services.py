"""The Services through which replicas find each other: one for each, or one for the whole job."""

from dataclasses import replace
from typing import Any

import msgspec

from training_operator.frameworks.api.job import Job
from training_operator.frameworks.api.status import JobStatus
from training_operator.kube.objects import Json, Key
from training_operator.kube.resources import SERVICES
from training_operator.model.children import SERVICES_MODE, Child, Owner, child_source
from training_operator.model.pods import POD_SOURCE
from training_operator.model.snapshot import Snapshot


def with_services_in_use(job: Job[Any], stored: JobStatus, snapshot: Snapshot) -> Job[Any]:
    """Takes back an edit of `services` in a job that has started: its pods hold the old names."""
    policy = job.spec.run_policy
    if stored.services == "PerJob" or _has_job_service(snapshot):
        in_use = "PerJob"
    elif policy.services == "PerJob" and (stored.start_time or snapshot.owned(POD_SOURCE)):
        in_use = "PerReplica"
    else:
        return job
    policy = msgspec.structs.replace(policy, services=in_use)
    return replace(job, spec=msgspec.structs.replace(job.spec, run_policy=policy))


def _has_job_service(snapshot: Snapshot) -> bool:
    """A new job's first children are created before its first status is stored."""
    job = snapshot.job.metadata
    service = snapshot.caches.get(child_source(SERVICES)).get(Key(job.namespace, job.name))
    if service is None or service.metadata.annotations is None:
        return False
    owner = service.metadata.controller
    return bool(owner and owner.uid == job.uid and service.metadata.annotations.services)


def job_service(owner: Owner, ports: list[Json], *, waits_for_readiness: bool) -> Child:
    spec = service_spec(owner.labels, ports, waits_for_readiness=waits_for_readiness)
    metadata = {"annotations": {SERVICES_MODE: "PerJob"}}
    return Child(SERVICES, owner.meta.name, {"metadata": metadata, "spec": spec})


def service_spec(selector: dict[str, str], ports: list[Json], *, waits_for_readiness: bool) -> Json:
    spec: Json = {"clusterIP": "None", "selector": selector, "ports": _service_ports(ports)}
    if not waits_for_readiness:
        # A pod may become ready only once its peers have found it.
        spec["publishNotReadyAddresses"] = True
    return spec


def join_job_service(pod: Json, host: str, job: Job[Any], cluster_domain: str) -> None:
    """Names the pod under the job's Service. The search domain lets short names resolve."""
    spec = pod["spec"]
    spec.update(hostname=host, subdomain=job.name)
    search = f"{job.name}.{job.namespace}.svc.{cluster_domain or 'cluster.local'}"
    dns = spec["dnsConfig"] = spec.get("dnsConfig") or {}
    dns["searches"] = list(dict.fromkeys([*(dns.get("searches") or ()), search]))


def has_readiness_probe(template: Json) -> bool:
    spec = template["spec"]
    containers = (*spec["containers"], *(spec.get("initContainers") or ()))
    return any(container.get("readinessProbe") for container in containers)


def prepares(template: Json) -> bool:
    """Whether readiness means just that the pod's init containers are done.

    Peers wait for the lead's name to resolve, and should not start while it downloads a model.
    """
    return bool(template["spec"].get("initContainers")) and not has_readiness_probe(template)


def _service_ports(container_ports: list[Json]) -> list[Json]:
    """A Service, unlike a container, needs a unique name on each port, and each port only once."""
    given = {port.get("name") for port in container_ports}
    used: set[str] = set()
    ports: dict[tuple[str, int], Json] = {}
    for port in sorted(container_ports, key=lambda port: not port.get("name")):
        protocol, number = port.get("protocol") or "TCP", port["containerPort"]
        if (protocol, number) in ports:
            continue
        name = port.get("name")
        if not name or name in used:
            name = f"{protocol.lower()}-{number}"
            while name in given:
                name += "-0"
        used.add(name)
        ports[protocol, number] = {"name": name, "port": number, "protocol": protocol}
    return list(ports.values())
