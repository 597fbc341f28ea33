"""What the two backends that run a JobSet's spec are given, and the children that both keep."""

from collections.abc import Sequence
from typing import Any

from msgspec import Struct, field

from training_operator.backends.jobset_spec import JobSetSpec, pod_template
from training_operator.lifecycle.pod_edits.edits import PodEdits
from training_operator.model.children import Child, Owner, plan_children, plan_delete
from training_operator.model.decision import Decision
from training_operator.model.plan import Plan
from training_operator.model.schedulers import GangScheduler, Volcano
from training_operator.model.snapshot import Snapshot, owned
from training_operator.model.state import Phase
from training_operator.runtime.informer import Source

COSCHEDULING = GangScheduler("coscheduling")
VOLCANO = Volcano("volcano")
SCHEDULERS = (COSCHEDULING, VOLCANO)


class JobSetTemplate(Struct, frozen=True):
    """A JobSet as the job wants it. Its Job templates are its own copies, to be edited in place."""

    spec: JobSetSpec
    labels: dict[str, str] = field(default_factory=dict)
    annotations: dict[str, str] = field(default_factory=dict)
    patches_hash: str = ""
    """Changes with whatever may change while the job is suspended."""

    def apply(self, edits: PodEdits) -> None:
        for job in self.spec.replicated_jobs:
            edits.apply(pod_template(job), job.name)
            edits.wrap_command(pod_template(job), job.name)


class Workload(Struct, frozen=True):
    """What is known of the job. A job that has begun is followed even if parts are missing."""

    spec: JobSetSpec | None = None
    """The spec by which existing Jobs are judged. It needs only a valid runtime."""
    template: JobSetTemplate | None = None
    """Set once new Jobs can be created."""
    objects: Sequence[Child] = ()
    """What has to exist before the Jobs."""
    sources: Sequence[Source[Any]] = ()
    """Where those objects are cached."""


def plan_objects(
    snapshot: Snapshot, owner: Owner, workload: Workload, decision: Decision, more: Sequence[Child]
) -> Plan:
    """Creates or rewrites what the pods need, and leaves the job's other children alone."""
    plan, state = Plan(), decision.state
    if state.ended or state.phase is Phase.SUSPENDED:
        # A PodGroup holds a share of its queue for as long as it exists.
        for scheduler in SCHEDULERS:
            for group in owned(snapshot.caches, scheduler.source, owner.meta).values():
                plan_delete(plan, scheduler.resource, group)
    if state.ended:
        return plan
    wanted = [*workload.objects, *more, *filter(None, [decision.gang.pod_group])]
    present = {}
    for source in workload.sources:
        names = {child.name for child in wanted if child.resource == source.resource}
        for name, child in owned(snapshot.caches, source, owner.meta).items() if names else ():
            if name in names:
                present[source.resource, name] = child
    plan_children(plan, owner, wanted, present, edited=snapshot.edited)
    return plan


def is_preparing(plan: Plan) -> bool:
    """Whether an object that pods need has yet to be created. A resume must wait for it."""
    return any(not create.shared for create in plan.creates)
