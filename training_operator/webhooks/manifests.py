"""The webhook configurations of the job kinds, and the rights that go with them."""

from collections.abc import Iterable

from training_operator.controller.dry_run import MemoryCaches
from training_operator.controller.job_kind import JobKind
from training_operator.kube.objects import Json
from training_operator.runtime.admission.manifests import (
    SERVICE_PORT,
    Configurations,
    behind_service,
    by_configuration,
    configuration_rules,
)
from training_operator.webhooks.admission import webhooks_of
from training_operator.webhooks.settings import WebhookSettings


def configurations(
    kinds: Iterable[JobKind],
    service: str = WebhookSettings.service,
    namespace: str = WebhookSettings.namespace,
    port: int = SERVICE_PORT,
    prefix: str = "",
) -> list[Json]:
    """The webhook configurations of these kinds, by API group. The manager adds the caBundles."""
    settings = WebhookSettings(service=service, namespace=namespace)
    return behind_service(_grouped(kinds, prefix), settings, port)


def rules(kinds: Iterable[JobKind], prefix: str = "") -> list[Json]:
    """The cluster-wide RBAC rules with which the manager keeps the caBundles of these kinds."""
    return configuration_rules(_grouped(kinds, prefix))


def _grouped(kinds: Iterable[JobKind], prefix: str) -> Configurations:
    return by_configuration(webhooks_of(kinds, MemoryCaches(), prefix), WebhookSettings())
