"""The cluster's defaults: settings for the jobs that neither have them nor get them from a runtime.

Guarantees:
- A job takes its defaults before its first child exists, and keeps them in `status.defaults`. From
  then on only that copy counts, so a changed file reaches no job that has begun.
- A job takes only the defaults that it can run with, so none makes it invalid. An event
  names each one that it skips.
- No default turns a limited number of retries into an unlimited one.
"""

import re
from collections.abc import Callable, Collection, Iterator, Mapping
from typing import Any, TypeVar

import msgspec
from msgspec.structs import asdict, replace

from training_operator.kube.errors import ConfigError
from training_operator.kube.objects import Json
from training_operator.model.settings import check_recovery
from training_operator.model.spec import JobDefaults, Recovery
from training_operator.model.waiting import shorten
from training_operator.runtime.events import Event
from training_operator.schema.check import check, with_defaults
from training_operator.schema.model import FieldError, Model
from training_operator.schema.names import NAMESPACE
from training_operator.schema.openapi import openapi_schema

M = TypeVar("M", bound=Model)

# The backoffLimit of a batch Job that states none.
BATCH_JOB_RETRIES = 6

_NOTHING = JobDefaults()


class ClusterDefaults:
    """What the file of `--job-defaults` offers to the jobs of each namespace."""

    def __init__(self, document: Mapping[str, Any]) -> None:
        """Raises ConfigError."""
        self._general: JobDefaults | None = None
        self._by_namespace: dict[str, JobDefaults | None] = {}
        if not document:
            return
        if errors := check_defaults(dict(document)):
            raise ConfigError(f"the job defaults are invalid: {'; '.join(map(str, errors))}")
        document = with_defaults(dict(document), defaults_schema())
        general = document.get("defaults", {})
        self._general = _decode(general)
        for name, own in document.get("namespaces", {}).items():
            self._by_namespace[name] = _decode(general | own)

    def offered_in(self, namespace: str) -> JobDefaults | None:
        return self._by_namespace.get(namespace, self._general)


NO_DEFAULTS = ClusterDefaults({})


def defaults_schema(*, nullable: bool = True) -> Json:
    """The schema of the file. A namespace turns a general default off with null."""
    settings = openapi_schema(JobDefaults)
    for each in settings["properties"].values():
        each["nullable"] = nullable
    namespaces = {"type": "object", "additionalProperties": settings}
    return {"type": "object", "properties": {"defaults": settings, "namespaces": namespaces}}


def check_defaults(document: Json) -> list[FieldError]:
    schema = defaults_schema(nullable=False)  # so that the nulls are dropped, and not checked
    document = with_defaults(document, schema)
    return check(document, schema) or list(_check_beyond_schema(document))


def left_unset(offered: JobDefaults, own: Model) -> JobDefaults:
    """The defaults for which `own`, whose fields have the same names, holds None."""
    return JobDefaults(**{k: v for k, v in _given(offered).items() if getattr(own, k) is None})


def filled_in(own: M, taken: JobDefaults) -> M:
    return replace(own, **_given(left_unset(taken, own)))


def usable(
    offered: JobDefaults, roles: Collection[str], objection: Callable[[JobDefaults], str]
) -> tuple[JobDefaults, list[Event]]:
    """The part of `offered` that meets no objection, and an event for each other part.

    If nothing speaks against the whole, `objection` is called only once.
    """
    events = []
    if recovery := offered.recovery:
        offered = replace(offered, recovery=_for_roles(recovery, roles))
        events = [
            skipped("failure rule", f"it has no role {' or '.join(rule.roles)}")
            for rule in recovery.failure_rules
            if rule.roles and not any(role in roles for role in rule.roles)
        ]
    if offered == _NOTHING or not objection(offered):
        return offered, events
    taken = _NOTHING
    for name, add in _parts(offered):
        if why := objection(candidate := add(taken)):
            events.append(skipped(name, why))
        else:
            taken = candidate
    return taken, events


def skipped(default: str, why: str) -> Event:
    return Event("DefaultSkipped", shorten(f"the job skips the cluster's {default}: {why}"))


def with_retry_limit(taken: JobDefaults, own_limit: int | None) -> JobDefaults:
    """Adds a batch Job's default backoffLimit, which a default `recovery` would remove."""
    if taken.recovery and own_limit is None and taken.backoff_limit is None:
        return replace(taken, backoff_limit=BATCH_JOB_RETRIES)
    return taken


def or_none(taken: JobDefaults) -> JobDefaults | None:
    return None if taken == _NOTHING else taken


def _decode(settings: Json) -> JobDefaults | None:
    return or_none(msgspec.convert(settings, JobDefaults))


def _given(defaults: JobDefaults) -> dict[str, Any]:
    return {name: value for name, value in asdict(defaults).items() if value is not None}


def _check_beyond_schema(document: Json) -> Iterator[FieldError]:
    sections = {"defaults": document.get("defaults", {})}
    for name, own in document.get("namespaces", {}).items():
        sections[f"namespaces.{name}"] = own
        if not NAMESPACE.fullmatch(name):
            yield FieldError(f"namespaces.{name}", "is not the name of a namespace")
    for path, settings in sections.items():
        if recovery := msgspec.convert(settings, JobDefaults).recovery:
            # Each kind and each runtime has roles of its own, so any name may be one.
            roles = [role for rule in recovery.failure_rules for role in rule.roles]
            yield from check_recovery(recovery, roles, f"{path}.recovery")
            if recovery.min_replicas is not None:
                message = "cannot be a default, as each script must cope with another world size"
                yield FieldError(f"{path}.recovery.minReplicas", message)


def _for_roles(recovery: Recovery, roles: Collection[str]) -> Recovery | None:
    """Drops from each rule the roles that the job lacks, and any rule that loses all its roles."""
    rules = tuple(
        replace(rule, roles=known)
        for rule in recovery.failure_rules
        if (known := tuple(role for role in rule.roles if role in roles)) or not rule.roles
    )
    narrowed = replace(recovery, failure_rules=rules)
    return None if narrowed == Recovery() != recovery else narrowed


def _parts(offered: JobDefaults) -> Iterator[tuple[str, Callable[[JobDefaults], JobDefaults]]]:
    """Each function adds one setting, one field of `recovery` or one failure rule, by name."""

    def setting(name: str, value: Any) -> Callable[[JobDefaults], JobDefaults]:
        return lambda taken: replace(taken, **{name: value})

    def in_recovery(name: str, value: Any) -> Callable[[JobDefaults], JobDefaults]:
        def add(taken: JobDefaults) -> JobDefaults:
            recovery = taken.recovery or Recovery()
            whole = (*recovery.failure_rules, value) if name == "failure_rules" else value
            return replace(taken, recovery=replace(recovery, **{name: whole}))

        return add

    recovery = offered.recovery or Recovery()
    for name, value in _given(offered).items():
        if name != "recovery" or value == Recovery():
            yield _camel_case(name), setting(name, value)
    # The rules come last, since the agent and restartScope decide which of them can be used.
    for name, value in asdict(recovery).items():
        if name != "failure_rules" and value != getattr(Recovery(), name):
            yield f"recovery.{_camel_case(name)}", in_recovery(name, value)
    for rule in recovery.failure_rules:
        yield "failure rule", in_recovery("failure_rules", rule)


def _camel_case(name: str) -> str:
    return re.sub("_(.)", lambda found: found[1].upper(), name)
