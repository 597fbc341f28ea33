"""Open MPI 4 and 5 under all three APIs. Each script fails if two of its ranks share a pod."""

import re

import pytest

from tests.e2e import environments
from tests.e2e.jobs import LEARNED, example
from tests.e2e.restricted import apply_restricted
from training_operator.trainjob.runtimes import shipped_runtimes

WORKERS = ["worker-0", "worker-1"]
IDLE = ["sleep", "1d"]
both_versions = pytest.mark.parametrize(
    "environment", [environments.MPI, environments.MPI5], ids=["4", "5"]
)


def runtime():
    return next(each for each in shipped_runtimes() if "mpi" in each["spec"]["mlPolicy"])


def pods_of(job):
    replicas = job["spec"]["mpiReplicaSpecs"]
    return [replicas[role]["template"]["spec"] for role in ("Launcher", "Worker")]


def with_python_script(transport):
    """An example MPIJob that runs the TrainJob example's script, which needs no build."""
    job, [train_job] = example(f"mpi/{transport}.yaml")[-1], example("trainjob/mpi.yaml")
    launcher, worker = pods_of(job)
    trainer = train_job["spec"]["trainer"]
    command = ["mpirun", "--allow-run-as-root", *trainer["command"][1:]]
    launcher["containers"][0].update(command=command, args=trainer["args"])
    del worker["initContainers"]
    worker["volumes"] = [{"name": "build", "emptyDir": {}}]
    return job


def launcher_logs(jobs):
    """What every rank printed. Workers are left out, since they are deleted when the job ends."""
    return jobs.logs_of_succeeded_pods(name_has="launcher")


def assert_ranks_ran_on(jobs, pods):
    logs = launcher_logs(jobs)
    for pod in pods:
        assert re.search(f"{LEARNED.format('[0-9]+', len(pods))} on {re.escape(pod)}", logs)


@pytest.mark.parametrize(
    ("transport", "environment"),
    [
        pytest.param("ssh", environments.MPI, id="ssh-4", marks=pytest.mark.ci),
        pytest.param("ssh", environments.MPI5, id="ssh-5"),
        pytest.param("exec", environments.MPI, id="exec-4"),
        pytest.param("exec", environments.MPI5, id="exec-5", marks=pytest.mark.ci),
    ],
)
async def test_an_mpijob_runs_one_rank_on_each_worker(jobs, transport, environment):
    job = jobs.apply(example(f"mpi/{transport}.yaml"), environment)

    name = (await jobs.reaches(job))["metadata"]["name"]

    logs = launcher_logs(jobs)
    for rank, worker in enumerate(WORKERS):
        assert f"{LEARNED.format(rank, 2)} on {name}-{worker}" in logs


@both_versions
async def test_an_ssh_launcher_that_is_a_host_does_not_ssh_to_itself(jobs, environment):
    job = with_python_script("ssh")
    job["spec"]["runLauncherAsWorker"] = True
    job["spec"]["mpiReplicaSpecs"]["Worker"]["replicas"] = 1

    await jobs.reaches(jobs.apply([job], environment))

    assert_ranks_ran_on(jobs, ["mpi-ssh-example-launcher", "mpi-ssh-example-worker-0"])


@both_versions
async def test_exec_copes_with_a_dotted_name_a_sidecar_and_a_launch_tree(jobs, environment):
    job = with_python_script("exec")
    job["metadata"]["name"] = "run.1"
    job["spec"]["mainContainer"] = "mpi"
    launcher, worker = pods_of(job)
    main = worker["containers"][0]
    worker["containers"] = [{"name": "proxy", "image": main["image"], "command": IDLE}, main]
    # With this radix, two workers form the tree that otherwise takes more than 64.
    launcher["containers"][0]["env"] = [
        {"name": name, "value": "1"}
        for name in ("OMPI_MCA_routed_radix", "PRTE_MCA_rml_base_radix")
    ]

    await jobs.reaches(jobs.apply([job], environment))

    assert_ranks_ran_on(jobs, [f"run.1-{worker}" for worker in WORKERS])


