"""A plugin's kind, as its readers see it. They need no plugin for that."""

from collections.abc import Sequence

from training_operator.controller.job_shape import JobShape
from training_operator.kube.objects import Json, mapping_at, value_at
from training_operator.kube.resources import Resource
from training_operator.model.children import JOB_NAME


class FrameworkShape(JobShape):
    own_fields = ("runPolicy.recovery", "runPolicy.services")
    name_label = JOB_NAME
    run_policy_path = ("spec", "runPolicy")

    def __init__(
        self,
        resource: Resource,
        replicas_field: str,
        roles: Sequence[str] = (),
        container: str | None = None,
    ) -> None:
        """The arguments are those that the plugin declares."""
        self.resource, self._replicas_field, self._role_names = resource, replicas_field, [*roles]
        self.main_containers = [container] if container else []

    def roles(self, job: Json) -> dict[str, int | None]:
        specs = mapping_at(job, "spec", self._replicas_field)
        return {role: mapping_at(specs, role).get("replicas") for role in specs}

    def main_container(self, job: Json) -> Json:
        specs = mapping_at(job, "spec", self._replicas_field)
        lead = next((role for role in self._role_names if role in specs), None)
        found = value_at(specs, lead or next(iter(specs), ""), "template", "spec", "containers")
        containers = [c for c in found if isinstance(c, dict)] if isinstance(found, list) else []
        named = [c for c in containers if c.get("name") in self.main_containers]
        return next(iter(named or containers), {})


def _built_in(kind: str, field: str, roles: str, container: str | None) -> FrameworkShape:
    resource = Resource("kubeflow.org", "v1", kind, f"{kind.lower()}s")
    return FrameworkShape(resource, f"{field}ReplicaSpecs", roles.split(), container)


BUILT_IN_SHAPES = (
    _built_in("PyTorchJob", "pytorch", "Master Worker", "pytorch"),
    _built_in("TFJob", "tf", "Chief Master Worker PS Evaluator", "tensorflow"),
    _built_in("XGBoostJob", "xgb", "Master Worker", "xgboost"),
    _built_in("MXJob", "mx", "Scheduler Tuner Worker Server TunerTracker TunerServer", "mxnet"),
    _built_in("PaddleJob", "paddle", "Master Worker", "paddle"),
    _built_in("JAXJob", "jax", "Worker", "jax"),
    _built_in("MPIJob", "mpi", "Launcher Worker", None),
)
"""Importing the plugins would double the time of `status`. A test keeps these equal to theirs."""
