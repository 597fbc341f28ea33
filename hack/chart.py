"""What the Helm chart takes from the code, and the schema of its values."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence

from hack.deployment import (
    KEEP,
    job_rules,
    manager_prerequisites,
    manager_rules,
    namespaced_job_rules,
    user_rules,
)
from hack.images import HELPER_IMAGES
from hack.staged import PREFIX
from training_operator.controller.dry_run import MemoryCaches
from training_operator.controller.job_kind import JobKind
from training_operator.kube.objects import Json
from training_operator.kube.rbac import merge_rules
from training_operator.model.defaults import defaults_schema
from training_operator.operator import Settings, job_kinds
from training_operator.schema.model import DNS_LABEL
from training_operator.webhooks import manifests
from training_operator.webhooks.admission import webhooks_of


def chart_data() -> Json:
    """Each part names the kinds that need it, so that the templates can leave the others out."""
    kinds = job_kinds(Settings())
    return {
        "keep": KEEP,
        "crds": {k.resource.kind: [crd["metadata"]["name"] for crd in k.crds()] for k in kinds},
        "rules": {
            "manager": _by_kinds(kinds, lambda _: manager_rules()),
            "cluster": _by_kinds(kinds, lambda kind: job_rules([kind.resource.kind])),
            "namespace": _by_kinds(kinds, lambda kind: namespaced_job_rules([kind.resource.kind])),
            "view": _by_kinds(kinds, lambda kind: user_rules([kind])["view"]),
            "edit": _by_kinds(kinds, lambda kind: user_rules([kind])["edit"]),
            "caBundles": _by_kinds(kinds, lambda kind: manifests.rules([kind])),
            "stagedCaBundles": _by_kinds(kinds, lambda kind: manifests.rules([kind], PREFIX)),
        },
        "prerequisites": manager_prerequisites("PREFIX"),
        "helperImages": HELPER_IMAGES,
        "webhookConfigurations": manifests.configurations(kinds),
        "kindOfWebhook": {
            webhook.name: kind.resource.kind
            for kind in kinds
            for webhook in webhooks_of([kind], MemoryCaches())
        },
    }


def _by_kinds(
    kinds: Sequence[JobKind], rules_of: Callable[[JobKind], Iterable[Json]]
) -> list[Json]:
    """States each right once, beside all the kinds that need it."""
    needed_by = defaultdict(list)
    for kind in kinds:
        for rule in merge_rules(rules_of(kind)):
            (group,), names = rule["apiGroups"], tuple(rule.get("resourceNames", ()))
            for resource in rule["resources"]:
                for verb in rule["verbs"]:
                    needed_by[group, resource, names, verb].append(kind.resource.kind)
    rules = defaultdict(list)
    for (group, resource, names, verb), users in needed_by.items():
        rule = {"apiGroups": [group], "resources": [resource], "verbs": [verb]}
        rules[tuple(users)].append(rule | {"resourceNames": names})
    return [{"kinds": list(users), "rules": merge_rules(each)} for users, each in rules.items()]


def values_schema() -> Json:
    """An unknown key is refused, since Helm would ignore a misspelt one."""
    text, flag, mapping = {"type": "string"}, {"type": "boolean"}, {"type": "object"}
    word = text | {"minLength": 1}
    labels = mapping | {"additionalProperties": text}
    kinds = [kind.resource.kind for kind in job_kinds(Settings())]
    namespace = text | {"pattern": "^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$"}
    plugin = _only(source=word, module=word) | {"minProperties": 1, "maxProperties": 1}
    kind_or_policy = {"pattern": f"^([A-Z][A-Za-z0-9]*|{DNS_LABEL})$"}
    account = _only(name=word, namespace=namespace) | {"required": ["name", "namespace"]}
    peers = _list(_only(ipBlock=mapping, namespaceSelector=mapping, podSelector=mapping))
    return {"$schema": "http://json-schema.org/draft-07/schema#"} | _only(
        image=_only(
            repository=word,
            tag=text,
            digest=text | {"pattern": "^(sha256:[0-9a-f]{64})?$"},
            pullPolicy={"enum": ["", "Always", "IfNotPresent", "Never"]},
        ),
        imageMirror=text | {"pattern": "^([^/\\s]+(/[^/\\s]+)*)?$"},
        imagePullSecrets=_list(_only(name=word)),
        replicas={"type": "integer", "minimum": 0},
        resources=_only(requests=mapping, limits=mapping),
        nodeSelector=labels,
        tolerations=_list(mapping),
        affinity=mapping,
        priorityClassName=text,
        kinds=_list({"enum": kinds}) | {"uniqueItems": True},
        staged=flag,
        namespaces=_list(namespace) | {"uniqueItems": True},
        jobDefaults=_as_json_schema(defaults_schema()),
        gangScheduler=text,
        plugins=mapping | {"propertyNames": kind_or_policy, "additionalProperties": plugin},
        extraArgs=_list(word),
        ignoreKueue=flag,
        crds=_only(enabled=flag),
        runtimes=_only(enabled=flag),
        certManager=_only(enabled=flag),
        metrics=_only(requireRbac=flag, readers=_list(account)),
        monitoring=_only(enabled=flag, labels=labels),
        networkPolicy=_only(enabled=flag, webhooksFrom=peers, reportsFrom=peers, metricsFrom=peers),
        flowSchema=_only(enabled=flag, priorityLevel=word),
        # Helm passes these to a chart that another one depends on.
        **{"global": mapping, "enabled": flag},
    )


def _as_json_schema(openapi: Json) -> Json:
    """The same checks, in the dialect that Helm reads."""
    schema = {k: v for k, v in openapi.items() if k not in ("description", "format", "nullable")}
    for keyword in {"items", "additionalProperties"} & schema.keys():
        schema[keyword] = _as_json_schema(schema[keyword])
    if "properties" in schema:
        schema |= _only(**{k: _as_json_schema(v) for k, v in schema["properties"].items()})
    if openapi.get("nullable"):
        schema["type"] = [schema["type"], "null"]
        if "enum" in schema:
            schema["enum"] = [*schema["enum"], None]
    return schema


def _only(**properties: Json) -> Json:
    return {"type": "object", "additionalProperties": False, "properties": properties}


def _list(items: Json) -> Json:
    return {"type": "array", "items": items}
