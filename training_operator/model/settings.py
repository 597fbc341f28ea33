"""Settings that upstream's types lack, and that can therefore be given as annotations too.

A typed client drops the fields that it does not know, but it keeps annotations. The job's field
wins over its annotation, and both win over the cluster's defaults, which `defaults` adds.
"""

import re
from collections.abc import Collection, Iterator, Mapping
from functools import lru_cache
from typing import get_args

import msgspec

from training_operator.kube.objects import Json
from training_operator.model.children import SERVICES_MODE
from training_operator.model.spec import Recovery, Services
from training_operator.schema.check import check
from training_operator.schema.model import Count, FieldError, InvalidJob
from training_operator.schema.openapi import openapi_schema

RECOVERY = "training.kubeflow.org/recovery"
BACKOFF_LIMIT = "training.kubeflow.org/backoff-limit"
TTL = "training.kubeflow.org/ttl-seconds-after-finished"
# About three times the size of a recovery block with the most rules allowed.
MAX_ANNOTATION = 32_768


def annotated_recovery(annotations: Mapping[str, str]) -> Json | None:
    """The fields that the annotation sets. Raises InvalidJob."""
    if (text := annotations.get(RECOVERY)) is None:
        return None
    path = f"metadata.annotations[{RECOVERY}]"
    if len(text) > MAX_ANNOTATION:
        raise InvalidJob(FieldError(path, f"must be at most {MAX_ANNOTATION} characters"))
    try:
        value: Json = msgspec.json.decode(text, type=Json)
        errors = _errors_in_recovery(text, path)
    except (msgspec.DecodeError, RecursionError) as error:
        raise InvalidJob(FieldError(path, f"must be a JSON object: {error}")) from None
    if errors:
        raise InvalidJob(*errors)
    return value


def annotated_count(annotations: Mapping[str, str], key: str) -> int | None:
    """Raises InvalidJob."""
    if (text := annotations.get(key)) is None:
        return None
    try:
        count: int = msgspec.json.decode(text, type=Count)
    except msgspec.DecodeError:
        path = f"metadata.annotations[{key}]"
        raise InvalidJob(FieldError(path, "must be a whole number, 0 or more")) from None
    return count


def annotated_services(annotations: Mapping[str, str]) -> str | None:
    """Raises InvalidJob."""
    text = annotations.get(SERVICES_MODE)
    if text not in (None, *get_args(Services)):
        path = f"metadata.annotations[{SERVICES_MODE}]"
        raise InvalidJob(FieldError(path, f"must be {' or '.join(get_args(Services))}"))
    return text


def effective(recovery: Recovery | None, *, skips_agent: bool = False) -> Recovery | None:
    """The settings without an agent that is turned off, or that the job has skipped."""
    if recovery and recovery.agent and (skips_agent or not recovery.agent.enabled):
        return msgspec.structs.replace(recovery, agent=None)
    return recovery


def check_recovery(
    recovery: Recovery | None, roles: Collection[str], path: str
) -> Iterator[FieldError]:
    """What the schema cannot check. A rule for a misspelt role would never match."""
    if recovery and recovery.agent and recovery.agent.progress_pattern:
        try:
            # Only parsed: compiling some short patterns takes a second.
            re._parser.parse(recovery.agent.progress_pattern)  # type: ignore[attr-defined]
        except (re.error, ValueError, OverflowError, RecursionError) as error:
            yield FieldError(f"{path}.agent.progressPattern", f"is no regular expression: {error}")
    for index, rule in enumerate(recovery.failure_rules if recovery else ()):
        for role in rule.roles:
            if role not in roles:
                message = f"{role} is not a role; the roles are {', '.join(roles)}"
                yield FieldError(f"{path}.failureRules[{index}].roles", message)


@lru_cache(maxsize=64)
def _errors_in_recovery(text: str, path: str) -> tuple[FieldError, ...]:
    return tuple(check(msgspec.json.decode(text), openapi_schema(Recovery), path))
