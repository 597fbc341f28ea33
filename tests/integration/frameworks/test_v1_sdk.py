"""The kubeflow-training SDK, unmodified, against this operator. Logs are read in tests/e2e."""

import asyncio

import pytest
from kubeflow.training import TrainingClient

from tests.integration.frameworks.sdk_models import KINDS, model
from training_operator.testing import eventually

pytestmark = pytest.mark.usefixtures("operator")


class Threaded:
    """Runs the SDK's blocking calls off the event loop, which the operator needs."""

    def __init__(self, sdk):
        self._sdk = sdk

    def __getattr__(self, name):
        return lambda *args, **kwargs: asyncio.to_thread(getattr(self._sdk, name), *args, **kwargs)

    async def wait(self, name, condition):
        return await self.wait_for_job_conditions(
            name, expected_conditions={condition}, wait_timeout=60, polling_interval=1
        )


@pytest.fixture
def sdk(control_plane, namespace, kind):
    return Threaded(
        TrainingClient(str(control_plane.kubeconfig), namespace=namespace, job_kind=kind)
    )


@pytest.mark.parametrize("kind", KINDS)
async def test_the_sdk_creates_follows_updates_lists_and_deletes_a_job(sdk, kubelet, kind):
    prefix, _, lead = KINDS[kind]
    await sdk.create_job(model(kind))
    count = len({lead, "Worker"})
    for pod in await kubelet.pods("j", count=count):
        await kubelet.run(pod)
    await eventually(lambda: sdk.is_job_running("j"))
    (main,) = await sdk.get_job_pod_names("j", is_master=True)
    assert main.startswith(f"j-{lead.lower()}")

    job = await sdk.wait("j", "Running")
    job.metadata.resource_version = None  # The status may be written again meanwhile.
    getattr(job.spec, f"{prefix}_replica_specs")["Worker"].replicas = 2
    await sdk.update_job(job, "j")
    pods = await kubelet.pods("j", count=count + 1)
    assert await sdk.get_job_pod_names("j", replica_type="worker", replica_index=1) == [
        "j-worker-1"
    ]

    # An MPIJob's workers never exit. The operator stops them when the launcher has succeeded.
    for pod in [main] if kind == "MPIJob" else pods:
        await kubelet.succeed(pod)
    await eventually(lambda: sdk.is_job_succeeded("j"))
    assert (await sdk.wait("j", "Succeeded")).status.completion_time
    assert await sdk.is_job_created("j")
    assert not await sdk.is_job_running("j")
    assert [listed.metadata.name for listed in await sdk.list_jobs()] == ["j"]

    await sdk.delete_job("j")
    assert await sdk.list_jobs() == []


@pytest.mark.parametrize("kind", ["PyTorchJob", "TFJob"])
async def test_waiting_for_a_job_made_from_an_image_raises_when_it_fails(sdk, kubelet, kind):
    await sdk.create_job(name="j", base_image="train", num_workers=2)
    await kubelet.pods("j", count=2)
    job = await sdk.get_job("j")
    job.metadata.resource_version = None
    job.spec.run_policy.backoff_limit = 0
    await sdk.update_job(job, "j")
    await kubelet.fail("j-worker-0")
    await eventually(lambda: sdk.is_job_failed("j"))
    with pytest.raises(RuntimeError, match="Failed"):
        await sdk.wait("j", "Succeeded")


@pytest.mark.parametrize("kind", ["JAXJob"])
async def test_the_sdk_reads_a_job_that_was_written_without_a_run_policy(
    sdk, control_plane, namespace
):
    manifest = """
      apiVersion: kubeflow.org/v1
      kind: JAXJob
      metadata: {name: j}
      spec: {jaxReplicaSpecs: {Worker: {template: {spec: {containers: [{name: jax, image: i}]}}}}}
    """
    await asyncio.to_thread(control_plane.kubectl, "create", "-n", namespace, "-f-", input=manifest)
    (job,) = await sdk.list_jobs()
    assert job.spec.run_policy.suspend is False
