"""Checks a runtime by itself, with the rules that JobSet's webhook would apply only later."""

import re
from collections.abc import Iterable, Iterator

from training_operator.backends.batch_jobs import patterns
from training_operator.backends.jobset_spec import JobSetSpec, ReplicatedJob, pod_spec
from training_operator.kube.objects import Json
from training_operator.kube.quantity import parse_quantity
from training_operator.model.settings import check_recovery
from training_operator.model.spec import MAX_REPLICAS
from training_operator.schema.model import DNS_LABEL, MAX_NAME, FieldError
from training_operator.trainjob.api.common import NODE, STEP_CONTAINERS
from training_operator.trainjob.api.runtime import MlPolicy, RuntimeSpec
from training_operator.trainjob.merge.builder import container, step_of

_SPEC = "spec.template.spec"
# As many as `status.jobsStatus` holds.
_MAX_REPLICATED_JOBS = 100
_JOB_FAILURE_REASONS = (
    "BackoffLimitExceeded",
    "DeadlineExceeded",
    "FailedIndexes",
    "MaxFailedIndexesExceeded",
    "PodFailurePolicy",
)


def check_runtime(runtime: RuntimeSpec) -> Iterator[FieldError]:
    spec = runtime.template.spec
    yield from _check_policy(runtime.ml_policy or MlPolicy())
    groups = runtime.pod_group_policy
    if groups and groups.coscheduling and groups.volcano:
        yield FieldError("spec.podGroupPolicy", "can name only one scheduler")
    if not 1 <= len(spec.replicated_jobs) <= _MAX_REPLICATED_JOBS:
        yield FieldError(f"{_SPEC}.replicatedJobs", f"needs 1 to {_MAX_REPLICATED_JOBS} entries")
    in_order = spec.startup_policy and spec.startup_policy.startup_policy_order == "InOrder"
    for index, job in enumerate(spec.replicated_jobs[:_MAX_REPLICATED_JOBS]):
        path = f"{_SPEC}.replicatedJobs[{index}]"
        yield from _check_replicated_job(job, path)
        if job.depends_on and in_order:
            yield FieldError(f"{path}.dependsOn", "cannot be combined with the order InOrder")
        earlier = [each.name for each in spec.replicated_jobs[:index]]
        for name in (each.name for each in job.depends_on if each.name not in earlier):
            yield FieldError(f"{path}.dependsOn", f"{name} is not an earlier replicated job")
    if spec.network and spec.network.subdomain:
        yield from _check_label(f"{_SPEC}.network.subdomain", spec.network.subdomain)
    yield from _check_rules(spec)
    roles = [job.name for job in spec.replicated_jobs]
    yield from check_recovery(runtime.recovery, roles, "spec.recovery")
    yield from _check_claims(spec)


def _check_policy(policy: MlPolicy) -> Iterator[FieldError]:
    if policy.flux:
        yield FieldError("spec.mlPolicy.flux", "Flux is not supported; use the mpi policy")
    if policy.num_nodes is not None and not 1 <= policy.num_nodes <= MAX_REPLICAS:
        yield FieldError("spec.mlPolicy.numNodes", f"must be from 1 to {MAX_REPLICAS}")
    if policy.mpi and policy.mpi.num_proc_per_node < 1:
        yield FieldError("spec.mlPolicy.mpi.numProcPerNode", "must be at least 1")
    injection = policy.torch and policy.torch.env_injection
    if injection and any(NODE in target.container_names for target in injection.targets):
        path = "spec.mlPolicy.torch.envInjection"
        yield FieldError(path, f"the container {NODE} gets the variables anyway")


