"""Stores a job's status, unless the job has changed since the plan was made."""

from collections.abc import Callable
from contextlib import suppress

from training_operator.controller.writes.status_patch import status_patch
from training_operator.kube.client import Client
from training_operator.kube.errors import BadRequest, Conflict, Invalid, KubeError, NotFound
from training_operator.kube.objects import Json, Meta, Projection
from training_operator.kube.resources import Resource
from training_operator.model.snapshot import StoredJob
from training_operator.runtime.events import Event
from training_operator.schema.model import Model


class _Version(Projection, frozen=True):
    resource_version: str = ""


class Written(Projection, frozen=True):
    """All that is read of the answer to a write."""

    metadata: _Version


class StatusWriter:
    def __init__(
        self, client: Client, resource: Resource, job: Meta, record: Callable[[Event], None]
    ) -> None:
        self._client, self._resource, self._job, self._record = client, resource, job, record

    async def write(self, job: StoredJob, status: Model) -> str:
        """Returns the new resourceVersion. Raises Conflict if more than progress has changed."""
        try:
            return await self._replace_status(status)
        except Conflict:
            if patch := status_patch(job, status):
                # Invalid is the answer to a failed `test`.
                with suppress(Invalid, NotFound):
                    return await self._patch_status(patch)
            raise

    async def _patch_status(self, patch: list[Json]) -> str:
        written = await self._client.patch(
            self._resource,
            *self._job.key,
            patch,
            type="json",
            subresource="status",
            strict=True,
            into=Written,
            metadata_only=True,
        )
        return written.metadata.resource_version

    async def _replace_status(self, status: Model) -> str:
        resource = self._resource
        try:
            # Strict, since a CRD that pruned the ledger would have retries go uncounted.
            written = await self._client.replace_status(
                resource, self._job, status, strict=True, into=Written, metadata_only=True
            )
        except NotFound as error:
            raise Conflict(409, "Conflict", error.message) from None
        except BadRequest as error:
            if "unknown field" not in error.message:
                raise
            message = f"the CRD {resource.name} is not this release's: apply its CRDs ({error})"
            self._record(Event("OutdatedCRD", message, warning=True))
            raise KubeError(message) from None
        return written.metadata.resource_version
