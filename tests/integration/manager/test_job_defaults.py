import pytest

from tests.support.manager import PYTORCH_JOBS, manager_process, pytorch_job
from tests.support.trainjobs import runtime, train_job, within
from training_operator.kube.resources import PODS, SERVICES
from training_operator.operator import Settings
from training_operator.testing.running import running_operator
from training_operator.testing.waiting import eventually
from training_operator.trainjob.api.common import RUNTIMES, TRAIN_JOBS

SHARED = {"ttlSecondsAfterFinished": 0, "backoffLimit": 2, "recovery": {"restartScope": "Job"}}
ALL = SHARED | {"services": "PerJob"}


@pytest.mark.usefixtures("crds")
async def test_each_job_keeps_what_the_manager_offered_when_it_began(client, namespace, kubelet):
    def manager(defaults):
        kinds, document = ["PyTorchJob", "TrainJob"], {"namespaces": {namespace: defaults}}
        settings = Settings(namespaces=[namespace], kinds=kinds, job_defaults=document)
        return running_operator(client, settings)

    async def statuses():
        jobs = [
            *await client.list(PYTORCH_JOBS, namespace),
            *await client.list(TRAIN_JOBS, namespace),
        ]
        return {job["metadata"]["name"]: job.get("status", {}) for job in jobs}

    async def pods_are(count):
        return len(await client.list(PODS, namespace)) == count

    async with manager({}):
        await client.create(PYTORCH_JOBS, pytorch_job(namespace, "older"))
        await eventually(lambda: pods_are(2))
    async with manager(ALL):
        await client.create(RUNTIMES, within(namespace, runtime()))
        await client.create(TRAIN_JOBS, within(namespace, train_job("modern")))
        await client.create(PYTORCH_JOBS, pytorch_job(namespace, "classic"))
        await eventually(lambda: pods_are(5))

    shown = {name: status.get("defaults") for name, status in (await statuses()).items()}
    assert shown == {"older": None, "classic": ALL, "modern": SHARED}
    services = {each["metadata"]["name"] for each in await client.list(SERVICES, namespace)}
    assert services == {"older-master-0", "older-worker-0", "classic", "modern"}

    async def only_the_older_job_is_left():
        found = await statuses()
        return found.keys() == {"older"} and "completionTime" in found["older"]

    async with manager({}):
        for pod in await client.list(PODS, namespace):
            await kubelet.succeed(pod)
        await eventually(only_the_older_job_is_left)


async def test_a_bad_file_stops_the_manager_at_its_start(control_plane, tmp_path):
    file = tmp_path / "defaults.yaml"
    file.write_text("defaults:\n  cleanPodPolicy: Runing\n")

    async with manager_process(control_plane.kubeconfig, f"--job-defaults={file}") as manager:
        assert await manager.exit() == 1

    (line,) = manager.lines
    assert f"{file}:2: defaults.cleanPodPolicy: must be one of All, None, Running" in line
