"""Submits manifests. One that `render` made of a program gets the checks that `run` gives it."""

from collections.abc import Sequence

from training_operator.client.errors import JobRefused
from training_operator.client.job import ClusterJob, made_by_run, owned_by
from training_operator.client.manifests.checking import Checker, require_job
from training_operator.client.manifests.documents import Document
from training_operator.client.project.manifest import VARIABLE_PREFIX
from training_operator.client.project.options import Variable
from training_operator.client.project.workspace import Directory, require_usable
from training_operator.client.sandbox import is_sandbox
from training_operator.client.submit import submit
from training_operator.kube.client import Client
from training_operator.kube.objects import Json, mapping_at
from training_operator.kube.resources import CLAIMS, SECRETS


def check_manifests(
    documents: Sequence[Document], variables: Sequence[Variable], checker: Checker
) -> list[Json]:
    """The objects to submit. `variables` are the values that `render` left out."""
    checker.check(documents, complete=False)
    require_job(documents, checker.kinds)
    objects = [document.object for document in documents]
    values = {VARIABLE_PREFIX + each.name: each.value for each in variables}
    unused = set(values)
    for job in filter(made_by_run, objects):
        for secret in _secrets_of(job, objects):
            wanted = _keys_read(job, secret["metadata"]["name"])
            given = {key: values[key] for key in wanted & values.keys()}
            secret["stringData"] = mapping_at(secret, "stringData") | given
            unused -= wanted
            if missing := sorted(wanted - {*secret["stringData"], *mapping_at(secret, "data")}):
                flags = " ".join(f"--env {key.removeprefix(VARIABLE_PREFIX)}" for key in missing)
                raise JobRefused(f"the file lacks values that `render` left out; pass {flags}")
    if unused:
        name = min(unused).removeprefix(VARIABLE_PREFIX)
        raise JobRefused(f"--env {name} is for a script, or for the sandbox; edit the manifest")
    return objects


async def submit_manifests(
    client: Client, objects: Sequence[Json], checker: Checker
) -> list[ClusterJob]:
    brought = {obj["metadata"].get("name") for obj in objects if obj["kind"] == CLAIMS.kind}
    for job in objects:
        directory = Directory.of(job)
        if directory and directory.claim not in brought and not await is_sandbox(client):
            namespace = job["metadata"].get("namespace") or checker.namespace
            nodes = mapping_at(job, "spec", "trainer").get("numNodes") or 1
            await require_usable(client, namespace, directory.claim, nodes)
    return await submit(client, objects, checker.kinds, checker.namespace)


def _secrets_of(job: Json, objects: Sequence[Json]) -> list[Json]:
    owned = owned_by(job)
    secrets = (obj for obj in objects if obj["kind"] == SECRETS.kind)
    return [each for each in secrets if (SECRETS, each["metadata"].get("name")) in owned]


def _keys_read(job: Json, secret: str) -> set[str]:
    variables = mapping_at(job, "spec", "trainer").get("env") or ()
    references = (mapping_at(each, "valueFrom", "secretKeyRef") for each in variables)
    return {each["key"] for each in references if each.get("name") == secret}
