import msgspec

from tests.support.stored_jobs import failure, pod, stored
from training_operator.client.views.replicas import LabelledPod, replicas_by_role


def roles(job, *pods):
    found = replicas_by_role(
        job.job, msgspec.convert(pods, list[LabelledPod]), job.summary.last_failure
    )
    return {role.role: role for role in found}


def test_replicas_come_in_order_with_their_state_and_the_suspect():
    looping = [{"state": {"waiting": {"reason": "CrashLoopBackOff"}}}]
    found = roles(
        stored(workers=11, lastFailure=failure(1)),
        *(pod(10, "Pending"), pod(2, containerStatuses=looping), pod(0)),
        pod(3, owner=("TFJob", "another")),
    )
    assert [(each.name, each.state, each.suspect) for each in found["worker"].replicas] == [
        ("worker-0", "running", True),
        ("worker-2", "failed", False),
        ("worker-10", "pending", False),
    ]
    assert (found["master"].without_pod, found["worker"].without_pod) == (1, 8)


def test_the_replacement_that_a_batch_job_makes_stands_for_its_replica():
    batch = ("Job", "batch")
    found = roles(
        stored(lastFailure=failure(1, pod="job-node-0-1-aaaaa")),
        pod(1, created=5, owner=batch, name="job-node-0-1-bbbbb"),
        pod(1, "Failed", created=5, owner=batch, name="job-node-0-1-aaaaa"),
        pod(0, owner=batch, name="job-node-0-0-ccccc"),
    )
    assert [(each.pod.name, each.suspect) for each in found["worker"].replicas] == [
        ("job-node-0-0-ccccc", False),
        ("job-node-0-1-bbbbb", True),
    ]
