"""Runs a webhook's handler on one admission request.

Guarantees:
- A handler gets only objects that fit its model. Any other write is denied with the field's path.
- A handler that raises or hangs decides only its own request, as its failure policy says.
- An object that is stored already can be repaired, and once it is being deleted it can always lose
  its finalizers, however invalid it is.

Not guaranteed: a time-out for a handler that blocks the event loop.
"""

import asyncio
import inspect
import logging
from collections.abc import AsyncIterable, Iterable
from dataclasses import dataclass, field
from typing import Any

import msgspec

from training_operator.kube.errors import FieldError, one_line
from training_operator.kube.http.decoding import TOO_DEEP
from training_operator.kube.objects import Json, Object
from training_operator.kube.pacing import Turns
from training_operator.runtime.admission.edits import Edits
from training_operator.runtime.admission.webhook import Defaulter, Operation, Review, User, Webhook
from training_operator.runtime.logs import without_text
from training_operator.runtime.manager import Manager

log = logging.getLogger(__name__)

HANDLER_SHARE = 0.9
"""The part of a webhook's time-out that its handler gets, so that our answer still arrives."""
NULL = msgspec.Raw(b"null")
DEEP = msgspec.Raw(b"false")
"""Stands for an object that is nested too deeply."""


class Kind(msgspec.Struct):
    group: str
    kind: str


class _Options(msgspec.Struct, rename="camel"):
    field_manager: str = ""


class Request(msgspec.Struct, rename="camel"):
    uid: str
    kind: Kind
    operation: Operation
    namespace: str = ""
    object: msgspec.Raw = NULL
    old_object: msgspec.Raw = NULL
    dry_run: bool = False
    user_info: User = User()
    options: _Options | None = None


@dataclass
class Answer:
    """The write is allowed unless there are `errors` or a `failure`."""

    errors: list[FieldError] = field(default_factory=list)
    failure: str = ""
    """Why the handler gave no answer."""
    patch: list[Json] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


async def answer(webhook: Webhook[Any], request: Request, manager: Manager | None) -> Answer:
    result, seconds = Answer(), webhook.timeout * HANDLER_SHARE
    if request.operation not in webhook.operations:  # A hand-written configuration may send it.
        return result
    try:
        async with asyncio.timeout(seconds) as limit:
            await _review(webhook, request, manager, result)
    except Exception as error:
        # The message may quote the object, so only the object's writer gets to see it.
        what = f"took over {seconds:g} s" if limit.expired() else "crashed"
        log.error("webhook %s %s", webhook.name, what, exc_info=without_text(error))
        cause = "" if limit.expired() else f" with {error!r}"
        result.failure = f"the check {what}{cause}; the manager's log has the traceback"
        if webhook.failure_policy == "Ignore":
            return Answer(warnings=[one_line(f"{webhook.name} was skipped: {result.failure}")])
    # The API server drops a warning that holds a line break.
    result.warnings = [one_line(str(each)) for each in result.warnings]
    return result


async def _review(
    webhook: Webhook[Any], request: Request, manager: Manager | None, result: Answer
) -> None:
    text = request.old_object if request.operation == "DELETE" else request.object
    is_update = request.operation == "UPDATE"
    if is_update and _only_finalizers_go(text, request.old_object):
        return
    given = _decode(text, webhook.model)
    if isinstance(given, FieldError):
        if webhook.failure_policy == "Ignore":
            result.warnings.append(f"{webhook.name} was skipped: {given}")
        else:
            result.errors.append(given)
        return
    old = _decode(request.old_object, webhook.model) if is_update else None
    review = Review(
        request.operation,
        given,
        None if isinstance(old, FieldError) else old,
        request.namespace,
        request.dry_run,
        request.user_info,
        (request.options or _Options()).field_manager,
        result.warnings,
        manager,
    )
    if not isinstance(webhook, Defaulter):
        result.errors = await _errors(await _call(webhook, review))
        return
    turns = manager.turns if manager else Turns()
    async with turns.take(request.namespace):
        edits = Edits(given, text, webhook.model)
    edited = await _call(webhook, review)
    if not isinstance(edited, type(given) | None):
        raise TypeError(f"a defaulter returns the object or None, not {type(edited).__name__}")
    async with turns.take(request.namespace):
        result.patch = edits.patch(given if edited is None else edited)


async def _call(webhook: Webhook[Any], review: Review[Any]) -> Any:
    returned = webhook.handler(review)
    return await returned if inspect.isawaitable(returned) else returned


async def _errors(returned: object) -> list[FieldError]:
    """Anything else is a mistake. A handler that returns False must not let the write pass."""
    if isinstance(returned, AsyncIterable):
        returned = [each async for each in returned]
    if isinstance(returned, FieldError | str) or not isinstance(returned, Iterable):
        returned = [] if returned is None else [returned]
    errors = []
    for each in returned:
        if not isinstance(each, FieldError):
            raise TypeError(f"a validator gives FieldErrors, not {type(each).__name__}")
        errors.append(each)
    return errors


def _decode(text: msgspec.Raw, model: type[Any]) -> Any:
    """The object, or the FieldError that says why it does not fit."""
    if text == DEEP:
        return FieldError("", TOO_DEEP)
    try:
        return msgspec.json.decode(text, type=model)
    except msgspec.DecodeError as error:
        return FieldError.from_decoding("", error)


def _only_finalizers_go(new: msgspec.Raw, old: msgspec.Raw) -> bool:
    if new == DEEP or old == DEEP:
        return new == old  # They cannot be compared, so the object gets the benefit of the doubt.
    if not msgspec.json.decode(old, type=Object).metadata.deletion_timestamp:
        return False
    after, before = msgspec.json.decode(new), msgspec.json.decode(old)
    for each in (after, before):
        for name in ("finalizers", "managedFields"):
            each["metadata"].pop(name, None)
    return bool(after == before)
