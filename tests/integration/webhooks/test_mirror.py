"""A setting that upstream's types lack survives a typed client, and can still be removed."""

import asyncio
import json
from copy import deepcopy
from pathlib import Path

import pytest
from kubeflow.training import TrainingClient
from kubeflow_trainer_api.models import TrainerV1alpha1TrainJob

from tests.integration.deploy.workloads import Workspace, pytorch, resource_of, v1_jobs
from tests.integration.webhooks.test_serving import example
from tests.support.manager import PYTORCH_JOBS
from tests.support.proxy import LateRequest
from tests.support.trainjobs import runtime, train_job, within
from training_operator.kube.errors import Conflict
from training_operator.model.state import CANCEL
from training_operator.operator import Settings
from training_operator.plugins.loading import load_plugins
from training_operator.testing import eventually
from training_operator.testing.running import running_operator
from training_operator.trainjob.api.common import TRAIN_JOBS

DASK = Path(__file__).parents[3] / "examples" / "dask" / "dask_job.py"
RECOVERY = "training.kubeflow.org/recovery"
WHOLE_JOB, AS_TEXT = {"restartScope": "Job"}, '{"restartScope":"Job"}'
TRAIN_JOB_FIELDS = {"recovery": WHOLE_JOB, "backoffLimit": 0, "ttlSecondsAfterFinished": 60}
TRAIN_JOB_ANNOTATIONS = {
    RECOVERY: AS_TEXT,
    "training.kubeflow.org/backoff-limit": "0",
    "training.kubeflow.org/ttl-seconds-after-finished": "60",
}


def recovering(job):
    job = deepcopy(job)
    job["spec"].setdefault("runPolicy", {})["recovery"] = WHOLE_JOB
    return job


def annotated(job, text):
    return job | {"metadata": job["metadata"] | {"annotations": {RECOVERY: text}}}


def annotations(job):
    found = job["metadata"].get("annotations", {})
    return {name: text for name, text in found.items() if name.startswith("training.kubeflow.org")}


class User(Workspace):
    def __init__(self, client, namespace, control_plane):
        super().__init__(client, namespace)
        self._plane = control_plane

    async def kubectl(self, *args, manifest=None):
        args = (*args, "-f-") if manifest else args
        text = json.dumps(manifest) if manifest else None
        await asyncio.to_thread(self._plane.kubectl, *args, "-n", self.namespace, input=text)

    async def sees(self, job, wanted):
        async def check():
            assert annotations(await self.get(job)) == wanted
            return True

        await eventually(check)

    async def rewrite_pytorch_job(self, name="job"):
        """What Kueue does: decodes into upstream's types, and writes the whole job back."""
        sdk = TrainingClient(str(self._plane.kubeconfig), namespace=self.namespace)
        job = await asyncio.to_thread(sdk.get_job, name)
        return await self._replace(PYTORCH_JOBS, sdk.api_client.sanitize_for_serialization(job))

    async def rewrite_train_job(self, name="t"):
        stored = await self.client.get(TRAIN_JOBS, self.namespace, name)
        typed = TrainerV1alpha1TrainJob.from_dict(stored)
        return await self._replace(
            TRAIN_JOBS, json.loads(json.dumps(typed.to_dict(), default=rfc3339))
        )

    async def _replace(self, resource, body):
        async def latest_version():
            # The operator may have written the status since.
            live = await self.client.get(resource, self.namespace, body["metadata"]["name"])
            body["metadata"]["resourceVersion"] = live["metadata"]["resourceVersion"]
            try:
                return await self.client.replace(resource, body)
            except Conflict:
                return None

        return await eventually(latest_version)


def rfc3339(time):
    return time.isoformat()


@pytest.fixture
def settings(namespace):
    return Settings(namespaces=[namespace], plugins=load_plugins([str(DASK)]))


@pytest.fixture
def user(client, namespace, control_plane):
    return User(client, namespace, control_plane)


async def serve_webhooks(installation, settings):
    await installation.configure(plugins=settings.plugins)
    await installation.ready(installation.start(plugins=settings.plugins))
    probe = within(installation.namespace, recovering(pytorch("probe")))

    async def loaded():
        return annotations(await installation.client.create(PYTORCH_JOBS, probe, dry_run=True))

    await installation.refuses()
    await eventually(loaded)


@pytest.fixture
async def webhooks(installation, settings):
    await serve_webhooks(installation, settings)


@pytest.fixture(params=["webhooks", "operator"])
def either(request):
    request.getfixturevalue(request.param)


def every_kind(namespace):
    return [recovering(job) for job in (*v1_jobs(), example("dask/job.yaml", namespace)[1])]


async def test_the_webhook_mirrors_every_kind_before_it_is_stored(webhooks, user, namespace):
    for stored in await user.create(*every_kind(namespace)):
        assert annotations(stored) == {RECOVERY: AS_TEXT}, stored["kind"]
    _, stored = await user.create(
        runtime(), train_job(trainer={"numProcPerNode": "gpu"}, **TRAIN_JOB_FIELDS)
    )
    assert annotations(stored).items() >= TRAIN_JOB_ANNOTATIONS.items()
    assert "gpu" in stored["metadata"]["annotations"].values()


