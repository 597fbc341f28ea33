"""One job of a plugin, as the life cycle sees it."""

import dataclasses
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any, cast

from msgspec.structs import replace

from training_operator.backends.pods.backend import PodsBackend
from training_operator.frameworks.api.definition import resource_of
from training_operator.frameworks.api.framework import Cause, Framework
from training_operator.frameworks.api.job import Job
from training_operator.frameworks.api.own_status import own_status
from training_operator.frameworks.api.status import JobStatus, ReplicaStatus
from training_operator.frameworks.translation.child_status import child_status
from training_operator.frameworks.translation.manifests import FrameworkManifests, role_selector
from training_operator.frameworks.translation.services import with_services_in_use
from training_operator.frameworks.translation.status import StatusBuilder, shown_instead, to_state
from training_operator.frameworks.translation.to_model import to_model
from training_operator.model.children import Owner
from training_operator.model.decision import Decision
from training_operator.model.job import Replica, Reports
from training_operator.model.ledger import StoredLedger
from training_operator.model.schedulers import GangScheduler
from training_operator.model.snapshot import Snapshot
from training_operator.model.spec import JobDefaults
from training_operator.model.state import FailureCause, Phase
from training_operator.model.status import common_fields
from training_operator.model.waiting import Waiting, WaitingReason, some
from training_operator.runtime.events import Event
from training_operator.runtime.informer import Source


