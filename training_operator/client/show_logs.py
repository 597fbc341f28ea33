"""What `logs` shows of a job, for the command and for Python."""

from collections.abc import Sequence

from training_operator.client.errors import JobError
from training_operator.client.follow import Display, Follower
from training_operator.client.job import ClusterJob
from training_operator.client.logs import JobLogs, previous_log
from training_operator.client.pods import unmatched
from training_operator.client.views.summary import summarize
from training_operator.kube.client import Client


async def show_logs(
    client: Client,
    job: ClusterJob,
    display: Display,
    *,
    replicas: Sequence[str] = (),
    tail: int | None = None,
    follow: bool = False,
    previous: bool = False,
    attempt: int | None = None,
) -> bool:
    """Whether every log could be read."""
    if previous or attempt is not None:
        if replicas:
            raise JobError("an attempt keeps only the log of the pod that failed; drop --replica")
        for line in await previous_log(client, job, tail, display.warn, attempt):
            display.show(line)
        return True
    summary = summarize(job.kind, job.object)
    follow = follow and not summary.has_ended
    logs = JobLogs(client, job, display.show, display.warn, replicas=replicas, tail=tail)
    pods = await logs.list_pods()
    if pods and (problem := unmatched([pod.metadata for pod in pods], list(replicas))):
        if not follow:
            raise JobError(problem)
        display.warn(f"{problem}. Waiting for one")
    if follow:
        await Follower(client, display, [job]).follow_with([logs])
        return True
    complete = await logs.read(pods)
    if not (pods or logs.has_kept):
        kept = "; --previous shows what was kept" if summary.last_failure else ""
        display.warn(f"{job.title} is {summary.state} and has no pods{kept}")
    return complete
