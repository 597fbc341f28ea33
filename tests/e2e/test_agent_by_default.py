"""On a real kubelet, an agent that the job did not ask for never fails it."""

import pytest

from tests.e2e import images
from tests.e2e.restricted import CONTEXT
from tests.support.trainjobs import replicated, runtime, train_job
from training_operator.sandbox.binaries import environment

RECOVERY = {"restartScope": "Job", "agent": {}}
NO_SHELL = "localhost/no-shell:1"


def without_python(cluster, blueprint):
    (pod,) = images.pod_specs(blueprint)
    pod["containers"][0]["image"] = images.BUSYBOX


def without_shell(cluster, blueprint):
    with cluster.new_image(NO_SHELL) as root:
        images.write_programs(root, "/bin/echo")
    (pod,) = images.pod_specs(blueprint)
    pod["containers"][0]["image"] = NO_SHELL


def with_python(version):
    def adapt(cluster, blueprint):
        prefix = environment("python", [f"python={version}"])
        with cluster.new_image(images.name_for(prefix)) as root:
            images.write_stand_in(root, prefix)
        images.use_stand_in(blueprint, prefix)

    return adapt


def apply(jobs, image, command=("echo", "trained"), **spec):
    """A job with no retry to spend, as a user other than root on a read-only root."""
    context = {"securityContext": CONTEXT | {"readOnlyRootFilesystem": True}}
    blueprint = runtime(replicated(container=context))
    blueprint["spec"] |= {"recovery": RECOVERY, "backoffLimit": 0}
    image(jobs.cluster, blueprint)
    trainer = {"numNodes": 2, "command": list(command)}
    return jobs.apply([blueprint, train_job("job", trainer=trainer, **spec)])


IMAGES = pytest.mark.parametrize(
    ("image", "cause"),
    [(without_python, "not found"), (without_shell, "not found"), (with_python("3.7"), "3.7.")],
    ids=["no python3", "no shell", "Python 3.7"],
)


@IMAGES
async def test_the_job_runs_without_it_for_free_and_says_so(jobs, image, cause):
    status = (await jobs.reaches(apply(jobs, image), "Complete"))["status"]

    assert cause in status["skippedAgent"]
    assert not {"restarts", "freeRestarts", "lastFailure"} & status.keys()
    assert jobs.logs_of_succeeded_pods() == "trained\n" * 2
    await jobs.until(lambda: jobs.get("events", "--field-selector=reason=AgentSkipped")["items"])


@IMAGES
async def test_a_job_that_asked_fails_and_names_the_cause(jobs, image, cause):
    job = apply(jobs, image, recovery=RECOVERY, backoffLimit=6)

    status = (await jobs.reaches(job, "Failed"))["status"]

    message = status["conditions"][-1]["message"]
    assert "recovery.agent" in message and cause in message and "restarts" not in status


async def test_it_needs_neither_root_nor_a_writable_root(jobs):
    job = apply(jobs, with_python("3.8"), ["python3", "-c", "1 / 0"])

    status = (await jobs.reaches(job, "Failed"))["status"]

    assert "skippedAgent" not in status
    assert status["lastFailure"]["message"].startswith("ZeroDivisionError")
