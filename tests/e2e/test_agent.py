"""Real frameworks survive faults in the same pods, under the shipped Deployment and RBAC."""

import re
import time
from base64 import b64decode
from datetime import datetime

import pytest

from tests.e2e import environments, images
from tests.e2e.cluster import run
from tests.e2e.faulty_jobs import (
    RANKS,
    SCRIPT,
    apply_pytorch_job,
    apply_train_job,
    crash,
    pytorch_job_of,
    torchrun,
)
from tests.e2e.installation import DEPLOYMENT, HOME, leader, replicas, restarts
from tests.e2e.jobs import LEARNED, example
from tests.e2e.manager import COMMAND
from tests.e2e.restricted import apply_restricted
from training_operator.history.kept_logs import logs_name

HANG_SECONDS = 30
AGENT = {
    "hangTimeoutSeconds": HANG_SECONDS,
    "firstProgressSeconds": 600,
    "progressPattern": r"step \d+",
}
RECOVERY = {"restartScope": "Job", "agent": AGENT}
HANG_LINE = SCRIPT.splitlines().index("        time.sleep(3600)") + 1
# The reason, the exit code and a part of the message.
FAULTS = {
    "raise": ("Error", 1, "ValueError: bad batch (raise)"),
    "teardown": ("Error", 1, "ValueError: bad batch (teardown)"),
    "kill": ("Error", 137, "killed by SIGKILL"),
    "exit": ("Error", 75, "exited with code 75"),
    "hang": ("Hang", None, f"rank 1 at <string>:{HANG_LINE} in fail"),
}
KINDS = pytest.mark.parametrize(
    ("apply", "success"),
    [(apply_pytorch_job, "Succeeded"), (apply_train_job, "Complete")],
    ids=["PyTorchJob", "TrainJob"],
)


@pytest.fixture
def manager(installed):
    return None


def containers(jobs):
    """By pod name, what would change if a pod or a container were replaced."""
    pods = jobs.get("pods")["items"]
    return {pod["metadata"]["name"]: (pod["metadata"]["uid"], restarts(pod)) for pod in pods}


async def started(jobs, count):
    """The names are in the order of the ranks."""
    await jobs.until(lambda: len(containers(jobs)) == count)
    return dict(sorted(containers(jobs).items()))


def failures(job):
    return [each["failure"] for each in job["status"]["attempts"] if "failure" in each]


def kept_logs(jobs, job):
    """By attempt."""
    name = logs_name(job["metadata"]["name"], job["metadata"]["uid"])
    kept = sorted(jobs.get("secret", name)["data"].items())
    return [b64decode(text).decode() for _, text in kept]


def shown_status(jobs, name):
    flags = f"--kubeconfig={jobs.cluster.kubeconfig}", f"--namespace={jobs.namespace}"
    return run(COMMAND, "status", *flags, name, check=False)


def seconds(start, end):
    return (datetime.fromisoformat(end) - datetime.fromisoformat(start)).total_seconds()


def assert_history_of_each_fault(jobs, job, pod):
    attempts, spent = job["status"]["attempts"], job["status"]["timeSpent"]
    causes = [reason for reason, _, _ in FAULTS.values()] + ["Succeeded"]
    assert [(each["number"], each["cause"]) for each in attempts] == list(enumerate(causes))
    times = [each[end] for each in attempts for end in ("startTime", "endTime")]
    assert times == sorted(times)

    phases = ("queued", "starting", "running", "recovering", "redone")
    life = seconds(job["metadata"]["creationTimestamp"], attempts[-1]["endTime"])
    assert sum(spent.get(phase, 0) for phase in phases) == life
    assert spent["recovering"] > HANG_SECONDS and spent["running"] > 0

    *tails, stacks = kept_logs(jobs, job)
    assert len(tails) == len(FAULTS) - 1
    for attempt, tail in enumerate(tails):
        assert tail.count("starts at step") == 1 and f"attempt {attempt} starts" in tail
    assert FAULTS["raise"][2] in tails[0] and FAULTS["teardown"][2] in tails[1]
    assert re.search(rf"^rank 1:.*:{HANG_LINE} in fail\n\nranks 0,2:.* in all_reduce", stacks, re.S)

    shown = shown_status(jobs, "job")
    assert re.search(r"Time spent: .* running, .* recovering\b", shown), shown
    assert re.search(rf"\n3 .* Error \(exit code 75\) +{pod} +1 +real-node\n", shown), shown
    assert "Log of attempt 4:\n  rank 1:\n" in shown, shown


