"""The CRDs of TrainJob and of both kinds of runtime."""

from training_operator.kube.objects import Json
from training_operator.schema.crd import JOB_CATEGORY, Version, build_crd
from training_operator.schema.model import DNS_LABEL, MAX_NAME, rule
from training_operator.trainjob.api.common import RUNTIME_KINDS, TRAIN_JOBS
from training_operator.trainjob.api.job import TrainJobSpec
from training_operator.trainjob.api.runtime import RuntimeSpec
from training_operator.trainjob.api.status import TrainJobStatus


def _column(name: str, type: str, path: str, **options: int) -> Json:
    return {"name": name, "type": type, "jsonPath": path, **options}


_COLUMNS = (
    _column("State", "string", ".status.state"),
    _column("Age", "date", ".metadata.creationTimestamp"),
    _column("Progress", "integer", ".status.trainerStatus.progressPercentage"),
    _column("Restarts", "integer", ".status.restarts"),
    _column("Waiting", "string", ".status.waiting.reason"),
    _column("Remaining", "integer", ".status.trainerStatus.estimatedRemainingSeconds", priority=1),
    _column("Runtime", "string", ".spec.runtimeRef.name", priority=1),
    # MultiKueue copies the conditions of a job that runs elsewhere, but not its state.
    _column("Condition", "string", ".status.conditions[-1:].type", priority=1),
)
_NAME_RULE = rule(
    f"self.metadata.name.matches('^{DNS_LABEL}$') && size(self.metadata.name) <= {MAX_NAME}",
    f"metadata.name must start with a letter, hold only a-z, 0-9 and '-', "
    f"and be at most {MAX_NAME} characters",
)
# A rule on a field does not run when the field comes or goes.
_SECTION_RULES = [
    rule(f"has(self.{name}) == has(oldSelf.{name})", f"{name} is immutable")
    for name in ("trainer", "initializer")
]


def crds() -> list[Json]:
    job = Version(
        TRAIN_JOBS.version,
        TrainJobSpec,
        TrainJobStatus,
        columns=_COLUMNS,
        rules=[_NAME_RULE],
        spec_overrides={"": {"x-kubernetes-validations": _SECTION_RULES}},
    )
    return [
        build_crd(TRAIN_JOBS, [job], categories=[JOB_CATEGORY]),
        *(build_crd(each, [Version(each.version, RuntimeSpec)]) for each in RUNTIME_KINDS.values()),
    ]
