"""Makes a new job from an old one."""

import copy
import itertools
import re
from collections.abc import Callable, Iterator, Sequence

from training_operator.client.errors import JobRefused, Warn
from training_operator.client.job import DIRECTORY, RUN_MANAGER, ClusterJob, made_by_run, owned_by
from training_operator.client.project.manifest import literal
from training_operator.client.project.program import end_of_program, starts_command
from training_operator.client.project.workspace import Directory, free_directory
from training_operator.client.views.summary import summarize
from training_operator.kube.client import Client
from training_operator.kube.errors import AlreadyExists, ApiError, NotFound
from training_operator.kube.objects import LAST_APPLIED, Json, mapping_at
from training_operator.kube.resources import Resource
from training_operator.model.origin import ENDED, TRACKING_MARKS, VELERO_RESTORE
from training_operator.model.state import CANCEL

RERUN_OF = "training.kubeflow.org/rerun-of"
_KUEUE = "kueue.x-k8s.io/"
# Labels and annotations that tie an object to one write, to one admission by Kueue, or to a
# backup. A GitOps tool would prune a copy that had its marks.
_NOT_COPIED = (
    LAST_APPLIED,
    CANCEL,
    ENDED,
    VELERO_RESTORE,
    *TRACKING_MARKS,
    f"{_KUEUE}multikueue-origin",
    f"{_KUEUE}prebuilt-workload-name",
    f"{_KUEUE}trainjob-override-idx",
)


async def rerun(
    client: Client,
    old: ClusterJob,
    warn: Warn,
    *,
    name: str | None = None,
    arguments: Sequence[str] | None = None,
    same_directory: bool = False,
) -> ClusterJob:
    """Makes a new job from an old one, which stays as the record.

    A job that has a directory on a claim gets a new one, unless it is to go on in the same.
    """
    shared = await _owned_objects(client, old)
    directory = Directory.of(old.object)
    volumes = (volume for pod in _patched_pods(old.object) for volume in pod.get("volumes", ()))
    is_in_sandbox = any("hostPath" in volume for volume in volumes)
    if same_directory:
        if made_by_run(old.object) and not (directory or is_in_sandbox):
            raise JobRefused(f"the directory of {old.title} ended with its pods")
        await free_directory(client, old, warn)

    def build(name: str) -> Json:
        new = fresh_copy(old, name)
        if arguments is not None:
            _replace_arguments(old, new, arguments)
        if directory and not same_directory:
            _move(new, directory, Directory.new(directory.claim, name))
        return new

    new = await _create(client, old, name, build)
    # The garbage collector deletes an object once all of its owners have gone.
    patch = {"metadata": {"ownerReferences": [new.owner_reference]}}
    try:
        for resource, each in shared:
            await client.patch(
                resource, old.namespace, each, patch, type="strategic", metadata_only=True
            )
    except ApiError:
        await client.delete(new.resource, new.namespace, new.name, uid=new.uid)
        raise
    if arguments is not None:
        warn(f"{new.name} runs: {summarize(new.kind, new.object).command}")
    if directory and not same_directory:
        warn(f"{new.name} starts in a new directory. --continue would go on in that of {old.name}")
    elif is_in_sandbox and not same_directory:
        warn(f"in the sandbox, {new.name} runs in your project too, and finds {old.name}'s files")
    elif not summarize(old.kind, old.object).has_ended:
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


async def _create(
    client: Client, old: ClusterJob, given: str | None, build: Callable[[str], Json]
) -> ClusterJob:
    names = next_names(old)
    while True:
        name = given or next(names)
        try:
            stored: Json = await client.create(old.resource, build(name))
        except ApiError as error:
            if given or not isinstance(error, AlreadyExists):
                hint = "" if given else ". If the name is at fault, choose one with --name"
                raise JobRefused(f"{old.resource.kind} {name} was refused: {error}{hint}") from None
        else:
            return ClusterJob(old.kind, old.resource, stored)


async def _owned_objects(client: Client, job: ClusterJob) -> list[tuple[Resource, str]]:
    """The objects with the job's code and variables that would be deleted with it."""
    found = []
    for resource, name in owned_by(job.object):
        try:
            stored: Json = await client.get(resource, job.namespace, name, metadata_only=True)
        except NotFound:
            raise JobRefused(
                f"the code of {job.title}, in {resource.kind} {name}, is gone"
            ) from None
        if stored["metadata"].get("ownerReferences"):
            found.append((resource, name))
    return found


def _patched_pods(job: Json) -> Iterator[Json]:
    """The changes that `run` made to the pods of the job's runtime."""
    for patch in job["spec"].get("runtimePatches") or ():
        if patch["manager"] == RUN_MANAGER:
            jobs = mapping_at(patch, "trainingRuntimeSpec", "template", "spec")
            for each in jobs.get("replicatedJobs", ()):
                yield mapping_at(each, "template", "spec", "template", "spec")


def _move(job: Json, old: Directory, new: Directory) -> None:
    job["metadata"]["annotations"][DIRECTORY] = str(new)
    for pod in _patched_pods(job):
        for container in pod.get("containers", ()):
            for mount in container.get("volumeMounts", ()):
                if mount.get("subPath") == old.path:
                    mount["subPath"] = new.path


def _replace_arguments(old: ClusterJob, new: Json, arguments: Sequence[str]) -> None:
    """In the leading container, and in every other that runs the same command."""
    words = [literal(word) for word in arguments]
    if old.kind.runtime_resources:
        trainer = new["spec"].setdefault("trainer", {})
        command = trainer.get("command", [])
        if made_by_run(new) and "--" in command:
            _replace_in_run(trainer, words)
        else:
            trainer["args"] = words
        return
    lead = dict(old.kind.main_container(new))
    for container in _containers(new["spec"]):
        if all(container.get(field) == lead.get(field) for field in ("name", "command")):
            if container.get("args") != lead.get("args"):
                raise JobRefused(
                    f"the roles of {old.title} differ in their args; edit its manifest"
                )
            container["args"] = words


def _replace_in_run(trainer: Json, words: list[str]) -> None:
    start = trainer["command"].index("--") + 1
    program = trainer["command"][start:]
    if len(program) == 1:  # The script may be among the arguments.
        whole = [*program, *trainer.get("args", ())]
        program = whole[: end_of_program(whole)]
    # A shell's `-c` takes no arguments in the usual sense, so all words are then a command.
    if words and (words[0] == program[0] or starts_command(words[0]) or program[-2:-1] == ["-c"]):
        end = end_of_program(words)
        program, words = words[:end], words[end:]
    elif words[:1] == program[-1:]:  # The user has named the script again.
        words = words[1:]
    trainer["command"][start:], trainer["args"] = program, words


def _containers(value: object) -> Iterator[Json]:
    if isinstance(value, dict):
        yield from value.get("containers") or ()
        for inner in value.values():
            yield from _containers(inner)
