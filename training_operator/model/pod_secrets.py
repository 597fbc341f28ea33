"""Which Secrets a pod names, read from the parts of its spec that can name one."""

from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import NamedTuple

from training_operator.kube.objects import Projection


class SecretUse(NamedTuple):
    secret: str
    optional: bool
    key: str = ""
    """Empty if the pod has all keys."""
    variable: str = ""
    """The variable that holds the key's value."""


class _Reference(Projection, frozen=True):
    name: str | None = None
    secret_name: str | None = None
    key: str | None = None
    optional: bool | None = None


class _Source(Projection, frozen=True):
    secret_key_ref: _Reference | None = None
    secret_ref: _Reference | None = None
    secret: _Reference | None = None


class _Variable(Projection, frozen=True):
    name: str | None = None
    value_from: _Source | None = None


class _Projected(Projection, frozen=True):
    sources: tuple[_Source, ...] | None = None


class Volume(Projection, frozen=True):
    secret: _Reference | None = None
    projected: _Projected | None = None


class Environment(Projection, frozen=True):
    env: tuple[_Variable, ...] | None = None
    env_from: tuple[_Source, ...] | None = None


def secret_uses(
    containers: Iterable[Environment], volumes: Iterable[Volume]
) -> tuple[SecretUse, ...]:
    """They count for the whole pod, since one container can hand a value to another."""
    return _shared(
        tuple(
            SecretUse(name, bool(each.optional), each.key or "", variable or "")
            for each, variable in _references(containers, volumes)
            if each and (name := each.name or each.secret_name)
        )
    )


def _references(
    containers: Iterable[Environment], volumes: Iterable[Volume]
) -> Iterator[tuple[_Reference | None, str | None]]:
    for container in containers:
        for variable in container.env or ():
            if variable.value_from:
                yield variable.value_from.secret_key_ref, variable.name
        for source in container.env_from or ():
            yield source.secret_ref, None
    for volume in volumes:
        yield volume.secret, None
        for source in (volume.projected and volume.projected.sources) or ():
            yield source.secret, None


@lru_cache(1024)
def _shared(uses: tuple[SecretUse, ...]) -> tuple[SecretUse, ...]:
    """Cached, so that all pods with the same Secrets share one tuple."""
    return uses
