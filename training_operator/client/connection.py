"""Tells a reader whether its caches are current, for a page that shows that to the user."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any, Literal

from training_operator.kube.client import Client
from training_operator.kube.errors import Forbidden, KubeError
from training_operator.runtime.informer import Informer, Informers
from training_operator.runtime.informer.reflector import is_permanent

PROBE_SECONDS = 2
ANSWER_SECONDS = 5
"""An API server that takes longer to give its version counts as unreachable."""
REFUSED_SECONDS = 30
"""The pause after a refusal, since each try may run a login program."""
PROBES_IN_AN_OUTAGE = 16
"""Pooled connections may all be dead, and a probe uses up only one of them."""


@dataclass(frozen=True)
class Problem:
    """Why a cache is empty or out of date."""

    cause: Literal["loading", "forbidden", "disconnected"]
    kind: str
    message: str = ""


def problem_of(informer: Informer[Any]) -> Problem | None:
    kind = informer.source.resource.kind
    for reflector in informer.reflectors.values():
        if error := reflector.error:
            refused = isinstance(error, Forbidden)
            return Problem("forbidden" if refused else "disconnected", kind, str(error))
    return None if informer.synced else Problem("loading", kind)


async def keep_watching(informers: Informers) -> None:
    """Runs until it is cancelled. It neither raises nor logs a failure: ask `problem_of`."""
    try:
        await watch_anew(informers)
        await asyncio.Event().wait()
    finally:
        await informers.stop()


async def watch_anew(informers: Informers) -> None:
    """Lists and watches on new connections, at once. The caches keep their objects meanwhile."""
    await informers.stop()
    for reflector in informers.reflectors():
        reflector.start(quiet=True)


class Heartbeat:
    """Notices an outage and its end within seconds.

    A watch cannot do that: it is silent for a minute at a time, and it retries ever more slowly.
    """

    def __init__(self, client: Client) -> None:
        self._client = client
        self.problem: Problem | None = None
        self._was_answered = False

    async def run(self, reconnect: Callable[[], Awaitable[None]]) -> None:
        """Calls `reconnect` at the end of each outage, until it is cancelled."""
        while True:
            probes = (self._probe() for _ in range(PROBES_IN_AN_OUTAGE if self.problem else 1))
            error = next(filter(None, await asyncio.gather(*probes)), None)
            pause = PROBE_SECONDS
            if error and not is_permanent(error):
                self.problem = Problem("disconnected", "", str(error))
            elif isinstance(error, Forbidden) and self._was_answered:
                pass  # An API server that has just started answers 403 until it has read its roles.
            else:
                self._was_answered |= error is None
                pause = REFUSED_SECONDS if error else pause
                if self.problem:
                    await reconnect()
                    self.problem = None
            await asyncio.sleep(pause)

    async def _probe(self) -> KubeError | None:
        try:
            await self._client.request("GET", "/version", urgent=True, timeout=ANSWER_SECONDS)
        except KubeError as error:
            return error
        return None
