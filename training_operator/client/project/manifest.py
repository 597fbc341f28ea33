"""The manifest of a program: a TrainJob that runs it, and a Secret with its code and variables."""

import base64
import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from training_operator.client.errors import JobRefused
from training_operator.client.job import DIRECTORY, RUN_MANAGER, SECRET
from training_operator.client.project import start
from training_operator.client.project.options import Options
from training_operator.client.project.program import Program
from training_operator.client.project.workspace import Directory
from training_operator.client.sandbox import ENVIRONMENT_ANNOTATION, ENVIRONMENT_KEY
from training_operator.kube.objects import Json, mapping_at
from training_operator.trainjob.api.common import STEP_CONTAINERS, STEP_LABEL, TRAIN_JOBS, TRAINER
from training_operator.trainjob.kueue import QUEUE_LABEL
from training_operator.trainjob.merge.builder import claims_devices, devices

WORKING_DIRECTORY = "/code"
VARIABLE_PREFIX = "env."
"""Of a variable's key in the Secret."""
START_SOURCE = Path(start.__file__).read_text(encoding="utf-8")
_SECRET_DIRECTORY = "/var/run/training-code"
_ARCHIVE_DIRECTORY = "/var/run/training-archive"
_PACKAGES_DIRECTORY = "/var/run/training-packages"
_SHARED_MEMORY = "/dev/shm"
_RANK_VARIABLES = {
    "MASTER_ADDR": "$(PET_MASTER_ADDR)",
    "MASTER_PORT": "$(PET_MASTER_PORT)",
    "NODE_RANK": "$(PET_NODE_RANK)",
    "RANK": "$(PET_NODE_RANK)",
    "WORLD_SIZE": "$(PET_NNODES)",
}


