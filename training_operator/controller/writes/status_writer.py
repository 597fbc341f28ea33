"""Stores a job's status, unless the job has changed since the plan was made.

Each progress report changes the job's resourceVersion. If a sync takes longer than the time between
two reports, a write that is guarded by that version never succeeds. So a conflict is followed by a
patch that is guarded by all that the plan was made from, and that keeps the latest report.
"""

from contextlib import suppress

import msgspec

from training_operator.kube.client import Client
from training_operator.kube.errors import Conflict, Invalid, NotFound
from training_operator.kube.http.decoding import Identified
from training_operator.kube.objects import Json
from training_operator.kube.resources import Resource
from training_operator.model.snapshot import StoredJob
from training_operator.schema.model import Model

_REPORT = "trainerStatus"
_ASIDE = f"/{_REPORT}"
# The API server's `test` compares strings as they are encoded, and Go escapes these.
_GO_ESCAPES = {ord(char): f"\\u{ord(char):04x}" for char in "<>&\u2028\u2029"}


async def write_status(
    client: Client, resource: Resource, job: StoredJob, status: Model
) -> Identified:
    """Raises Conflict if more than the progress report has changed.

    The writes are strict, since a CRD that pruned the ledger would let retries go uncounted.
    """
    meta = job.metadata
    try:
        return await client.replace_status(
            resource, meta, status, strict=True, into=Identified, metadata_only=True
        )
    except NotFound as error:
        conflict = Conflict(409, "Conflict", error.message)
    except Conflict as error:
        conflict = error
    if patch := status_patch(job, status):
        # The API server answers a failed `test` with Invalid.
        with suppress(Invalid, NotFound):
            return await client.patch(
                resource,
                *meta.key,
                patch,
                type="json",
                subresource="status",
                strict=True,
                into=Identified,
                metadata_only=True,
            )
    raise conflict


def status_patch(job: StoredJob, status: Model) -> list[Json] | None:
    """A JSON patch that fails if more than the report has changed. None if there is no report."""
    stored = msgspec.json.decode(job.status, type=dict[str, msgspec.Raw])
    if stored.pop(_REPORT, None) is None:
        return None
    meta, wanted = job.metadata, msgspec.to_builtins(status)
    unchanged = {
        "/metadata/uid": meta.uid,
        "/metadata/generation": meta.generation,  # It rises with the spec, and on a delete.
        "/metadata/labels": _as_go_encodes(meta.labels),
        "/metadata/annotations": _as_go_encodes(meta.annotations),
        "/status": stored,
    }
    return [
        {"op": "move", "from": f"/status/{_REPORT}", "path": _ASIDE},
        *({"op": "test", "path": path, "value": value} for path, value in unchanged.items()),
        {"op": "replace", "path": "/status", "value": wanted},
        {"op": "move", "from": _ASIDE, "path": f"/status/{_REPORT}"}
        if _REPORT in wanted
        else {"op": "remove", "path": _ASIDE},
    ]


def _as_go_encodes(strings: dict[str, str]) -> msgspec.Raw:
    """An empty map is not stored, and a `test` for null passes where nothing is."""
    return msgspec.Raw(msgspec.json.encode(strings or None).decode().translate(_GO_ESCAPES))
