"""Makes a new job from an old one."""

import copy
import itertools
import re
from collections.abc import Iterator

from training_operator.client.errors import JobError, Warn
from training_operator.client.job import CODE, ClusterJob
from training_operator.client.views.summary import summarize
from training_operator.kube.client import Client
from training_operator.kube.errors import AlreadyExists, ApiError, NotFound
from training_operator.kube.objects import LAST_APPLIED, Json
from training_operator.kube.resources import CONFIG_MAPS
from training_operator.model.state import CANCEL

RERUN_OF = "training.kubeflow.org/rerun-of"
_KUEUE = "kueue.x-k8s.io/"
# Labels and annotations that tie an object to one write, or to one admission by Kueue.
_NOT_COPIED = (
    LAST_APPLIED,
    CANCEL,
    f"{_KUEUE}multikueue-origin",
    f"{_KUEUE}prebuilt-workload-name",
    f"{_KUEUE}trainjob-override-idx",
)


async def rerun(client: Client, old: ClusterJob, name: str | None, warn: Warn) -> ClusterJob:
    """Makes a new job from an old one, which stays as the record."""
    code = await _code_of(client, old)
    new = await _create(client, old, name)
    if code:
        # The garbage collector deletes an object once all of its owners have gone.
        patch = {"metadata": {"ownerReferences": [new.owner_reference]}}
        try:
            await client.patch(CONFIG_MAPS, old.namespace, code, patch, type="strategic")
        except ApiError:
            await client.delete(new.resource, new.namespace, new.name, uid=new.uid)
            raise
    if not summarize(old.kind, old.object).has_ended:
        warn(f"{old.title} has not ended, so the two may write to the same files")
    return new


def fresh_copy(job: ClusterJob, name: str) -> Json:
    """The job as its user submitted it, and not suspended."""
    meta = job.object["metadata"]
    labels, annotations = (
        {key: value for key, value in meta.get(part, {}).items() if key not in _NOT_COPIED}
        for part in ("labels", "annotations")
    )
    new: Json = {
        "metadata": {
            "name": name,
            "namespace": job.namespace,
            "labels": labels,
            "annotations": annotations | {RERUN_OF: job.name},
        },
        "spec": copy.deepcopy(job.object.get("spec", {})),
    }
    job.kind.run_policy(new).pop("suspend", None)
    if patches := new["spec"].get("runtimePatches"):
        patches[:] = [each for each in patches if not each["manager"].startswith(_KUEUE)]
    return new


def next_names(job: ClusterJob) -> Iterator[str]:
    """`train` is followed by `train-r1`, and that by `train-r2`."""
    is_rerun = RERUN_OF in job.object["metadata"].get("annotations", {})
    counted = re.fullmatch(r"(.+)-r(\d+)", job.name) if is_rerun else None
    base, last = (counted[1], int(counted[2])) if counted else (job.name, 0)
    return (f"{base}-r{number}" for number in itertools.count(last + 1))


async def _create(client: Client, old: ClusterJob, given: str | None) -> ClusterJob:
    names = next_names(old)
    while True:
        name = given or next(names)
        try:
            stored: Json = await client.create(old.resource, fresh_copy(old, name))
        except ApiError as error:
            if given or not isinstance(error, AlreadyExists):
                hint = "" if given else ". If the name is at fault, choose one with --name"
                raise JobError(f"{old.resource.kind} {name} was refused: {error}{hint}") from None
        else:
            return ClusterJob(old.kind, old.resource, stored)


async def _code_of(client: Client, job: ClusterJob) -> str | None:
    """The name of the ConfigMap with the job's script, if it would be deleted with the job."""
    name: str | None = job.object["metadata"].get("annotations", {}).get(CODE)
    if not name:
        return None
    try:
        code: Json = await client.get(CONFIG_MAPS, job.namespace, name, metadata_only=True)
    except NotFound:
        raise JobError(f"the code of {job.title}, in ConfigMap {name}, is gone") from None
    return name if code["metadata"].get("ownerReferences") else None
