"""Plans the children that a job should have while it runs, is suspended, or has ended."""

from collections.abc import Container, Iterable, Iterator, Sequence
from functools import partial
from typing import Any

from training_operator.backends.pods.batch_replica import batch_job
from training_operator.backends.pods.manifests import Manifests
from training_operator.backends.pods.observe import children_by_replica, observe_replicas
from training_operator.backends.unseen import missing_replicas, with_unseen_pods
from training_operator.kube.objects import Json
from training_operator.kube.resources import BATCH_JOBS, PODS, SERVICES
from training_operator.lifecycle.pod_edits.edits import PodEdits
from training_operator.lifecycle.recovery.restart_groups import held_roles
from training_operator.model.children import (
    Child,
    Owner,
    json_patch,
    plan_children,
    plan_delete,
    plan_patch,
    plan_rewrite,
)
from training_operator.model.decision import Decision
from training_operator.model.job import JobModel, Replica
from training_operator.model.observation import Observation
from training_operator.model.plan import MAX_BATCH, Create, Plan, Update
from training_operator.model.pods import POD_SOURCE, Pod
from training_operator.model.snapshot import Snapshot
from training_operator.model.state import FailureCause, JobState, Phase
from training_operator.runtime.events import Event
from training_operator.runtime.informer import Source


