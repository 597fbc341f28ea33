"""What the author of a webhook declares, and what its handler is given."""

from __future__ import annotations

from collections.abc import AsyncIterable, Awaitable, Callable, Iterable, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar, Generic, Literal, TypeVar

import msgspec

from training_operator.kube.errors import ConfigError, FieldError
from training_operator.kube.objects import Json, Projection
from training_operator.kube.resources import MUTATING_WEBHOOKS, VALIDATING_WEBHOOKS, Resource

if TYPE_CHECKING:
    from training_operator.runtime.manager import Manager

T = TypeVar("T")
Operation = Literal["CREATE", "UPDATE", "DELETE"]
Errors = Iterable[FieldError] | None

DEFAULT_TIMEOUT, LONGEST_TIMEOUT = 10, 30
"""The API server's own, in seconds."""


class User(Projection, frozen=True):
    """Who makes a write."""

    username: str = ""
    groups: tuple[str, ...] = ()


@dataclass(frozen=True)
class Review(Generic[T]):
    """A write that the API server asks a webhook about. A handler gets it as its only argument.

    The name of a new object that has only a `generateName` is empty in a defaulter.
    """

    operation: Operation
    """`CREATE`, `UPDATE` or `DELETE`."""
    object: T
    """What is about to be stored or, in a delete, to be deleted."""
    old: T | None
    """In an update, the stored object. None if that does not fit the model."""
    namespace: str
    """The object's namespace."""
    dry_run: bool
    """Nothing will be stored, so the handler must change nothing else either."""
    user: User
    """The writer's `username` and `groups`."""
    field_manager: str
    """The writer's name for itself, such as `kubectl-edit`. Empty if it gave none."""
    warnings: list[str]
    """Append to it. The writer sees these whether the write is allowed or not."""
    _manager: Manager | None = field(repr=False)

    @property
    def manager(self) -> Manager:
        """The manager that serves the webhook, for its client and its caches."""
        if self._manager is None:
            raise RuntimeError("this handler needs a manager: pass one to `admit`")
        return self._manager


@dataclass(frozen=True)
class Webhook(Generic[T]):
    """The base of `Validator` and `Defaulter`, with the arguments that both take.

    Give the resource, the model and the handler in this order, and the others by keyword.
    """

    role: ClassVar[str]
    verb: ClassVar[str]
    allowed_operations: ClassVar[Sequence[Operation]]
    configuration_resource: ClassVar[Resource]

    resource: Resource
    """Any resource, built-in or custom."""
    model: type[T]
    """The fields that the handler reads, or `Json` for all of them. An object that does not fit
    is denied with the field's path, or passes with a warning if `failure_policy` is `Ignore`."""
    handler: Callable[[Review[T]], Any]
    """The function that is called for each write."""
    _: KW_ONLY
    operations: Sequence[Operation] = ("CREATE", "UPDATE")
    """The writes to review. Only a validator can review a `DELETE`."""
    subresource: str = ""
    """Reviews the writes to a subresource, such as `status`, in place of those to the object."""
    timeout: int = DEFAULT_TIMEOUT
    """How many seconds the API server waits, up to 30. An async handler is cancelled a little
    earlier. A plain function runs on the event loop, so it must not block."""
    failure_policy: Literal["Fail", "Ignore"] = "Fail"
    """What becomes of a write if the webhook is down, or its handler raises or times out."""
    side_effects: bool = False
    """Whether the handler changes anything else, which it must not do in a dry run."""
    overrides: Json = field(default_factory=dict)
    """More fields for its entry in the configuration, such as `objectSelector`."""
    name: str = ""
    """Tells several webhooks of one resource apart. Denials show it. It needs three parts, as in
    `images.website.example.com`."""
    path: str = ""
    """Its path on the server. Empty means `/<name>` if it has a name, else controller-runtime's."""
    configuration: str = ""
    """The name of its configuration. Empty means `<service>.<namespace>`."""

    def __post_init__(self) -> None:
        resource, kind = self.resource, self.resource.kind.lower()
        subject = f"{self.subresource}.{kind}" if self.subresource else kind
        name = self.name or f"{self.role}.{subject}.{resource.group or 'core'}"
        usual_path = f"{self.usual_path(resource)}/{self.subresource}".rstrip("/")
        object.__setattr__(self, "path", self.path or (f"/{name}" if self.name else usual_path))
        object.__setattr__(self, "name", name)
        if mistake := self._mistake():
            raise ConfigError(f"webhook {name}: {mistake}")

    @classmethod
    def usual_path(cls, resource: Resource) -> str:
        """The path that controller-runtime would serve."""
        group = resource.group.replace(".", "-")
        return f"/{cls.verb}-{group}-{resource.version}-{resource.kind.lower()}"

    def _mistake(self) -> str | None:
        if self.name.count(".") < 2:
            return "its name needs three parts, as in images.website.example.com"
        if not self.operations or not {*self.operations} <= {*self.allowed_operations}:
            return f"operations is a list of any of {', '.join(self.allowed_operations)}"
        if self.timeout not in range(1, LONGEST_TIMEOUT + 1):
            return f"timeout is in whole seconds, from 1 to {LONGEST_TIMEOUT}"
        if self.failure_policy not in ("Fail", "Ignore"):
            return "failure_policy is Fail or Ignore"
        try:
            is_model = not isinstance(msgspec.inspect.type_info(self.model), _NO_MODELS)
        except TypeError as error:
            return f"its model cannot be decoded: {error}"
        if not (is_model and callable(self.handler)):
            return "give it a resource, a model such as a subclass of Object, and a handler"
        return None


_NO_MODELS = msgspec.inspect.CustomType | msgspec.inspect.NoneType


@dataclass(frozen=True)
class Validator(Webhook[T]):
    """Denies a write for which its handler yields or returns any `FieldError`.

    The handler may be async. The writer gets `Forbidden`, with all the errors. An update that only
    removes finalizers from an object that is being deleted always passes.
    """

    role, verb = "validator", "validate"
    allowed_operations = ("CREATE", "UPDATE", "DELETE")
    configuration_resource = VALIDATING_WEBHOOKS

    handler: Callable[[Review[T]], Errors | Awaitable[Errors] | AsyncIterable[FieldError]]
    """Gets a `Review`, and gives the errors."""


@dataclass(frozen=True)
class Defaulter(Webhook[T]):
    """Changes an object before it is validated and stored.

    Its handler edits `review.object`, or returns a changed copy, and may be async. Only what it
    changed is written: fields that the model does not declare stay, also in the items of a list,
    and a field that only has the model's default stays unset. It runs before the API server checks
    the schema.

    An `Object` and its `metadata` are frozen, but the models, lists and dicts in them are not. To
    set a frozen field, return a copy, as in `msgspec.structs.replace(review.object, spec=spec)`.

    An item that the handler replaces is recognised by its `name`, or else by its place. If that
    would be a guess, the handler counts as failed.
    """

    role, verb = "defaulter", "mutate"
    allowed_operations = ("CREATE", "UPDATE")
    configuration_resource = MUTATING_WEBHOOKS

    handler: Callable[[Review[T]], T | Awaitable[T | None] | None]
    """Gets a `Review`, and returns None or the changed object."""


def distinct(webhooks: Iterable[Webhook[Any]]) -> list[Webhook[Any]]:
    """Raises ConfigError if two of them have the same name or path."""
    listed, taken = list(webhooks), set()
    for webhook in listed:
        for each in (webhook.name, webhook.path):
            if each in taken:
                raise ConfigError(f"two webhooks are called {each}: give one of them a `name`")
            taken.add(each)
    return listed
