"""Copies the end of a failed container's log into the job's ConfigMap of kept logs.

`keep_log` gives up after TIME_LIMIT and raises nothing, since a restart is waiting for it.
"""

import asyncio
import logging

from training_operator.agent.protocol import TERMINATION_PREFIX, restart_notice
from training_operator.history.kept_logs import MAX_LOG_BYTES, KeepLog, log_key, logs_name
from training_operator.kube.client import Client
from training_operator.kube.errors import KubeError, NotFound
from training_operator.kube.objects import Json
from training_operator.kube.resources import CONFIG_MAPS, PODS
from training_operator.model.children import JOB_NAME, Owner

log = logging.getLogger(__name__)

TIME_LIMIT = 1.8
TAIL_LINES = 200
# At this limit the kubelet would cut off the log's end, so it allows for lines of 16 KiB each.
_MAX_RESPONSE = TAIL_LINES * 20 * 1024


async def keep_log(client: Client, job: Owner, wanted: KeepLog) -> None:
    try:
        async with asyncio.timeout(TIME_LIMIT):
            text = wanted.text.encode(errors="replace") or await _read(client, job, wanted)
            if text:
                await _store(client, job, wanted, text[-MAX_LOG_BYTES:].decode(errors="ignore"))
    except TimeoutError:
        log.info("the log of pod %s is not kept: no answer in %s s", wanted.pod, TIME_LIMIT)
    except KubeError as error:
        log.info("the log of pod %s is not kept: %s", wanted.pod, error)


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


async def _store(client: Client, job: Owner, wanted: KeepLog, text: str) -> None:
    meta, data = job.meta, {log_key(wanted.attempt): text}
    name = logs_name(meta.name, meta.uid)
    try:
        found: Json = await client.get(CONFIG_MAPS, meta.namespace, name)
    except NotFound:
        manifest = job.manifest(CONFIG_MAPS, name, {"data": data})
        # Without the operator's label it stays out of the caches, and no planner deletes it.
        manifest["metadata"]["labels"] = {JOB_NAME: meta.name}
        await client.create(CONFIG_MAPS, manifest, metadata_only=True)
        return
    if all(owner["uid"] != meta.uid for owner in found["metadata"].get("ownerReferences", ())):
        raise KubeError(f"ConfigMap {name} exists, and does not belong to this job")
    outdated = found.get("data", {}).keys() - set(map(log_key, wanted.attempts))
    patch = {
        "metadata": {"resourceVersion": found["metadata"]["resourceVersion"]},
        "data": dict.fromkeys(outdated) | data,
    }
    await client.patch(CONFIG_MAPS, meta.namespace, name, patch, metadata_only=True)
