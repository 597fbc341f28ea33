"""The claim that keeps a job's directory on a cluster."""

import contextlib
import secrets
from dataclasses import replace
from typing import NamedTuple, Self

from training_operator.client.errors import JobRefused, Warn
from training_operator.client.job import DIRECTORY, ClusterJob
from training_operator.client.project.options import DEFAULT_WORKSPACE, Options
from training_operator.client.views.summary import summarize
from training_operator.client.watching import pods_stopped
from training_operator.kube.client import Client
from training_operator.kube.errors import Forbidden, NotFound
from training_operator.kube.objects import Json, mapping_at
from training_operator.kube.resources import CLAIMS

JOBS_DIRECTORY = "training-jobs"
_EPHEMERAL = "For a job that writes its results elsewhere, such as to a bucket, pass --ephemeral"


class Directory(NamedTuple):
    """A job's directory on a claim."""

    claim: str
    path: str

    @classmethod
    def new(cls, claim: str, job_name: str, digest: str = "") -> Self:
        """A job never gets the files of a deleted one that had its name."""
        return cls(claim, f"{JOBS_DIRECTORY}/{job_name}-{(digest or secrets.token_hex())[:6]}")

    @classmethod
    def of(cls, job: Json) -> Self | None:
        written = mapping_at(job, "metadata", "annotations").get(DIRECTORY) or ""
        claim, _, path = str(written).partition(":")
        return cls(claim, path) if path else None

    def __str__(self) -> str:
        return f"{self.claim}:{self.path}"


async def choose_claim(client: Client, namespace: str, options: Options) -> str | None:
    """The first of `--workspace`, the namespace's own workspace and the first `--volume`."""
    if options.workspace:
        return options.workspace
    try:
        await client.get(CLAIMS, namespace, DEFAULT_WORKSPACE, metadata_only=True)
    except (NotFound, Forbidden):
        return options.volume[0][0] if options.volume else None
    return DEFAULT_WORKSPACE


async def may_exist(client: Client, namespace: str, claim: str) -> bool:
    try:
        with contextlib.suppress(Forbidden):
            await client.get(CLAIMS, namespace, claim, metadata_only=True)
    except NotFound:
        return False
    return True


async def free_directory(client: Client, old: ClusterJob, warn: Warn) -> Directory | None:
    """The job's directory, once no job uses it: two would write over each other's checkpoints."""
    users = [old]
    if directory := Directory.of(old.object):
        listed: list[Json] = await client.list(old.resource, old.namespace)
        users += [replace(old, object=job) for job in listed if Directory.of(job) == directory]
    for job in users:
        if not summarize(job.kind, job.object).has_ended:
            raise JobRefused(f"{job.title} still uses the directory. Wait for it, or cancel it")
    await pods_stopped(client, users, warn)
    return directory


def no_claim_error(namespace: str) -> JobRefused:
    return JobRefused(
        f"namespace {namespace} has no claim to keep the job's files, so its checkpoints and "
        f"results would end with its pods. Name one with --workspace CLAIM, or create this:\n\n"
        f"{_creation(namespace, DEFAULT_WORKSPACE)}\n\n{_EPHEMERAL}"
    )


async def require_usable(client: Client, namespace: str, name: str, nodes: int) -> None:
    """Refuses a claim on which so many pods could not share a directory."""
    try:
        claim: Json = await client.get(CLAIMS, namespace, name)
    except Forbidden:  # A user may be allowed to mount a claim that they may not read.
        return
    except NotFound:
        raise JobRefused(
            f"namespace {namespace} has no claim {name} to keep the job's files. Name another "
            f"with --workspace CLAIM, or create it:\n\n{_creation(namespace, name)}\n\n{_EPHEMERAL}"
        ) from None
    if problem := _problem(claim, nodes):
        raise JobRefused(
            f"claim {name} cannot keep the job's files: {problem}. Name another with "
            f"--workspace CLAIM. {_EPHEMERAL}"
        )


def _problem(claim: Json, nodes: int) -> str | None:
    spec, status = claim["spec"], claim.get("status", {})
    # A volume may offer more than its claim asked for.
    modes = status.get("accessModes") or spec["accessModes"]
    if claim["metadata"].get("deletionTimestamp"):
        return "it is being deleted"
    if status.get("phase") == "Lost":
        return "its volume is lost"
    if spec.get("volumeMode") == "Block":
        return "it is a block device, and has no file system"
    if modes == ["ReadOnlyMany"]:
        return "it is ReadOnlyMany"
    if nodes > 1 and "ReadWriteMany" not in modes:
        return f"it is {', '.join(modes)}, and {nodes} nodes need one that is ReadWriteMany"
    return None


def _creation(namespace: str, name: str) -> str:
    return f"""\
kubectl create -n {namespace} -f - <<EOF
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {{name: {name}}}
spec:
  # Most default storage classes lack this mode. Add the storageClassName of a shared file system.
  accessModes: [ReadWriteMany]
  resources: {{requests: {{storage: 100Gi}}}}
EOF"""
