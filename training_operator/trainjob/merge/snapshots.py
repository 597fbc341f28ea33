"""Finds a job's runtime: the copy that it took when it began, or else the live one."""

from dataclasses import dataclass
from functools import lru_cache

import msgspec

from training_operator.kube.objects import Json, Key
from training_operator.kube.resources import CONFIG_MAPS
from training_operator.model.children import Child
from training_operator.model.snapshot import Caches, StoredJob, owned
from training_operator.model.waiting import Waiting, WaitingReason, shorten
from training_operator.schema.model import InvalidJob
from training_operator.trainjob.admission.job_validation import (
    check_reference,
    decode_spec,
    runtime_error,
)
from training_operator.trainjob.api.common import RUNTIME_KINDS
from training_operator.trainjob.api.job import TrainJob
from training_operator.trainjob.api.runtime import RuntimeSpec
from training_operator.trainjob.sources import CONFIG_MAP_SOURCE, RUNTIME_SOURCES


class NoRuntime(Exception):
    """The job's runtime is missing or unreadable for now."""

    def __init__(self, reason: WaitingReason, message: str) -> None:
        super().__init__(message)
        self.waiting = Waiting(reason, shorten(message))


@dataclass(frozen=True)
class Runtime:
    spec: RuntimeSpec
    live: StoredJob | None = None
    """The object that it was read from, if the job has no snapshot yet."""


def find_runtime(job: TrainJob, caches: Caches) -> Runtime:
    """Raises NoRuntime, or InvalidJob if waiting would not help."""
    if errors := list(check_reference(job.spec.runtime_ref)):
        raise InvalidJob(*errors)
    stored = owned(caches, CONFIG_MAP_SOURCE, job.metadata).get(snapshot_name(job))
    if stored and stored.data.runtime:
        return Runtime(_read_snapshot(job, stored.data.runtime))
    live = _live_runtime(job, caches)
    try:
        return Runtime(decode_spec(live, RuntimeSpec), live)
    except InvalidJob as invalid:
        raise InvalidJob(*(runtime_error(job, error) for error in invalid.errors)) from None


def snapshot_name(job: TrainJob) -> str:
    return f"{job.metadata.name}-runtime-snapshot"


def snapshot_of(job: TrainJob, live: StoredJob | None) -> Child:
    """The ConfigMap that keeps `live` for the job. It is JSON, which Trainer reads as YAML."""
    if live is None:
        return Child(CONFIG_MAPS, snapshot_name(job), {})
    resource = RUNTIME_KINDS[job.spec.runtime_ref.kind]
    runtime = {
        "apiVersion": resource.api_version,
        "kind": resource.kind,
        "metadata": {"name": live.metadata.name, "labels": live.metadata.labels},
        "spec": live.spec,
    }
    data = {"runtime": msgspec.json.encode(runtime).decode()}
    return Child(CONFIG_MAPS, snapshot_name(job), {"data": data})


def _live_runtime(job: TrainJob, caches: Caches) -> StoredJob:
    kind, name = job.spec.runtime_ref.kind, job.spec.runtime_ref.name
    namespace = job.metadata.namespace if RUNTIME_KINDS[kind].namespaced else ""
    cache = caches.get(RUNTIME_SOURCES[kind])
    if live := cache.get(Key(namespace, name)):
        return live
    if cache.available:
        where = f" in namespace {namespace}" if namespace else ""
        raise NoRuntime(WaitingReason.RUNTIME_NOT_FOUND, f"there is no {kind} {name}{where}")
    cause = f"the CRD {RUNTIME_KINDS[kind].name} is not installed"
    if not namespace:
        cause = (
            f"it has rights in its namespaces only, or {cause}. Copy the runtime into a "
            f"TrainingRuntime in {job.metadata.namespace}, and set runtimeRef.kind to that"
        )
    raise NoRuntime(
        WaitingReason.RUNTIME_UNREADABLE, f"the operator cannot read {kind} {name}: {cause}"
    )


def _read_snapshot(job: TrainJob, text: str) -> RuntimeSpec:
    found, reference = _parse(text), job.spec.runtime_ref
    if isinstance(found, _Snapshot):
        if (found.kind, found.metadata.get("name")) == (reference.kind, reference.name):
            return found.spec
        found = "it holds another runtime"
    raise NoRuntime(
        WaitingReason.INVALID_SNAPSHOT,
        f"ConfigMap {snapshot_name(job)} is no copy of {reference.kind} {reference.name}: "
        f"{found}. Delete it to have it taken again",
    )


class _Snapshot(msgspec.Struct):
    kind: str
    metadata: Json
    spec: RuntimeSpec


# The jobs of one runtime have equal snapshots, and YAML takes milliseconds to read.
@lru_cache(maxsize=32)
def _parse(text: str) -> _Snapshot | str:
    """The snapshot, or what is wrong with it."""
    try:
        if text.startswith("{"):
            return msgspec.json.decode(text, type=_Snapshot)
        # Imported late: only the snapshots that Trainer took are YAML.
        from training_operator.trainjob.merge.go_yaml import load_yaml

        return msgspec.convert(load_yaml(text), _Snapshot)
    except (ValueError, msgspec.DecodeError, RecursionError) as error:
        return " ".join(str(error).split())