@KINDS
async def test_each_fault_is_named_and_training_resumes_in_the_same_pods(jobs, apply, success):
    job = apply(jobs, torchrun(*FAULTS), RECOVERY)
    pods = await started(jobs, RANKS)

    ended = await jobs.reaches(job, success)

    for failure, (reason, code, message) in zip(failures(ended), FAULTS.values(), strict=True):
        assert (failure["pod"], failure.get("rank")) == (list(pods)[1], 1), failure
        assert (failure["reason"], failure.get("exitCode")) == (reason, code), failure
        assert message in failure["message"]
    assert containers(jobs) == pods
    for rank, pod in enumerate(pods):
        log = (await jobs.prints(pod, LEARNED.format(rank, RANKS))).string
        for attempt in range(len(FAULTS) + 1):
            assert f"attempt {attempt} starts at step {10 * attempt}\n" in log
    assert_history_of_each_fault(jobs, ended, list(pods)[1])


async def test_without_the_agent_the_kubelets_log_outlives_the_pod(jobs):
    fail = '[ $TRAINING_ATTEMPT = 1 ] || { echo "the only copy"; exit 3; }'
    job = pytorch_job_of(jobs, ["sh", "-c", fail], {"restartScope": "Job"}, workers=0)
    name = jobs.apply([job], environments.PYTORCH)

    ended = await jobs.reaches(name)

    assert [each["cause"] for each in ended["status"]["attempts"]] == ["Error", "Succeeded"]
    assert jobs.logs("job-master-0") == ""
    assert kept_logs(jobs, ended) == ["the only copy\n"]
    assert "Log of attempt 0:\n  the only copy\n" in shown_status(jobs, "job")


async def test_the_agent_works_in_a_restricted_pod_with_a_read_only_root(jobs):
    script = "import os; print(os.getuid()); assert os.environ['TRAINING_ATTEMPT'] == '1', 'first'"
    job = pytorch_job_of(jobs, ["python", "-c", script], RECOVERY, workers=0)
    name = apply_restricted(jobs, [job], environments.PYTORCH, readOnlyRootFilesystem=True)

    [failure] = failures(await jobs.reaches(name))

    assert failure["message"].startswith("AssertionError: first")
    assert jobs.logs("job-master-0").splitlines().count(str(images.MPI_USER)) == 2


async def test_an_image_without_python_is_explained(jobs):
    job = pytorch_job_of(jobs, ["true"], RECOVERY, workers=0)
    job["spec"]["runPolicy"]["backoffLimit"] = 0
    [container] = job["spec"]["pytorchReplicaSpecs"]["Master"]["template"]["spec"]["containers"]
    container["image"] = jobs.cluster.busybox

    await jobs.reaches(jobs.apply([job]), "Failed")

    shown = shown_status(jobs, "job")
    assert "the agent needs python3" in shown and "agent.enabled: false" in shown


@KINDS
async def test_a_deleted_pod_is_replaced_for_free_with_any_batch_job(jobs, apply, success):
    job = apply(jobs, torchrun("told"), RECOVERY)
    *kept, (lost, _) = (await started(jobs, RANKS)).items()
    await jobs.prints(lost, "goes on")

    jobs.kubectl("delete", "pod", lost, "--wait=false")

    status = (await jobs.reaches(job, success))["status"]
    assert (status.get("restarts", 0), status["freeRestarts"]) == (0, 1)
    if apply is apply_train_job:  # A small batch Job is quicker to replace than one of its pods.
        assert not set(kept) & set(containers(jobs).items())
    else:
        assert set(kept) < set(containers(jobs).items())
        assert "attempt 1 starts at step 10\n" in jobs.logs(kept[0][0])


