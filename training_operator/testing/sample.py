"""A plugin's sample job, and the variations of it that the conformance suite submits."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import yaml

from training_operator.frameworks.api.definition import crd_of, resource_of
from training_operator.frameworks.api.framework import Framework
from training_operator.frameworks.api.job import Group, Job, no_progress
from training_operator.frameworks.api.validation import Loaded, load
from training_operator.kube import templates
from training_operator.kube.models import Manifest, to_json
from training_operator.kube.objects import Json
from training_operator.model.snapshot import StoredJob
from training_operator.schema.check import with_defaults


class Sample:
    def __init__(self, framework: Framework[Any], source: Manifest | Path | str) -> None:
        self.framework = framework
        self.crd = crd_of(framework)
        given = read_job(source, framework.kind)
        version = given["apiVersion"].rpartition("/")[2]
        self.resource = replace(resource_of(framework), version=version)
        self._schema = served_schema(self.crd, given)
        self._manifest = given | {"metadata": {"name": given["metadata"]["name"]}}
        loaded = self.load(self.manifest())
        if loaded.errors:
            raise ValueError(f"the sample is invalid: {'; '.join(map(str, loaded.errors))}")
        self.groups = [group for group in loaded.job.groups.values() if group.count]

    def manifest(self, restart_policy: str = "Never", **run_policy: Any) -> Json:
        """The sample with these policies in place of its own."""
        manifest = templates.copy(self._manifest)
        manifest["spec"]["runPolicy"] = {"cleanPodPolicy": "None", **run_policy}
        for replicas in self.replica_specs(manifest).values():
            replicas["restartPolicy"] = restart_policy
        return manifest

    def replica_specs(self, manifest: Json) -> Json:
        specs: Json = manifest["spec"][self.framework.replicas_field]
        return specs

    def load(self, manifest: Json) -> Loaded:
        return load(self.framework, StoredJob.from_json(with_defaults(manifest, self._schema)))

    def allowed(self, *restart_policies: str) -> list[str]:
        return [each for each in restart_policies if not self.load(self.manifest(each)).errors]

    def growable(self) -> list[Group]:
        """The roles that run from the start, and may have one more replica."""
        loaded = self.load(self.manifest())
        running = first_stage(loaded.framework, loaded.job)

        def valid_with_one_more(group: Group) -> bool:
            manifest = self.manifest()
            self.replica_specs(manifest)[group.key]["replicas"] = group.count + 1
            return not self.load(manifest).errors

        return [g for g in self.groups if g.role.name in running and valid_with_one_more(g)]


def first_stage(framework: Framework[Any], job: Job[Any]) -> set[str]:
    """The roles that the plugin lets start before any replica has succeeded."""
    progress, started = no_progress(job), set[str]()
    while new := {r for r in job.groups.keys() - started if framework.may_start(job, r, progress)}:
        started |= new
        for role in new:
            for state in (progress.created, progress.running, progress.ready):
                state[role].update(range(job.count(role)))
    return started


def served_schema(crd: Json, job: Json) -> Json:
    version = job["apiVersion"].rpartition("/")[2]
    served = {entry["name"]: entry for entry in crd["spec"]["versions"]}
    if version not in served:
        raise ValueError(f"the sample's version must be one of {', '.join(served)}")
    schema: Json = served[version]["schema"]["openAPIV3Schema"]
    return schema


def read_job(source: Manifest | Path | str, kind: str) -> Json:
    if not isinstance(source, Path | str):
        return to_json(source)
    for document in yaml.safe_load_all(Path(source).read_bytes()):
        if isinstance(document, dict) and document.get("kind") == kind:
            return document
    raise ValueError(f"{source} holds no {kind}")
