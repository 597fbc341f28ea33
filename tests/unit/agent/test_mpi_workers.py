"""What Open MPI's workers get for `stacks`, and when they get nothing."""

import os
import subprocess
import sys

import pytest

from tests.support.commands import mpi
from tests.support.trainjobs import within
from tests.support.world import World
from training_operator.agent.mpi_workers import LAUNCHER_VARIABLES, WORKER_FILES, WORKER_VARIABLE
from training_operator.agent.pod_edit import program_files
from training_operator.agent.program.launch_agent import launch_agent_variables
from training_operator.frameworks.mpi.plugin import MPI


def worker_spec(recovery, **spec):
    job = within("ns", mpi("v1", runPolicy={"recovery": recovery}, **spec))
    for role in job["spec"]["mpiReplicaSpecs"].values():
        role["template"]["spec"]["containers"][0]["command"] = ["mine"]
    return World(job, MPI()).start().pods["job-worker-0"]["spec"]


@pytest.mark.parametrize(
    "spec",
    [
        {"mpiDistribution": "IntelMPI"},
        {"mpiImplementation": "MPICH", "sshAuthMountPath": "/root/.ssh"},
    ],
)
def test_the_workers_of_other_mpis_are_as_without_the_agent(spec):
    assert worker_spec({"agent": {}}, **spec) == worker_spec({}, **spec)


def test_a_worker_keeps_its_command_and_starts_with_an_older_jobs_program():
    plain, spec = worker_spec({}), worker_spec({"agent": {}})
    added = [each for each in spec["volumes"] if each not in plain["volumes"]]
    assert [each["configMap"]["optional"] for each in added] == [True, True]
    assert spec["containers"][0]["command"] == ["mine"]
    assert "training-agent" not in str(plain)


def test_a_users_launch_agent_stays(tmp_path):
    env = LAUNCHER_VARIABLES | {"PATH": f"{tmp_path}/bin"}
    (tmp_path / "etc").mkdir()
    (parameters := tmp_path / "etc/prte-mca-params.conf").write_text("# prte_launch_agent = a\n")
    assert len(launch_agent_variables(["mpirun"], env)) == 2
    assert not launch_agent_variables(["mpirun"], {})
    assert not launch_agent_variables(["sh", "-c", "mpirun --launch-agent mine"], env)
    assert not launch_agent_variables(["mpirun"], env | {"OMPI_MCA_orte_launch_agent": "mine"})
    parameters.write_text("a = b\nprte_launch_agent = mine\n")
    assert not launch_agent_variables(["mpirun"], env)


@pytest.mark.parametrize("worker", ["new", "old"])
def test_a_rank_keeps_its_path_and_its_images_sitecustomize(tmp_path, worker):
    for name in ("hook", "mine"):
        (tmp_path / name).mkdir()
    (tmp_path / "mine/sitecustomize.py").write_text("print('mine')")
    if worker == "new":
        (tmp_path / "hook/sitecustomize.py").write_text(program_files()["worker_hook.py"])
        (tmp_path / "worker.sh").write_text(WORKER_FILES["worker.sh"])
    launcher = dict.fromkeys(LAUNCHER_VARIABLES, f"{tmp_path}/worker.sh")
    agent = launch_agent_variables(["mpirun"], launcher)["OMPI_MCA_orte_launch_agent"]
    env = {"PYTHONPATH": f"{tmp_path}/mine", "OMPI_COMM_WORLD_RANK": "3", "PATH": os.defpath}
    env[WORKER_VARIABLE] = str(tmp_path)

    def run(prefix):
        rank = "import faulthandler, sys; print(sys.path); print(faulthandler.unregister(50))"
        command = ["sh", "-c", f'{prefix} "$@" 2>&1', "sh", sys.executable, "-c", rank]
        return subprocess.check_output(command, env=env, text=True).splitlines()

    assert run(agent.removesuffix("orted")) == ["mine", run("")[1], str(worker == "new")]
