"""The manifest of a script: a ConfigMap with its directory, and a TrainJob that runs it."""

import base64
import hashlib
import re
import secrets
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from training_operator.client.errors import JobError, Warn
from training_operator.client.job import CODE
from training_operator.client.manifests.checking import Checker
from training_operator.client.manifests.documents import Document
from training_operator.client.manifests.syntax import Node
from training_operator.client.project import start
from training_operator.client.project.archive import files_to_send, pack
from training_operator.kube.client import Client
from training_operator.kube.errors import Forbidden, NotFound
from training_operator.kube.objects import Json, mapping_at
from training_operator.trainjob.api.common import (
    CLUSTER_RUNTIMES,
    RUNTIME_KINDS,
    STEP_CONTAINERS,
    STEP_LABEL,
    TRAIN_JOBS,
    TRAINER,
)
from training_operator.trainjob.kueue import QUEUE_LABEL
from training_operator.trainjob.runtimes import shipped_runtimes

WORKING_DIRECTORY = "/code"
_PACKED_DIRECTORY = "/var/run/training-code"
_SHARED_MEMORY = "/dev/shm"
_PATCH_MANAGER = "training.kubeflow.org/run"
# Leaves room for a suffix, for that of a rerun, and for those of the pods.
_MAX_STEM = 30


DEFAULT_RUNTIME = "torch-distributed"
DEFAULT_RETRIES = 2


@dataclass(frozen=True)
class Script:
    """A script, and the job that is to run it. The fields are named after the flags of `run`."""

    source: str
    """The script's path as the user wrote it."""
    arguments: Sequence[str] = ()
    env: Sequence[tuple[str, str]] = ()
    name: str | None = None
    namespace: str | None = None
    nodes: int = 1
    gpus: int = 0
    image: str | None = None
    runtime: dict[str, str] = field(default_factory=lambda: {"name": DEFAULT_RUNTIME})
    """The job's `runtimeRef`."""
    pip: Sequence[str] = ()
    volume: Sequence[tuple[str, str]] = ()
    """Each claim, and where it is mounted."""
    queue: str | None = None
    retries: int = DEFAULT_RETRIES
    hang_timeout: int | None = None

    @property
    def path(self) -> Path:
        # As Python does, look for its modules beside the file that a link leads to.
        return Path(self.source).resolve()


def shipped_runtime(script: Script) -> Json | None:
    wanted = script.runtime.get("kind", CLUSTER_RUNTIMES.kind), script.runtime["name"]
    return next(
        (r for r in shipped_runtimes() if (r["kind"], r["metadata"]["name"]) == wanted), None
    )


async def documents_for_cluster(client: Client, script: Script, checker: Checker) -> list[Document]:
    """Checks the script's job against the cluster's own runtime, since webhooks are optional."""
    runtime = await _cluster_runtime(client, script, checker.namespace)
    documents = script_documents(script, runtime, checker.warn, unique=True)
    found = [replace(documents[0], object=runtime)] if runtime else []
    checker.check([*found, *documents], complete=bool(found))
    return documents


async def _cluster_runtime(client: Client, script: Script, namespace: str) -> Json | None:
    """A user may be allowed to use a runtime that they may not read."""
    resource = RUNTIME_KINDS[script.runtime.get("kind", CLUSTER_RUNTIMES.kind)]
    try:
        return await client.get(resource, namespace, script.runtime["name"])
    except Forbidden:
        return shipped_runtime(script)
    except NotFound:
        raise JobError(
            f"the cluster has no {resource.kind} {script.runtime['name']}. Choose one with "
            "--runtime; `kubectl get clustertrainingruntimes,trainingruntimes` lists them"
        ) from None


def launcher_of(runtime: Json | None) -> str:
    """A runtime that cannot be read is taken to be for PyTorch."""
    policy = mapping_at(runtime, "spec", "mlPolicy")
    if "mpi" in policy:
        raise JobError("a script cannot run on an MPI runtime; write a manifest for it")
    return "torchrun" if runtime is None or "torch" in policy else "python3"