async def test_root_can_use_its_ssh_key_in_a_pod_with_an_fs_group(jobs):
    job = with_python_script("ssh")
    for pod in pods_of(job):
        pod["securityContext"] = {"fsGroup": 2000}

    await jobs.reaches(jobs.apply([job], environments.MPI))

    assert_ranks_ran_on(jobs, [f"mpi-ssh-example-{worker}" for worker in WORKERS])


async def test_an_mpi_launcher_created_at_startup_waits_for_its_workers(jobs):
    *script, job = example("mpi/ssh.yaml")
    del job["spec"]["launcherCreationPolicy"]
    job["spec"]["runPolicy"]["backoffLimit"] = 0
    replicas = job["spec"]["mpiReplicaSpecs"]
    replicas["Launcher"]["restartPolicy"] = "Never"
    replicas["Worker"]["template"]["spec"]["schedulingGates"] = [{"name": "example.com/hold"}]
    name = jobs.apply([*script, job], environments.MPI)

    def launcher_waits():
        log = jobs.kubectl("logs", "job/mpi-ssh-example-launcher", "--container=wait-for-workers")
        return "waiting for mpi-ssh-example-worker-0" in log

    await jobs.until(launcher_waits)
    for worker in WORKERS:
        release = '--patch={"spec": {"schedulingGates": null}}'
        jobs.kubectl("patch", "pod", f"mpi-ssh-example-{worker}", "--type=merge", release)

    await jobs.reaches(name)


@pytest.mark.parametrize("transport", ["ssh", "exec"])
async def test_an_mpijob_trains_under_restricted_pod_security(jobs, transport):
    job = with_python_script(transport)
    if transport == "ssh":
        del job["spec"]["launcherCreationPolicy"]  # so that the launcher has our init container
        job["spec"]["sshAuthMountPath"] = "/home/mpiuser/.ssh"
        sshd = ["/usr/sbin/sshd", "-De", "-f", "/home/mpiuser/.sshd_config"]
        pods_of(job)[1]["containers"][0]["command"] = sshd

    await jobs.reaches(apply_restricted(jobs, [job], environments.MPI5))

    assert_ranks_ran_on(jobs, [f"mpi-{transport}-example-{worker}" for worker in WORKERS])


@both_versions
async def test_a_trainjob_trains_on_launcher_and_worker_and_then_stops_it(jobs, environment):
    jobs.apply([runtime()], environment)

    await jobs.reaches(jobs.apply(example("trainjob/mpi.yaml")), "Complete")

    assert_ranks_ran_on(jobs, ["mpi-example-launcher-0-0", "mpi-example-node-0-0"])
    await jobs.until(lambda: len(jobs.get("pods")["items"]) == 1)


@both_versions
async def test_a_trainjob_gives_its_image_and_variables_to_every_rank(jobs, environment):
    """The runtime is as plain as an MPIJob: root, no start order, and a launcher with no rank."""
    plain, [job] = runtime(), example("trainjob/mpi.yaml")
    plain.update(kind="TrainingRuntime")
    plain["spec"].update(mlPolicy={"mpi": {}}, backoffLimit=0)
    jobs.cluster.adapt(plain, environment)
    trainer = job["spec"]["trainer"]
    for each in plain["spec"]["template"]["spec"]["replicatedJobs"]:
        pod = each["template"]["spec"]["template"]["spec"]
        del pod["securityContext"]
        [main] = pod["containers"]
        trainer["image"], main["image"] = main["image"], "example.com/does-not-exist:1"
        if each.pop("dependsOn", None) is None:
            main["command"] = ["/usr/sbin/sshd", "-De"]
    job["spec"]["runtimeRef"]["kind"] = "TrainingRuntime"
    trainer["env"] = [{"name": "GREETING", "value": "a b;'c"}]
    trainer["command"][1:1] = ["--allow-run-as-root", "-x", "OWN=1"]
    trainer["args"][0] += """import os
assert (os.environ["GREETING"], os.environ["OWN"]) == ("a b;'c", "1")
"""

    await jobs.reaches(jobs.apply([plain, job]), "Complete")

    assert_ranks_ran_on(jobs, ["mpi-example-node-0-0", "mpi-example-node-0-1"])
