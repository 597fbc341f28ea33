"""A finalizer: keeps an object from vanishing until its controller has cleaned up after it.

Guarantees:
- The finalizer is stored before `apply` first runs, so nothing is made that could be left behind.
- It is removed only after a `cleanup` that returned None.
- Each write is guarded by resourceVersion, so other controllers' finalizers are never lost.

Not guaranteed: that `cleanup` runs only once, or that `apply` has run before it.
"""

from collections.abc import Awaitable, Callable
from contextlib import suppress

from training_operator.kube.client import Client
from training_operator.kube.errors import NotFound
from training_operator.kube.objects import FullMeta, Json
from training_operator.kube.resources import Resource
from training_operator.runtime.informer.store import T


async def finalizer(
    client: Client,
    resource: Resource,
    name: str,
    obj: T,
    *,
    apply: Callable[[T], Awaitable[float | None]],
    cleanup: Callable[[T], Awaitable[float | None]],
) -> float | None:
    """Calls `apply` on a live object and `cleanup` on a deleted one, under the finalizer `name`.

    Both return what a sync does, and so does this function. A `cleanup` that returns seconds, or
    raises, keeps the finalizer. The object's projection needs `FullMeta`.

    The finalizer is added before `apply` runs. Nothing is called for a deleted object that lacks
    it. `cleanup` may run more than once, and without an `apply` before it. While the controller is
    down, deleted objects stay, and so do their namespaces.
    """
    meta = obj.metadata
    if not isinstance(meta, FullMeta):
        raise TypeError(f"a finalizer needs `metadata: FullMeta` in {type(obj).__name__}")

    def patch(finalizers: list[str]) -> Json:
        return {"metadata": {"resourceVersion": meta.resource_version, "finalizers": finalizers}}

    if meta.deletion_timestamp is None:
        if name not in meta.finalizers:
            try:
                # `apply` gets the patched object, so that its own writes do not conflict.
                added = patch([*meta.finalizers, name])
                obj = await client.patch(resource, *meta.key, added, into=type(obj))
            except NotFound:
                return None
        return await apply(obj)
    if name not in meta.finalizers:
        return None
    if (again := await cleanup(obj)) is not None:
        return again
    with suppress(NotFound):
        others = [each for each in meta.finalizers if each != name]
        await client.patch(resource, *meta.key, patch(others), metadata_only=True)
    return None
