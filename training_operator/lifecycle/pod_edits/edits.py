"""The edits that a job's pods get in its present state: gang, attempt and progress reports."""

from collections.abc import Iterator, Sequence

from msgspec import Struct

from training_operator.agent import pod_edit as agent
from training_operator.agent import reporting
from training_operator.kube import templates
from training_operator.kube.objects import Json
from training_operator.kube.resources import CONFIG_MAPS
from training_operator.lifecycle.pod_edits.node_affinity import avoid_nodes, shun_nodes
from training_operator.model.children import ATTEMPT, Child, Owner
from training_operator.model.environment import add_variables
from training_operator.model.job import Gang, JobModel
from training_operator.model.state import JobState, Phase

ATTEMPT_VARIABLE = "TRAINING_ATTEMPT"
_ATTEMPT_KEY = "attempt"
_WAIT_KEY = "agents-wait"


class PodEdits(Struct, frozen=True):
    owner: Owner
    model: JobModel
    state: JobState
    endpoint: reporting.StatusEndpoint | None = None
    blocked: bool = False
    """No pod can be built now: the job is blocked, or the manager has no certificate yet."""
    attempt_in_config_map: bool = False
    """Pods read TRAINING_ATTEMPT from a ConfigMap, because their Job's template cannot change."""
    shunned_nodes: Sequence[str] = ()
    """Nodes with a fault, which pods use only if they fit nowhere else."""

    def apply(self, pod: Json, role: str) -> None:
        """Changes a pod, or a pod template, in place."""
        if pod["spec"].get("hostNetwork") and not pod["spec"].get("dnsPolicy"):
            # By default such a pod asks its node's resolver, which does not know its peers.
            pod["spec"]["dnsPolicy"] = "ClusterFirstWithHostNet"
        if (group := self.model.groups.get(role)) and group.restart_group:
            self._add_attempt(pod, self.state.ledger.oldest_pod_attempt(group.restart_group))
        elif self.model.recovery:
            self._add_attempt(pod, self.state.attempt_number)
        if self.model.recovery and self.model.recovery.avoid_node_after:
            avoid_nodes(pod, self.state.failed_nodes)
        shun_nodes(pod, self.shunned_nodes)
        if gang := self.model.gang:
            self._join(gang, pod, role)
        if self.endpoint and role in self.model.reporting_roles:
            job = self.owner
            reporting.add_reporting(pod, self.endpoint.url, job.resource, job.meta.key)

    def wrap_command(self, pod: Json, role: str) -> None:
        """Wraps the command in the agent. Call it last, since other edits may change it."""
        if (settings := self.model.agent) and role in self.model.agent_roles:
            main = self.model.groups[role].main_container
            wait: str | Json = self._agents_wait
            if self.attempt_in_config_map:
                # An edit can remove the agent from the job, but not from its Jobs' templates.
                wait = self._from_map(_WAIT_KEY, optional=True)
            optional = self.model.agent_is_optional
            agent.add_agent(pod, self.owner.meta.name, main, settings, wait, optional=optional)
            if self.model.mpi_workers and role not in self.model.mpi_workers:
                agent.prepare_mpi_launcher(pod, main)
        if self.model.agent_roles and (host := self.model.mpi_workers.get(role)):
            has_agent = role in self.model.agent_roles
            agent.prepare_mpi_worker(pod, self.owner.meta.name, host, has_agent=has_agent)

    def children(self) -> Iterator[Child]:
        """The objects that the edited pods refer to."""
        if self.model.recovery and self.attempt_in_config_map:
            data = {_ATTEMPT_KEY: str(self.state.attempt_number)}
            if self.model.agent:
                data[_WAIT_KEY] = self._agents_wait
            yield Child(CONFIG_MAPS, self._attempt_map, {"data": data})
        if self.model.agent_roles:
            yield agent.program_map(self.owner.meta.name)
        if self.endpoint and self.model.reporting_roles:
            yield reporting.authority_map(self.owner.meta.key, self.endpoint.authority())

    @property
    def _attempt_map(self) -> str:
        return f"{self.owner.meta.name}-attempt"

    @property
    def _agents_wait(self) -> str:
        """Whether a pod that starts now joins older ones, and so must not start by itself.

        A batch Job makes such a pod without being asked, at any time after all have started.
        """
        if self.model.min_pods:
            return "true"  # Its job may have gone on without it.
        ledger = self.state.ledger
        old_pods_left = ledger.in_place or (self.attempt_in_config_map and ledger.counted_uids)
        restarting = old_pods_left and self.state.phase is Phase.RESTARTING
        joins = restarting or (self.attempt_in_config_map and ledger.newest_pod is not None)
        # A suspend raises the attempt while pods of the last one may still be starting.
        suspended = self.state.phase is Phase.SUSPENDED and self.state.attempt_number > 0
        return "true" if joins or (self.attempt_in_config_map and suspended) else "false"

    def _from_map(self, key: str, **more: bool) -> Json:
        return {"configMapKeyRef": {"name": self._attempt_map, "key": key, **more}}

    def _add_attempt(self, pod: Json, attempt: int) -> None:
        value: str | Json = str(attempt)
        if self.attempt_in_config_map:
            value = self._from_map(_ATTEMPT_KEY)
        else:
            templates.mark(pod, "annotations", {ATTEMPT: str(attempt)})
        for container in templates.containers(pod):
            add_variables(container, {ATTEMPT_VARIABLE: value})

    def _join(self, gang: Gang, pod: Json, role: str) -> None:
        scheduler, group = gang.scheduler, self.owner.meta.name
        if gang.joined is not None and role not in gang.joined:
            scheduler.enqueue(pod, gang.options)
            return
        if gang.assigns_scheduler:
            pod["spec"]["schedulerName"] = pod["spec"].get("schedulerName") or scheduler.name
        scheduler.join(pod, group, role.lower() if gang.names_tasks else "")
