"""ML policies that users bring. A runtime picks one with `mlPolicy.plugin`."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any, ClassVar, Generic, TypeVar

import msgspec

from training_operator.backends.jobset_spec import pod_count, pod_template
from training_operator.kube import templates
from training_operator.kube.objects import Json
from training_operator.kube.templates import Env
from training_operator.model.fewer_pods import Peers
from training_operator.schema.check import check
from training_operator.schema.model import FieldError, InvalidJob, Model, type_argument
from training_operator.schema.openapi import openapi_schema
from training_operator.trainjob.api.common import STEP_LABEL
from training_operator.trainjob.api.runtime import PluginPolicy
from training_operator.trainjob.merge.builder import JobSetBuilder, gpus
from training_operator.trainjob.policies.base import POD_INDEX

SettingsT = TypeVar("SettingsT", bound=Model)


@dataclass(frozen=True, kw_only=True)
class TrainNodes(Generic[SettingsT]):
    """The pods that train in one TrainJob. They all come from one template.

    So a policy cannot tell them apart. To test one with no cluster, make its argument yourself:
    `TrainNodes(name="demo", count=2, settings=YourSettings())`.
    """

    name: str
    """The TrainJob's name."""
    count: int
    settings: SettingsT
    """The runtime's `mlPolicy.plugin.settings`."""
    namespace: str = "default"
    processes: int | str | None = None
    """The TrainJob's `numProcPerNode`."""
    gpus: int = 0
    """How many each node asks for."""
    _host: Callable[[int], str] | None = field(default=None, repr=False, compare=False)

    def host(self, index: int = 0) -> str:
        """A node's name, which resolves in all the job's pods."""
        return self._host(index) if self._host else f"{self.name}-node-0-{index}.{self.name}"

    @property
    def index(self) -> Json:
        """The value for a variable that is to hold each node's own index."""
        return templates.copy(POD_INDEX)


class MLPolicy(Generic[SettingsT]):
    """Tells a TrainJob's nodes of each other. Subclass `MLPolicy[YourSettings]`, and set `name`.

    Methods are synchronous and have no client. They may be called at any time, any number of
    times, and must give the same answer to the same arguments.
    """

    # A plugin may have members of its own, so give a new member a name that none would choose.

    name: ClassVar[str]
    """What runtimes put in `mlPolicy.plugin.name`, such as `lightgbm`: a-z, 0-9 and `-`."""
    _settings_type: ClassVar[type[Model]] = Model

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if argument := type_argument(cls):
            cls._settings_type = argument

    def env(self, nodes: TrainNodes[SettingsT]) -> Env:
        """The variables of the container `node`. They replace the job's and the runtime's."""
        return {}

    def validate(self, nodes: TrainNodes[SettingsT]) -> Iterable[FieldError]:
        """What is wrong with the job, beyond the types of the settings."""
        return ()

    def customize(self, nodes: TrainNodes[SettingsT], pod: Json) -> None:
        """Changes the nodes' pod template in place."""

    def env_with_fewer_pods(self, nodes: TrainNodes[SettingsT], peers: Peers) -> Env | None:
        """The variables that change when only some nodes train. None refuses minReplicas."""
        return None


Policies = Mapping[str, MLPolicy[Any]]
"""By name."""


class PolicyFailed(Exception):
    """The plugin is missing or has raised. The job can run once the manager is put right."""


def wire_plugin(builder: JobSetBuilder, policies: Policies) -> None:
    """Applies the runtime's plugin, if it names one. Raises InvalidJob or PolicyFailed."""
    if builder.runtime.ml_policy is None or (chosen := builder.runtime.ml_policy.plugin) is None:
        return
    if (policy := policies.get(chosen.name)) is None:
        loaded = ", ".join(policies) or "none"
        raise PolicyFailed(f"no --plugin has the ML policy {chosen.name}; loaded: {loaded}")
    if not builder.trainers():
        message = f"the ML policy {chosen.name} needs a Job labelled {STEP_LABEL}: trainer"
        raise InvalidJob(FieldError("spec.runtimeRef", message))
    settings = _settings(policy, chosen)
    for job, node in builder.trainers():
        nodes = TrainNodes(
            name=builder.name,
            namespace=builder.job.metadata.namespace,
            count=pod_count(job),
            settings=settings,
            processes=builder.processes,
            gpus=gpus(node),
            _host=partial(builder.host, job, 0),
        )
        try:
            if not (errors := list(policy.validate(nodes))):
                builder.set_identity(job, node, policy.env(nodes))
                policy.customize(nodes, pod_template(job))
                if policy.env_with_fewer_pods(nodes, Peers(0, 1, nodes.host())) is not None:
                    builder.env_with_fewer_pods = partial(policy.env_with_fewer_pods, nodes)
        except Exception as error:  # A plugin may raise anything, and only this job should suffer.
            failure = f"{type(error).__name__}: {error}"
            raise PolicyFailed(f"the ML policy {chosen.name} failed: {failure}") from error
        if errors:
            raise InvalidJob(*errors)


def _settings(policy: MLPolicy[Any], chosen: PluginPolicy) -> Model:
    """The runtime's CRD accepts any settings, so a misspelt one is found here."""
    model, path = policy._settings_type, "spec.mlPolicy.plugin.settings"
    errors = list(check(chosen.settings, openapi_schema(model), path))
    if not errors:
        try:
            return msgspec.convert(chosen.settings, model)
        except msgspec.DecodeError as error:
            errors.append(FieldError.from_decoding(path, error))
    raise InvalidJob(*(FieldError("spec.runtimeRef", f"in the runtime, {each}") for each in errors))
