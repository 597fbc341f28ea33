"""Finds, before anything starts, all that the sandbox cannot run, and what it must make up for."""

import copy
import os
import shutil
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path

from training_operator.agent.pod_edit import own_command
from training_operator.client.errors import JobError
from training_operator.client.manifests.checking import Checker, kind_of
from training_operator.client.manifests.documents import Document
from training_operator.client.manifests.rendering import rendered
from training_operator.controller.job_kind import JobKind
from training_operator.kube.objects import Json, mapping_at
from training_operator.sandbox.node import limits
from training_operator.sandbox.node.local_spec import Entrypoints, local_spec
from training_operator.sandbox.node.machine import no_such_program
from training_operator.sandbox.node.mpi.pods import without_transport
from training_operator.sandbox.node.volumes import mounts_of
from training_operator.schema.model import FieldError
from training_operator.trainjob.kueue import QUEUE_LABEL

ELSEWHERE = "To run it on a cluster, pass --kubeconfig or --context"
_WITHOUT_CONTROLLER = ("CronJob", "DaemonSet", "Deployment", "ReplicaSet", "StatefulSet")
_BUILT_IN = ("nslookup", "sshd")
_POD_SPEC_PATHS = {"Pod": ("spec",), "Job": ("spec", "template", "spec")}
# The API server refuses a pod that names one of these if it does not exist.
_STAND_INS: dict[str, Json] = {
    "serviceAccountName": {"apiVersion": "v1", "kind": "ServiceAccount"},
    "priorityClassName": {
        "apiVersion": "scheduling.k8s.io/v1",
        "kind": "PriorityClass",
        "value": 0,
    },
    "runtimeClassName": {"apiVersion": "node.k8s.io/v1", "kind": "RuntimeClass", "handler": "none"},
}


@dataclass(frozen=True)
class _Pod:
    document: Document
    namespace: str
    spec: Json


class Preflight:
    """The pods that the documents would lead to. Raises JobError if a job is invalid."""

    def __init__(
        self, documents: Sequence[Document], checker: Checker, entrypoints: Entrypoints
    ) -> None:
        self._documents, self._kinds = documents, checker.kinds
        self._pods: list[_Pod] = []
        self._present: set[tuple[str, str]] = {("ConfigMap", "kube-root-ca.crt")}
        lacking: set[str] = set()
        given = [(document, document.object) for document in documents]
        for document, obj in chain(given, rendered(documents, checker)):
            self._present.add((obj["kind"], obj["metadata"].get("name", "")))
            if spec := mapping_at(obj, *_POD_SPEC_PATHS.get(obj["kind"], ("",))):
                where = obj["metadata"].get("namespace") or checker.namespace
                self._pods.append(_Pod(document, where, local_spec(spec, entrypoints)))
                containers = limits.containers_of(without_transport(spec))
                lacking |= {c.get("name", "") for c in containers if not c.get("command")}
        if unused := [name for name in entrypoints if name not in (lacking and {"", *lacking})]:
            which = f"no container {unused[0]}" if unused[0] else "no container"
            raise JobError(f"--entrypoint is for containers with no command; {which} lacks one")

    def devices(self) -> list[str]:
        return sorted({name for pod in self._pods for name in limits.devices(pod.spec)})

    def claims(self) -> list[Path]:
        """The directory of each claim, relative to that of all claims."""
        return sorted(
            {
                Path(pod.namespace, claim["claimName"])
                for pod in self._pods
                for volume in pod.spec.get("volumes") or ()
                if (claim := mapping_at(volume, "persistentVolumeClaim"))
            }
        )

    def stand_ins(self) -> list[Json]:
        """Objects that a cluster would have, and that mean nothing in the sandbox."""
        found = {}
        for pod in self._pods:
            for field, obj in _STAND_INS.items():
                name = pod.spec.get(field) or "default"
                built_in = name.startswith("system-") and field == "priorityClassName"
                if (
                    pod.spec.get(field)
                    and not built_in
                    and (obj["kind"], name) not in self._present
                ):
                    meta = {"name": name, "namespace": pod.namespace}
                    found[field, name, pod.namespace] = obj | {"metadata": meta}
        return list(found.values())

    def require_runnable(
        self, search_first: Sequence[Path], variables: Collection[str], programs: Sequence[str] = ()
    ) -> None:
        """`variables` are given to every container, and `programs` are needed beside commands."""
        path = os.pathsep.join([*map(str, search_first), *os.get_exec_path()])
        reports = [no_such_program(each) for each in programs if not shutil.which(each, path=path)]
        for document in self._documents:
            errors = list(_unsupported(document.object, kind_of(document.object, self._kinds)))
            specs = [pod.spec for pod in self._pods if pod.document is document]
            reasons = [r for spec in specs for r in self._refusals(spec, path, variables)]
            reasons += limits.mpi_refusals(specs)
            errors += [FieldError("spec", reason) for reason in dict.fromkeys(reasons)]
            reports += [str(document.error([error])) for error in errors]
        if reports:
            raise JobError("\n".join(["the sandbox cannot run this:", *reports, ELSEWHERE]))

    def _refusals(self, spec: Json, path: str, variables: Collection[str]) -> Iterator[str]:
        yield from limits.refusals(spec)
        for container in limits.containers_of(spec):
            name = container.get("name")
            for problem in _absent_here(container, path):
                yield f"container {name}: {problem}"
            for kind, wanted, variable in _inputs(container, spec):
                if (kind, wanted) not in self._present and variable not in variables:
                    instead = f", or pass --env {variable}" if variable else ""
                    yield f"container {name} needs the {kind} {wanted}; add its file{instead}"


