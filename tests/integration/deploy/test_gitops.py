"""What GitOps tools and pipelines make of the statuses that the planners write."""

import json

import pytest
import yaml

from tests.e2e.cluster import run
from tests.integration.deploy import tools
from tests.integration.deploy.installation import DEPLOY
from tests.support import trainjobs, world
from training_operator.model.waiting import Waiting
from training_operator.operator import Settings, job_kinds

CHECKS = yaml.safe_load((DEPLOY / "argocd/argocd-cm.yaml").read_text())["data"]


def key(group, kind):
    return f"resource.customizations.health.{group}_{kind}"


def as_lua(value):
    if isinstance(value, list):
        value = dict(enumerate(value, 1))
    if isinstance(value, dict):
        return "{" + ",".join(f"[{as_lua(k)}]={as_lua(v)}" for k, v in value.items()) + "}"
    return "nil" if value is None else json.dumps(value, ensure_ascii=False)


def health(job):
    """Argo CD gives a script no string library, so this gives it none either."""
    script = CHECKS[key(job["apiVersion"].partition("/")[0], job["kind"])]
    program = f"""
        local check = assert(loadstring({as_lua(script)}))
        local health = setfenv(check, {{obj = {as_lua(world.plain(job))}, ipairs = ipairs}})()
        io.write(health.status, ": ", health.message)
    """
    return run(tools.lua(), "-", input=program)


def first_generation(job):
    return job | {"metadata": job["metadata"] | {"generation": 1}}


def pytorch():
    return world.World(first_generation(world.pytorch(policy="Never")))


def train_job():
    return trainjobs.World(first_generation(trainjobs.train_job()), trainjobs.runtime())


def test_every_kind_has_a_check():
    jobs = [kind.resource for kind in job_kinds(Settings())]
    assert set(CHECKS) == {key(job.group, job.kind) for job in jobs}


def test_the_health_of_a_v1_job_follows_its_life():
    cluster = pytorch()
    assert health(cluster.job) == "Progressing: Waiting for the operator"
    assert health(cluster.start().job) == "Progressing: PyTorchJob j is running."
    cluster.edit(suspend=True).finish_terminations()
    assert health(cluster.job) == "Suspended: PyTorchJob j is suspended."
    cluster.last_write_error = Waiting("QuotaExceeded", "no more pods")
    assert health(cluster.edit(suspend=False).job) == "Progressing: QuotaExceeded: no more pods"


@pytest.mark.parametrize(("code", "expected"), [(0, "Healthy: "), (1, "Degraded: ")])
def test_the_end_of_a_v1_job(code, expected):
    cluster = pytorch().start()
    assert not {"completionTime", "failureCause"} & cluster.status.keys()

    cluster.exit("j-master-0", code).settle()

    assert health(cluster.job).startswith(expected + "PyTorchJob j")
    # The manual's conditions for Argo Workflows rely on these.
    assert "completionTime" in cluster.status
    assert ("failureCause" in cluster.status) == bool(code)


@pytest.mark.parametrize(("end", "expected"), [("Complete", "Healthy"), ("Failed", "Degraded")])
def test_the_health_of_a_train_job_follows_its_life(end, expected):
    cluster = train_job()
    assert health(cluster.job) == "Progressing: Created"
    cluster.edit(suspend=True)
    assert health(cluster.job) == "Suspended: TrainJob is suspended"
    cluster.collect()
    cluster.edit(suspend=False)

    cluster.report(*cluster.all("Job"), end)

    assert health(cluster.job).startswith(expected)
    assert cluster.status["state"] == end


@pytest.mark.parametrize("create", [pytorch, train_job])
def test_an_edit_is_observed_with_one_write(create):
    cluster = create()
    cluster.settle()
    assert cluster.status["observedGeneration"] == 1

    cluster.job["metadata"]["generation"] = 2

    assert health(cluster.job) == "Progressing: Waiting for the operator"
    cluster.apply(cluster.plan())
    assert cluster.status["observedGeneration"] == 2
    assert cluster.plan().status is None


@pytest.mark.parametrize("create", [pytorch, train_job])
def test_a_status_from_an_older_operator_is_not_written_for_its_generation(create):
    cluster = create()
    cluster.settle()

    del cluster.job["status"]["observedGeneration"]

    assert cluster.plan().status is None
    assert "Waiting for the operator" not in health(cluster.job)
