"""Plays the training code in tests, by storing the report that it would send."""

from collections.abc import Mapping
from datetime import UTC, datetime

from training_operator.agent.server.progress import report_patch
from training_operator.kube.client import Client
from training_operator.kube.resources import Resource
from training_operator.model.status import Metric, TrainerStatus


async def report_metrics(
    client: Client, resource: Resource, namespace: str, name: str, metrics: Mapping[str, object]
) -> None:
    """Stores these metrics in the job's status as the report server does, replacing the last."""
    reported = [Metric(metric, str(value)) for metric, value in metrics.items()]
    report = TrainerStatus(datetime.now(UTC), metrics=reported)
    await client.patch(resource, namespace, name, report_patch(report), subresource="status")