def admitted(document: Document, kinds: Sequence[JobKind]) -> Document:
    """A job for a Kueue queue, as Kueue would start it here. Other documents stay as they are."""
    kind = kind_of(document.object, kinds)
    if not kind or QUEUE_LABEL not in mapping_at(document.object, "metadata", "labels"):
        return document
    job = copy.deepcopy(document.object)
    policy = mapping_at(job, *kind.run_policy_path)
    if policy.get("suspend") is True:
        del policy["suspend"]
    if str(policy.get("managedBy")).startswith("kueue."):
        del policy["managedBy"]
    return replace(document, object=job)


def _unsupported(obj: Json, kind: JobKind | None) -> Iterator[FieldError]:
    if obj["kind"] in _WITHOUT_CONTROLLER:
        yield FieldError("kind", f"the sandbox runs no {obj['kind']}; leave it out")
    if kind is None:
        return
    path, policy = ".".join(kind.run_policy_path), kind.run_policy(obj)
    if policy.get("suspend"):
        yield FieldError(f"{path}.suspend", "nothing in the sandbox resumes a job; leave it out")
    if str(policy.get("managedBy")).startswith("kueue."):
        yield FieldError(f"{path}.managedBy", "the sandbox has no Kueue; leave it out")


def _absent_here(container: Json, path: str) -> Iterator[str]:
    """What depends on a variable or on a volume's contents is left for the node to find."""
    mounts = tuple(mounts_of(container))
    directory = container.get("workingDir") or ""
    if directory and not directory.startswith(mounts) and not Path(directory).is_dir():
        yield f"workingDir {directory} is not a directory on this machine"
    program = next(iter(own_command(container)), "")
    own_path = any(variable.get("name") == "PATH" for variable in container.get("env") or ())
    if "/" in program:
        program = str(Path(directory, program).absolute())
    is_known = program and "$(" not in program and not (program.startswith(mounts) or own_path)
    if is_known and program not in _BUILT_IN and not shutil.which(program, path=path):
        yield no_such_program(program)


def _inputs(container: Json, spec: Json) -> Iterator[tuple[str, str, str]]:
    """The ConfigMaps and Secrets that it cannot start without, each with the variable it sets."""
    mounted = {mount.get("name") for mount in mounts_of(container).values()}
    volumes = [volume for volume in spec.get("volumes") or () if volume.get("name") in mounted]
    projected = [s for v in volumes for s in mapping_at(v, "projected").get("sources") or ()]
    sources = [(each, "") for each in (*volumes, *projected, *(container.get("envFrom") or ()))]
    sources += [(mapping_at(v, "valueFrom"), v.get("name")) for v in container.get("env") or ()]
    for source, variable in sources:
        for kind, key in (("ConfigMap", "configMap"), ("Secret", "secret")):
            for field in (key, f"{key}Ref", f"{key}KeyRef"):
                if (reference := mapping_at(source, field)) and not reference.get("optional"):
                    yield kind, reference.get("secretName") or reference.get("name", ""), variable
