"""What a reader of jobs needs to know about their kind.

It is apart from JobKind so that a command such as `status` need not import any planner.
"""

from collections.abc import Sequence

from training_operator.kube.objects import Json, mapping_at
from training_operator.kube.resources import Resource
from training_operator.model.state import FailureCause

STATES = ("Created", "Running", "Restarting", "Suspended", "Succeeded", "Complete", "Failed")
END_STATES = ("Succeeded", "Complete", "Failed", FailureCause.CANCELLED.value)
"""`JobKind.state` calls a cancelled job Cancelled, although its condition is Failed."""


class JobShape:
    """Where things stand in a kind's jobs, and how its pods are named and labelled."""

    resource: Resource
    name_label: str
    """The label that holds the job's name, on its pods and batch Jobs."""
    run_policy_path: Sequence[str]
    """The path of the mapping that holds `suspend`, `managedBy` and `backoffLimit`."""
    main_containers: Sequence[str] = ()
    """The names of main containers. In a pod that has none of them, the first is the main one."""
    runtime_resources: Sequence[Resource] = ()
    """The kind's other resources, whose objects its jobs refer to."""
    own_fields: Sequence[str] = ()
    """Paths below `spec` that upstream's types lack. Each is mirrored to an annotation."""

    def run_policy(self, job: Json) -> Json:
        """The job's own mapping at `run_policy_path`, or an empty one if it has none."""
        return mapping_at(job, *self.run_policy_path)

    def pod_selector(self, job_name: str) -> str:
        """Selects the job's pods and batch Jobs. It may match those of a job of the same name."""
        return f"{self.name_label}={job_name}"

    def roles(self, job: Json) -> dict[str, int | None]:
        """The roles in the job's own spec, each with its number of replicas if that is stated."""
        return {}

    def main_container(self, job: Json) -> Json:
        """What the job's own spec says of the container that leads it, such as its image."""
        return {}

    def role_of(self, job_name: str, batch_job_name: str) -> str | None:
        """The role that a batch Job runs, for a kind whose roles come from a runtime."""
        return None

    def replica_of(self, job_name: str, pod_name: str) -> str:
        """Such as `worker-1`, for a pod that may be gone, so that its labels cannot be read."""
        return pod_name.removeprefix(f"{job_name}-")
