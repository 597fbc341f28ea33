"""Finds the jobs that an earlier release would disturb. Its CRDs say what it does not know."""

from collections.abc import AsyncIterator, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from shlex import quote

import msgspec

from training_operator.client.install.findings import Finding, Target
from training_operator.client.install.jobs import changes, snapshots
from training_operator.client.manifests.documents import Document, read_documents
from training_operator.controller.job_kind import JobKind
from training_operator.controller.job_shape import END_STATES
from training_operator.kube.objects import Json, mapping_at
from training_operator.kube.resources import CRDS
from training_operator.model.settings import RECOVERY, annotated_recovery
from training_operator.model.snapshot import Snapshot, StoredJob
from training_operator.model.waiting import WaitingReason, some
from training_operator.schema.check import pruned
from training_operator.schema.model import FieldError, InvalidJob

Schemas = dict[str, dict[str, Json]]
"""By the name of a CRD, the schema of each of its versions."""


class _Schema(msgspec.Struct):
    root: Json = msgspec.field(name="openAPIV3Schema")


class _Version(msgspec.Struct):
    name: str
    schema: _Schema


class _Spec(msgspec.Struct):
    versions: list[_Version]


def read_schemas(paths: Sequence[str | Path]) -> Schemas:
    """Raises ManifestError, also if the files hold no CRD. Other objects are passed over."""
    documents = read_documents(*paths)
    crds = [each for each in documents if each.object["kind"] == CRDS.kind]
    if not crds:
        problem = f"is no {CRDS.kind}; name the files in the earlier release's crds directory"
        raise documents[0].error([FieldError("kind", problem)])
    return {each.object["metadata"].get("name", ""): _versions(each) for each in crds}


def _versions(crd: Document) -> dict[str, Json]:
    try:
        spec = msgspec.convert(crd.object.get("spec"), _Spec)
    except msgspec.ValidationError as error:
        raise crd.error([FieldError.from_decoding("spec", error)]) from None
    return {version.name: version.schema.root for version in spec.versions}


async def check_going_back(earlier: Schemas, target: Target) -> AsyncIterator[Finding]:
    for kind in target.kinds:
        async for resource, snapshot in snapshots(target, kind):
            if kind.state(snapshot.job) in END_STATES:
                continue
            schema = earlier.get(resource.name, {}).get(resource.version)
            job = f"{resource.kind} {snapshot.job.metadata.key}"
            for finding in _disturbances(kind, snapshot, schema):
                yield replace(finding, problem=f"{job} {finding.problem}")


def _disturbances(kind: JobKind, snapshot: Snapshot, schema: Json | None) -> Iterator[Finding]:
    job = snapshot.job
    if schema is None:
        yield Finding(
            "error",
            "would be left to itself: these CRDs do not serve it",
            "Let it finish first. If that release has this kind, name its CRD too.",
        )
        return
    if kind.state(job) == "Restarting":
        yield Finding(
            "error",
            "is restarting, and the earlier release may not finish that in the same way",
            "Wait until it runs again.",
        )
        return

    if (waiting := job.waiting()) and waiting.reason == WaitingReason.RESTORED:
        yield Finding(
            "error",
            "was restored from a backup and is held, but would train again at once",
            "Delete it, or let it go on as its status says.",
        )
        return

    plan = kind.plan(snapshot)
    known = _field(schema, *kind.run_policy_path, "recovery")
    assert plan.model
    knows_agent = mapping_at(known, "properties", "agent", "properties")
    if plan.model.leaves_agent_out and knows_agent and "enabled" not in knows_agent:
        yield Finding(
            "error",
            "runs without the agent that its settings have, which that release would add",
            "Let it finish first. Its next pods would get the agent even if they cannot run it.",
        )
        return
    in_force = msgspec.json.decode(msgspec.json.encode(plan.model.recovery or {}))
    kept = pruned(in_force, known)
    if lost := list(_missing(in_force, kept, "recovery")):
        yield Finding(
            "warning",
            f"would go on without {some(lost)}",
            "Let it finish first if it needs that. A failure rule with fewer lists matches more.",
        )
    yield from _unreadable_annotation(kind, job, known)

    # The API server drops the other fields from every stored job as soon as the CRD is replaced.
    spec, status = (
        msgspec.Raw(msgspec.json.encode(pruned(msgspec.json.decode(raw), _field(schema, name))))
        for name, raw in (("spec", job.spec), ("status", job.status))
    )
    older = msgspec.structs.replace(job, spec=spec, status=status)
    today = set(changes(kind, job, plan))
    for change in changes(kind, older, kind.plan(replace(snapshot, job=older))):
        if change not in today:
            yield Finding("error", *change)


def _unreadable_annotation(kind: JobKind, job: StoredJob, known: Json) -> Iterator[Finding]:
    """A manager refuses an annotation with an unknown field, unless the job has the field too."""
    if "recovery" in kind.run_policy({"spec": msgspec.json.decode(job.spec)}):
        return
    try:
        given = annotated_recovery(job.metadata.annotations)
    except InvalidJob:
        return  # This release refuses it too.
    if (kept := pruned(given, known)) != given:
        meta, value = job.metadata, f"{RECOVERY}={msgspec.json.encode(kept).decode()}"
        yield Finding(
            "error",
            "would wait with InvalidSpec, and not be restarted, because of its recovery annotation",
            f"Run: kubectl -n {meta.namespace} annotate --overwrite "
            f"{kind.resource.name}/{meta.name} {quote(value)}",
        )


def _field(schema: Json, *path: str) -> Json:
    """The schema of a field. One that is not there keeps nothing."""
    found = mapping_at(schema, *(step for name in path for step in ("properties", name)))
    return found or {"type": "object"}


def _missing(whole: object, kept: object, path: str) -> Iterator[str]:
    if isinstance(whole, dict) and isinstance(kept, dict):
        for name, value in whole.items():
            inner = f"{path}.{name}"
            yield from _missing(value, kept[name], inner) if name in kept else [inner]
    elif isinstance(whole, list) and isinstance(kept, list):
        for index, (value, other) in enumerate(zip(whole, kept, strict=True)):
            yield from _missing(value, other, f"{path}[{index}]")
