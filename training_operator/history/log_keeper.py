"""Copies the ends of containers' logs into the job's Secret of kept logs.

A caller waits for at most TIME_LIMIT and gets no exception, since pods are waiting to be deleted.
"""

import asyncio
import logging
from base64 import b64encode
from collections.abc import Collection, Mapping
from contextlib import suppress

from training_operator.agent.protocol import TERMINATION_PREFIX, restart_notice
from training_operator.history.kept_logs import (
    MAX_LOG_BYTES,
    KeepLog,
    log_key,
    logs_name,
    stopped_pod_key,
)
from training_operator.history.secret_values import SecretValues
from training_operator.kube.client import Client
from training_operator.kube.errors import KubeError, NotFound
from training_operator.kube.objects import Json
from training_operator.kube.resources import PODS, SECRETS
from training_operator.model.children import JOB_NAME, Owner, json_patch
from training_operator.model.passwords import mask_secrets
from training_operator.model.pod_secrets import SecretUse
from training_operator.runtime.logs import without_text

log = logging.getLogger(__name__)

TIME_LIMIT = 1.8
TAIL_LINES = 200
# At this limit the kubelet would cut off the log's end, so it allows for lines of 16 KiB each.
_MAX_RESPONSE = TAIL_LINES * 20 * 1024
# A log that is followed is stored after this long too, in case the manager stops before it ends.
_FIRST_STORE_SECONDS = 1
# The log of a pod on a lost node never ends.
_FOLLOW_SECONDS = 3600
# An annotation of the Secret. It lists the keys of attempts that the Secret may hold.
_ATTEMPTS = "training.kubeflow.org/attempts"
# A log is masked before it is cut, so that the cut leaves no part of a value.
_MASKED_BYTES = 2 * MAX_LOG_BYTES

_SecretsByPod = Mapping[str, Collection[SecretUse]]


async def keep_log(client: Client, job: Owner, wanted: KeepLog, secrets: _SecretsByPod) -> None:
    try:
        async with asyncio.timeout(TIME_LIMIT):
            text = wanted.text.encode(errors="replace") or await _read(client, job, wanted)
            if text:
                # A text that came with the agent's report is masked already.
                uses = () if wanted.text else secrets.get(wanted.pod, ())
                names = await SecretValues(client, job.meta.namespace).names(uses)
                data = {log_key(wanted.attempt): _end_of(text, names)}
                await _store(client, job, data, wanted.attempts)
    except TimeoutError:
        log.info("the log of pod %s is not kept: no answer in %s s", wanted.pod, TIME_LIMIT)
    except KubeError as error:
        log.info("the log of pod %s is not kept: %s", wanted.pod, without_text(error))


class LogFollower:
    """Keeps the logs of pods that are about to be deleted, with what they print as they stop."""

    def __init__(self, client: Client) -> None:
        self._client = client
        self._tasks: set[asyncio.Task[None]] = set()

    async def run(self) -> None:
        """Ends the following when it is cancelled."""
        try:
            await asyncio.Event().wait()
        finally:
            for task in self._tasks:
                task.cancel()
            await asyncio.gather(*self._tasks, return_exceptions=True)

    async def follow(
        self, job: Owner, containers: Mapping[str, str], secrets: _SecretsByPod
    ) -> None:
        """Takes a container for each pod. Returns once the logs are open, and follows them on."""
        opened = {pod: asyncio.Event() for pod in containers}
        task = asyncio.create_task(self._keep(job, containers, secrets, opened))
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        with suppress(TimeoutError):
            async with asyncio.timeout(TIME_LIMIT):
                for each in opened.values():
                    await each.wait()

    async def _keep(
        self,
        job: Owner,
        containers: Mapping[str, str],
        secrets: _SecretsByPod,
        opened: Mapping[str, asyncio.Event],
    ) -> None:
        texts: dict[str, bytes] = {}

        async def read(pod: str) -> None:
            path = PODS.path(job.meta.namespace, pod, "log")
            params: Json = {"container": containers[pod], "follow": "true", "tailLines": TAIL_LINES}
            try:
                async with self._client.stream(
                    path,
                    params=params,
                    idle_timeout=None,
                    total_timeout=_FOLLOW_SECONDS,
                    as_lines=False,
                ) as chunks:
                    opened[pod].set()
                    async for chunk in chunks:
                        texts[pod] = (texts.get(pod, b"") + chunk)[-_MASKED_BYTES:]
            except KubeError as error:
                opened[pod].set()
                log.info("the log of pod %s is not kept in full: %s", pod, without_text(error))

        async with asyncio.TaskGroup() as group:
            readers = {group.create_task(read(pod)) for pod in containers}
            timeout: float | None = _FIRST_STORE_SECONDS
            while readers:
                _, readers = await asyncio.wait(readers, timeout=timeout)
                timeout = None
                try:
                    await self._store_ends(job, dict(texts), secrets)
                except KubeError as error:
                    log.info("the logs of the stopped pods are not kept: %s", without_text(error))

    async def _store_ends(
        self, job: Owner, texts: Mapping[str, bytes], secrets: _SecretsByPod
    ) -> None:
        values = SecretValues(self._client, job.meta.namespace)
        data = {
            stopped_pod_key(pod): _end_of(text, await values.names(secrets.get(pod, ())))
            for pod, text in texts.items()
        }
        if data:
            await _store(self._client, job, data)


