"""How a job's steps, findings and curves are shown."""

import pytest

from tests.support.stored_jobs import at, stamp, stored, with_steps
from training_operator.cli.status import _description, _listing
from training_operator.client.follow import Follower
from training_operator.client.views import remedies
from training_operator.client.views.plots import plots
from training_operator.client.views.summary import series_of
from training_operator.client.views.timeline import timeline
from training_operator.model.steps import Finding

SLOW = {"rank": 3, "pod": "job-worker-0", "node": "gpu-7", "percent": 35, "phase": "loading"}


def described(job):
    return "\n".join(_description(job.summary, ""))


def test_the_timeline_is_exact_and_marks_redone_work():
    found = timeline(with_steps(), at(100))
    assert [[(s.phase, s.start, s.seconds) for s in lane.spans] for lane in found.lanes] == [
        [("starting", 0, 9.5), ("running", 9.5, 15), ("redone", 24.5, 10)],
        [
            ("recovering", 34.5, 5.5),
            ("running", 40, 10),
            ("recovering", 50, 7),
            ("running", 57, 43),
        ],
    ]


def test_a_plot_has_a_line_for_each_attempt_and_marks_restarts_and_what_is_not_finite():
    job = with_steps()
    step_time, loss = plots(series_of(job.job.object), timeline(job, at(100)), at(0))
    assert (step_time.label, step_time.lowest, step_time.highest) == ("step time", "0 ms", "500 ms")
    assert [[(dot.x, dot.y) for dot in line] for line in step_time.lines] == [
        [(34.5, 50)],
        [(90, 0)],
    ]
    assert [[dot.y for dot in line] for line in loss.lines] == [[0, 50], [100]]
    assert (loss.restarts, loss.not_finite) == ([34.5], [80])


def test_status_gives_the_step_and_each_finding_with_its_remedy():
    job = with_steps(first=1, slow=SLOW, not_finite="loss")
    text = described(job)
    assert "Step:         300, 500 ms each, as of " in text and "once a minute" in text
    assert "SlowRank:     rank 3 in pod job-worker-0 on node gpu-7 is 35% slower" in text
    assert "NotResuming:  attempt 1 began at step 1 again, so 100 steps are redone" in text
    assert all(remedies.FINDINGS[each] in text for each in Finding)
    assert "at most" not in text and " 1-100 " in text
    assert (
        "SlowRank,NotResuming,LossNotFinite"
        in _listing([job.summary], [], [], with_namespace=False)[1]
    )


@pytest.mark.parametrize(
    ("job", "why"),
    [
        (stored(timeSpent={"starting": 1, "running": 3}), "at most 75% (no steps are seen)"),
        (with_steps(numbered=False), "(its steps are not numbered"),
    ],
    ids=["no steps", "not numbered"],
)
def test_goodput_is_at_most_where_lost_work_cannot_be_seen(job, why):
    assert why in described(job)
    assert " <=" in _listing([job.summary], [], [], with_namespace=False)[1]


def test_the_step_of_hugging_faces_trainer_is_shown():
    report = {"lastUpdatedTime": stamp(1), "metrics": [{"name": "current_step", "value": "70"}]}
    assert stored(trainerStatus=report).summary.step == "70"


def test_run_says_a_hang_and_each_finding_once_as_it_happens_with_the_remedy():
    said = []

    class Display:
        def say(self, message, tone="news"):
            said.append(message.strip().removeprefix("PyTorchJob job: "))

    hang = with_steps(waiting={"reason": "Hang", "message": "rank 1 is at train.py:12"})
    slow = [with_steps(slow=SLOW | {"percent": percent}) for percent in (35, 36)]
    follower = Follower(None, Display(), [hang.job])
    for job in (with_steps(), hang, hang, with_steps(), *slow):
        follower._update(hang.job, job.job.object, deleted=False)
    assert said == [
        "Running",
        "waiting: Hang: rank 1 is at train.py:12",
        hang.summary.next_step,
        "it no longer stands still",
        f"SlowRank: {slow[0].summary.findings[0].message}",
        remedies.FINDINGS["SlowRank"],
    ]