async def test_training_goes_on_without_a_manager_and_the_next_one_restarts_it(cluster, jobs):
    job = apply_pytorch_job(jobs, torchrun("told"), RECOVERY)
    pods = await started(jobs, RANKS)
    master, worker, _ = pods

    async def trains_past_the_time_out():
        await jobs.prints(master, "goes on")
        end = time.monotonic() + HANG_SECONDS + 5
        await jobs.until(lambda: time.monotonic() > end)
        before = jobs.logs(master)
        await jobs.until(lambda: jobs.logs(master).count("goes on") > before.count("goes on"))

    await jobs.prints(master, "goes on")
    cluster.kubectl(HOME, "delete", "pod", await jobs.until(lambda: leader(cluster)))
    await trains_past_the_time_out()
    cluster.kubectl(HOME, "scale", DEPLOYMENT, "--replicas=0")
    try:
        await jobs.until(lambda: not replicas(cluster))
        await trains_past_the_time_out()
    finally:
        cluster.kubectl(HOME, "scale", DEPLOYMENT, "--replicas=2")
        cluster.kubectl(HOME, "rollout", "status", DEPLOYMENT)
    await jobs.until(lambda: leader(cluster))

    crash(jobs, worker)

    [failure] = failures(await jobs.reaches(job))
    assert (failure["reason"], failure["rank"]) == ("Error", 1)
    assert containers(jobs) == pods


async def test_jax_restarts_in_place_after_an_exception(jobs):
    script, job = example("jax/job.yaml")
    loop = """
start = 0
if os.path.exists("/tmp/latest.npy"):
    start, weights = 10, np.load("/tmp/latest.npy")
print(f"starts at step {start}")
for number in range(start, 20):
    if (number, start) == (10, 0):
        np.save("/tmp/latest.npy", weights)
        np.asarray(train(weights))  # Ends only when every rank has saved.
        assert rank != 1, "bad batch"
"""
    script["data"]["train.py"] = script["data"]["train.py"].replace("for _ in range(20):\n", loop)
    job["spec"]["runPolicy"] = {"recovery": {"restartScope": "Job", "agent": {}}}
    job["spec"]["jaxReplicaSpecs"]["Worker"]["restartPolicy"] = "OnFailure"
    name = jobs.apply([script, job], environments.JAX)
    pods = await started(jobs, 2)

    [failure] = failures(await jobs.reaches(name))

    assert (failure["pod"], failure["rank"]) == ("jax-example-worker-1", 1)
    assert failure["message"].startswith("AssertionError: bad batch")
    assert containers(jobs) == pods
    assert re.findall(r"starts at step (\d+)", jobs.logs(failure["pod"])) == ["0", "10"]


async def test_mpi_restarts_in_place_after_an_exception_on_a_worker(jobs):
    script = """
import os
from mpi4py import MPI
world = MPI.COMM_WORLD
start = world.bcast(int(open("/tmp/latest").read()) if os.path.exists("/tmp/latest") else 0)
if world.rank == 0:
    print(f"starts at step {start}", flush=True)
for step in range(start, 20):
    if step == 10:
        with open("/tmp/latest", "w") as checkpoint:
            checkpoint.write(str(step))
    assert world.allreduce(1) == 2
    assert (world.rank, step, os.environ["TRAINING_ATTEMPT"]) != (1, 10, "0"), "bad batch"
print(f"rank {world.rank} of 2 learned from every replica")
"""
    *others, job = example("mpi/ssh.yaml")
    job["spec"]["runPolicy"] = {"recovery": {"restartScope": "Job", "agent": {}}}
    [launcher] = job["spec"]["mpiReplicaSpecs"]["Launcher"]["template"]["spec"]["containers"]
    launcher["command"][-1:] = ["-x", "TRAINING_ATTEMPT", "python3", "-m", "mpi4py", "-c", script]
    name = jobs.apply([*others, job], environments.MPI)
    pods = await started(jobs, 3)

    [failure] = failures(await jobs.reaches(name))

    assert (failure["rank"], failure["exitCode"]) == (1, 1)
    assert failure["message"].startswith("AssertionError: bad batch")
    assert containers(jobs) == pods
    assert LEARNED.format(1, 2) in jobs.logs(failure["pod"])
    assert re.findall(r"starts at step (\d+)", jobs.logs(failure["pod"])) == ["0", "10"]
