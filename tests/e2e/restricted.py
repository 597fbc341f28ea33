"""Runs manifests in a namespace that enforces the restricted Pod Security Standard."""

from tests.e2e import images
from tests.e2e.environments import Environment
from tests.e2e.jobs import Jobs
from training_operator.kube.objects import Json

# Set on each container and not on the pod, so that the containers we add inherit nothing.
CONTEXT = {
    "allowPrivilegeEscalation": False,
    "capabilities": {"drop": ["ALL"]},
    "runAsNonRoot": True,
    "runAsUser": images.MPI_USER,
    "seccompProfile": {"type": "RuntimeDefault"},
}


def apply_restricted(jobs: Jobs, documents: list[Json], environment: Environment, **context) -> str:
    """As `Jobs.apply`, once the namespace enforces the standard and the user's pods meet it."""
    level = "pod-security.kubernetes.io/enforce=restricted"
    jobs.kubectl("label", "--overwrite", "namespace", jobs.namespace, level)
    claims: dict[str, list[Json]] = {}
    for document in documents:
        jobs.cluster.adapt(document, environment)
        for pod in images.pod_specs(document):
            for container in pod.get("initContainers", []) + pod["containers"]:
                container["securityContext"] = CONTEXT | context
            # The standard forbids the stand-in image's host paths, but not claims for them.
            for volume in pod.get("volumes", ()):
                if path := volume.pop("hostPath", None):
                    claims[volume["name"]] = _claim(jobs.namespace, volume["name"], path)
                    volume["persistentVolumeClaim"] = {"claimName": volume["name"]}
    return jobs.apply([*(each for pair in claims.values() for each in pair), *documents])


def _claim(namespace: str, name: str, host_path: Json) -> list[Json]:
    """A volume, and the claim that is bound to it."""
    volume, size = f"{namespace}-{name}", {"storage": "1Gi"}
    access = {"accessModes": ["ReadOnlyMany"]}
    return [
        {
            "apiVersion": "v1",
            "kind": "PersistentVolume",
            "metadata": {"name": volume},
            "spec": access | {"capacity": size, "hostPath": host_path},
        },
        {
            "apiVersion": "v1",
            "kind": "PersistentVolumeClaim",
            "metadata": {"name": name},
            "spec": access | {"volumeName": volume, "resources": {"requests": size}},
        },
    ]
