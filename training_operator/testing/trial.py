"""One job under test: its operator, and the steps by which a test moves it along."""

import asyncio
import json
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, ClassVar, TypeVar

from training_operator.agent.inbox import EMPTY_INBOX, Inbox
from training_operator.controller.job_controller import JobController
from training_operator.controller.job_kind import JobKind
from training_operator.frameworks.api.framework import Cause
from training_operator.kube.client import Client
from training_operator.kube.errors import NotFound
from training_operator.kube.models import encode
from training_operator.kube.objects import Json
from training_operator.kube.resources import CONFIG_MAPS, PODS, Resource
from training_operator.lifecycle.planner import JobPlan
from training_operator.model.job import Replica
from training_operator.model.plan import Plan
from training_operator.model.snapshot import Snapshot, StoredJob
from training_operator.model.state import CANCEL
from training_operator.model.waiting import WaitingReason
from training_operator.runtime.manager import Manager
from training_operator.testing.kubelet import Kubelet
from training_operator.testing.waiting import eventually

T = TypeVar("T")


class Trial(ABC):
    """The steps that are the same for every API. A subclass answers for one API.

    Tests speak as the v1 kinds do: a job has a restart policy and a run policy, and its states are
    Running, Suspended, Succeeded and Failed.
    """

    job_label: ClassVar[str]
    """The label that holds the job's name on its pods."""
    first_backoff_seconds = 0.1

    def __init__(self, resource: Resource, client: Client, namespace: str) -> None:
        self.resource, self.client, self.namespace = resource, client, namespace
        self.kubelet = Kubelet(client, namespace)
        self._operator: asyncio.Task[None] | None = None
        self._stop = asyncio.Event()
        self._latest: tuple[StoredJob, Plan] | None = None

    # What differs between the APIs.

    @abstractmethod
    def kind(self) -> JobKind:
        """What the operator runs."""

    @abstractmethod
    def manifest(self, restart_policy: str = "Never", **run_policy: Any) -> Json:
        """The sample job with these policies."""

    @abstractmethod
    def invalid_manifest(self) -> tuple[Json, str]:
        """A job that the CRD admits and the operator cannot run, and the field at fault."""

    @abstractmethod
    async def set_policy(self, **run_policy: Any) -> None:
        """Edits these fields of the run policy."""

    @abstractmethod
    async def resume_on(self, node_selector: dict[str, str]) -> None:
        """Resumes the job with this selector on every pod, as a queue does."""

    @abstractmethod
    async def use_gangs(self) -> Resource:
        """Has the job that is created next scheduled as a gang. Returns the PodGroups' resource."""

    @abstractmethod
    def check_gang_member(self, pod: Json) -> None:
        """Asserts that the pod has joined the job's gang."""

    @abstractmethod
    async def check_wiring(self, pods: dict[Replica, Json]) -> None:
        """Asserts that each pod has its variables, and a name that its peers can resolve."""

    @abstractmethod
    def replicas(self) -> list[Replica]:
        """The replicas that run before any has succeeded."""

    @abstractmethod
    async def pods(self) -> dict[Replica, Json]:
        """The pod of each replica that has one. Under a batch Job, one that has not failed."""

    @abstractmethod
    def owned_resources(self) -> Sequence[Resource]:
        """The resources of everything that the job has."""

    @abstractmethod
    def conditions_in(self, state: str) -> list[str]:
        """The conditions that are True in this state, in order."""

    @abstractmethod
    def is_in(self, state: str, status: Json) -> bool: ...

    @abstractmethod
    def all_active(self, status: Json) -> bool:
        """Whether the status counts each of `replicas()` as active."""

    @abstractmethod
    def none_active(self, status: Json) -> bool: ...

    def failure_reason(self, cause: Cause) -> str:
        """The reason of the Failed condition."""
        return cause

    def requested_gang_size(self) -> int | None:
        """The gang's size, if the job sets one itself."""
        return None

    def victim(self) -> Replica:
        """A replica whose retries are the operator's business."""
        return self.replicas()[-1]

    def restart_group(self, replica: Replica) -> str:
        return ""

    def restarted_with(self, replica: Replica) -> list[Replica]:
        """The replicas that are replaced when this one fails, itself among them."""
        group = self.restart_group(replica)
        return (
            [r for r in self.replicas() if self.restart_group(r) == group] if group else [replica]
        )

    def rerun_with(self, replica: Replica) -> list[Replica]:
        """The replicas that start over so that this one, which exited with 0, can run again."""
        return self.restarted_with(replica)

    async def fail_for_good(self, restart_policy: str = "Never", **run_policy: Any) -> Json:
        """Starts the job, and fails a replica that it cannot do without. Returns that pod."""
        pods = await self.start(restart_policy, **run_policy)
        return await self.kubelet.fail(pods[self.victim()], exit_code=3)

    async def reach_verdict(self) -> None:
        """Called while the job has not succeeded though all its replicas have."""
        await self.idle()  # Under JobSet, the verdict is still to come.

    def remember(self, stored: Json) -> None:
        """Takes in the job as it was just written."""
        self.name, self.uid = stored["metadata"]["name"], stored["metadata"]["uid"]

    # The steps.

    def start_operator(self) -> None:
        kind = self.kind()
        decide = kind.plan

        def recorded(snapshot: Snapshot, inbox: Inbox = EMPTY_INBOX) -> JobPlan:
            snapshot = replace(snapshot, first_backoff_seconds=self.first_backoff_seconds)
            self._latest = snapshot.job, decide(snapshot, inbox)
            return self._latest[1]

        kind.plan = recorded  # type: ignore[method-assign]
        manager = Manager(self.client, namespaces=[self.namespace])
        JobController(manager, kind)
        self._latest = None
        self._stop.clear()
        self._operator = asyncio.create_task(manager.run(self._stop))

    async def stop_operator(self) -> None:
        self._stop.set()
        if self._operator:
            await self._operator
            self._operator = None

    async def create(self, manifest: Json) -> None:
        """Submits the job, and starts an operator if none runs."""
        manifest["metadata"]["namespace"] = self.namespace
        self.remember(await self.client.create(self.resource, manifest, strict=True))
        if not self._operator:
            self.start_operator()

    async def start(self, restart_policy: str = "Never", **run_policy: Any) -> dict[Replica, Json]:
        """Submits the sample with these policies, and gets it running."""
        await self.create(self.manifest(restart_policy, **run_policy))
        return await self.run()

    async def update(self, **spec: Any) -> None:
        where = self.resource, self.namespace, self.name
        self.remember(await self.client.patch(*where, {"spec": spec}))

    async def cancel(self) -> None:
        patch = {"metadata": {"annotations": {CANCEL: "true"}}}
        await self.client.patch(self.resource, self.namespace, self.name, patch)

    async def until(self, check: Callable[[], Awaitable[T | None]]) -> T:
        """Like `eventually`, but gives up at once if the plugin or the operator raises."""
        __tracebackhide__ = True

        async def unless_broken() -> T | None:
            status = bytes(self._latest[0].status) if self._latest else b""
            if WaitingReason.PLUGIN_ERROR.encode() in status:
                raise RuntimeError(
                    f"the plugin raised an exception: see the captured log; {status!r}"
                )
            if WaitingReason.INTERNAL_ERROR.encode() in status:
                raise RuntimeError(
                    f"the operator raised an exception: see the captured log; {status!r}"
                )
            if self._operator and self._operator.done():
                raise RuntimeError("the operator stopped") from self._operator.exception()
            return await check()

        return await eventually(unless_broken)

    async def read(self) -> Json:
        stored: Json = await self.client.get(self.resource, self.namespace, self.name)
        return stored

    async def reaches(self, state: str = "", **fields: Any) -> Json:
        """Waits until the job is in the state and the status has these fields. Returns it."""

        async def check() -> Json:
            status = await self._status(heading_for=state)
            assert not state or self.is_in(state, status), status
            assert {name: status.get(name) for name in fields} == fields, status
            return status

        return await self.until(check)

    async def children(self, resource: Resource) -> dict[str, Json]:
        selector = f"{self.job_label}={self.name}"
        found = await self.client.list(resource, self.namespace, label_selector=selector)
        return {child["metadata"]["name"]: child for child in found}

    async def gone(self, resource: Resource, *, but: frozenset[str] = frozenset()) -> None:
        """Waits until the job has exactly the children `but` of that resource."""

        async def check() -> bool:
            assert set(await self.children(resource)) == but
            return True

        await self.until(check)

    async def run(self) -> dict[Replica, Json]:
        """Starts pods as they appear, until every replica runs and the job says so."""

        async def check() -> dict[Replica, Json]:
            status = await self._status(heading_for="Running")
            pods = await self.pods()
            running = [replica for replica in pods if pods[replica]["status"]["phase"] == "Running"]
            for pod in pods.values():
                if pod["status"]["phase"] == "Pending":
                    await self.kubelet.run(pod)
            assert running == self.replicas(), status
            assert self.is_in("Running", status) and self.all_active(status), status
            return pods

        return await self.until(check)

    async def finish(self) -> list[Json]:
        """Lets pods succeed as they appear, until the job has succeeded. Returns those pods."""
        finished: list[Json] = []

        async def check() -> list[Json]:
            for pod in (await self.pods()).values():
                if pod["status"]["phase"] != "Succeeded":
                    finished.append(await self.kubelet.succeed(pod))
            status = await self._status(heading_for="Succeeded")
            if lacks_verdict(status):
                await self.reach_verdict()
            assert self.is_in("Succeeded", status), status
            return finished

        return await self.until(check)

    async def replaced(self, *pods: Json) -> dict[Replica, Json]:
        """Waits until these pods are gone, and gets the job running again."""

        async def check() -> bool:
            status = await self._status(heading_for="Running")
            left = [pod for pod in (await self.children(PODS)).values() if uids(pod) <= uids(*pods)]
            for pod in left:
                if pod["metadata"].get("deletionGracePeriodSeconds"):
                    with suppress(NotFound):
                        await self.kubelet.finish_termination(pod)
            assert not left, status
            return True

        await self.until(check)
        return await self.run()

    async def variable(self, pod: Json, name: str) -> str | None:
        """What the kubelet would set the variable to, in the pod's first container."""
        entries = {each["name"]: each for each in pod["spec"]["containers"][0].get("env", ())}
        value: str | None = entries.get(name, {}).get("value")
        if source := entries.get(name, {}).get("valueFrom", {}).get("configMapKeyRef"):
            config_map = await self.client.get(CONFIG_MAPS, self.namespace, source["name"])
            value = config_map["data"][source["key"]]
        return value

    async def idle(self) -> None:
        """Waits until the operator has looked at the job as it is now, and found nothing to do."""

        async def check() -> bool:
            job = await self.read()
            assert self._latest, "the job was never synced"
            seen, plan = self._latest
            if plan.skip_resync:  # No sync follows the write of such a status.
                assert job.get("status") == json.loads(encode(plan.status))
                assert job["metadata"]["generation"] == seen.metadata.generation
                return True
            assert seen.metadata.resource_version == job["metadata"]["resourceVersion"]
            # A shared object is not watched: it stays in the plan, and is not sent again.
            creates = [
                create for create in (*plan.creates, *plan.parallel_creates) if not create.shared
            ]
            assert not (plan.status or plan.events or plan.deletes or plan.updates or creates), plan
            return True

        await self.until(check)

    async def _status(self, heading_for: str) -> Json:
        """The job's status. A verdict is final, so the wrong one ends the test at once."""
        status: Json = (await self.read()).get("status", {})
        for verdict in ("Succeeded", "Failed"):
            if heading_for not in ("", verdict) and self.is_in(verdict, status):
                raise RuntimeError(f"the job is {verdict}, and should be {heading_for}: {status}")
        return status


def holding(status: Json) -> list[str]:
    """The types of the conditions that are True, in order."""
    return [entry["type"] for entry in status.get("conditions", ()) if entry["status"] == "True"]


def lacks_verdict(status: Json) -> bool:
    return bool(status.get("waiting", {}).get("reason") == WaitingReason.NO_VERDICT)


def uids(*objects: Json) -> set[str]:
    return {entry["metadata"]["uid"] for entry in objects}
