"""The fields of MPIJob, and what sets its three versions apart.

No webhook converts between versions, so each one's schema holds the fields of all: an update
through a version that lacked a field would erase it. They differ only in defaults and rules.
"""

from dataclasses import replace
from typing import Annotated, Literal

import msgspec

from training_operator.frameworks.api.job import Job
from training_operator.frameworks.api.spec import JobSpec
from training_operator.frameworks.openmpi import ROOT_SSH_DIRECTORY
from training_operator.kube.objects import Json
from training_operator.model.spec import CleanPodPolicy
from training_operator.schema.crd import Version
from training_operator.schema.model import Count, Seconds, rule

DEFAULT_BACKOFF_LIMIT = 6


class MPIJobSpec(JobSpec):
    """An MPI job. Created as v2beta1, it uses ssh; as v1 or v1alpha2, `kubectl exec`."""

    slots_per_worker: Count = 1
    """The slots of each host in the host file."""
    main_container: str = ""
    """v1, v1alpha2: the worker container that `kubectl exec` enters."""
    clean_pod_policy: CleanPodPolicy | None = None
    """v1, v1alpha2: used if runPolicy has none."""
    backoff_limit: Count | None = None
    """v1alpha2: used if runPolicy has none. The launcher then defaults to OnFailure."""
    active_deadline_seconds: Seconds | None = None
    """v1alpha2: used if runPolicy has none."""
    mpi_distribution: Literal["OpenMPI", "IntelMPI", "MPICH"] = "OpenMPI"
    """v1alpha2: the MPI in the image."""
    mpi_implementation: Literal["OpenMPI", "Intel", "MPICH"] = "OpenMPI"
    """v2beta1: the MPI in the image."""
    ssh_auth_mount_path: Annotated[str, msgspec.Meta(max_length=4096)] | None = None
    """v2beta1: where the ssh keys are mounted. A job uses ssh if, and only if, it has this."""
    run_launcher_as_worker: bool = False
    """v2beta1: lists the launcher as the first host."""
    launcher_creation_policy: Literal["AtStartup", "WaitForWorkersReady"] = "AtStartup"
    """v2beta1: whether the launcher is created at once, or when every worker is ready."""


MPIJob = Job[MPIJobSpec]

# Updating a v1 job through v2beta1 would default the field, and switch a running job to ssh.
# The mutating webhook removes that default first, so the rule refuses only what it has not seen.
_KEEPS_TRANSPORT = rule(
    "has(self.sshAuthMountPath) == has(oldSelf.sshAuthMountPath)",
    "sshAuthMountPath cannot be added or removed: update an MPIJob in the API version that it "
    "was created in",
)
_SSH_RULES = (
    rule(
        "!has(self.sshAuthMountPath) || !('Worker' in self.mpiReplicaSpecs)"
        " || has(self.mpiReplicaSpecs['Worker'].replicas)"
        " && self.mpiReplicaSpecs['Worker'].replicas >= 1",
        "Worker.replicas must be at least 1",
    ),
    rule(
        "!has(self.sshAuthMountPath) || self.mpiReplicaSpecs.all(k,"
        " !has(self.mpiReplicaSpecs[k].restartPolicy)"
        " || self.mpiReplicaSpecs[k].restartPolicy in ['Never', 'OnFailure'])",
        "restartPolicy must be Never or OnFailure",
    ),
)
_RULES = "x-kubernetes-validations"


def served_versions(v1: Version) -> list[Version]:
    """The three versions, derived from v1.

    v1 adds no defaults: it is the storage version, so they would apply to jobs of every version.
    """
    # The queue can be edited in every version, since `kubectl edit` uses v1 for any job.
    v1 = _override(
        v1, {"": {_RULES: [_KEEPS_TRANSPORT]}, "runPolicy.schedulingPolicy.queue": {_RULES: None}}
    )
    v1alpha2 = _override(v1, {"backoffLimit": {"default": DEFAULT_BACKOFF_LIMIT}})
    v2beta1 = _override(
        v1,
        {
            "": {_RULES: [_KEEPS_TRANSPORT, *_SSH_RULES]},
            "sshAuthMountPath": {"default": ROOT_SSH_DIRECTORY},
            "slotsPerWorker": {"default": 1},
            "mpiImplementation": {"default": "OpenMPI"},
            "runLauncherAsWorker": {"default": False},
            "launcherCreationPolicy": {"default": "AtStartup"},
        },
    )
    return [replace(v1alpha2, name="v1alpha2"), v1, replace(v2beta1, name="v2beta1")]


def _override(version: Version, keywords: dict[str, Json]) -> Version:
    return replace(version, spec_overrides={**version.spec_overrides, **keywords})