async def test_without_webhooks_every_kind_costs_one_patch_that_changes_nothing_else(
    crds, settings, proxy, proxied, user, namespace
):
    jobs = every_kind(namespace)
    created = await user.create(*jobs, pytorch("plain"))
    async with running_operator(proxied, settings):
        for job, before in zip(jobs, created, strict=False):
            await user.sees(job, {RECOVERY: AS_TEXT})
            assert (await user.get(job))["spec"] == before["spec"]
        await eventually(lambda: user.status(pytorch("plain")))
    plurals = {resource_of(job).plural for job in jobs}
    patched = [r.name for r in proxy.log(verb="patch") if r.resource in plurals]
    assert sorted(patched) == sorted(job["metadata"]["name"] for job in jobs)


async def test_settings_survive_a_typed_clients_update(either, user):
    v1, modern = recovering(pytorch("job")), train_job(**TRAIN_JOB_FIELDS)
    await user.create(v1, runtime(), modern)
    await user.sees(v1, {RECOVERY: AS_TEXT})
    await user.sees(modern, TRAIN_JOB_ANNOTATIONS)

    rewritten = await user.rewrite_pytorch_job()
    assert "recovery" not in rewritten["spec"]["runPolicy"]
    assert annotations(rewritten) == {RECOVERY: AS_TEXT}
    rewritten = await user.rewrite_train_job()
    assert rewritten["spec"].keys().isdisjoint(TRAIN_JOB_FIELDS)
    assert annotations(rewritten) == TRAIN_JOB_ANNOTATIONS


async def test_an_update_that_is_quicker_than_the_operators_patch_loses_nothing(
    crds, settings, proxy, proxied, user
):
    job, erased = recovering(pytorch("job")), asyncio.Event()
    proxy.inject(LateRequest(erased), verb="patch", resource="pytorchjobs")
    async with running_operator(proxied, settings):
        await user.create(job)
        await eventually(lambda: proxy.log(verb="patch", resource="pytorchjobs"))
        assert annotations(await user.rewrite_pytorch_job()) == {}
        erased.set()
        await user.sees(job, {RECOVERY: AS_TEXT})


async def test_apply_changes_and_removes_a_setting_even_after_it_was_erased(either, user):
    plain = pytorch("job")
    changed = recovering(plain)
    changed["spec"]["runPolicy"]["recovery"] = {}
    for erase in (False, True):
        for manifest, text in ((recovering(plain), AS_TEXT), (changed, "{}")):
            await user.kubectl("apply", manifest=manifest)
            await user.sees(plain, {RECOVERY: text})
        if erase:
            await user.rewrite_pytorch_job()
        await user.kubectl("apply", manifest=plain)
        await user.sees(plain, {})


@pytest.mark.parametrize("apply", [["apply"], ["apply", "--server-side"]], ids=" ".join)
async def test_the_webhook_tells_a_removal_from_a_move_to_the_annotation(webhooks, user, apply):
    plain = pytorch("job")
    await user.kubectl(*apply, manifest=recovering(plain))
    await user.kubectl(*apply, manifest=plain)
    assert annotations(await user.get(plain)) == {}

    await user.kubectl(*apply, manifest=recovering(plain))
    await user.kubectl(*apply, manifest=annotated(plain, AS_TEXT))
    assert annotations(await user.get(plain)) == {RECOVERY: AS_TEXT}


async def test_kubectl_patch_removes_a_setting_and_so_does_removing_both_forms(webhooks, user):
    first, second = await user.create(recovering(pytorch("a")), recovering(pytorch("b")))
    no_field = {"spec": {"runPolicy": {"recovery": None}}}
    await user.kubectl("patch", "pytorchjob", "a", "--type=merge", "-p", json.dumps(no_field))
    assert annotations(await user.get(first)) == {}

    await user.edit(second, metadata={"annotations": {RECOVERY: None}})
    assert annotations(await user.get(second)) == {RECOVERY: AS_TEXT}
    await user.edit(second, metadata={"annotations": {RECOVERY: None}}, **no_field)
    assert annotations(await user.get(second)) == {}


async def test_no_webhook_stands_in_the_way_of_a_cancel(webhooks, user, namespace):
    blueprint, *jobs = await user.create(runtime(), train_job(), *every_kind(namespace))
    await user.client.delete(resource_of(blueprint), namespace, blueprint["metadata"]["name"])
    for job in jobs:
        await user.edit(job, metadata={"annotations": {CANCEL: "true"}})

    async def cancelled():
        conditions = [(await user.status(job)).get("conditions", [{}]) for job in jobs]
        return all(each and each[-1].get("reason") == "Cancelled" for each in conditions)

    await eventually(cancelled)
