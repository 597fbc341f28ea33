"""A runtime's podGroupPolicy: which pods form the gang, and the PodGroup that they get."""

from collections import defaultdict

from training_operator.jobs import templates
from training_operator.jobs.children import Child
from training_operator.jobs.gang import Gang, GangScheduler, Volcano, min_resources
from training_operator.jobs.plan import Snapshot, owned
from training_operator.kube.objects import Json
from training_operator.trainjob.api.jobset import ReplicatedJob
from training_operator.trainjob.api.runtime import PodGroupPolicy, RuntimeSpec
from training_operator.trainjob.draft import Draft, pod_count, pod_spec, pod_template, step_of

QUEUE = "scheduling.volcano.sh/queue-name"

COSCHEDULING = GangScheduler("coscheduling")
VOLCANO = Volcano("volcano")
SCHEDULERS = (COSCHEDULING, VOLCANO)


def scheduler_of(runtime: RuntimeSpec) -> GangScheduler | None:
    policy = runtime.pod_group_policy or PodGroupPolicy()
    return VOLCANO if policy.volcano else COSCHEDULING if policy.coscheduling else None


def join_gang(draft: Draft) -> None:
    """Marks the pods of the gang, and those that start beside it once it is ready."""
    scheduler = scheduler_of(draft.runtime)
    if scheduler is None:
        return
    gang = {job.name for job in _gang(draft)}
    for job in draft.spec.replicated_jobs:
        needs = draft.spec.prerequisites(job)
        if job.name in gang or any(n.name in gang and n.status == "Ready" for n in needs):
            scheduler.join(pod_template(job), draft.name)
        elif scheduler is VOLCANO and (queue := draft.metadata.annotations.get(QUEUE)):
            templates.mark(pod_template(job), "annotations", {QUEUE: queue})


def pod_group(snapshot: Snapshot, draft: Draft, scheduler: GangScheduler) -> Child:
    policy = draft.runtime.pod_group_policy or PodGroupPolicy()
    members = [(pod_spec(job), _pods(job)) for job in _gang(draft)]
    size = sum(count for _, count in members)
    classes = [pod_spec(job).get("priorityClassName") for job in draft.spec.replicated_jobs]
    gang = Gang(
        size,
        min_resources(snapshot, members, size),
        queue=draft.metadata.annotations.get(QUEUE),
        priority_class=next(filter(None, reversed(classes)), None),
        timeout_seconds=policy.coscheduling.schedule_timeout_seconds
        if policy.coscheduling
        else None,
        network_topology=_topology(policy),
    )
    existing = owned(snapshot.caches, scheduler.source, snapshot.job.metadata).get(draft.name)
    return scheduler.group(draft.name, gang, existing)


def _topology(policy: PodGroupPolicy) -> Json | None:
    if topology := policy.volcano and policy.volcano.network_topology:
        return {"mode": topology.mode, "highestTierAllowed": topology.highest_tier_allowed}
    return None


def _gang(draft: Draft) -> list[ReplicatedJob]:
    """The largest set of replicated jobs that start at the same moment; of equals, the last.

    A gang that counted pods which exist only after others have run could never fill.
    """
    stages = defaultdict(list)
    for job in draft.spec.replicated_jobs:
        needs = frozenset((each.name, each.status) for each in draft.spec.prerequisites(job))
        stages[needs].append(job)
    # Initializers are many but small, and must not outvote a trainer of one node.
    return max(
        reversed(stages.values()),
        key=lambda jobs: sum(
            _pods(job) for job in jobs if not step_of(job).endswith("initializer")
        ),
    )


def _pods(job: ReplicatedJob) -> int:
    return job.replicas * pod_count(job)
