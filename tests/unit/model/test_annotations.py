"""Recovery settings that are given as an annotation."""

import pytest

from tests.support.world import World, pytorch

FIRST, SECOND = "j-worker-0", "j-worker-1"


@pytest.mark.parametrize(
    ("field", "text", "retries"),
    [(None, '{"restartScope": "Job"}', (1, 0)), ({}, '{"restartScope": "Job"}', (2, 0))],
)
def test_recovery_can_be_an_annotation_and_the_field_wins(field, text, retries):
    job = pytorch(recovery=field)
    job["metadata"]["annotations"] = {"training.kubeflow.org/recovery": text}
    assert World(job).start().exit(FIRST, 137).exit(SECOND, 137).settle().retries == retries


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("restartScope: Job", "must be a JSON object"),
        ("[]", "must be a JSON object"),
        ('{"restartscope": "Job"}', "did you mean restartScope?"),
        ('{"restartScope": "All"}', "must be one of"),
        ('{"failureRules": [{"action": "Retry", "exitCodes": [999]}]}', "at most 255"),
        ('{"a":' * 5000, "must be a JSON object"),
        (" " * 40_000, "at most 32768"),
    ],
    ids=range(7),
)
def test_a_bad_annotation_is_refused_by_name(text, words):
    job = pytorch()
    job["metadata"]["annotations"] = {"training.kubeflow.org/recovery": text}
    message = World(job).settle().status["conditions"][-1]["message"]
    assert "annotations[training.kubeflow.org/recovery]" in message
    assert words in message
