"""Finds the pod features that the sandbox cannot provide."""

from collections.abc import Iterable, Iterator

from training_operator.kube.objects import Json
from training_operator.kube.quantity import parse_quantity
from training_operator.sandbox.node.mpi.pods import role_of, uses_hydra
from training_operator.sandbox.node.volumes import VOLUME_TYPES, mounts_of, path_pattern

PROBES = ("startupProbe", "livenessProbe", "readinessProbe")
_POD_FIELDS = ("hostAliases", "schedulingGates")
_CONTAINER_FIELDS = ("lifecycle", "restartPolicyRules", "volumeDevices")
_CLAIM = "persistentVolumeClaim"
_NOT_DEVICES = ("cpu", "memory", "ephemeral-storage")


def containers_of(spec: Json) -> list[Json]:
    return [*(spec.get("initContainers") or ()), *(spec.get("containers") or ())]


def devices(spec: Json) -> Iterator[str]:
    """The GPUs and the like that the pod asks for. The sandbox hands out none, and hides none."""
    yield from (f"resource claim {claim.get('name')}" for claim in spec.get("resourceClaims") or ())
    for container in containers_of(spec):
        for name, amount in ((container.get("resources") or {}).get("limits") or {}).items():
            if name not in _NOT_DEVICES and parse_quantity(amount):
                yield name


def refusals(spec: Json) -> Iterator[str]:
    """The reasons why a pod with this spec would not behave here as it does on a cluster."""
    for field in _POD_FIELDS:
        if spec.get(field):
            yield f"the sandbox does not support {field}; leave them out"
    volumes = _volumes_of(spec)
    for container in containers_of(spec):
        for reason in (*_container_refusals(container), *_mount_refusals(container, volumes)):
            yield f"container {container.get('name')} {reason}"


def _container_refusals(container: Json) -> Iterator[str]:
    if not container.get("command"):
        yield (
            "has no command, and the sandbox cannot read its image's entrypoint; "
            "give that, as in --entrypoint 'python train.py'"
        )
    if uses_hydra(container):
        yield "launches Intel MPI or MPICH, and the sandbox runs only Open MPI; use that here"
    for field in _CONTAINER_FIELDS:
        if container.get(field):
            yield f"has a {field}, which the sandbox does not support; leave it out"
    for field in PROBES:
        probe = container.get(field) or {}
        if probe.get("grpc"):
            yield f"has a {field} over gRPC; use exec, httpGet or tcpSocket"
        elif (probe.get("httpGet") or probe.get("tcpSocket") or {}).get("host"):
            yield f"has a {field} with a host, and the sandbox probes only the pod; leave it out"


def mpi_refusals(specs: Iterable[Json]) -> Iterator[str]:
    """For all the pods of a job. A path in the ranks' command leads to the launcher's volume."""
    hosts = [(spec, each) for spec in specs for each in spec["containers"] if role_of(each)]
    shared = {path for _, each in hosts if role_of(each) == "launcher" for path in mounts_of(each)}
    for spec, container in hosts:
        volumes = _volumes_of(spec)
        for path, mount in mounts_of(container).items():
            if path not in shared and not _finds(container, path, volumes.get(mount["name"], {})):
                yield (
                    f"container {container.get('name')} mounts {path}, and the launcher does not, "
                    "so the sandbox cannot rewrite that path for the ranks; mount it there too, "
                    "with the same files, or pass it in the workers' env"
                )


def _finds(container: Json, path: str, volume: Json) -> bool:
    """Whether the container gets to the volume at `path`, though nothing is mounted there."""
    texts = [
        *container.get("command", ()),
        *container.get("args", ()),
        *(variable.get("value", "") for variable in container.get("env", ())),
        container.get("workingDir", ""),
    ]
    in_place = (volume.get("hostPath") or {}).get("path", "").rstrip("/") == path
    return in_place or any(map(path_pattern([path]).search, texts))


def _is_reached(container: Json, path: str, volume: Json) -> bool:
    """An MPI worker's paths are in the launcher's command, which `mpi_refusals` checks."""
    return role_of(container) == "worker" or _finds(container, path, volume)


def unnamed_claims(container: Json, spec: Json) -> Iterator[str]:
    """The mount paths of the claims that the container cannot find. These are not refused: a job
    may mount a claim only so that it has a working directory on a cluster."""
    volumes = _volumes_of(spec)
    for path, mount in mounts_of(container).items():
        volume = volumes[mount["name"]]
        if volume.get(_CLAIM) and not _is_reached(container, path, volume):
            yield path


def _volumes_of(spec: Json) -> dict[str, Json]:
    return {volume.get("name"): volume for volume in spec.get("volumes") or ()}


def _mount_refusals(container: Json, volumes: dict[str, Json]) -> Iterator[str]:
    for path, mount in mounts_of(container).items():
        volume = volumes.get(mount["name"], {})
        kind = next(
            (key for key in volume if key != "name" and volume[key] is not None), "emptyDir"
        )
        sources = (volume.get("projected") or {}).get("sources") or ()
        if kind not in VOLUME_TYPES:
            yield f"mounts a volume of type {kind}; use one of {', '.join(VOLUME_TYPES)}"
        elif any("downwardAPI" in source for source in sources):
            yield "mounts a projected volume with downwardAPI; use `valueFrom.fieldRef` in env"
        elif kind != _CLAIM and not _is_reached(container, path, volume):
            yield (
                f"mounts {path} without naming it. The sandbox mounts nothing, and rewrites the "
                "path in command, args, env and workingDir instead; pass it in one of those"
            )
