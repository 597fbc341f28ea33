"""`stacks` shows the ranks in Open MPI's workers, in the sandbox and on a real kubelet."""

import re
import subprocess

import pytest

from tests.e2e import environments
from tests.e2e.jobs import example
from tests.e2e.manager import COMMAND
from tests.e2e.restricted import apply_restricted
from tests.e2e.test_mpi import IDLE, both_versions, pods_of, runtime, with_python_script
from tests.support.commands import mpi
from tests.support.standing import standing_sandbox
from training_operator.kube.templates import env_entries

# Rank 1 is stuck with the GIL, and the others wait for it. Each has a helper, which is no rank.
TRAIN = """\
import ctypes, os, subprocess, sys
from mpi4py import MPI
def load():
    while True: ctypes.PyDLL(None).pause()
def reduce():
    MPI.COMM_WORLD.allreduce(1)
subprocess.Popen([sys.executable, "-c", "import sys; sys.stdin.read()"], stdin=subprocess.PIPE)
paths = [each for each in sys.path if "mine" in each or "agent" in each]
# The line is written at once, or mpirun would mix its parts with those of other ranks.
print("ready with " + str(paths) + "\\n", end="", flush=True)
load() if MPI.COMM_WORLD.rank == 1 else reduce()
"""
RANKS = ["python3", "-c", TRAIN]
AGENT = {"restartScope": "Job", "agent": {}}
TWO_WORKERS = [
    "rank 0 (worker-0) at <string>:6 in reduce",
    "rank 1 (worker-1) at <string>:4 in load",
]
TWO_NODES = [
    "rank 0 (launcher-0) at <string>:6 in reduce",
    "rank 1 (node-0) at <string>:4 in load",
]


def headings(output):
    return re.findall(r"^\S.*", output, re.MULTILINE)


def train_job(*options):
    [job] = example("trainjob/mpi.yaml")
    job["spec"]["trainer"].update(command=["mpirun", *options, *RANKS], args=[])
    job["spec"]["recovery"] = AGENT
    return job


def mpi_job(name, version, *options, **spec):
    job = mpi(version, runPolicy={"recovery": AGENT}, **spec) | {"metadata": {"name": name}}
    launcher, worker = pods_of(job)
    launcher["containers"][0]["command"] = ["mpirun", *options, *RANKS]
    worker["containers"][0]["env"] = [{"name": "PYTHONPATH", "value": "/mine"}]
    return job


@pytest.fixture(scope="module", params=[environments.MPI, environments.MPI5], ids=["4", "5"])
def sandbox(request, tmp_path_factory):
    with standing_sandbox(tmp_path_factory.mktemp("mpi"), request.param.install() / "bin") as up:
        yield up


def start(sandbox, job, ranks=2):
    """The job's name, and each rank's notable entries of sys.path."""
    sandbox.submit(job)
    name = job["metadata"]["name"]
    return name, sandbox.until(r"ready with (\[.*?\])", "logs", name, times=ranks)


@pytest.mark.parametrize("version", ["v1", "v2beta1"])
def test_the_sandbox_shows_each_rank_of_an_mpijob_once(sandbox, version):
    name, paths = start(sandbox, mpi_job(version, version, slotsPerWorker=2), ranks=4)
    assert paths == ["['/mine']"] * 4
    assert headings(sandbox.cli("stacks", name).out) == [
        "ranks 0,2-3 (worker-0..1) at <string>:6 in reduce",
        "rank 1 (worker-0) at <string>:4 in load",
    ]
    sandbox.cli("delete", name)


def test_the_sandbox_shows_the_ranks_of_a_trainjobs_launcher_and_worker(sandbox):
    name, _ = start(sandbox, train_job())
    result = sandbox.cli("stacks", name)
    assert (headings(result.out), result.err) == (TWO_NODES, "")
    sandbox.cli("delete", name)


def test_in_the_sandbox_ranks_that_replace_pythonpath_run_and_stacks_says_why(sandbox):
    name, paths = start(sandbox, mpi_job("hidden", "v2beta1", "-x", "PYTHONPATH=/mine/too"))
    assert paths == ["['/mine/too']"] * 2
    result = sandbox.cli("stacks", name)
    assert result.status == 1 and "from worker-0..1: it runs no Python rank, or" in result.err
    sandbox.cli("delete", name)


def test_in_the_sandbox_a_users_launch_agent_stays(sandbox):
    # Each version reads one of these.
    mine = "env PYTHONPATH=/mine/launch"
    settings = {
        "OMPI_MCA_orte_launch_agent": f"{mine} orted",
        "PRTE_MCA_prte_launch_agent": f"{mine} prted",
    }
    job = mpi_job("own", "v2beta1")
    pods_of(job)[0]["containers"][0]["env"] = env_entries(settings)
    name, paths = start(sandbox, job)
    assert paths == ["['/mine/launch']"] * 2
    sandbox.cli("delete", name)


async def stacks_become(jobs, editor, job, expected):
    def shown():
        command = [COMMAND, "stacks", "--kubeconfig", editor, job.partition("/")[2]]
        result = subprocess.run(command, capture_output=True, text=True)
        assert headings(result.stdout) == expected, result
        return True

    await jobs.until(shown)


def real_job(transport, *options):
    job = with_python_script(transport)
    job["spec"]["runPolicy"] = job["spec"].get("runPolicy", {}) | {"recovery": AGENT}
    command = ["mpirun", "--allow-run-as-root", *options, *RANKS]
    pods_of(job)[0]["containers"][0].update(command=command, args=[])
    return job


@both_versions
async def test_a_node_shows_ranks_over_ssh(jobs, editor, environment):
    job = real_job("ssh")
    # With this radix, Open MPI 4 has one worker start the other, as it does beyond 64 workers.
    pods_of(job)[0]["containers"][0]["env"] = env_entries({"OMPI_MCA_routed_radix": "1"})
    await stacks_become(jobs, editor, jobs.apply([job], environment), TWO_WORKERS)


async def test_a_node_shows_ranks_beside_a_sidecar_that_get_the_launchers_path(jobs, editor):
    job = real_job("exec", "-x", "PYTHONPATH")
    job["spec"]["mainContainer"] = "mpi"
    worker = pods_of(job)[1]
    main = worker["containers"][0]
    worker["containers"] = [{"name": "proxy", "image": main["image"], "command": IDLE}, main]
    await stacks_become(jobs, editor, jobs.apply([job], environments.MPI), TWO_WORKERS)


async def test_a_node_shows_ranks_without_root_on_a_read_only_worker(jobs, editor):
    job = real_job("exec")
    for pod in pods_of(job):
        # Open MPI itself needs somewhere to write.
        pod["containers"][0]["env"] = [{"name": "TMPDIR", "value": "/dev/shm"}]
    name = apply_restricted(jobs, [job], environments.MPI5, readOnlyRootFilesystem=True)
    await stacks_become(jobs, editor, name, TWO_WORKERS)


@pytest.mark.parametrize("workers_have_agents", [False, True])
async def test_a_node_shows_the_ranks_of_a_trainjob(jobs, editor, workers_have_agents):
    own, job = runtime() | {"kind": "TrainingRuntime"}, train_job()
    job["spec"]["runtimeRef"]["kind"] = "TrainingRuntime"
    if workers_have_agents:
        node, launcher = own["spec"]["template"]["spec"]["replicatedJobs"]
        node["template"]["metadata"] = launcher["template"]["metadata"]
    jobs.apply([own], environments.MPI5)
    await stacks_become(jobs, editor, jobs.apply([job]), TWO_NODES)
