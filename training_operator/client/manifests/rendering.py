"""The objects that the jobs in some manifests would create."""

import logging
import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from training_operator.client.errors import Warn
from training_operator.client.manifests.checking import (
    Checker,
    exceptions_reported,
    kind_of,
    kinds_among,
    no_job_error,
)
from training_operator.client.manifests.documents import Document
from training_operator.client.manifests.preview import preview
from training_operator.controller.job_kind import JobKind
from training_operator.frameworks.translation import job_kind
from training_operator.kube.objects import Json, mapping_at
from training_operator.kube.resources import SECRETS
from training_operator.model.waiting import WaitingReason
from training_operator.schema.model import FieldError

HIDDEN = "<not shown>"

_PRIVATE_KEY = re.compile(
    r"-----BEGIN [A-Z0-9 ]{0,40}PRIVATE KEY.*?(-----END [A-Z0-9 ]+-----|\Z)", re.DOTALL
)


def rendered(
    documents: Sequence[Document], checker: Checker, explain: Warn = lambda message: None
) -> Iterator[tuple[Document, Json]]:
    """What each job would create, secrets included. Raises JobError if one could not run.

    Every job is checked before this returns. The objects are then made one at a time.
    `explain` is told where the result differs from what the files say.
    """
    checker.check(documents)
    others = [document.object for document in documents if not checker.knows(document.object)]
    if len(others) == len(documents):
        raise no_job_error(documents)
    if others:
        explain(f"not checked: {kinds_among(others)}")
    references = checker.references(documents)
    jobs = [
        (document, _objects(document, kind, checker, references, explain))
        for document in documents
        if (kind := kind_of(document.object, checker.kinds))
    ]
    return ((document, obj) for document, objects in jobs for obj in objects)


def _objects(
    document: Document, kind: JobKind, checker: Checker, references: list[Json], explain: Warn
) -> Iterator[Json]:
    job = checker.stored(document.object)
    name = f"{job['kind']} {job['metadata']['name']}"
    policy = kind.run_policy(job)
    if policy.pop("suspend", False):
        explain(f"{name} is suspended; these are its objects once it is resumed")
    with exceptions_reported(document, kind), _raising_logged_errors():
        objects, status = preview(kind, job, references, checker.absent(references))
    no_verdict = mapping_at(status, "waiting").get("reason") == WaitingReason.NO_VERDICT
    if no_verdict and kind.hears_reports(job):
        checker.warn(f"{name} does not succeed by its pods alone, so its success was not checked")
    elif problem := _problem(status):
        raise document.error([FieldError("spec", problem)])
    if not status and (manager := policy.get("managedBy")):
        explain(f"{name} is left to {manager}, so this operator creates nothing for it")
    return objects


@contextmanager
def _raising_logged_errors() -> Iterator[None]:
    """Raises an exception that the planner would only log, so that the user sees it."""

    def reraise(record: logging.LogRecord) -> bool:
        # The record has only a copy without its message. The planner is still handling the error.
        if record.exc_info and (error := sys.exception()):
            raise error
        return True

    job_kind.log.addFilter(reraise)
    try:
        yield
    finally:
        job_kind.log.removeFilter(reraise)


def _problem(status: Json) -> str | None:
    for condition in status.get("conditions", ()):
        if (condition["type"], condition["status"]) == ("Failed", "True"):
            return f"the job would fail: {condition.get('message')}"
    if waiting := status.get("waiting"):
        return f"the job would wait for ever: {waiting.get('message')}"
    return None


def without_secrets(obj: Json) -> Json:
    if (obj["apiVersion"], obj["kind"]) == (SECRETS.api_version, SECRETS.kind):
        keys = [*(obj.get("data") or ()), *(obj.get("stringData") or ())]
        obj = {key: value for key, value in obj.items() if key != "data"}
        obj["stringData"] = dict.fromkeys(keys, HIDDEN)
    hidden: Json = without_private_keys(obj)
    return hidden


def without_private_keys(value: Any) -> Any:
    """Hides private keys outside Secrets too, such as in a variable or a script."""
    if isinstance(value, dict):
        return {key: without_private_keys(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [without_private_keys(item) for item in value]
    return _PRIVATE_KEY.sub(HIDDEN, value) if isinstance(value, str) else value