async def _read(client: Client, job: Owner, wanted: KeepLog) -> bytes:
    params: Json = {
        "container": wanted.container,
        "previous": "true" if wanted.previous else "false",
        "tailLines": TAIL_LINES,
        "limitBytes": _MAX_RESPONSE,
    }
    path = PODS.path(job.meta.namespace, wanted.pod, "log")
    text = await client.request("GET", path, params=params)
    # After a restart in place, the container's log begins with earlier attempts.
    notice = f"{TERMINATION_PREFIX}{restart_notice(wanted.attempt)}\n"
    return text.rpartition(notice.encode())[2]


def _end_of(text: bytes, names: Mapping[str, str]) -> str:
    """A log that is cut begins with a whole line, if it has one."""
    text = mask_secrets(text[-_MASKED_BYTES:].decode(errors="ignore"), names).encode()
    end = text[-MAX_LOG_BYTES:]
    whole = end.partition(b"\n")[2] if len(text) >= MAX_LOG_BYTES else end
    return (whole if whole.strip() else end).decode(errors="ignore")


async def _store(
    client: Client, job: Owner, data: dict[str, str], attempts: Collection[int] | None = None
) -> None:
    """With `attempts`, the logs of all other attempts are dropped.

    It reads no Secret's data, and needs only the rights to create and to patch.
    """
    meta, name = job.meta, logs_name(job.meta.name, job.meta.uid)
    encoded = {key: b64encode(text.encode()).decode() for key, text in data.items()}
    listed = {} if attempts is None else {_ATTEMPTS: " ".join(map(log_key, attempts))}
    # The API server refuses this patch for a Secret that is not the job's own.
    owned = {"op": "test", "path": "/metadata/ownerReferences/0/uid", "value": meta.uid}
    patch = [owned, *json_patch({f"/data/{key}": value for key, value in encoded.items()})]
    try:
        found: Json = await client.patch(
            SECRETS, meta.namespace, name, patch, type="json", metadata_only=True
        )
    except NotFound:
        manifest = job.manifest(
            SECRETS, name, {"metadata": {"annotations": listed}, "data": encoded}
        )
        # Without the operator's label it stays out of the caches, and no planner deletes it.
        manifest["metadata"]["labels"] = {JOB_NAME: meta.name}
        await client.create(SECRETS, manifest, metadata_only=True)
        return
    if listed:
        before = found["metadata"].get("annotations", {}).get(_ATTEMPTS, "")
        outdated = {*before.split()} - {*listed[_ATTEMPTS].split()}
        metadata = {"uid": found["metadata"]["uid"], "annotations": listed}
        pruning = {"metadata": metadata, "data": dict.fromkeys(outdated)}
        await client.patch(SECRETS, meta.namespace, name, pruning, metadata_only=True)
