"""Puts back the label by which the informers select a job's children.

A child lacks it if a Go operator made it, or if an admission webhook or a person took it off.
To a watch, that looks the same as a delete.
"""

from collections.abc import Mapping
from typing import Any

from training_operator.controller.job_kind import JobKind
from training_operator.kube.client import Client
from training_operator.kube.errors import Forbidden, NotFound, UnreadableAnswer
from training_operator.kube.objects import Meta, Object
from training_operator.kube.resources import PODS, Resource
from training_operator.model.children import OPERATOR_NAME
from training_operator.model.waiting import Refused, WaitingReason
from training_operator.runtime.informer import Informer

_BATCH_JOB_UID = "batch.kubernetes.io/controller-uid"


class LabelledMeta(Meta, frozen=True):
    labels: dict[str, str] = {}


class Labelled(Object, frozen=True):
    metadata: LabelledMeta


class Labeller:
    """Reads and labels the children of one job on the API server, bypassing the caches."""

    def __init__(
        self, client: Client, kind: JobKind, informers: Mapping[Resource, Informer[Any]], job: Meta
    ) -> None:
        self._client, self._kind, self._informers, self._job = client, kind, informers, job

    def job_labels(self, operator_name: str) -> dict[str, str]:
        labels = {self._kind.name_label: self._job.name}
        if self._selector(PODS)[0] == OPERATOR_NAME:
            labels[OPERATOR_NAME] = operator_name
        return labels

    def is_selected(self, resource: Resource, meta: LabelledMeta) -> bool:
        key, value = self._selector(resource)
        return not key or (meta.labels.get(key) == value if value else key in meta.labels)

    async def find(self, resource: Resource, name: str) -> LabelledMeta | None:
        """Raises Refused."""
        try:
            found = await self._client.get(
                resource, self._job.namespace, name, into=Labelled, metadata_only=True
            )
        except NotFound:
            return None
        except Forbidden as error:
            raise Refused(WaitingReason.ADMISSION_REFUSED, str(error)) from None
        except UnreadableAnswer as error:
            raise Refused(WaitingReason.WRITE_UNDONE, f"{resource.kind} {name}: {error}") from None
        return found.metadata

    async def unlabelled_pods(self, batch_job_uid: str) -> list[LabelledMeta]:
        return await self.pods(batch_job_uid, f"!{self._selector(PODS)[0]}")

    async def pods(self, batch_job_uid: str, *requirements: str) -> list[LabelledMeta]:
        selector = ",".join([f"{_BATCH_JOB_UID}={batch_job_uid}", *requirements])
        pods = await self._client.list(
            PODS, self._job.namespace, label_selector=selector, into=Labelled, metadata_only=True
        )
        metas = (pod.metadata for pod in pods)
        return [meta for meta in metas if meta.controller and meta.controller.uid == batch_job_uid]

    async def label(self, resource: Resource, meta: LabelledMeta, wanted: Mapping[str, str]) -> str:
        """Adds the labels that are missing, and returns the resourceVersion. Raises Refused."""
        labels = {key: value for key, value in wanted.items() if key not in meta.labels}
        key, value = self._selector(resource)
        if value and not self.is_selected(resource, meta):
            labels[key] = value
        if labels:
            patch = {"metadata": {"resourceVersion": meta.resource_version, "labels": labels}}
            written = await self._client.patch(
                resource, meta.namespace, meta.name, patch, into=Labelled, metadata_only=True
            )
            meta = written.metadata
        if not self.is_selected(resource, meta):
            message = f"{resource.kind} {meta.name}: admission removes the label {key}"
            raise Refused(WaitingReason.WRITE_UNDONE, message)
        return meta.resource_version

    def _selector(self, resource: Resource) -> tuple[str, str]:
        """The key and value of the informer's label selector. An empty value matches any."""
        key, _, value = self._informers[resource].source.label_selector.partition("=")
        return key, value
