"""The names and paths of the webhooks, and the objects that make the API server call them."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from training_operator.controller.dry_run import MemoryCaches
from training_operator.controller.job_kind import Admission, JobKind, allow
from training_operator.kube.objects import Json
from training_operator.kube.resources import (
    MUTATING_WEBHOOKS,
    SECRETS,
    VALIDATING_WEBHOOKS,
    Resource,
)
from training_operator.model.snapshot import Caches
from training_operator.webhooks.settings import WebhookSettings

_DOMAINS = {"kubeflow.org": "training-operator.kubeflow.org"}
"""By API group, the suffix of its webhooks' names. The default is the group itself."""
_VERBS = ("get", "list", "watch", "update")


@dataclass(frozen=True)
class Configuration:
    """Names a ValidatingWebhookConfiguration or a MutatingWebhookConfiguration."""

    resource: Resource
    name: str


@dataclass(frozen=True)
class Webhook:
    """One entry of a configuration, and one path of the server."""

    kind: JobKind
    admission: Admission
    mutating: bool
    prefix: str = ""
    """Goes before the name of its configuration."""

    @property
    def path(self) -> str:
        resource = self.admission.resource
        verb = "mutate" if self.mutating else "validate"
        group = resource.group.replace(".", "-")
        return f"/{verb}-{group}-{resource.version}-{resource.kind.lower()}"

    @property
    def name(self) -> str:
        return f"{self._role}.{self.admission.resource.kind.lower()}.{self._domain}"

    @property
    def configuration(self) -> Configuration:
        resource = MUTATING_WEBHOOKS if self.mutating else VALIDATING_WEBHOOKS
        return Configuration(resource, f"{self.prefix}{self._role}.{self._domain}")

    @property
    def mirrored_fields(self) -> Sequence[str]:
        """The fields that are copied to annotations. No typed client rewrites a runtime."""
        return self.kind.own_fields if self.admission.resource == self.kind.resource else ()

    @property
    def _role(self) -> str:
        return "defaulter" if self.mutating else "validator"

    @property
    def _domain(self) -> str:
        return _DOMAINS.get(self.admission.resource.group, self.admission.resource.group)


def webhooks_of(kinds: Iterable[JobKind], caches: Caches, prefix: str = "") -> Iterator[Webhook]:
    for kind in kinds:
        for admission in kind.admissions(caches):
            yield Webhook(kind, admission, mutating=False, prefix=prefix)
            mutating = Webhook(kind, admission, mutating=True, prefix=prefix)
            if admission.mutate or mutating.mirrored_fields:
                yield mutating


def configurations(
    kinds: Iterable[JobKind],
    service: str = WebhookSettings.service,
    namespace: str = WebhookSettings.namespace,
    port: int = 443,
    prefix: str = "",
) -> list[Json]:
    """The webhook configurations of these kinds, by API group. The manager adds the caBundles."""
    entries: dict[Configuration, list[Json]] = {}
    for webhook in webhooks_of(kinds, MemoryCaches(), prefix):
        target = {"name": service, "namespace": namespace, "port": port, "path": webhook.path}
        entries.setdefault(webhook.configuration, []).append(_entry(webhook, target))
    return [
        {
            "apiVersion": configuration.resource.api_version,
            "kind": configuration.resource.kind,
            "metadata": {"name": configuration.name},
            "webhooks": webhooks,
        }
        for configuration, webhooks in entries.items()
    ]


def rules(kinds: Iterable[JobKind], prefix: str = "") -> list[Json]:
    """The cluster-wide RBAC rules with which the manager keeps the caBundles of these kinds."""
    names: dict[Resource, set[str]] = {}
    for webhook in webhooks_of(kinds, MemoryCaches(), prefix):
        names.setdefault(webhook.configuration.resource, set()).add(webhook.configuration.name)
    return [allow(each, *_VERBS) | {"resourceNames": sorted(names[each])} for each in names]


def secret_rules(secret: str = WebhookSettings.secret) -> list[Json]:
    """The RBAC rules for the manager's own namespace, if the Secret exists, even empty."""
    return [allow(SECRETS, *_VERBS) | {"resourceNames": [secret]}]


def _entry(webhook: Webhook, service: Json) -> Json:
    resource = webhook.admission.resource
    rule = {
        "apiGroups": [resource.group],
        "apiVersions": [resource.version],
        "operations": ["CREATE", "UPDATE"],
        "resources": [resource.plural],
    }
    entry: Json = {
        "name": webhook.name,
        "admissionReviewVersions": ["v1"],
        "clientConfig": {"service": service},
        "failurePolicy": "Fail",
        "sideEffects": "None",
        "rules": [rule],
    }
    admission = webhook.admission
    if webhook.mutating and admission.corrects_others:
        entry["reinvocationPolicy"] = "IfNeeded"
    if webhook.mutating and (admission.corrects_others or not admission.mutate):
        # The operator mirrors what this webhook misses. And if the configuration is left behind
        # on the way back to another operator, it must not block that one's jobs.
        entry["failurePolicy"] = "Ignore"
    if resource != webhook.kind.resource:
        # Runtimes are installed with the manager, before its webhook is up, so they can opt out.
        label = f"{resource.group}/webhook-validation"
        unless_disabled = {"key": label, "operator": "NotIn", "values": ["disabled"]}
        entry["objectSelector"] = {"matchExpressions": [unless_disabled]}
    return entry
