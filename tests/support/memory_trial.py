"""The steps of a trial on a World, so that a scenario for a cluster also runs in virtual time.

It tests the kind and the planner. Schemas, watches and the Job controller need a real cluster.
"""

from contextlib import contextmanager
from datetime import timedelta
from unittest import mock

import pytest

from tests.support.world import World, plain
from training_operator.kube.resources import EVENTS, PODS
from training_operator.model.state import CANCEL
from training_operator.sandbox import pod_status
from training_operator.schema.check import with_defaults
from training_operator.testing import Conformance
from training_operator.testing.kubelet import NODE, Kubelet
from training_operator.testing.plugin_trial import PluginTrial, _Scheduler
from training_operator.testing.sample import served_schema

PATIENCE = timedelta(seconds=60)


class MostlyInMemory(Conformance):
    """The whole suite. Only the tests that depend on the kind's CRD or children use a cluster."""

    WIRING = (
        Conformance.test_each_replica_gets_a_pod_and_a_name_that_peers_can_reach,
        Conformance.test_a_settled_job_needs_no_write_even_from_a_new_operator,
        Conformance.test_a_job_whose_replicas_succeed_succeeds_and_keeps_its_pods,
        Conformance.test_a_whole_job_restart_replaces_every_pod_for_one_retry,
        Conformance.test_a_job_of_another_manager_is_left_alone,
        Conformance.test_an_invalid_job_fails_naming_the_field,
    )

    on_cluster = Conformance.trial

    @pytest.fixture
    def trial(self, request):
        if request.function.__func__ in self.WIRING:
            yield request.getfixturevalue("on_cluster")
        else:
            with memory_trial(self._sample()) as trial:
                yield trial


@contextmanager
def memory_trial(sample):
    """Within the block, every kubelet reads the trial's clock, so no real trial may be running."""
    trial = _MemoryTrial(sample)
    with mock.patch.object(pod_status, "now", lambda: trial.world.time()):
        yield trial


class _MemoryTrial(PluginTrial):
    def __init__(self, sample):
        self.world = World(sample.manifest(), sample.framework)
        """Until `create`, it only holds the objects that come before the job."""
        super().__init__(sample, _Edits(self), "ns")
        self.kubelet = _Kubelet(self.client, self.namespace)

    async def create(self, manifest):
        manifest["metadata"] |= {"namespace": self.namespace, "generation": 1}
        plugin, earlier = self.sample.framework, self.world.objects.values()
        self.world = World(self._defaulted(manifest), plugin, self._scheduler, keep_tombstones=True)
        for obj in earlier:
            self.world.add(obj)
        self.remember(self.world.job)

    async def update(self, **spec):
        job = self.world.job
        job["metadata"]["generation"] += 1
        self.world.job = self._defaulted(_merged(job, {"spec": spec}))
        self.remember(self.world.job)

    async def cancel(self):
        self.world.job = _merged(self.world.job, {"metadata": {"annotations": {CANCEL: "true"}}})

    async def read(self):
        return plain(self.world.job)

    async def use_gangs(self):
        self._scheduler = _Scheduler("gang-scheduler")
        return _Scheduler.resource

    def start_operator(self, gang=None):
        """The planner has no memory, and runs whenever a step waits."""
        self._scheduler = gang or self._scheduler

    async def stop_operator(self):
        self.world.tombstones.clear()

    async def idle(self):
        self.world.settle()
        for pod in self.world.pods.values():
            pod.setdefault("status", {"phase": "Pending"})

    async def until(self, check):
        """Time passes only when neither the planner nor the check has anything left to do."""
        world, deadline = self.world, self.world.now + PATIENCE
        while True:
            await self.idle()
            before = plain([world.job, *world.objects.values()])
            try:
                result = await check()
                assert result
            except AssertionError:
                if before != plain([world.job, *world.objects.values()]):
                    continue
                if world.wake_at is None or not world.now < world.wake_at <= deadline:
                    raise
                world.now = world.wake_at
            else:
                return result

    def _defaulted(self, job):
        return with_defaults(job, served_schema(self.sample.crd, job))


class _Edits:
    """What a scenario and its kubelet do to the world's objects, under a client's names."""

    def __init__(self, trial):
        self._trial = trial

    async def list(self, resource, namespace, label_selector="", field_selector=""):
        world = self._trial.world
        if resource == self._trial.resource:
            return [] if world.expired else [plain(world.job)]
        if resource == EVENTS:
            reason = dict(term.split("=") for term in field_selector.split(","))["reason"]
            found = [event for event in world.events if event.reason == reason]
            return [{"type": "Warning" if each.warning else "Normal"} for each in found]
        wanted = {tuple(term.split("=")) for term in label_selector.split(",") if term}
        found = world.named(resource.kind).values()
        return [plain(o) for o in found if wanted <= o["metadata"].get("labels", {}).items()]

    async def get(self, resource, namespace, name):
        return plain(self._trial.world.named(resource.kind)[name])

    async def create(self, resource, obj):
        kind = {"apiVersion": resource.api_version, "kind": resource.kind}
        return plain(self._trial.world.put(kind | obj))

    async def replace(self, resource, obj, subresource=""):
        return plain(self._trial.world.put(obj))

    async def patch(self, resource, namespace, name, patch, **_):
        return await self.replace(resource, _merged(await self.get(resource, "", name), patch))

    async def delete(self, resource, namespace, name, uid=None, grace_seconds=None):
        world = self._trial.world
        obj = world.named(resource.kind)[name]
        if grace_seconds:
            obj["spec"]["terminationGracePeriodSeconds"] = grace_seconds
        world.delete(obj, force=grace_seconds == 0)


class _Kubelet(Kubelet):
    async def bind(self, pod):
        name = (await self._get(pod))["metadata"]["name"]
        return await self._client.patch(PODS, self._namespace, name, {"spec": {"nodeName": NODE}})


def _merged(target, patch):
    """Applies a JSON merge patch."""
    if not isinstance(patch, dict):
        return patch
    merged = (target or {}) | {k: _merged((target or {}).get(k), v) for k, v in patch.items()}
    return {key: value for key, value in merged.items() if value is not None}
