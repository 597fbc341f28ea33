from tests.support.stored_jobs import at, attempt, failure, stamp, stored
from training_operator.client.views.fleet import losses, node_rows


def failing(name, *failures, **status):
    attempts = [attempt(n, 0, 10, failure=each) for n, each in enumerate(failures)]
    return stored(name, attempts=attempts, restarts=len(failures), **status)


def test_losses_are_weighted_by_accelerators_and_shared_among_the_nodes_to_blame():
    large = failing(
        "large",
        *(failure(1, "a"), failure(2, "b"), failure(9, "a", "OOMKilled")),
        failure(4, "c", "PreemptionByScheduler"),
        timeSpent={"queued": 999, "running": 10800, "recovering": 3600, "accelerators": 8},
    )
    spent = {"phase": "recovering", "since": stamp(0), "accelerators": 2}
    small = failing("small", failure(3, "a"), timeSpent=spent)
    found = losses([large, small], at(1800))
    assert (found.accelerator_hours, found.goodput, found.restarts) == (9, round(24 / 33, 3), 5)
    nodes = [
        (n.name, n.failures, n.jobs, n.latest.reason, n.accelerator_hours) for n in found.nodes
    ]
    assert nodes == [("a", 3, 2, "OOMKilled", 5), ("b", 1, 1, "Error", 2)]


def test_known_faults_rank_first_are_counted_apart_and_stay_the_ones_shown():
    bug = failing("bug", *(failure(time, "healthy") for time in range(6)), failure(9, "bad"))
    warned = failing("warned", failure(1, "bad", "NodeWarning", category="Node"))
    rows = node_rows(losses([bug, warned], at(0)).nodes)[1:]
    shown = [(*row[:3], row[-2]) for row in rows]
    assert shown == [("bad", 1, 1, "NodeWarning"), ("healthy", 0, 6, "Error")]


def test_failures_count_once_whichever_part_of_the_status_has_them():
    counted = failing("counted", failure(1, "a"), failedNodes=[{"name": "a", "failures": 12}])
    old = stored("old", lastFailure=failure(1, "b"))
    nodes = losses([counted, old], at(0)).nodes
    assert [(node.name, node.failures) for node in nodes] == [("a", 12), ("b", 1)]


def test_jobs_without_accelerators_have_a_goodput_and_no_jobs_have_none():
    assert losses([stored(timeSpent={"starting": 1, "running": 3})], at(0)).goodput == 0.75
    assert losses([], at(0)).goodput is None