def _check_replicated_job(job: ReplicatedJob, path: str) -> Iterator[FieldError]:
    if not re.fullmatch("[-a-z0-9]+", job.name):
        yield FieldError(f"{path}.name", "must hold only a-z, 0-9 and '-'")
    yield from _check_label(f"{path}.groupName", job.group_name)
    containers = f"{path}.template.spec.template.spec.containers"
    if name := STEP_CONTAINERS.get(step_of(job)):
        if container(job, name) is None:
            yield FieldError(containers, f"needs a container named {name}")
    elif not pod_spec(job).get("containers"):
        yield FieldError(containers, "needs a container")
    pod = pod_spec(job)
    for holder in (pod, *pod.get("initContainers", ()), *pod.get("containers", ())):
        yield from check_resources(f"{path}.template", holder.get("resources", {}))
    yield from check_resources(f"{path}.template", {"requests": pod.get("overhead", {})})


def check_resources(path: str, resources: Json) -> Iterator[FieldError]:
    """The schema admits quantities, such as `1e9999`, that are too large to work with."""
    for side in ("requests", "limits"):
        for name, amount in resources.get(side, {}).items():
            try:
                parse_quantity(amount)
            except ValueError as error:
                yield FieldError(path, f"{name}: {error}")


def check_step_replicas(runtime: RuntimeSpec) -> Iterator[FieldError]:
    """Only the webhook checks this. A job on such a runtime runs one Job for the step."""
    for index, job in enumerate(runtime.template.spec.replicated_jobs):
        if step_of(job) in STEP_CONTAINERS and job.replicas != 1:
            path = f"{_SPEC}.replicatedJobs[{index}].replicas"
            yield FieldError(path, f"must be 1 for the step {step_of(job)}")


def _check_label(path: str, value: str) -> Iterator[FieldError]:
    if len(value) > MAX_NAME or not re.fullmatch(DNS_LABEL, value):
        yield FieldError(path, f"must be a DNS label of at most {MAX_NAME} characters")


def _check_rules(spec: JobSetSpec) -> Iterator[FieldError]:
    known = {job.name for job in spec.replicated_jobs}

    def check_targets(path: str, names: Iterable[str]) -> Iterator[FieldError]:
        for name in (name for name in names if name not in known):
            yield FieldError(f"{_SPEC}.{path}", f"there is no replicated job {name}")

    if spec.success_policy:
        yield from check_targets("successPolicy", spec.success_policy.target_replicated_jobs)
    if spec.coordinator:
        yield from check_targets("coordinator", [spec.coordinator.replicated_job])
    texts: list[tuple[str, str]] = []
    for index, rule in enumerate(spec.failure_policy.rules if spec.failure_policy else ()):
        path = f"failurePolicy.rules[{index}]"
        yield from check_targets(path, rule.target_replicated_jobs)
        if set(rule.on_job_failure_reasons).difference(_JOB_FAILURE_REASONS):
            reasons = ", ".join(_JOB_FAILURE_REASONS)
            yield FieldError(f"{_SPEC}.{path}.onJobFailureReasons", f"the reasons are {reasons}")
        texts += [(path, text) for text in rule.on_job_failure_message_patterns]
    if problem := patterns.problem(text for _, text in texts):
        path = texts[problem[0]][0]
        yield FieldError(f"{_SPEC}.{path}.onJobFailureMessagePatterns", problem[1])


def _check_claims(spec: JobSetSpec) -> Iterator[FieldError]:
    taken = {
        v.get("name") for job in spec.replicated_jobs for v in pod_spec(job).get("volumes", ())
    }
    for index, policy in enumerate(spec.volume_claim_policies):
        path = f"{_SPEC}.volumeClaimPolicies[{index}].templates"
        for metadata in (template.get("metadata", {}) for template in policy.templates):
            name = metadata.get("name", "")
            if not re.fullmatch("[a-z0-9]([-a-z0-9]*[a-z0-9])?", name):
                yield FieldError(path, "each needs a name that holds only a-z, 0-9 and '-'")
            elif name in taken:
                yield FieldError(path, f"a volume or another template is called {name} too")
            if metadata.get("namespace"):
                yield FieldError(path, "cannot name a namespace: claims go in the job's own")
            taken.add(name)
