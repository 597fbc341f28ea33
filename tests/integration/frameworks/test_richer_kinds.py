"""The manual's RLJob and CachedJob, against an API server."""

import re

import pytest
import yaml

from tests.support.running import ROOT
from tests.unit.frameworks.samples import manifest
from tests.unit.lifecycle.test_restart_groups import RL
from training_operator import ApiError, Resource, Settings
from training_operator.plugins.loading import load_plugins
from training_operator.testing import Conformance, eventually, report_metrics

PAGES = "".join((ROOT / f"docs/{name}.md").read_text() for name in ("plugins", "python"))
FILES = dict(re.findall(r"```\w+\n# (\S+)\n(.*?)```", PAGES, re.DOTALL))
RL_JOBS = Resource("example.com", "v1", "RLJob", "rljobs")
CACHED_JOBS = Resource("example.com", "v1", "CachedJob", "cachedjobs")
DEPLOYMENTS = Resource("apps", "v1", "Deployment", "deployments")


@pytest.fixture
def settings(namespace, tmp_path):
    paths = [tmp_path / name for name in ("rl_job.py", "cached_job.py")]
    for path in paths:
        path.write_text(FILES[path.name])
    plugins = load_plugins([str(path) for path in paths])
    return Settings(plugins=plugins, kinds=["RLJob", "CachedJob"], namespaces=[namespace])


@pytest.fixture
def job(namespace):
    return yaml.safe_load(FILES["rl.yaml"]) | {"metadata": {"name": "rl", "namespace": namespace}}


async def test_trainers_restart_alone_and_a_metric_is_printed_and_ends_the_job(
    operator, control_plane, client, kubelet, namespace, job
):
    async def has(**fields):
        status = (await client.get(RL_JOBS, namespace, "rl")).get("status", {})
        assert status.items() >= fields.items()
        return status

    roles = job["spec"]["replicaSpecs"]
    only_trainers = job | {"spec": {"replicaSpecs": {"Master": roles["Master"]}}}
    with pytest.raises(ApiError, match="a Rollout role is required"):
        await client.create(RL_JOBS, only_trainers)
    await client.create(RL_JOBS, job)
    before = {pod["metadata"]["name"]: pod for pod in await kubelet.pods(job, count=6)}
    for pod in before.values():
        await kubelet.run(pod)
    await eventually(lambda: has(servers=3))

    await kubelet.fail(before["rl-worker-1"], 137)

    async def restarted():
        pods = {
            pod["metadata"]["name"]: pod["metadata"] for pod in await kubelet.pods(job, count=6)
        }
        new = [name for name in pods if pods[name]["uid"] != before[name]["metadata"]["uid"]]
        return sorted(new) == ["rl-master-0", "rl-worker-0", "rl-worker-1"]

    await eventually(restarted)
    await report_metrics(client, RL_JOBS, namespace, "rl", {"reward": 0.95})
    await eventually(lambda: has(reward=0.95, restarts=1))
    heading, row = control_plane.kubectl("get", "rljobs.example.com", "-n", namespace).splitlines()
    assert (heading.split()[-1], row.split()[1], row.split()[-1]) == ("REWARD", "Succeeded", "0.95")


async def test_a_change_of_a_childs_status_wakes_the_job(operator, client, kubelet, namespace, job):
    spec = {"replicaSpecs": {"Worker": job["spec"]["replicaSpecs"]["Worker"]}}
    job |= {"kind": "CachedJob", "spec": spec}
    await client.create(CACHED_JOBS, job)

    async def waits():
        status = (await client.get(CACHED_JOBS, namespace, "rl")).get("status")
        return status and await client.list(DEPLOYMENTS, namespace)

    await eventually(waits)
    assert await client.list(Resource("", "v1", "Pod", "pods"), namespace) == []
    counts = dict.fromkeys(("replicas", "readyReplicas", "availableReplicas"), 1)
    await client.patch(DEPLOYMENTS, namespace, "rl-cache", {"status": counts}, subresource="status")
    await kubelet.pods(job, count=2)


class Grouped(RL):
    kind = "GroupedJob"
    roles = tuple(reversed(RL.roles))  # The suite fails and scales the last role.


class TestRestartGroups(Conformance):
    plugin = Grouped
    sample = manifest(Grouped, {"Server": 1, "Worker": 1, "Lead": 1})
    sample["apiVersion"] = "example.org/v1"


class Scored(RL):
    kind = "ScoredJob"
    plural = "scoredjobs"

    def succeeded(self, job, progress):
        return (progress.metric("return") or 0) >= 200


class TestSuccessByAMetric(Conformance):
    plugin = Scored
    sample = TestRestartGroups.sample | {"kind": "ScoredJob"}
    success_metrics = {"return": 200}

    @pytest.mark.parametrize("metrics", [{}, {"return": 199}])
    async def test_a_job_with_no_verdict_ends_the_test_at_once(self, trial, metrics):
        trial.success_metrics = metrics
        await trial.start()
        with pytest.raises(RuntimeError, match=r"NoVerdict.*set `success_metrics`"):
            await trial.finish()


# The rest of the suite asks the same of every kind, and runs on the built-in ones.
for name in dir(Conformance):
    if name.startswith("test_") and not re.search("killed|in_place|scaling", name):
        setattr(TestRestartGroups, name, None)
    if name.startswith("test_") and not re.search("replicas_succeed|a_gang", name):
        setattr(TestSuccessByAMetric, name, None)
