"""A runtime's podGroupPolicy: which replicated jobs form the gang, and what they ask for."""

from collections import defaultdict
from collections.abc import Container

from training_operator.backends.jobset_spec import ReplicatedJob, pod_count, pod_spec
from training_operator.backends.workload import COSCHEDULING, VOLCANO
from training_operator.kube.objects import Json
from training_operator.model.job import Gang
from training_operator.model.schedulers import VOLCANO_QUEUE, GangScheduler, PodGroupOptions
from training_operator.trainjob.api.runtime import PodGroupPolicy, RuntimeSpec
from training_operator.trainjob.merge.builder import JobSetBuilder, step_of
from training_operator.trainjob.merge.jobset import policy_of


def gang_of(builder: JobSetBuilder) -> Gang | None:
    if (scheduler := scheduler_of(builder.runtime)) is None:
        return None
    policy, spec = builder.runtime.pod_group_policy or PodGroupPolicy(), builder.spec
    pods = {job.name: pod_spec(job) for job in spec.replicated_jobs}
    # The pods that train are those that get a node's resources, which an MPI launcher may not.
    training = policy_of(builder.job, builder.runtime).targets(builder, "resourcesPerNode")
    together = _members(builder, {job.name for job in training})
    members = [job.name for job in together]
    # A job that starts once the gang is ready, as an MPI launcher does, joins without counting.
    followers = [
        job.name
        for job in spec.replicated_jobs
        if any(need.name in members and need.status == "Ready" for need in spec.prerequisites(job))
    ]
    largest = max(training or together, key=_pods)
    options = PodGroupOptions(
        queue=builder.metadata.annotations.get(VOLCANO_QUEUE),
        priority_class=pod_spec(largest).get("priorityClassName"),
        derives_priority=True,
        timeout_seconds=policy.coscheduling.schedule_timeout_seconds
        if policy.coscheduling
        else None,
        network_topology=_topology(policy),
    )
    joined = {*members, *followers}
    return Gang(
        scheduler,
        pods.__getitem__,
        options,
        members,
        joined,
        # Coscheduling is a plugin, in a scheduler of any name.
        assigns_scheduler=scheduler is VOLCANO,
        names_tasks=False,
    )


def scheduler_of(runtime: RuntimeSpec) -> GangScheduler | None:
    policy = runtime.pod_group_policy or PodGroupPolicy()
    return VOLCANO if policy.volcano else COSCHEDULING if policy.coscheduling else None


def _topology(policy: PodGroupPolicy) -> Json | None:
    if topology := policy.volcano and policy.volcano.network_topology:
        return {"mode": topology.mode, "highestTierAllowed": topology.highest_tier_allowed}
    return None


def _members(builder: JobSetBuilder, training: Container[str]) -> list[ReplicatedJob]:
    """The replicated jobs that start at the same moment as most of the pods that train.

    If the runtime does not say which pods train, the largest such set. Of equals, the last.
    """
    stages = defaultdict(list)
    for job in builder.spec.replicated_jobs:
        needs = frozenset((each.name, each.status) for each in builder.spec.prerequisites(job))
        stages[needs].append(job)

    def size(jobs: list[ReplicatedJob]) -> tuple[int, int]:
        # Initializers are many but small, and must not outvote a job of one pod.
        counted = [job for job in jobs if not step_of(job).endswith("initializer")]
        return sum(_pods(job) for job in jobs if job.name in training), sum(map(_pods, counted))

    return max(reversed(stages.values()), key=size)


def _pods(job: ReplicatedJob) -> int:
    return job.replicas * pod_count(job)
