"""The v1 examples still train once `convert` has made TrainJobs of them, with unchanged scripts."""

import re

import pytest
import yaml

from tests.e2e import environments
from tests.e2e.cluster import run
from tests.e2e.jobs import LEARNED, example
from tests.e2e.manager import COMMAND


async def ranks_that_learned(jobs, documents, environment, size):
    for document in documents:
        jobs.cluster.adapt(document, environment)
    converted = run(COMMAND, "convert", "-", input=yaml.safe_dump_all(documents))
    job = jobs.apply(list(yaml.safe_load_all(converted)))
    assert job.startswith("trainjob.")

    await jobs.reaches(job, "Complete")

    logs = jobs.logs_of_succeeded_pods()
    return sorted(map(int, re.findall(LEARNED.format(r"(\d+)", size), logs)))


@pytest.mark.parametrize(
    ("path", "environment", "size"),
    [
        pytest.param("pytorch/job.yaml", environments.PYTORCH, 3, id="pytorch"),
        pytest.param("mpi/ssh.yaml", environments.MPI, 2, id="mpi-ssh"),
        pytest.param("mpi/exec.yaml", environments.MPI, 2, id="mpi-exec"),
        pytest.param("jax/job.yaml", environments.JAX, 2, id="jax"),
        pytest.param("xgboost/job.yaml", environments.XGBOOST, 3, id="xgboost"),
    ],
)
async def test_a_converted_example_trains(jobs, path, environment, size):
    assert await ranks_that_learned(jobs, example(path), environment, size) == list(range(size))


async def test_a_master_that_differs_from_its_workers_trains_with_them(jobs):
    script, job = example("xgboost/job.yaml")
    job["spec"]["xgbReplicaSpecs"]["Worker"]["restartPolicy"] = "ExitCode"

    ranks = await ranks_that_learned(jobs, [script, job], environments.XGBOOST, 3)

    # The job ends with its master, which may be before a worker has printed its last line.
    assert ranks[0] == 0
