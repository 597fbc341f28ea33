"""A job to call a kind's hooks with. It needs no cluster."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from training_operator.frameworks.api.definition import crd_of, resource_of
from training_operator.frameworks.api.framework import Framework
from training_operator.frameworks.api.job import Job, WithStatus, no_progress
from training_operator.frameworks.api.validation import load
from training_operator.frameworks.translation.manifests import FrameworkManifests
from training_operator.kube import templates
from training_operator.kube.models import Manifest
from training_operator.kube.objects import Json
from training_operator.kube.resources import Resource
from training_operator.model.children import Owner
from training_operator.model.job import Progress, Replica, Reports
from training_operator.model.snapshot import StoredJob
from training_operator.model.status import Metric
from training_operator.plugins.loading import check_plugins
from training_operator.schema.check import check, with_defaults
from training_operator.schema.model import FieldError, InvalidJob
from training_operator.testing.sample import read_job, served_schema

Replicas = Iterable[str | tuple[str, int]]
"""Each a role, for all its replicas, or a role and an index."""


class SampleJob:
    """Reads a job as the operator would, and makes the arguments of a kind's hooks from it.

    It starts nothing. `errors` has a `FieldError` for each fault, those from `validate` included.
    """

    def __init__(
        self,
        plugin: type[Framework[Any]] | Framework[Any],
        manifest: Manifest | Path | str,
        **spec: Any,
    ) -> None:
        """`spec` replaces fields of the manifest's spec, named as they are there."""
        if not isinstance(plugin, Framework):
            check_plugins([plugin])
            plugin = plugin()
        given = templates.copy(read_job(manifest, plugin.kind))
        given["metadata"].setdefault("namespace", "default")
        given["spec"] = given.get("spec", {}) | spec
        schema = served_schema(crd_of(plugin), given)
        given = with_defaults(given, schema)
        self.plugin: Framework[Any] = plugin
        """The plugin, or the variant of it that runs this job."""
        self.errors: list[FieldError] = list(
            check(given["spec"], schema["properties"]["spec"], "spec")
        )
        """Why the job is invalid, by the types of its fields, its roles and `validate`."""
        stored = StoredJob.from_json(given)
        self._owner = Owner(resource_of(plugin), stored.metadata, plugin.operator_name)
        if not self.errors:
            try:
                loaded = load(plugin, stored)
                self.plugin, self._job, self.errors = loaded.framework, loaded.job, loaded.errors
            except InvalidJob as invalid:
                self.errors = invalid.errors

    @property
    def job(self) -> Job[Any]:
        """The `job` argument. Raises ValueError for an invalid job, which no hook is given."""
        if self.errors:
            raise ValueError(f"the sample is invalid: {'; '.join(map(str, self.errors))}")
        return self._job

    def progress(
        self,
        *,
        created: Replicas = (),
        running: Replicas = (),
        ready: Replicas = (),
        succeeded: Replicas = (),
        metrics: Mapping[str, object] | None = None,
        child_statuses: Mapping[tuple[Resource, str], Json] | None = None,
    ) -> Progress:
        """The `progress` argument. A ready replica is also running, and each has been created.

        Each of the first four lists whole roles, or pairs of a role and an index. `child_statuses`
        maps `(resource, name)` to a status.
        """

        def child_status(resource: Resource, name: str) -> Json | None:
            watched = WithStatus(resource) in self.plugin.owns
            return (child_statuses or {}).get((resource, name), {}) if watched else None

        reported = [Metric(name, str(value)) for name, value in (metrics or {}).items()]
        progress = no_progress(self.job, Reports(reported, child_status))
        for replicas, states in (
            (created, ()),
            (running, (progress.running,)),
            (ready, (progress.running, progress.ready)),
            (succeeded, (progress.succeeded,)),
        ):
            for role, index in self._replicas(replicas):
                for state in (progress.created, *states):
                    state[role].add(index)
        return progress

    def pod(self, role: str, index: int = 0) -> Json:
        """The replica's pod, with the variables from `env` and the edits of `customize`."""
        (replica,) = self._replicas([(role, index)])
        return FrameworkManifests(self.plugin, self.job, self._owner).pod(replica)

    def _replicas(self, given: Replicas) -> list[Replica]:
        job = self.job
        replicas = []
        for each in [given] if isinstance(given, str) else given:
            if isinstance(each, str):
                replicas += [Replica(each, index) for index in range(job.count(each))]
            elif Replica(*each) in job:
                replicas.append(Replica(*each))
            else:
                raise ValueError(f"the sample has no replica {each[1]} of {each[0]}")
        return replicas