class PodsBackend:
    def __init__(
        self,
        snapshot: Snapshot,
        sources: Sequence[Source[Any]],
        owner: Owner,
        model: JobModel,
        manifests: Manifests,
    ) -> None:
        self._snapshot, self._owner, self._model = snapshot, owner, model
        self._manifests = manifests
        self._resources = [source.resource for source in sources]
        self.children = children_by_replica(snapshot, sources, manifests)

    def observe(self, state: JobState) -> Observation:
        return observe_replicas(self._snapshot, self._model, self.children, state.ledger)

    def plan_children(self, decision: Decision, edits: PodEdits) -> Plan:
        plan, state = Plan(), decision.state
        # Pods are deleted before their Services, since pods hold the GPUs.
        for replica in sorted(state.ledger.pending_deletion):
            self._delete_replica(plan, replica)
        if state.ended:
            self._clean_up(plan, decision, edits)
        elif state.phase is Phase.SUSPENDED:
            self._suspend(plan, decision, edits)
        elif not edits.blocked:
            self._run(plan, decision, edits)
        present = self.children.pods.keys() | self.children.batch_jobs.keys()
        for replica in filter(
            self._model.__contains__, missing_replicas(decision.previous, present)
        ):
            resource = BATCH_JOBS if self._manifests.runs_as_batch_job(replica.role) else PODS
            plan.missing.append((resource, self._model.rules.name_of(replica)))
        return plan

    def cleans_up(self, decision: Decision) -> bool:
        """Whether the pods that still run when the job ends are stopped or deleted."""
        return self._clean_policy(decision) != "None" or decision.state.pods_stop_by is not None

    def _run(self, plan: Plan, decision: Decision, edits: PodEdits) -> None:
        model, children = self._model, self.children
        wanted = [*self._manifests.objects(decision.replicas.progress), *edits.children()]
        wanted += filter(None, [self._manifests.job_service(), decision.gang.pod_group])
        self._plan_objects(plan, wanted)
        self._adopt_batch_jobs(plan, decision, edits)
        names = {replica: model.rules.name_of(replica) for replica in self._replicas()}
        self._keep_services(plan, {*names.values(), *(p.metadata.name for p in children.strays)})
        self._restore_services(plan)
        plan.relabel_pods_of = with_unseen_pods(
            self._snapshot, children.batch_jobs.values(), POD_SOURCE
        )
        if decision.awaits_gang:
            return
        roles = () if decision.on_hold else decision.released
        if decision.state.ledger.pending_deletion:
            held = held_roles(model, decision.state.ledger)
            roles = [role for role in roles if role not in held]
        done = children.pods.keys() | children.batch_jobs.keys() | decision.state.ledger.succeeded
        creates, has_services = plan.parallel_creates, self._manifests.replica_services
        for replica, name in names.items():
            if replica.role in roles and replica not in done:
                creates.append(self._create_replica(replica, edits))
            if has_services and name not in children.services:
                creates.append(Create(SERVICES, name, partial(self._manifests.service, replica)))
            if len(creates) > MAX_BATCH:
                return

    def _suspend(self, plan: Plan, decision: Decision, edits: PodEdits) -> None:
        """Plans all but the deletes of the replicas, which the ledger has marked already."""
        for stray in self.children.strays:
            plan_delete(plan, PODS, stray)
        self._keep_services(plan, ())
        self._plan_idle_objects(plan, edits, create=True)
        self._adopt_batch_jobs(plan, decision, edits)

    def _clean_up(self, plan: Plan, decision: Decision, edits: PodEdits) -> None:
        state, children = decision.state, self.children
        policy = self._clean_policy(decision)
        kept: dict[str, bool] = {}
        for replica, job in children.batch_jobs.items():
            # A finished batch Job holds no resources, and has the job's main log.
            if job.finished or (policy == "None" and not state.ended_before(job.metadata)):
                kept[job.metadata.name] = job.finished
            elif replica not in state.ledger.pending_deletion:
                self._delete_replica(plan, replica)
        leaving = state.ledger.pending_deletion
        pods = [pod for each, pod in children.pods.items() if each not in leaving] + children.strays
        for pod in pods:
            runs_on = policy == "None" and not state.ended_before(pod.metadata)
            if policy != "All" if pod.finished else runs_on:
                kept[pod.metadata.name] = pod.finished
            else:
                plan_delete(plan, PODS, pod)
        if decision.terminal_condition:
            alive = 0 if self.cleans_up(decision) else [*kept.values()].count(False)
            plan.events += self._final_events(state, alive)
        if policy == "None":
            self._stop_pods(plan, decision, [pod for pod in pods if pod.metadata.name in kept])
            self._stop_batch_jobs(plan, decision, kept)
        elif decision.saving:
            return
        else:
            self._keep_services(plan, kept)
        self._plan_idle_objects(plan, edits, create=False, has_pods=policy == "None" or bool(kept))

    def _clean_policy(self, decision: Decision) -> str:
        if decision.state.failure_cause == FailureCause.INVALID_SPEC:
            return "All"
        policy = self._model.clean_pod_policy or "None"
        return "Running" if decision.stops_all_pods and policy == "None" else policy

    def _stop_pods(self, plan: Plan, decision: Decision, pods: Iterable[Pod]) -> None:
        """Gives each pod a deadline that has passed. One that has no node has no log to keep."""
        for pod in pods:
            meta, now = pod.metadata, self._snapshot.timestamp
            if _must_be_deleted(pod, decision):
                plan_delete(plan, PODS, pod)
            elif meta.name in decision.stop_pods and not meta.deletion_timestamp:
                # The pod's age, and not just 1, so that the pod shows when its grace period began.
                age = max(1, int((now - (pod.active_since or now)).total_seconds()))
                if age < (pod.spec.active_deadline_seconds or age + 1):
                    values = {"/metadata/uid": meta.uid, "/spec/activeDeadlineSeconds": age}
                    plan.stops.append(Update(PODS, meta.name, json_patch(values)))

    def _stop_batch_jobs(self, plan: Plan, decision: Decision, kept: Container[str]) -> None:
        """A batch Job would replace its stopped pod, so it loses its retries first."""
        for replica, job in self.children.batch_jobs.items() if self.cleans_up(decision) else ():
            if job.finished or job.metadata.deletion_timestamp or job.metadata.name not in kept:
                continue
            pods = self._snapshot.children_of(job, POD_SOURCE)
            if not pods or any(_must_be_deleted(pod, decision) for pod in pods):
                self._delete_replica(plan, replica)
            elif all(pod.finished or pod.metadata.name in decision.stop_pods for pod in pods):
                if job.spec.backoff_limit:
                    plan_patch(plan, BATCH_JOBS, job, {"/spec/backoffLimit": 0})
                self._stop_pods(plan, decision, pods)

    def _replicas(self) -> Iterator[Replica]:
        for role, group in self._model.groups.items():
            for index in range(group.count):
                yield Replica(role, index)

    def _create_replica(self, replica: Replica, edits: PodEdits) -> Create:
        name = self._model.rules.name_of(replica)
        if self._manifests.runs_as_batch_job(replica.role):
            return Create(BATCH_JOBS, name, partial(self._batch_job, name, replica, edits))
        return Create(PODS, name, partial(self._manifests.pod, replica, edits))

    def _batch_job(self, name: str, replica: Replica, edits: PodEdits) -> Json:
        pod, group = self._manifests.pod(replica, edits), self._model.groups[replica.role]
        body = batch_job(self._owner.meta.name, self._model, group, pod)
        return self._owner.manifest(BATCH_JOBS, name, body)

    def _delete_replica(self, plan: Plan, replica: Replica) -> None:
        if job := self.children.batch_jobs.get(replica):
            # The Job must outlast its pods, or its successor's would run beside them.
            plan_delete(plan, BATCH_JOBS, job, propagation="Foreground")
        elif pod := self.children.pods.get(replica):
            plan_delete(plan, PODS, pod)

    def _adopt_batch_jobs(self, plan: Plan, decision: Decision, edits: PodEdits) -> None:
        """Finds a launcher that mpi-operator left unlabelled, even if none may be created now.

        Such a job has a status, although the caches show none of its other objects.
        """
        if decision.previous.phase is Phase.NEW or not plan.creates:
            return
        for replica in self._replicas():
            is_batch_job = self._manifests.runs_as_batch_job(replica.role)
            if is_batch_job and replica not in self.children.batch_jobs:
                plan.adoptions.append(self._create_replica(replica, edits))

    def _keep_services(self, plan: Plan, names: Container[str]) -> None:
        for name, service in self.children.services.items():
            if name not in names:
                plan_delete(plan, SERVICES, service)

    def _restore_services(self, plan: Plan) -> None:
        for resource, name in self._snapshot.edited:
            service, replica = self.children.services.get(name), self._manifests.replica_named(name)
            if resource == SERVICES and service and replica and replica in self._model:
                plan_rewrite(plan, SERVICES, service, self._manifests.service(replica))

    def _plan_objects(self, plan: Plan, wanted: list[Child], *, create: bool = True) -> None:
        for child in wanted:
            if child.resource not in self._resources:
                kind = child.resource.kind
                raise TypeError(f"objects() returned a {kind}, which is not in `owns`")
        present, edited = self.children.others, self._snapshot.edited
        plan_children(plan, self._owner, wanted, present, edited=edited, create=create)

    def _plan_idle_objects(
        self, plan: Plan, edits: PodEdits, *, create: bool, has_pods: bool = False
    ) -> None:
        """What a job keeps while it has no use for pods. That never includes its PodGroup."""
        if not edits.blocked:
            wanted = [*self._manifests.objects(None), *edits.children()]
            if has_pods and (service := self._manifests.job_service()):
                wanted.append(service)
            self._plan_objects(plan, wanted, create=create)
            return
        # The plugin cannot be asked now, so only the children that hold resources are deleted.
        gang = self._model.gang
        for (resource, _), child in self.children.others.items():
            is_group = gang and resource == gang.scheduler.resource
            if is_group or (resource == BATCH_JOBS and self._model.suspend):
                plan_delete(plan, resource, child)

    def _final_events(self, state: JobState, alive: int) -> Iterator[Event]:
        if self._model.gang:
            yield Event("JobTerminated", "the job has ended, and its PodGroup is deleted")
        if alive:
            message = (
                f"{alive} of the job's pods have not ended yet, and hold their resources; "
                "without runPolicy.cleanPodPolicy None they would be stopped"
            )
            yield Event("PodsOutliveJob", message, warning=state.phase is Phase.FAILED)


def _must_be_deleted(pod: Pod, decision: Decision) -> bool:
    name = pod.metadata.name
    return name in decision.unstoppable_pods or (name in decision.stop_pods and not pod.is_placed)
