"""No text of a tenant's reaches the manager's log. Its own job tells the tenant all of it."""

import logging

from tests.integration.deploy.workloads import Workspace, pytorch
from tests.support.proxy import Status
from training_operator.frameworks.pytorch import PyTorch
from training_operator.kube.resources import EVENTS
from training_operator.operator import Settings
from training_operator.testing.running import running_operator
from training_operator.testing.waiting import eventually

TEXT = "private-words"


async def test_by_no_route(crds, client, namespace, proxy, proxied, kubelet, caplog, monkeypatch):
    def customize(self, job, replica, pod):
        if job.name == "raises":
            raise ValueError(job.annotations["note"])

    async def told():
        events = await client.list(EVENTS, namespace)
        reasons = {each["reason"] for each in events if TEXT in each["message"]}
        assert reasons >= {"PyTorchJobFailed", "APIServerWarning", "FailedUpdateStatus"}, reasons
        assert TEXT in (await space.status(jobs[1])).get("waiting", {}).get("message", "")
        assert TEXT in str((await space.status(jobs[2])).get("conditions"))
        return events

    monkeypatch.setattr(PyTorch, "customize", customize)
    caplog.set_level(logging.DEBUG, "training_operator")
    proxy.inject(Status(422, message=f"Invalid value: {TEXT}"), subresource="status")
    twice = {"name": "pytorch", "image": "none", "env": [{"name": TEXT, "value": "a"}] * 2}
    raises = pytorch("raises")
    raises["metadata"]["annotations"] = {"note": TEXT}
    space = Workspace(client, namespace)
    async with running_operator(proxied, Settings(namespaces=[namespace], kinds=["PyTorchJob"])):
        jobs = await space.create(
            pytorch("fails", pod={"containers": [twice]}, runPolicy={"backoffLimit": 0}),
            raises,
            pytorch("refused", pod={"hostname": f"{TEXT}!"}),
        )
        (pod,) = await kubelet.pods("fails", count=1)
        await kubelet.fail(pod, 3, message=f"{TEXT} at mysql://me:hunter2@db")
        events = await eventually(told)

    assert "hunter2" not in str((events, await space.status(jobs[0])))
    assert "in customize" in caplog.text and "answered 422" in caplog.text
    assert TEXT not in caplog.text
