"""Reads the log of one container, each line once."""

import contextlib
import time
from collections.abc import AsyncGenerator

from training_operator.client.log_lines import LogSplitter
from training_operator.kube.client import Client
from training_operator.kube.objects import FullMeta, Object, Projection
from training_operator.kube.resources import PODS
from training_operator.model.pods import ContainerStatus, PodStatus

Lines = list[tuple[str, str]]
"""The time stamp and the text of each line."""


class _Container(Projection, frozen=True):
    name: str
    restart_policy: str = "OnFailure"


class _Spec(Projection, frozen=True):
    containers: tuple[_Container, ...]
    init_containers: tuple[_Container, ...] = ()
    restart_policy: str = "Always"


class LoggedPod(Object, frozen=True):
    metadata: FullMeta
    spec: _Spec
    status: PodStatus = PodStatus()

    @property
    def finished(self) -> bool:
        return self.status.phase in ("Succeeded", "Failed")

    def started(self) -> dict[str, ContainerStatus]:
        """The containers that have a log."""
        return {
            each.name: each
            for each in self.status.containers
            if not each.state.waiting or each.last_state.terminated
        }

    def has_ended(self, container: str) -> bool:
        """Whether the container will print no more."""
        if self.finished:
            return True
        policies = {each.name: each.restart_policy for each in self.spec.init_containers}
        status = self.started().get(container)
        end = status.state.terminated if status else None
        restarts = policies.get(container, self.spec.restart_policy) == "Always"
        return end is not None and end.exit_code == 0 and not restarts


class ContainerLog:
    """Each read goes on where the one before ended. `tail` limits the first."""

    def __init__(self, client: Client, pod: LoggedPod, container: str, tail: int | None) -> None:
        self._client, self._container, self._tail = client, container, tail
        self._path = PODS.path(pod.metadata.namespace, pod.metadata.name, "log")
        self._read_until = ""

    async def read(self, **options: str) -> AsyncGenerator[Lines, None]:
        """Yields lines as they arrive, after an empty list to say that the log is open."""
        if self._tail == 0:
            # The last line's stamp tells later reads where to begin.
            async for _ in self._request({"tailLines": "1"}):
                pass
            self._tail = None
        if self._tail is not None and not self._read_until:
            options["tailLines"] = str(self._tail)
        async with contextlib.aclosing(self._request(options)) as batches:
            async for lines in batches:
                yield lines
        self._tail = None

    async def _request(self, options: dict[str, str]) -> AsyncGenerator[Lines, None]:
        params = {"container": self._container, "timestamps": "true", **options}
        if self._read_until:
            params["sinceTime"] = self._read_until
        splitter = LogSplitter(self._read_until)
        try:
            # A quiet log times out too, since it cannot be told from a dead connection.
            async with self._client.stream(self._path, params=params, as_lines=False) as chunks:
                yield []
                async for chunk in chunks:
                    yield [(splitter.time, text) for text in splitter.feed(chunk, time.monotonic())]
            yield [(splitter.time, text) for text in splitter.end()]
        finally:
            self._read_until = splitter.read_until