def script_documents(
    script: Script, runtime: Json | None, warn: Warn, *, unique: bool
) -> list[Document]:
    """With `unique`, the names end in random letters, so that a script can be run many times."""
    files = files_to_send(script.path)
    packages = list(_pip_arguments(script.pip, script.path.parent, files))
    packed = pack(script.path.parent, files, warn)
    suffix = (secrets.token_hex() if unique else hashlib.sha256(packed).hexdigest())[:5]
    name = script.name or _name_of(script.path) + f"-{suffix}" * unique
    code = f"{name}-code" if unique and not script.name else f"{name}-code-{suffix}"
    namespace = {"namespace": script.namespace} if script.namespace else {}
    config_map = {
        "apiVersion": "v1",
        "kind": "ConfigMap",
        "metadata": {"name": code, **namespace},
        "immutable": True,
        "data": {"start.py": Path(start.__file__).read_text(encoding="utf-8")},
        "binaryData": {start.ARCHIVE: base64.b64encode(packed).decode()},
    }
    labels = {"labels": {QUEUE_LABEL: script.queue}} if script.queue else {}
    agent = {} if script.hang_timeout is None else {"hangTimeoutSeconds": script.hang_timeout}
    job = {
        "apiVersion": TRAIN_JOBS.api_version,
        "kind": TRAIN_JOBS.kind,
        "metadata": {"name": name, **namespace, **labels, "annotations": {CODE: code}},
        "spec": {
            "runtimeRef": script.runtime,
            "backoffLimit": script.retries,
            "recovery": {"restartScope": "Job", "agent": agent},
            "trainer": _trainer(script, packages, launcher_of(runtime)),
            "runtimePatches": [_volumes_patch(runtime, code, script.volume)],
        },
    }
    return [Document(script.source, Node(1, {}), obj) for obj in (job, config_map)]


def _name_of(script: Path) -> str:
    stem = re.sub("[^a-z0-9]+", "-", script.stem.lower()).lstrip("-0123456789")
    return stem[:_MAX_STEM].rstrip("-") or "job"


def _pip_arguments(wanted: Sequence[str], root: Path, files: Sequence[Path]) -> Iterator[str]:
    for each in wanted:
        if each.endswith(".txt"):
            places = (Path(each).resolve(), (root / each).resolve())
            if not (file := next((place for place in places if place in files), None)):
                raise JobError(f"--pip {each}: it is not among the files of {root} that go")
            yield f"--requirement={file.relative_to(root).as_posix()}"
        else:
            yield each


def _trainer(script: Script, packages: list[str], launcher: str) -> Json:
    command = ["python3", f"{_PACKED_DIRECTORY}/start.py", WORKING_DIRECTORY, *packages]
    file = "./" * script.path.name.startswith("-") + script.path.name
    trainer = {
        "numNodes": script.nodes,
        "image": script.image,
        "command": [*map(_literal, command), "--", launcher],
        "args": [_literal(word) for word in (file, *script.arguments)],
        "env": [
            {"name": name, "value": _literal(value)} for name, value in dict(script.env).items()
        ],
        "resourcesPerNode": script.gpus and {"limits": {"nvidia.com/gpu": script.gpus}},
    }
    return {name: value for name, value in trainer.items() if value}


def _literal(text: str) -> str:
    """The kubelet would expand `$(NAME)`, and make `$` of `$$`."""
    try:
        text.encode()
    except UnicodeEncodeError:
        raise JobError("an argument or a variable is not valid UTF-8") from None
    return text.replace("$", "$$")


def _volumes_patch(runtime: Json | None, code: str, claims: Sequence[tuple[str, str]]) -> Json:
    job = _trainer_job(runtime)
    container = STEP_CONTAINERS[TRAINER]
    volumes: dict[str, Json] = {
        "training-code": {"configMap": {"name": code}},
        "training-directory": {"emptyDir": {}},
    }
    mounts = {_PACKED_DIRECTORY: "training-code", WORKING_DIRECTORY: "training-directory"}
    # A pod that names one claim in two volumes never starts.
    names = {claim: f"claim-{index}" for index, claim in enumerate(dict(claims))}
    for claim, path in claims:
        if path in mounts:
            raise JobError(f"--volume {claim}:{path}: something else is mounted at {path}")
        volumes[names[claim]] = {"persistentVolumeClaim": {"claimName": claim}}
        mounts[path] = names[claim]
    containers = mapping_at(job, "template", "spec", "template", "spec").get("containers", ())
    taken = {mount.get("mountPath") for c in containers for mount in c.get("volumeMounts", ())}
    if _SHARED_MEMORY not in {*taken, *mounts}:
        # A container's own 64 MB is too little for NCCL, and for a DataLoader's workers.
        volumes["training-shm"] = {"emptyDir": {"medium": "Memory"}}
        mounts[_SHARED_MEMORY] = "training-shm"
    mounted = [{"name": name, "mountPath": path} for path, name in mounts.items()]
    pod = {
        "volumes": [{"name": name, **source} for name, source in volumes.items()],
        "containers": [{"name": container, "volumeMounts": mounted}],
    }
    patch = {"name": job["name"], "template": {"spec": {"template": {"spec": pod}}}}
    return {
        "manager": _PATCH_MANAGER,
        "trainingRuntimeSpec": {"template": {"spec": {"replicatedJobs": [patch]}}},
    }


def _trainer_job(runtime: Json | None) -> Json:
    jobs: list[Json] = mapping_at(runtime, "spec", "template", "spec").get("replicatedJobs", [])
    for job in jobs:
        if mapping_at(job, "template", "metadata", "labels").get(STEP_LABEL) == TRAINER:
            return job
    return {"name": "node"}
