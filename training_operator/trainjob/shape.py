"""TrainJob, as its readers see it."""

import re

from training_operator.backends.jobset_spec import NAME_LABEL
from training_operator.controller.job_shape import JobShape
from training_operator.kube.objects import Json, mapping_at
from training_operator.trainjob.api.common import RUNTIME_KINDS, STEP_CONTAINERS, TRAIN_JOBS


class TrainJobShape(JobShape):
    resource = TRAIN_JOBS
    name_label = NAME_LABEL
    run_policy_path = ("spec",)
    main_containers = tuple(STEP_CONTAINERS.values())
    runtime_resources = tuple(RUNTIME_KINDS.values())
    own_fields = ("recovery", "backoffLimit", "ttlSecondsAfterFinished")

    def main_container(self, job: Json) -> Json:
        return mapping_at(job, "spec", "trainer")

    def role_of(self, job_name: str, batch_job_name: str) -> str:
        # A batch Job is named <job>-<role>-<index>.
        return batch_job_name.removeprefix(f"{job_name}-").rpartition("-")[0]

    def replica_of(self, job_name: str, pod_name: str) -> str:
        # A pod is named <batch Job>-<index>-<random>. Most roles have only the batch Job 0.
        name = super().replica_of(job_name, pod_name)
        parts = re.fullmatch(r"(.+?)(?:-0|(-\d+))(-\d+)-\w{5}", name)
        return "".join(parts.groups("")) if parts else name
