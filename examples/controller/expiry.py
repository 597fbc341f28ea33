"""A plain controller: it deletes each ConfigMap that has outlived its label.

python examples/controller/expiry.py
kubectl create configmap scratch
kubectl label configmap scratch example.com/lifetime-seconds=30
"""

import asyncio
import contextlib
import signal
import sys
import time

from training_operator import (
    Client,
    Controller,
    Event,
    FullMeta,
    Key,
    KubeError,
    Manager,
    NotFound,
    Object,
    Resource,
    Source,
    TerminalError,
    configure_logging,
    load_config,
)

LABEL = "example.com/lifetime-seconds"
CONFIG_MAPS = Resource(group="", version="v1", kind="ConfigMap", plural="configmaps")


class Labelled(Object, frozen=True):
    """All that the cache keeps of a ConfigMap."""

    metadata: FullMeta


def add_expiry(manager: Manager) -> None:
    source = Source(CONFIG_MAPS, Labelled, label_selector=LABEL, metadata_only=True)
    informer = manager.informers.get(source)

    async def sync(key: Key) -> float | None:
        if (found := informer.get(key)) is None:
            return None
        meta = found.metadata
        if not meta.labels[LABEL].isdecimal():
            problem = f"{LABEL} must be a whole number, not {meta.labels[LABEL]!r}"
            event = Event("InvalidLifetime", problem, warning=True)
            manager.events.record(CONFIG_MAPS, meta, event, component="expiry")
            raise TerminalError(problem)  # No retry: an edit will bring the key back.
        assert meta.creation_timestamp
        left = meta.creation_timestamp.timestamp() + int(meta.labels[LABEL]) - time.time()
        if left > 0:
            return left  # Run again then.
        with contextlib.suppress(NotFound):
            # The cache may be behind. If the label has changed since, the server refuses.
            await manager.client.delete(CONFIG_MAPS, *key, resource_version=meta.resource_version)
        return None

    Controller(manager, "expiry", sync).watch(informer)


async def main() -> None:
    stop = asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    async with Client(load_config()) as client:
        manager = Manager(client, namespaces=[client.config.namespace])
        add_expiry(manager)
        await manager.run(stop)


if __name__ == "__main__":
    configure_logging()
    try:
        asyncio.run(main())
    except KubeError as error:
        sys.exit(str(error))
