"""The objects that make the API server call webhooks, and the rights that their server needs."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from training_operator.kube.errors import ConfigError
from training_operator.kube.objects import Json
from training_operator.kube.rbac import allow, grant
from training_operator.kube.resources import SECRETS, SERVICES, Resource
from training_operator.runtime.admission.webhook import DEFAULT_TIMEOUT, Webhook, distinct
from training_operator.runtime.serving.servers import parse_address
from training_operator.runtime.serving.settings import ServingSettings

SERVICE_PORT = 443
_READ = ("get", "list", "watch")

Configurations = dict[tuple[Resource, str], list[Webhook[Any]]]
"""Webhooks, by the resource and the name of their configuration."""


def webhook_manifests(
    settings: ServingSettings,
    webhooks: Iterable[Webhook[Any]],
    *,
    service_account: str,
    pod_labels: Mapping[str, str],
    namespaces: Sequence[str] = (),
) -> list[Json]:
    """What to apply beside a Deployment that serves these webhooks, as dicts.

    They are an empty Secret for the certificate, the roles that let `service_account` keep it and
    the caBundles current, a Service for the pods with `pod_labels`, and the configurations.

    No `namespaces` means all. A webhook for a built-in resource then skips kube-system and its own
    namespace, where it would refuse its own pods while it is down. It does not skip them if it has
    a selector in `overrides`, or the failure policy `Ignore`.
    """
    if isinstance(namespaces, str):
        raise TypeError(f"namespaces is a list of names: write [{namespaces!r}]")
    configurations, home = by_configuration(webhooks, settings), settings.namespace
    account = {"name": service_account, "namespace": home}
    port = {"port": SERVICE_PORT, "targetPort": parse_address(settings.address)[1]}
    spec = {"selector": dict(pod_labels), "ports": [port]}
    rules = secret_rules(settings.secret, write=settings.manage_certificate)
    objects = grant(f"{settings.service}-webhooks", rules, account, home)
    if settings.manage_certificate:
        objects.append(_manifest(SECRETS, name=settings.secret, namespace=home))
        name = f"{home}-{settings.service}-webhooks"
        objects += grant(name, configuration_rules(configurations), account)
    objects.append(_manifest(SERVICES, name=settings.service, namespace=home) | {"spec": spec})
    return objects + behind_service(configurations, settings, namespaces=namespaces)


def by_configuration(webhooks: Iterable[Webhook[Any]], settings: ServingSettings) -> Configurations:
    grouped: Configurations = {}
    for webhook in distinct(webhooks):
        name = webhook.configuration or f"{settings.service}.{settings.namespace}"
        grouped.setdefault((webhook.configuration_resource, name), []).append(webhook)
    return grouped


def behind_service(
    configurations: Configurations,
    settings: ServingSettings,
    port: int = SERVICE_PORT,
    namespaces: Sequence[str] = (),
) -> list[Json]:
    """Configurations that lead to the Service. The manager adds the caBundles."""

    def entry(webhook: Webhook[Any]) -> Json:
        service = {"name": settings.service, "namespace": settings.namespace, "port": port}
        target = {"service": service | {"path": webhook.path}}
        return _entry(webhook, target, _sparing_own_pods(webhook, settings.namespace, namespaces))

    return _configurations(configurations, entry)


def at_url(
    configurations: Configurations, url: str, authority: str, namespaces: Sequence[str]
) -> list[Json]:
    """Configurations that lead to a process outside the cluster."""

    def entry(webhook: Webhook[Any]) -> Json:
        target = {"url": url + webhook.path, "caBundle": authority.encode()}
        return _entry(webhook, target, _selector("In", namespaces))

    return _configurations(configurations, entry)


def configuration_rules(configurations: Configurations) -> list[Json]:
    """The cluster-wide RBAC rules with which the manager keeps the caBundles."""
    names: dict[Resource, list[str]] = {}
    for resource, name in configurations:
        names.setdefault(resource, []).append(name)
    return [allow(r, *_READ, "update") | {"resourceNames": sorted(names[r])} for r in names]


def secret_rules(secret: str, *, write: bool = True) -> list[Json]:
    """The RBAC rules for the manager's own namespace, if the Secret exists, even empty."""
    return [allow(SECRETS, *_READ, *["update"] * write) | {"resourceNames": [secret]}]


def _configurations(
    configurations: Configurations, entry: Callable[[Webhook[Any]], Json]
) -> list[Json]:
    return [
        _manifest(resource, name=name) | {"webhooks": [entry(each) for each in webhooks]}
        for (resource, name), webhooks in configurations.items()
    ]


def _entry(webhook: Webhook[Any], target: Json, namespace_selector: Json | None) -> Json:
    resource = webhook.resource
    rule = {
        "apiGroups": [resource.group],
        "apiVersions": [resource.version],
        "operations": list(webhook.operations),
        "resources": [f"{resource.plural}/{webhook.subresource}".rstrip("/")],
    }
    entry: Json = {
        "name": webhook.name,
        "admissionReviewVersions": ["v1"],
        "clientConfig": target,
        "failurePolicy": webhook.failure_policy,
        "sideEffects": "NoneOnDryRun" if webhook.side_effects else "None",
        "rules": [rule],
    }
    if webhook.timeout != DEFAULT_TIMEOUT:
        entry["timeoutSeconds"] = webhook.timeout
    if namespace_selector and resource.namespaced:
        entry["namespaceSelector"] = namespace_selector
    return entry | webhook.overrides


def _sparing_own_pods(webhook: Webhook[Any], home: str, namespaces: Sequence[str]) -> Json | None:
    """While a webhook is down, it refuses its own pods and its Secret, and so stays down."""
    group = webhook.resource.group
    built_in = "." not in group or group.endswith(".k8s.io")
    chosen = not {"namespaceSelector", "objectSelector"}.isdisjoint(webhook.overrides)
    if chosen or not (built_in and webhook.resource.namespaced) or webhook.failure_policy != "Fail":
        return _selector("In", namespaces)
    if home in namespaces:
        raise ConfigError(
            f"webhook {webhook.name} could keep itself from starting in {home}: run it in another "
            'namespace, give it an objectSelector, or set failure_policy="Ignore"'
        )
    return _selector("In", namespaces) or _selector("NotIn", sorted({home, "kube-system"}))


def _selector(operator: str, namespaces: Sequence[str]) -> Json | None:
    name = {"key": "kubernetes.io/metadata.name", "operator": operator, "values": list(namespaces)}
    return {"matchExpressions": [name]} if namespaces else None


def _manifest(resource: Resource, **metadata: str) -> Json:
    return {"apiVersion": resource.api_version, "kind": resource.kind, "metadata": metadata}
