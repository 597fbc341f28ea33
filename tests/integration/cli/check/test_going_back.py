"""`check --back-to` names the jobs that need something which an earlier release's CRDs lack."""

import json
import shlex

import pytest

from tests.integration.migration.stored import Jobs
from tests.support.commands import command
from tests.support.manager import pytorch_job
from training_operator.frameworks.pytorch import PyTorch
from training_operator.frameworks.translation.job_kind import FrameworkKind
from training_operator.model.settings import RECOVERY
from training_operator.testing.running import running_operator

IN_PLACE = {"restartScope": "Job", "agent": {}}
AGENT = "spec.runPolicy.recovery.agent"
RULES = "spec.runPolicy.recovery.failureRules"


@pytest.fixture
def jobs(crds, client, namespace):
    return Jobs(client, namespace)


@pytest.fixture
def back_to(check, namespace, tmp_path):
    """Checks against today's CRD without these fields. Returns the status and the findings."""

    async def back_to(*paths):
        [crd] = json.loads(json.dumps(FrameworkKind(PyTorch(), None).crds()))
        for path in paths:
            *parents, name = path.split(".")
            schema = crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]
            for parent in parents:
                schema = schema["properties"][parent]
                schema = schema.get("items", schema)
            del schema["properties"][name]
        (file := tmp_path / "crd.json").write_text(json.dumps(crd))
        flags = f"--job-namespace={namespace}", "--kind=PyTorchJob", "--kind=TFJob"
        report = await check(*flags, f"--back-to={file}")
        assert list(report) == ["Going back"]
        found = [(kind, text.partition("/")[2]) for kind, text in report["Going back"]]
        return report.status, sorted(found, key=lambda each: each[1])

    return back_to


async def create(jobs, name, recovery=None, **metadata):
    job = pytorch_job(jobs.namespace, name)
    job["metadata"] |= metadata
    job["spec"]["runPolicy"] = {"recovery": recovery} if recovery else {}
    for role in job["spec"]["pytorchReplicaSpecs"].values():
        role["template"]["spec"]["containers"][0]["command"] = ["train"]
    await jobs.create(job)


async def set_status(jobs, name, **status):
    resource = jobs.resources[name]
    await jobs.client.patch(
        resource, jobs.namespace, name, {"status": status}, subresource="status"
    )


async def test_a_job_that_has_restarted_in_place_is_named_if_that_would_be_forgotten(
    jobs, back_to, settings
):
    async with running_operator(jobs.client, settings):
        for name in ("first", "restarted"):
            await create(jobs, name, IN_PLACE)
            await jobs.start(name)
    await set_status(jobs, "restarted", ledger={"attempt": 1, "inPlace": 1, "released": True})
    assert await back_to("status.ledger.released") == (0, [])

    status, [(severity, text)] = await back_to("status.ledger.inPlace")

    assert (status, severity) == (1, "error")
    assert text.startswith("restarted would lose restarted-master-0, restarted-worker-0")


async def test_a_lost_setting_is_named_and_an_annotation_gets_its_remedy(jobs, back_to):
    await create(jobs, "plain", IN_PLACE)
    await create(jobs, "rule", {"failureRules": [{"action": "FailJob", "categories": ["Program"]}]})
    annotation = json.dumps({"restartScope": "Job", "agent": {"failFast": True}})
    await create(jobs, "sdk", annotations={RECOVERY: annotation})

    status, found = await back_to(f"{RULES}.categories", f"{AGENT}.failFast")

    assert status == 1
    assert [(severity, text.splitlines()[0].split(",")[0]) for severity, text in found] == [
        ("warning", "rule would go on without recovery.failureRules[0].categories"),
        ("warning", "sdk would go on without recovery.agent.failFast"),
        ("error", "sdk would wait with InvalidSpec"),
    ]
    name, _, value = shlex.split(found[-1][1].partition("Run: ")[2])[-1].partition("=")
    assert (name, json.loads(value)) == (RECOVERY, IN_PLACE)


@pytest.mark.parametrize("reason", ["JobFailed", "Cancelled"])
async def test_jobs_that_cannot_go_back_now_are_named_until_they_end(jobs, back_to, reason):
    await create(jobs, "off", {"agent": {"enabled": False}})
    await create(jobs, "restarting")
    await create(jobs, "restored")
    await set_status(jobs, "restored", waiting={"reason": "Restored"})
    tf = {"tfReplicaSpecs": {"Worker": {"template": {"spec": {"containers": []}}}}}
    head = {"apiVersion": "kubeflow.org/v1", "kind": "TFJob", "metadata": {"name": "tf"}}
    await jobs.create(head | {"spec": tf})
    await set_status(jobs, "restarting", conditions=[{"type": "Restarting", "status": "True"}])

    status, found = await back_to(f"{AGENT}.enabled")

    assert (status, [" ".join(text.split()[:3]) for _, text in found]) == (
        1,
        ["off runs without", "restarting is restarting,", "restored was restored", "tf would be"],
    )
    for name in jobs.resources:
        ended = {"type": "Failed", "status": "True", "reason": reason}
        await set_status(jobs, name, conditions=[ended])
    assert await back_to(f"{AGENT}.enabled") == (0, [])


@pytest.mark.parametrize(
    ("kind", "spec", "said"),
    [
        ("Pod", {}, "crd.json:1: kind: is no CustomResourceDefinition"),
        ("CustomResourceDefinition", {"versions": [{"name": "v1"}]}, "spec.versions[0]"),
    ],
)
def test_a_file_without_schemas_is_refused(tmp_path, kind, spec, said):
    document = {"apiVersion": "v1", "kind": kind, "metadata": {"name": "a"}, "spec": spec}
    (file := tmp_path / "crd.json").write_text(json.dumps(document))

    result = command("check", "--back-to", str(file))

    assert result.status and said in result.err
