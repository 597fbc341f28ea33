"""Which pod `cp` reads, and at which path."""

from unittest.mock import AsyncMock, Mock

import msgspec
import pytest

from training_operator.client.errors import JobError
from training_operator.client.files.download import download
from training_operator.client.job import ClusterJob
from training_operator.frameworks.shape import BUILT_IN_SHAPES
from training_operator.model.children import REPLICA_INDEX, REPLICA_TYPE

KIND = BUILT_IN_SHAPES[0]
META = {"name": "j", "namespace": "n", "uid": "u", "creationTimestamp": "2026-01-01T00:00:00Z"}
JOB = ClusterJob(KIND, KIND.resource, {"kind": "PyTorchJob", "metadata": META, "spec": {}})


class Reached(Exception):
    """The copy has got as far as its command."""


def pod(role, state):
    owner = {"kind": "PyTorchJob", "name": "j", "uid": "u", "controller": True}
    labels = {REPLICA_TYPE: role, REPLICA_INDEX: "0"}
    return {
        "metadata": META | {"name": f"j-{role}-0", "labels": labels, "ownerReferences": [owner]},
        "spec": {"containers": [{"name": "pytorch", "workingDir": f"/{role}"}]},
        "status": {"containerStatuses": [{"name": "pytorch", "state": {state: {}}}]},
    }


@pytest.fixture
def client():
    pods = [pod("worker", "running"), pod("master", "terminated")]

    def listed(*_, into=dict, **__):
        return msgspec.convert(pods, list[into])

    return Mock(list=AsyncMock(side_effect=listed), exec=Mock(side_effect=Reached))


async def test_a_relative_path_starts_in_the_directory_of_the_pod_that_is_read(client, tmp_path):
    with pytest.raises(Reached):
        await download(client, JOB, "out", tmp_path, print, print)

    _, name, _, command = client.exec.call_args.args
    assert (name, command[-1]) == ("j-worker-0", "/worker/out")
    assert client.list.await_count == 1


async def test_a_replica_that_the_job_lacks_is_refused(client, tmp_path):
    with pytest.raises(JobError, match="no pod is replica chief; there are master-0, worker-0"):
        await download(client, JOB, "out", tmp_path, print, print, ["chief"])
