"""A bug in the planner shows in the status of a job of any kind, and goes with the bug."""

import asyncio

import pytest

from tests.support.commands import command, pytorch, train_job
from training_operator import Settings
from training_operator.operator import job_kinds
from training_operator.testing.running import running_operator
from training_operator.testing.waiting import eventually
from training_operator.trainjob.api.common import RUNTIME_KINDS
from training_operator.trainjob.runtimes import shipped_runtimes


@pytest.mark.parametrize(("make", "limit"), [(pytorch, "0\n"), (train_job, "0 of 6\n")])
async def test_the_job_says_so_until_the_bug_is_gone(
    control_plane, crds, client, namespace, monkeypatch, make, limit
):
    job = make()
    job["metadata"]["namespace"] = namespace
    settings = Settings(namespaces=[namespace], kinds=[job["kind"]])
    if make is train_job:
        runtime = next(r for r in shipped_runtimes() if r["metadata"]["name"].startswith("torch"))
        metadata = runtime["metadata"] | {"namespace": namespace}
        body = {"metadata": metadata, "spec": runtime["spec"]}
        await client.create(RUNTIME_KINDS["TrainingRuntime"], body)
        job["spec"]["runtimeRef"]["kind"] = "TrainingRuntime"

    async def shown():
        flags = [f"--kubeconfig={control_plane.kubeconfig}", f"--namespace={namespace}"]
        return (await asyncio.to_thread(command, "status", "job", *flags)).out

    async def blames_the_operator():
        text = await shown()
        assert "(InternalError)" in text and "TypeError" in text and "has a bug" in text
        return True

    async def goes_on():
        text = await shown()
        assert "InternalError" not in text and f"Restarts:     {limit}" in text
        return True

    async with running_operator(client, settings):
        with monkeypatch.context() as patch:
            patch.setattr("training_operator.lifecycle.planner.decide", None)
            await client.create(job_kinds(settings)[0].resource, job)
            await eventually(blames_the_operator)
        await eventually(goes_on)