@dataclass(frozen=True, kw_only=True)
class Manifest:
    program: Program
    options: Options
    runtime: Json | None
    """None if it cannot be read. It is then taken to be for PyTorch."""
    name: str
    secret_name: str
    namespace: str | None
    code: bytes | Directory | None
    """The archive, or the directory that holds it. With None, the job runs in the project."""
    directory: Directory | None = None
    """Where the code is unpacked for all pods. With None, each pod unpacks its own."""
    environment: Mapping[str, str] | None = None
    """The user's, for a sandbox that another process keeps."""

    @property
    def archive_name(self) -> str:
        """On a claim. Jobs that share a directory each keep their own, for their reruns."""
        return f"{self.secret_name}.tar.gz"

    def job(self) -> Json:
        options = self.options
        labels = dict(options.label) | _given({QUEUE_LABEL: options.queue})
        annotations = _given({SECRET: self.secret_name, DIRECTORY: self.directory})
        agent = {
            "hangTimeoutSeconds": options.hang_timeout,
            "firstProgressSeconds": options.first_progress,
            "progressPattern": options.progress_pattern,
            "onHang": options.on_hang,
            "restartInPlace": options.restart_in_place,
            "failFast": True,
        }
        least, most = options.nodes
        if least < most and options.restart_in_place is False:
            raise JobRefused(f"--nodes {least}:{most} cannot be used with --no-restart-in-place")
        recovery = {
            "restartScope": "Job",
            "agent": _given(agent),
            "minReplicas": least if least < most else None,
        }
        spec = {
            "runtimeRef": dict(options.runtime),
            "activeDeadlineSeconds": options.time,
            "backoffLimit": options.retries,
            "recovery": _given(recovery),
            "trainer": self._trainer(),
            "runtimePatches": [self._patch()],
        }
        metadata = {
            "name": self.name,
            "namespace": self.namespace,
            "labels": labels or None,
            "annotations": {key: str(value) for key, value in annotations.items()},
        }
        head = {"apiVersion": TRAIN_JOBS.api_version, "kind": TRAIN_JOBS.kind}
        return head | {"metadata": _given(metadata), "spec": _given(spec)}

    def secret(self) -> Json:
        files = {"start.py": START_SOURCE.encode()}
        if isinstance(self.code, bytes):
            files[start.ARCHIVE] = self.code
        if self.environment is not None:
            files[ENVIRONMENT_KEY] = json.dumps(dict(self.environment)).encode()
        files |= {VARIABLE_PREFIX + each.name: _encode(each.value) for each in self.options.env}
        return {
            "apiVersion": "v1",
            "kind": "Secret",
            "metadata": _given({"name": self.secret_name, "namespace": self.namespace}),
            "data": {key: base64.b64encode(value).decode() for key, value in files.items()},
        }

    def _trainer(self) -> Json:
        options, program = self.options, self.program
        launcher = [launcher_of(self.runtime)] * program.is_script
        words = [*self._pip_arguments(), "--", *launcher, *program.words]
        amounts = {"cpu": options.cpus, "memory": options.memory}
        limits = _given(amounts | {"nvidia.com/gpu": options.gpus or None})
        # A runtime's own requests would otherwise stay, and might exceed the limits.
        resources = {"requests": _given(amounts) or None, "limits": limits}
        trainer = {
            "numNodes": max(options.nodes),
            # The torch policy would start a process for each CPU of a pod that has no GPU.
            "numProcPerNode": options.procs or (1 if options.cpus and not self._has_gpus else None),
            "image": options.image,
            "command": ["python3", f"{_SECRET_DIRECTORY}/start.py", *map(literal, words)],
            "args": [literal(word) for word in program.arguments],
            "env": [{"name": name, **source} for name, source in self._variables().items()],
            "resourcesPerNode": _given(resources) if limits else None,
        }
        return _given(trainer)

    def _variables(self) -> dict[str, Json]:
        texts = {start.WORKDIR_VARIABLE: literal(self._workdir)}
        if self.code is not None:
            in_secret = f"{_SECRET_DIRECTORY}/{start.ARCHIVE}"
            on_claim = f"{_ARCHIVE_DIRECTORY}/{self.archive_name}"
            texts[start.ARCHIVE_VARIABLE] = in_secret if isinstance(self.code, bytes) else on_claim
        if self.options.pip:
            texts[start.VENV_VARIABLE] = f"{_PACKAGES_DIRECTORY}/venv"
        if taken := sorted(texts.keys() & {each.name for each in self.options.env}):
            raise JobRefused(f"--env {taken[0]}: `run` sets this variable itself")
        if not self.program.is_script and launcher_of(self.runtime) == "torchrun":
            # A command may start torchrun, which reads PET_*, or may be a rank itself.
            texts |= _RANK_VARIABLES
            if (self.options.procs or self.options.gpus or devices(self._container) or 1) == 1:
                texts |= {"LOCAL_RANK": "0", "LOCAL_WORLD_SIZE": "1"}
        variables: dict[str, Json] = {name: {"value": text} for name, text in texts.items()}
        for each in self.options.env:
            key = {"name": self.secret_name, "key": VARIABLE_PREFIX + each.name}
            variables[each.name] = {"valueFrom": {"secretKeyRef": key}}
        return variables

    def _pip_arguments(self) -> Iterator[str]:
        if self.options.pip and self.options.first_progress:
            yield "--quiet"  # The agent would take pip's output for the first progress.
        for each in self.options.pip:
            file = requirements_file(self.program, each)
            yield f"--requirement={file}" if file else each

    def _patch(self) -> Json:
        volumes: dict[str, Json] = {}
        mounts: dict[str, Json] = {}
        for path, source, options in self._mounts():
            if path in mounts:
                raise JobRefused(f"--volume: something else is mounted at {path}")
            # A pod that names one claim in two volumes never starts.
            same = (name for name, known in volumes.items() if known == source)
            name = next(same, "") if "persistentVolumeClaim" in source else ""
            volumes[name := name or f"training-{len(volumes)}"] = source
            mounts[path] = {"name": name, "mountPath": path, **options}
        pod = {
            "nodeSelector": dict(self.options.node_selector) or None,
            "terminationGracePeriodSeconds": self.options.grace_period,
            "volumes": [{"name": name, **source} for name, source in volumes.items()],
            "containers": [{"name": STEP_CONTAINERS[TRAINER], "volumeMounts": [*mounts.values()]}],
        }
        template: Json = {"spec": _given(pod)}
        if self.environment is not None:
            template["metadata"] = {"annotations": {ENVIRONMENT_ANNOTATION: self.secret_name}}
        patch = {"name": self._replicated_job["name"], "template": {"spec": {"template": template}}}
        return {
            "manager": RUN_MANAGER,
            "trainingRuntimeSpec": {"template": {"spec": {"replicatedJobs": [patch]}}},
        }

    def _mounts(self) -> Iterator[tuple[str, Json, Json]]:
        """Each path, the source of its volume, and the other fields of its mount."""
        keys = ["start.py", *[start.ARCHIVE] * isinstance(self.code, bytes)]
        items = [{"key": key, "path": key} for key in keys]
        yield _SECRET_DIRECTORY, {"secret": {"secretName": self.secret_name, "items": items}}, {}
        if self.code is None:
            yield self._workdir, {"hostPath": {"path": self._workdir}}, {}
        elif self.directory:
            yield self._workdir, _claim(self.directory.claim), {"subPath": self.directory.path}
        else:
            yield self._workdir, {"emptyDir": {}}, {}
        if isinstance(self.code, Directory):
            inner = {"subPath": f"{self.code.path}/{start.OWN_DIRECTORY}", "readOnly": True}
            yield _ARCHIVE_DIRECTORY, _claim(self.code.claim), inner
        if self.options.pip:
            yield _PACKAGES_DIRECTORY, {"emptyDir": {}}, {}
        for claim, path in self.options.volume:
            yield path, _claim(claim), {}
        taken = {mount.get("mountPath") for mount in self._container.get("volumeMounts", ())}
        if _SHARED_MEMORY not in {*taken, *(path for _, path in self.options.volume)}:
            # A container's own 64 MB is too little for NCCL, and for a DataLoader's workers.
            yield _SHARED_MEMORY, {"emptyDir": {"medium": "Memory"}}, {}

    @property
    def _workdir(self) -> str:
        return str(self.program.root) if self.code is None else WORKING_DIRECTORY

    @property
    def _has_gpus(self) -> bool:
        return bool(
            self.options.gpus or devices(self._container) or claims_devices(self._container)
        )

    @property
    def _replicated_job(self) -> Json:
        """The runtime's replicated job that trains."""
        jobs = mapping_at(self.runtime, "spec", "template", "spec").get("replicatedJobs", [])
        steps = ((mapping_at(job, "template", "metadata", "labels"), job) for job in jobs)
        return next(
            (job for step, job in steps if step.get(STEP_LABEL) == TRAINER), {"name": "node"}
        )

    @property
    def _container(self) -> Json:
        """The runtime's container that trains."""
        pod = mapping_at(self._replicated_job, "template", "spec", "template", "spec")
        named = (c for c in pod.get("containers", ()) if c.get("name") == STEP_CONTAINERS[TRAINER])
        return next(named, {})


