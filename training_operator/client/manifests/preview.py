"""Finds the objects that a job would create, by a dry run in which everything goes well."""

from collections.abc import Callable, Iterable, Iterator
from datetime import UTC, datetime

from training_operator.controller.dry_run import DryRun
from training_operator.controller.job_kind import JobKind
from training_operator.controller.job_shape import END_STATES
from training_operator.kube.objects import Json
from training_operator.kube.resources import BATCH_JOBS, PODS, Resource
from training_operator.kube.templates import copy
from training_operator.model.children import JOB_ROLE
from training_operator.model.plan import Create
from training_operator.model.snapshot import StoredJob

# The clock stands still, so that no time limit is reached and the result is always the same.
NOW = datetime(2000, 1, 1, tzinfo=UTC)
JOB_UID = "00000000-0000-0000-0000-000000000000"
MAX_SYNCS = 1000
"""The largest job needs a tenth of this. More means that a plugin never settles."""

_SET_BY_SERVER = (
    "uid",
    "resourceVersion",
    "creationTimestamp",
    "deletionTimestamp",
    "deletionGracePeriodSeconds",
)


class _LeanRun(DryRun):
    """Drops the pods' variables and commands, which grow with the square of the replicas."""

    def __init__(self, kind: JobKind, job: Json, absent: Iterable[str]) -> None:
        super().__init__(kind, job, NOW, absent=absent)
        self._pod_builders: dict[str, Callable[[], Json]] = {}

    def whole(self, obj: Json) -> Json:
        build = self._pod_builders.get(obj["metadata"]["name"]) if _is(obj, PODS) else None
        return obj | {"spec": copy(build()["spec"])} if build else obj

    def _create(self, create: Create) -> bool:
        created = super()._create(create)
        if created and create.resource == PODS and (pod := self._find(PODS, create.name)):
            self._pod_builders[create.name] = create.build
            for part in ("initContainers", "containers"):
                for container in pod["spec"].get(part) or ():
                    for bulk in ("env", "command", "args"):
                        container.pop(bulk, None)
        return created


def preview(
    kind: JobKind, job: Json, references: Iterable[Json], absent: Iterable[str]
) -> tuple[Iterator[Json], Json]:
    """Every object as it is while the job runs, and the job's last status.

    Some objects are created only once others run or have finished, so the job is run to its end.
    """
    run = _LeanRun(kind, job | {"metadata": job["metadata"] | {"uid": JOB_UID}}, absent)
    for obj in references:
        if obj["metadata"].get("namespace") in (None, job["metadata"]["namespace"]):
            run.put(obj)
    given = set(run.objects)
    created: dict[tuple[str, str], Json] = {}
    finishing = False
    for _ in range(MAX_SYNCS):
        changed = run.apply(run.plan())
        for key, obj in run.objects.items():
            if key not in given and not (finishing and key in created):
                created[key] = _manifest(obj)
        for obj in run.terminating_objects():
            run.finish_deletion(obj)
        if kind.state(StoredJob.from_json(run.job)) in END_STATES:
            break
        if changed or _advance(run.objects.values(), _running_status):
            continue
        finishing = True
        # The job may end with its master, before a role that waits for another one has started.
        others = [obj for obj in run.objects.values() if not _is_master(obj)]
        if not (_advance(others, _final_status) or _advance(run.objects.values(), _final_status)):
            break
    else:
        return iter(()), {
            "waiting": {"message": f"its objects still change after {MAX_SYNCS} syncs"}
        }
    return map(run.whole, created.values()), run.status


def _manifest(obj: Json) -> Json:
    metadata = {key: value for key, value in obj["metadata"].items() if key not in _SET_BY_SERVER}
    return {key: value for key, value in obj.items() if key != "status"} | {"metadata": metadata}


def _advance(objects: Iterable[Json], next_status: Callable[[Json], Json | None]) -> bool:
    """Gives each object its next status, if it has one, and says whether any had."""
    due = [(obj, status) for obj in objects if (status := next_status(obj))]
    for obj, status in due:
        obj["status"] = status
    return bool(due)


def _is(obj: Json, resource: Resource) -> bool:
    return (obj["apiVersion"], obj["kind"]) == (resource.api_version, resource.kind)


def _is_master(obj: Json) -> bool:
    return JOB_ROLE in obj["metadata"].get("labels", {})


def _condition(type: str) -> Json:
    return {"conditions": [{"type": type, "status": "True"}]}


def _running_status(obj: Json) -> Json | None:
    if "status" in obj:
        return None
    if _is(obj, PODS):
        return {"phase": "Running"} | _condition("Ready")
    if _is(obj, BATCH_JOBS):
        pods = obj["spec"].get("parallelism", 1)
        return {"active": pods, "ready": pods, "startTime": NOW.isoformat()}
    return {"phase": "Running"} if obj["kind"] == "PodGroup" else None


def _final_status(obj: Json) -> Json | None:
    if _is(obj, PODS) and obj["status"]["phase"] == "Running":
        return {"phase": "Succeeded"}
    if _is(obj, BATCH_JOBS) and "active" in obj["status"]:
        return {"succeeded": obj["spec"].get("completions", 1)} | _condition("Complete")
    return None
