"""The validators and defaulters of the job kinds, with the checks that the controllers use."""

import asyncio
from collections.abc import Iterable, Iterator
from typing import Any

from training_operator.controller.job_kind import Admission, JobKind
from training_operator.controller.own_credentials import NO_CREDENTIALS, OwnCredentials
from training_operator.kube.objects import Json
from training_operator.model.snapshot import Caches
from training_operator.runtime.admission.webhook import Defaulter, Review, Validator, Webhook
from training_operator.schema.model import FieldError
from training_operator.webhooks.mirror import mirror

RECHECK_PAUSES = (0.05, 0.15, 0.3)
"""Seconds to wait before validating a refused object again. A TrainJob and its runtime often come
in one file, so the cache may not have the runtime yet when the TrainJob is reviewed. This applies
to every kind that refers to objects of its own API group."""

_DOMAINS = {"kubeflow.org": "training-operator.kubeflow.org"}
"""By API group, the suffix of its webhooks' names. The default is the group itself."""


def webhooks_of(
    kinds: Iterable[JobKind],
    caches: Caches,
    prefix: str = "",
    credentials: OwnCredentials = NO_CREDENTIALS,
) -> Iterator[Webhook[Json]]:
    """`prefix` goes before the names of their configurations."""
    for kind in kinds:
        for admission in kind.admissions(caches):
            yield from _Checks(kind, admission, credentials).webhooks(prefix)


class _Checks:
    def __init__(self, kind: JobKind, admission: Admission, credentials: OwnCredentials) -> None:
        self._admission, self._credentials = admission, credentials
        self._is_runtime = admission.resource != kind.resource
        # No typed client rewrites a runtime, so its fields need no copies.
        self._mirrored = () if self._is_runtime else kind.own_fields
        groups = {reference.source.resource.group for reference in kind.references}
        self._pauses = RECHECK_PAUSES if admission.resource.group in groups else ()

    def webhooks(self, prefix: str) -> Iterator[Webhook[Json]]:
        admission, resource = self._admission, self._admission.resource
        yield Validator(resource, Json, self._validate, **self._options(Validator, prefix))
        if admission.mutate or self._mirrored:
            options = self._options(Defaulter, prefix)
            if admission.corrects_others:
                options["overrides"]["reinvocationPolicy"] = "IfNeeded"
            if admission.corrects_others or not admission.mutate:
                # The operator mirrors what this webhook misses. And if the configuration is left
                # behind on the way back to another operator, it must not block that one's jobs.
                options["failure_policy"] = "Ignore"
            yield Defaulter(resource, Json, self._default, **options)

    def _options(self, cls: type[Webhook[Any]], prefix: str) -> dict[str, Any]:
        """The names are those of the Go operators."""
        resource, overrides = self._admission.resource, {}
        if self._is_runtime:
            # Runtimes are installed before the manager's webhook is up, so they can opt out.
            label = f"{resource.group}/webhook-validation"
            unless_disabled = {"key": label, "operator": "NotIn", "values": ["disabled"]}
            overrides["objectSelector"] = {"matchExpressions": [unless_disabled]}
        domain = _DOMAINS.get(resource.group, resource.group)
        return {
            "name": f"{cls.role}.{resource.kind.lower()}.{domain}",
            "path": cls.usual_path(resource),
            "configuration": f"{prefix}{cls.role}.{domain}",
            "overrides": overrides,
        }

    async def _default(self, review: Review[Json]) -> Json:
        new, old = review.object, review.old
        async with review.manager.turns.take(review.namespace):
            if changes := mirror(self._mirrored, new, old, review.field_manager):
                merged = (new["metadata"].get("annotations") or {}) | changes
                new["metadata"]["annotations"] = {k: v for k, v in merged.items() if v is not None}
            return self._admission.mutate(new, old) if self._admission.mutate else new

    async def _validate(self, review: Review[Json]) -> list[FieldError]:
        new, old, namespace = review.object, review.old, review.namespace
        if old is not None and _authored(new) == _authored(old):
            return []
        turns = review.manager.turns
        async with turns.take(namespace):
            if errors := self._new_uses_of_credentials(namespace, new, old):
                return errors
            errors = self._admission.validate(new, old)
        for pause in self._pauses:
            if errors:
                await asyncio.sleep(pause)
                async with turns.take(namespace):
                    errors = self._admission.validate(new, old)
        if not errors:
            async with turns.take(namespace):
                review.warnings.extend(self._admission.warnings(new, old))
        return errors

    def _new_uses_of_credentials(
        self, namespace: str, new: Json, old: Json | None
    ) -> list[FieldError]:
        """A job that was stored with one can still be suspended or cancelled."""
        uses, known = (
            self._credentials.uses(namespace, {"spec": each.get("spec")})
            for each in (new, old or {})
        )
        return [error for error in uses if error not in known]


def _authored(obj: Json) -> tuple[object, ...]:
    """The parts of an object that its author writes, and that checks look at."""
    metadata = obj.get("metadata") or {}
    return obj.get("spec"), metadata.get("labels"), metadata.get("annotations")