class FrameworkTranslation:
    def __init__(
        self,
        framework: Framework[Any],
        job: Job[Any],
        stored: JobStatus,
        defaults: JobDefaults | None,
        snapshot: Snapshot,
        sources: Sequence[Source[Any]],
        scheduler: GangScheduler | None,
        blocked_reason: Waiting | None,
        cluster_domain: str,
        *,
        sets_recovery: bool,
    ) -> None:
        """`blocked_reason` says why the job cannot be trusted to describe its children.

        `sets_recovery` says whether its `recovery` is its own, and no default.
        """
        self._stored, self._defaults = stored, defaults
        self._own = own_status(framework)
        job = with_services_in_use(job, self._stored, snapshot)
        self._framework, self._job, self._snapshot = framework, job, snapshot
        self.owner = Owner(resource_of(framework), snapshot.job.metadata, framework.operator_name)
        self.state = to_state(self._stored, snapshot.now)
        self._manifests = FrameworkManifests(framework, job, self.owner, cluster_domain)
        report = self._stored.trainer_status
        reports = Reports(
            report.metrics if report else (), partial(child_status, snapshot, framework.owns)
        )
        validation_error = self._validation_error(blocked_reason)
        self.model = to_model(
            self._manifests,
            scheduler,
            blocked_reason,
            validation_error,
            reports,
            has_defaults=defaults is not None,
            agent_is_optional=not sets_recovery,
            skips_agent=bool(stored.skipped_agent),
        )
        self.backend = PodsBackend(snapshot, sources, self.owner, self.model, self._manifests)

    def to_status(self, decision: Decision) -> tuple[JobStatus | None, list[Event]]:
        stored, state, now = self._stored, decision.state, self._snapshot.timestamp
        framework = self._framework
        builder = StatusBuilder(
            framework.kind, self.owner.meta.key, stored, now, framework.records_start_events
        )
        builder.follow(decision, self._failure_reason(decision))
        ledger, conditions = state.ledger.write(), builder.conditions()
        status = replace(
            stored,
            conditions=conditions,
            current_condition=shown_instead(conditions),
            replica_statuses=self._replica_statuses(decision),
            # As under the Go operator, a suspended job keeps the start time of its last run.
            start_time=stored.start_time if state.phase is Phase.SUSPENDED else state.start_time,
            completion_time=state.completion_time,
            last_reconcile_time=stored.last_reconcile_time
            or (now if decision.awaits_gang else None),
            failure_cause=state.failure_cause,
            services="PerJob"
            if self._manifests.has_job_service and state.start_time
            else stored.services,
            defaults=self._defaults,
            ledger=None if ledger == StoredLedger() else ledger,
            **common_fields(state),
        )
        if self._own and not (self.model.blocked_reason or decision.previous.ended):
            status = replace(status, **self._own.values(self._own_status(decision)))
        events = [*self._success_events(decision), *builder.events]
        if (
            status.start_time
            and status.start_time != stored.start_time
            and not self.model.blocked_reason
        ):
            events += self._manifests.overrides(
                self.model.gang.scheduler if self.model.gang else None
            )
        return status.if_changed(stored, self._snapshot.job.metadata.generation), events

    def _own_status(self, decision: Decision) -> object:
        state = decision.state
        job = dataclasses.replace(self._job, active=not state.ended and not self.model.suspend)
        return self._framework.status(job, decision.replicas.progress)

    def _validation_error(self, blocked_reason: Waiting | None) -> str:
        """Only a job that never started fails for an invalid spec. Others wait for a correction."""
        if self.state.has_run:
            return ""
        invalid = [
            self._snapshot.last_write_error,
            blocked_reason if self.state.start_time is None else None,
        ]
        messages = (e.message for e in invalid if e and e.reason == WaitingReason.INVALID_SPEC)
        return next((f"it is invalid: {message}" for message in messages), "")

    def _failure_reason(self, decision: Decision) -> str:
        terminal, framework = decision.terminal_condition, self._framework
        if terminal is None or terminal.phase is not Phase.FAILED:
            return ""
        if terminal.cause == FailureCause.CANCELLED:
            return str(terminal.cause)
        if terminal.cause == FailureCause.INVALID_SPEC:
            return f"{framework.kind}FailedValidation"
        # A plugin is not asked about a job that it cannot read.
        plugin = type(framework) if self._job.groups else Framework
        cause = cast(Cause, str(terminal.cause))
        return plugin.failure_reason(framework, self._job, cause, terminal.failure)

    def _replica_statuses(self, decision: Decision) -> dict[str, ReplicaStatus]:
        state, counts = decision.state, self._stored.replica_statuses
        if self._job.groups and not decision.previous.ended:
            # A role that has yet to get its turn, such as a launcher, has no entry.
            begun = {*counts, *self.model.may_start(decision.replicas.progress)}
            found = {role: self._count(decision, role) for role in self._job.groups}
            counts = {r: n for r, n in found.items() if r in begun or n != ReplicaStatus()}
        elif state.phase is Phase.SUSPENDED:
            counts = {}
        if state.phase is Phase.SUCCEEDED and decision.terminal_condition:
            return {
                role: replace(each, succeeded=each.succeeded + each.active, active=0, pending=0)
                for role, each in counts.items()
            }
        if state.phase is Phase.FAILED and self.backend.cleans_up(decision):
            return {role: replace(each, active=0, pending=0) for role, each in counts.items()}
        return counts

    def _count(self, decision: Decision, role: str) -> ReplicaStatus:
        replicas = decision.replicas
        batch_job = self.backend.children.batch_jobs.get(Replica(role, 0))
        running = replicas.progress.running[role]
        # An agent's report ends the job while its pod still runs, and these counts are the last.
        crashed = 0
        if self.model.agent_roles and decision.state.failed_by_pod:
            pod = failure.pod if (failure := decision.state.last_failure) else ""
            name = pod.rpartition("-")[0] if batch_job else pod
            crashed = sum(self._job.host(role, index) == name for index in running)
        return ReplicaStatus(
            pending=replicas.pending[role],
            active=len(running) - crashed,
            succeeded=len(replicas.progress.succeeded[role]),
            failed=max(
                replicas.failed[role] + crashed, batch_job.status.failed if batch_job else 0
            ),
            selector=role_selector(self.owner, role) if self._framework.scale_role else "",
        )

    def _success_events(self, decision: Decision) -> Iterator[Event]:
        new = decision.replicas.ledger.succeeded - decision.previous.ledger.succeeded
        if names := [self._job.host(*replica) for replica in new]:
            yield Event("ExitedWithCode", f"pod {some(sorted(names), 1)} exited with code 0")