def launcher_of(runtime: Json | None) -> str:
    """The program that starts a script."""
    policy = mapping_at(runtime, "spec", "mlPolicy")
    if "mpi" in policy:
        raise JobRefused("a script or a command cannot run on an MPI runtime; write a manifest")
    return "torchrun" if runtime is None or "torch" in policy else "python3"


def requirements_file(program: Program, wanted: str) -> str | None:
    """The path in the project of the file that `--pip` names, or None if it names a package."""
    if not wanted.endswith(".txt"):
        return None
    root = program.root
    for place in (Path(), root, (root / (program.file or "x")).parent):
        if (file := (place / wanted).resolve()).is_file() and file.is_relative_to(root):
            return file.relative_to(root).as_posix()
    raise JobRefused(f"--pip {wanted}: it is not among the files of {root}")


def literal(text: str) -> str:
    """The kubelet would expand `$(NAME)`, and make `$` of `$$`."""
    return _encode(text).decode().replace("$", "$$")


def _encode(text: str) -> bytes:
    try:
        return text.encode()
    except UnicodeError:
        raise JobRefused("an argument or a variable is not valid UTF-8") from None


def _claim(name: str) -> Json:
    return {"persistentVolumeClaim": {"claimName": name}}


def _given(fields: Mapping[str, object]) -> Json:
    return {name: value for name, value in fields.items() if value is not None}
