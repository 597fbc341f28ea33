"""What the user is told when the log that they want cannot be shown."""

from types import SimpleNamespace

import pytest

from training_operator.cli.status import _kept_log
from training_operator.client import logs
from training_operator.client.errors import JobError
from training_operator.kube.errors import Forbidden, NotFound

FAILURE = SimpleNamespace(pod="j-master-0", reason="Error")
ATTEMPTS = [SimpleNamespace(number=number, failure=FAILURE) for number in (0, 1)]
JOB = {"name": "j", "namespace": "team", "uid": "1", "kind": None, "object": {}}


@pytest.mark.parametrize(
    ("error", "words"),
    [
        (Forbidden(403, "Forbidden", "no"), "^cannot read the log of attempt 0"),
        (NotFound(404, "NotFound", "no"), "^there is no log of attempt 0"),
    ],
)
async def test_a_log_that_the_user_may_not_read_is_not_called_absent(monkeypatch, error, words):
    async def get(*_):
        raise error

    monkeypatch.setattr(logs, "summarize", lambda *_: SimpleNamespace(attempts=ATTEMPTS))
    with pytest.raises(JobError, match=words):
        await logs.previous_log(SimpleNamespace(get=get), SimpleNamespace(**JOB), None, print, 0)


@pytest.mark.parametrize("kept", [0, 1])
def test_an_earlier_attempts_log_does_not_pass_for_that_of_the_last_failure(kept):
    job = SimpleNamespace(**JOB, attempts=ATTEMPTS, kept_logs={kept: "text"})
    shown = "\n".join(_kept_log(job))
    assert f"Log of attempt {kept}:" in shown
    assert ("The log of attempt 1 was not kept" in shown) == (kept == 0)


def test_a_kept_log_is_shown_without_colours_and_earlier_drawings():
    log = "10%\r100%\r\n\x1b[31mValueError\x1b[0m\n"
    job = SimpleNamespace(**JOB, attempts=ATTEMPTS, kept_logs={1: log})
    assert list(_kept_log(job))[1:3] == ["  100%", "  ValueError"]
