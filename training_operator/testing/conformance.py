"""The life cycle that every job kind must have, as tests that a plugin's author inherits."""

from collections.abc import AsyncIterator, Mapping
from pathlib import Path
from typing import Any, ClassVar

import pytest
import pytest_asyncio

from training_operator.frameworks.api.definition import PluginError, declaration_mistake
from training_operator.frameworks.api.framework import Framework
from training_operator.kube.client import Client
from training_operator.kube.models import Manifest
from training_operator.kube.resources import PODS, SERVICES
from training_operator.model.job import Replica
from training_operator.sandbox.control_plane import ControlPlane
from training_operator.testing.life_cycle import LifeCycleTests
from training_operator.testing.plugin_trial import PluginTrial
from training_operator.testing.sample import Sample
from training_operator.testing.trial import uids


class Conformance(LifeCycleTests):
    """Runs a kind's whole life cycle against a real API server, playing the kubelet.

    Subclass it under a name that starts with `Test`, and set `plugin` and `sample`. No container
    runs, so the sample's images need not exist. The suite sets its own restart and run policies.

    The tests cover success, failure, retries, disruptions, time-outs, clean-up, suspension, scaling
    and gangs. Two of the sample's replicas must run at the same time. Roles that start only after
    others have succeeded are fine.
    """

    plugin: ClassVar[type[Framework[Any]] | Framework[Any]]
    """The plugin's class, or an instance of it."""
    sample: ClassVar[Manifest | Path | str]
    """A valid job with two or more replicas: its manifest, or a YAML file that holds it."""
    success_metrics: ClassVar[Mapping[str, object]] = {}
    """For a kind that succeeds by its metrics: those that a successful job reports.

    The suite reports them if the job has not succeeded once all its replicas have.
    """

    _prepared: ClassVar[Sample]

    @classmethod
    def _sample(cls) -> Sample:
        if "_prepared" not in vars(cls):
            for name in ("plugin", "sample"):
                if not hasattr(cls, name):
                    raise TypeError(f"{cls.__name__} must set `{name}`")
            plugin = cls.plugin
            if not isinstance(plugin, Framework):
                if mistake := declaration_mistake(plugin):
                    raise PluginError(f"plugin {plugin.__qualname__}: {mistake}")
                plugin = plugin()
            cls._prepared = Sample(plugin, cls.sample)
        return cls._prepared

    def _allowed(self, *restart_policies: str) -> list[str]:
        return self._sample().allowed(*restart_policies)

    def pytest_generate_tests(self, metafunc: pytest.Metafunc) -> None:
        super().pytest_generate_tests(metafunc)
        if "role" in metafunc.fixturenames:
            growable = self._sample().growable()
            metafunc.parametrize("role", [group.role.name for group in growable[-1:]])

    @pytest_asyncio.fixture
    async def trial(
        self, control_plane: ControlPlane, client: Client, namespace: str
    ) -> AsyncIterator[PluginTrial]:
        sample = self._sample()
        if not await client.serves(sample.resource):
            control_plane.install_crds([sample.crd])
        trial = PluginTrial(sample, client, namespace, self.success_metrics)
        yield trial
        await trial.stop_operator()

    @pytest.mark.parametrize("clean", ["Running", "All"])
    async def test_the_clean_pod_policy_decides_which_pods_outlive_the_job(
        self, trial: PluginTrial, clean: str
    ) -> None:
        failed = await trial.fail_for_good(cleanPodPolicy=clean)
        await trial.reaches("Failed")
        # A finished batch Job is always kept, with its pod.
        kept = clean == "Running" or failed["metadata"]["ownerReferences"][0]["uid"] != trial.uid
        names = frozenset([failed["metadata"]["name"]] if kept else [])
        await trial.gone(PODS, but=names)
        if trial.variant.replica_services:
            await trial.idle()
            hosts = {trial.job.host(*replica) for replica in trial.job.replicas()}
            assert set(await trial.children(SERVICES)) & hosts == names & hosts

    async def test_scaling_adds_and_removes_replicas_and_fails_nothing(
        self, trial: PluginTrial, role: str
    ) -> None:
        before = await trial.start()
        group = trial.job.groups[role]
        field = trial.variant.replicas_field
        # A restart group that is resized restarts.
        restarted = trial.restarted_with(Replica(role, 0)) if group.role.restart_group else []
        await trial.update(**{field: {group.key: {"replicas": group.count + 1}}})
        grown = await trial.replaced(*map(before.pop, restarted))
        added = grown[Replica(role, group.count)]
        await trial.update(**{field: {group.key: {"replicas": group.count}}})
        after = await trial.replaced(added, *(grown[each] for each in restarted))
        kept = [pod for replica, pod in after.items() if replica not in restarted]
        assert uids(*kept) == uids(*before.values())
        await trial.idle()
        assert added["metadata"]["name"] not in await trial.children(SERVICES)
        await trial.reaches("Running", restarts=None)
