"""The planner of every Framework's jobs: a pure function from a snapshot to a plan.

A sync first settles where the job stands (`_advance`), then plans the children that it should
have there: running (`_build`), suspended (`_tear_down`) or ended (`_clean_up`).
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from training_operator.jobs import recovery
from training_operator.jobs.census import take_census
from training_operator.jobs.children import Child, Owner, plan_children, plan_delete
from training_operator.jobs.draft import Draft
from training_operator.jobs.explain import explain_pods
from training_operator.jobs.framework import Framework
from training_operator.jobs.gang import GangScheduler
from training_operator.jobs.job import Job, Progress, Replica
from training_operator.jobs.lifetime import elapsed
from training_operator.jobs.plan import MAX_BATCH, Create, Delete, Plan, Snapshot
from training_operator.jobs.pod_group import pod_group
from training_operator.jobs.policy import restarts_whole
from training_operator.jobs.recovery import Fatal
from training_operator.jobs.refusals import INVALID_SPEC
from training_operator.jobs.replicas import Manifests
from training_operator.jobs.spec import Recovery
from training_operator.jobs.status import ReplicaStatus, Waiting
from training_operator.jobs.survey import Survey, Surveyor
from training_operator.kube.resources import BATCH_JOBS, PODS, SERVICES, Resource
from training_operator.runtime.events import Event
from training_operator.runtime.informer import Source


class Planner:
    """Plans one sync of one job.

    With a `defect`, the job cannot be trusted to describe its children, so none is created or
    resized. It can still end, and be suspended. If it is unreadable, it has no groups.
    """

    def __init__(
        self,
        framework: Framework[Any],
        job: Job[Any],
        snapshot: Snapshot,
        *,
        resource: Resource,
        sources: Sequence[Source[Any]],
        scheduler: GangScheduler | None,
        defect: Waiting | None,
    ) -> None:
        self._framework, self._job, self._snapshot = framework, job, snapshot
        self._scheduler, self._defect = scheduler, defect
        self._policy = job.spec.run_policy
        self._recovery = self._policy.recovery or Recovery()
        self._owner = Owner(resource, snapshot.job.metadata, framework.operator_name)
        self._draft = Draft(framework.kind, snapshot)
        self._plan = self._draft.plan
        self._census = take_census(
            job, snapshot, sources, replica_services=framework.replica_services
        )
        self._surveyor = Surveyor(framework, job, self._census, snapshot.timestamp)
        self._found = Survey()

    def plan(self) -> Plan:
        draft = self._draft
        if not draft.verdict:
            self._advance()
        waiting = None
        if draft.verdict:
            self._clean_up()
        elif self._policy.suspend:
            waiting = self._tear_down()
        else:
            waiting = self._build()
        for replica in sorted(draft.books.retired & self._census.replicas.keys()):
            self._census.remove(self._plan, replica)
        self._force_delete()
        untouched = not (draft.stored.conditions or self._census.pods)
        self._plan.status_can_wait = untouched and not waiting and bool(self._plan.batch)
        return draft.finish(waiting)

    # Where the job stands.

    def _advance(self) -> None:
        draft, job = self._draft, self._job
        draft.create()
        if draft.holds("Suspended"):
            draft.books.start_over(self._census.replicas)
            if not self._policy.suspend:
                draft.resume()
        if not self._defect:
            self._resize()
        self._survey()
        incidents = recovery.to_answer(job, self._found.incidents)
        fatal = recovery.permanent(incidents)
        if invalid := self._invalid_from_the_start():
            reason = f"{self._framework.kind}FailedValidation"
            draft.fail(INVALID_SPEC, reason, f"it is invalid: {invalid}")
        elif not fatal and job.groups and self._framework.succeeded(job, self._found.progress):
            draft.succeed()
        elif self._policy.suspend:
            draft.books.start_over(self._census.replicas)
            draft.books.starting_since = None
            self._survey()
            draft.suspend()
        else:
            recovery.record_tolerated(draft, self._found.tolerated)
            if incidents:
                recovery.record_failure(draft, job, incidents[0])
                fatal = fatal or recovery.retry(draft, job, incidents, self._census.replicas)
            if incidents and not fatal:
                self._survey()
            if fatal := fatal or self._out_of_time():
                self._fail(fatal)
            elif self._is_running():
                draft.run()

    def _resize(self) -> None:
        """Retires the pods beyond each role's count, and forgets their replicas."""
        books, job = self._draft.books, self._job

        def surplus(replica: Replica) -> bool:
            return replica.index >= job.count(replica.role)

        books.retired.update(filter(surplus, self._census.replicas))
        books.succeeded.difference_update(list(filter(surplus, books.succeeded)))
        books.seen.difference_update(list(filter(surplus, books.seen)))

    def _survey(self) -> None:
        draft = self._draft
        if not self._job.groups:
            if self._policy.suspend:
                draft.status.replica_statuses = {}
            return
        found = self._found = self._surveyor.survey(draft.books)
        draft.status.replica_statuses = {role: self._counts(role) for role in self._job.groups}
        if names := sorted(found.newly_succeeded):
            more = f" and {len(names) - 1} more" if names[1:] else ""
            message = f"pod {names[0]}{more} exited with code 0"
            self._plan.events.append(Event("ExitedWithCode", message))

    def _counts(self, role: str) -> ReplicaStatus:
        found, progress = self._found, self._found.progress
        run = self._census.batch_runs.get(Replica(role, 0))
        return ReplicaStatus(
            pending=found.pending[role],
            active=len(progress.running[role]),
            succeeded=len(progress.succeeded[role]),
            failed=max(found.failed[role], run.job.status.failed if run else 0),
            selector=self._manifests().selector(role) if self._framework.scale_role else "",
        )

    def _invalid_from_the_start(self) -> str:
        """What is wrong with a job that has nothing to lose. Any other may yet be corrected."""
        defect, refusal = self._defect, self._snapshot.refusal
        if self._draft.has_run:
            return ""
        if defect and defect.reason == INVALID_SPEC and self._draft.stored.start_time is None:
            return defect.message
        return refusal.message if refusal and refusal.reason == INVALID_SPEC else ""

    def _out_of_time(self) -> Fatal | None:
        draft, found = self._draft, self._found
        deadline, limit = self._policy.active_deadline_seconds, self._recovery.start_timeout_seconds
        if elapsed(self._plan, draft.now, draft.status.start_time, deadline):
            return Fatal("DeadlineExceeded", f"it has passed its deadline of {deadline} s")
        if not self._job.groups:
            return None
        started = sum(
            len(found.progress.running[role] | found.progress.succeeded[role]) + found.failed[role]
            for role in self._job.groups
        )
        if started >= self._job.total:
            draft.books.starting_since = None
            return None
        draft.books.starting_since = draft.books.starting_since or draft.now
        if not elapsed(self._plan, draft.now, draft.books.starting_since, limit):
            return None
        because = f"only {started} of {self._job.total} pods started within {limit} s"
        if waiting := draft.stored.waiting:
            because += f" ({waiting.reason}: {waiting.message})"
        return Fatal("StartTimeout", because)

    def _fail(self, fatal: Fatal) -> None:
        # A plugin is not asked about a job that it cannot read.
        plugin = type(self._framework) if self._job.groups else Framework
        reason = plugin.failure_reason(self._framework, self._job, fatal.cause, fatal.failure)
        self._draft.fail(fatal.cause, reason, fatal.because)

    def _is_running(self) -> bool:
        job, progress = self._job, self._found.progress
        if not job.groups or not self._framework.running(job, progress):
            return False
        present = sum(len(progress.created[role] | progress.succeeded[role]) for role in job.groups)
        return present >= job.total or not self._draft.holds("Restarting")

    # The children that it should have.

    def _build(self) -> Waiting | None:
        draft, plan, snapshot = self._draft, self._plan, self._snapshot
        stuck = explain_pods(snapshot, self._census.pods, plan)
        if self._defect:
            return self._defect
        wanted = list(self._framework.objects(self._job, self._found.progress))
        held = None
        if self._scheduler:
            group, held = pod_group(self._scheduler, self._manifests(), snapshot)
            wanted += [group] if group else []
        self._plan_objects(wanted)
        self._plan_services(keep={self._job.host(*replica) for replica in self._job.replicas()})
        if held and not self._missing():
            held = None
        if held:
            draft.status.last_reconcile_time = draft.status.last_reconcile_time or draft.timestamp
        else:
            self._start()
            held = self._plan_replicas()
        return (snapshot.refusal if plan.builds else None) or stuck or held

    def _start(self) -> None:
        draft = self._draft
        if draft.status.start_time is None:
            draft.status.start_time = draft.timestamp
            self._plan.events += self._manifests().overrides()
            deadline = self._policy.active_deadline_seconds
            if elapsed(self._plan, draft.now, draft.timestamp, deadline):
                self._plan.wake(draft.now)

    def _missing(self) -> set[Replica]:
        """The replicas that need a pod, and whose name is free."""
        return (
            set(self._job.replicas()) - self._census.replicas.keys() - self._draft.books.succeeded
        )

    def _plan_replicas(self) -> Waiting | None:
        job, framework, books = self._job, self._framework, self._draft.books
        missing, waiting = self._missing(), None
        if books.starting_since and not elapsed(
            self._plan, self._draft.now, books.starting_since, 0
        ):
            due = books.starting_since.isoformat(timespec="seconds").replace("+00:00", "Z")
            missing, waiting = set(), Waiting("BackOff", f"new pods wait until {due}")
        elif books.retired and restarts_whole(job):
            missing = set()
        progress, manifests, batch = self._found.progress, self._manifests(), self._plan.batch
        may_start = {role for role in job.groups if framework.may_start(job, role, progress)}
        for replica in job.replicas():
            name, group = job.host(*replica), job.groups[replica.role]
            if replica in missing and replica.role in may_start:
                if group.role.batch:
                    batch.append(Create(BATCH_JOBS, name, partial(manifests.batch_job, replica)))
                else:
                    batch.append(Create(PODS, name, partial(manifests.pod, replica)))
            if framework.replica_services and name not in self._census.services:
                batch.append(Create(SERVICES, name, partial(manifests.service, replica)))
            if len(batch) > MAX_BATCH:
                break
        return waiting

    def _tear_down(self) -> Waiting | None:
        for stray in self._census.strays:
            plan_delete(self._plan, PODS, stray)
        self._plan_services(keep=set(), strays=False)
        self._plan_idle_objects(create=True)
        refusal = self._snapshot.refusal if self._plan.builds else None
        leaving = [pod for pod in self._census.pods if pod.metadata.deletion_timestamp]
        return self._defect or refusal or explain_pods(self._snapshot, leaving, self._plan)

    def _clean_up(self) -> None:
        draft, census, plan = self._draft, self._census, self._plan
        verdict = draft.verdict
        assert verdict
        clean = self._policy.clean_pod_policy or "None"
        if draft.status.failure_cause == INVALID_SPEC:
            clean = "All"
        kept = {}
        for replica, pod in (*census.replicas.items(), *((None, pod) for pod in census.strays)):
            if replica in draft.books.retired:
                continue
            # A finished batch Job holds no resources, and has the job's main log.
            spared = pod.finished and (clean == "Running" or replica in census.batch_runs)
            if clean == "None" or spared:
                kept[pod.metadata.name] = pod
            elif replica:
                census.remove(plan, replica)
            else:
                plan_delete(plan, PODS, pod)
        if clean != "None":
            self._plan_services(keep=set(kept), strays=False)
        self._plan_idle_objects(create=False)
        if draft.stored.completion_time is None:
            draft.status.completion_time = verdict.last_transition_time or draft.timestamp
        if verdict not in draft.stored.conditions:
            self._announce_end([p for p in kept.values() if not p.finished], verdict.type)
        ttl = self._policy.ttl_seconds_after_finished
        plan.delete_job = elapsed(plan, draft.now, draft.status.completion_time, ttl)

    def _announce_end(self, alive: Sequence[object], verdict: str) -> None:
        if self._scheduler:
            self._plan.events.append(Event("JobTerminated", "the job has ended; its PodGroup goes"))
        if alive:
            message = (
                f"{len(alive)} of the job's pods have not ended, and hold their resources; "
                "set runPolicy.cleanPodPolicy to Running to have them deleted"
            )
            self._plan.events.append(Event("PodsOutliveJob", message, warning=verdict == "Failed"))

    def _plan_services(self, keep: set[str], *, strays: bool = True) -> None:
        if strays:
            keep |= {pod.metadata.name for pod in self._census.strays}
        for name, service in self._census.services.items():
            if name not in keep:
                plan_delete(self._plan, SERVICES, service)

    def _plan_idle_objects(self, *, create: bool) -> None:
        """What a job keeps while it has no use for pods. That never includes its PodGroup."""
        if not self._defect:
            job = replace(self._job, active=False)
            self._plan_objects(list(self._framework.objects(job, Progress())), create)
            return
        for (resource, _), child in self._census.others.items():
            if self._scheduler and resource == self._scheduler.resource:
                plan_delete(self._plan, resource, child)

    def _plan_objects(self, wanted: Sequence[Child], create: bool = True) -> None:
        allowed = [*self._framework.owns, *([self._scheduler.resource] if self._scheduler else [])]
        for child in wanted:
            if child.resource not in allowed:
                raise TypeError(f"objects() returned a {child.resource.kind}, which `owns` lacks")
        plan_children(self._plan, self._owner, wanted, self._census.others, create=create)

    def _force_delete(self) -> None:
        patience = self._recovery.force_delete_after_seconds
        for pod in self._census.pods if patience is not None else ():
            meta = pod.metadata
            # Without a grace period, only a finalizer holds the pod, and no delete lifts that.
            if meta.deletion_grace_period_seconds and elapsed(
                self._plan, self._draft.now, meta.deletion_timestamp, patience
            ):
                self._plan.deletes.append(Delete(PODS, meta.name, meta.uid, force=True))

    def _manifests(self) -> Manifests:
        status = self._draft.status
        attempt = status.restarts + status.free_restarts
        if restarts_whole(self._job):
            attempt = self._draft.books.attempt
        return Manifests(self._framework, self._job, self._owner, self._scheduler, attempt)
