"""Jobs train on through an upgrade from the previous release, the way back, and another upgrade.

The previous release is the real one, from the repository's history, with its own manifests.
"""

import asyncio
import contextlib
import dataclasses
import json
import os
import re
import shlex
import signal

import pytest

from tests.e2e.cluster import run
from tests.e2e.installation import IMAGE, STANDALONE, installation, leader, replicas, roll_out
from tests.e2e.jobs import ROOT
from tests.e2e.manager import COMMAND
from tests.e2e.operator_image import assemble
from tests.e2e.spread_training import DDP, SpreadTraining
from training_operator.model.settings import RECOVERY

PREVIOUS_VERSION, PREVIOUS_COMMIT = "0.2.0", "b0883f1"
PREVIOUS_INIT_IMAGE = "docker.io/library/alpine:3.24.3"
AS_TRAIN_JOB = dataclasses.replace(DDP, kind="TrainJob")
# A manager acts on an agent that it does not hear, or that misses a barrier, within 30 s.
SETTLING_SECONDS = 35


@pytest.fixture(scope="module")
def previous(cluster, tmp_path_factory):
    directory = tmp_path_factory.mktemp("previous")
    run("git", "-C", ROOT, "archive", f"--output={directory}/source.tar", PREVIOUS_COMMIT)
    run("tar", "--extract", f"--file={directory}/source.tar", f"--directory={directory}")
    assemble(directory, f"{IMAGE}:{PREVIOUS_VERSION}", cluster)
    cluster.script("image", PREVIOUS_INIT_IMAGE)
    return directory


@pytest.fixture(scope="module")
def installed(cluster, previous):
    with installation(cluster, first=previous / STANDALONE.relative_to(ROOT)):
        yield


@pytest.fixture
def manager(installed):
    return None


@pytest.fixture
def stack(workers, jobs):
    with contextlib.ExitStack() as stack:
        yield stack


def check(jobs, *args):
    flags = f"--kubeconfig={jobs.cluster.kubeconfig}", f"--job-namespace={jobs.namespace}"
    said = run(COMMAND, "check", *flags, *args, check=False)
    print(said)
    return said


async def install(cluster, release, *trainings):
    older = set(replicas(cluster))
    roll_out(cluster, release / STANDALONE.relative_to(ROOT))
    until = trainings[0].jobs.until
    await until(lambda: older.isdisjoint(replicas(cluster)) and leader(cluster))
    for each in trainings:
        if each.workload.kind == "TrainJob":
            each.apply_runtime(release)
    await asyncio.gather(*(each.trains_undisturbed(SETTLING_SECONDS) for each in trainings))
    assert [each.status.get("waiting") for each in trainings] == [None] * len(trainings)


async def recovers_from_a_crash(training, *, in_place):
    retries, free = training.counts

    os.kill(training.first_pids[1], signal.SIGKILL)

    await training.trains_anew()
    assert training.counts == (retries + 1, free), training.status
    assert training.keeps_its_containers() == in_place
    training.remember()


async def test_jobs_train_through_an_upgrade_and_the_way_back(
    cluster, jobs, previous, stack, tmp_path
):
    older = SpreadTraining(jobs, DDP, stack, tmp_path, "older")
    await older.start(older.manifest({"restartScope": "Job", "agent": {}}))
    await recovers_from_a_crash(older, in_place=True)
    plain = SpreadTraining(jobs, AS_TRAIN_JOB, stack, tmp_path, "plain")
    plain.apply_runtime(previous)
    await plain.start(plain.manifest())
    assert "\nJobs: ok\n" in check(jobs)

    await install(cluster, ROOT, older, plain)

    # As from the Kubeflow SDK: the runtime gives it the agent, and an annotation a new setting.
    newer = SpreadTraining(jobs, AS_TRAIN_JOB, stack, tmp_path, "newer")
    newer.apply_runtime()
    job = newer.manifest()
    job["metadata"]["annotations"] = {RECOVERY: json.dumps({"agent": {"failFast": True}})}
    await newer.start(job)
    await recovers_from_a_crash(newer, in_place=True)
    await recovers_from_a_crash(older, in_place=True)

    back_to = "--back-to", *previous.glob("crds/*.org.yaml")
    said = check(jobs, *back_to)
    assert re.findall(r"(\w+): \w+ \S+/(\w+) ", said) == [("warning", "newer"), ("error", "newer")]
    cluster.kubectl(*shlex.split(re.search("Run: kubectl (.*)", said)[1]))
    assert check(jobs, *back_to).startswith("Going back: ok\n")

    await install(cluster, previous, older, plain, newer)

    await recovers_from_a_crash(newer, in_place=True)
    await recovers_from_a_crash(older, in_place=True)

    await install(cluster, ROOT, older, plain, newer)

    await recovers_from_a_crash(newer, in_place=True)
    await recovers_from_a_crash(plain, in_place=False)
