"""The troubleshooting page, from the table that `training-operator status` uses."""

from training_operator.client.views import remedies
from training_operator.model.nodes import WARNING_CONDITIONS, WARNING_TAINTS

PAGE = """\
# Troubleshooting

When a job waits or fails, ask why:

```sh
training-operator status JOB
```

It prints a *reason*, a word such as `QuotaExceeded`, and the remedy from this page with KIND, JOB,
NAMESPACE and POD filled in. Below, a `*` in a reason stands for any text.

## The job waits

`status.waiting` has the reason and the words of whatever holds the job up, and clears by itself.
The reason is also the `WAITING` column of `kubectl get`.

{waiting}

## The job trains, but badly

These [findings](progress.md#findings) are events, and stop nothing.

{findings}

## A pod failed

`status.lastFailure` keeps the first pod to fail in the latest attempt, with its node, exit code,
reason and termination message, after the pod is gone. The retry rules named here are those of
[Recovery](recovery.md), which has
[the exceptions for a TrainJob](recovery.md#trainjob).

{pod_failures}

With [the agent](agent.md#kinds-of-fault), the remedy for an `Error` or a `Hang` follows from
`status.lastFailure.category`, unless that is `Unknown`.

{categories}

## The job failed

A failed job stays failed. The cause is in `status.failureCause` or, for a TrainJob, in the reason
of its `Failed` condition.

{failed}

## A job that `run` made

For a script or a command, these remedies take the place of those above.

{waiting_under_run}

When a pod or the job has failed:

{failed_under_run}
| `Error`, with a `ModuleNotFoundError` | {remedies.MISSING_MODULE_UNDER_RUN} |

## Nothing happens

| `status` shows | What to do |
|---|---|
| `NotPickedUp` | {remedies.NOT_PICKED_UP} |
| `OutdatedCRD` | {remedies.OUTDATED_CRD} |
| `Suspended` | {remedies.SUSPENDED} |
| Any other reason | {remedies.ANY_OTHER} |

## A node has a warning

By default, a job [leaves a node](recovery.md#faults-and-notices) that has one of these:

- A condition with the status `True`: {conditions}.
- A taint with an effect other than `PreferNoSchedule`: {taints}.

## A progress report is refused

| Answer | Cause |
|---|---|
| 403 | The token has expired, or belongs to another cluster, namespace or job |
| 404 | There is no such job, path or method |
| 413, 422 | The body exceeds 64 KiB, or does not fit [`trainerStatus`](api.md#trainjob-status) |
| 500 | The job's latest write failed, or the cluster's keys cannot be read. See the manager's log |

## Stacks shows no MPI workers

| Cause | What to do |
|---|---|
| `-x PYTHONPATH=/mine` replaces the path | Set it in the launcher's `env`; pass `-x PYTHONPATH` |
| The ranks run under `python -I` | Leave out `-I` |
| The job has its own Open MPI launch agent | Remove it from the command, variables or files |
| A worker is older than the job's `agent`, or the job began under 0.2.0 | Rerun the job |
| A worker has no `python3` on its `PATH` | Add it |
| The job uses Intel MPI or MPICH | Nothing: only Open MPI is supported |
"""


def troubleshooting() -> str:
    return PAGE.format(
        waiting=_table(remedies.WAITING),
        findings=_table(remedies.FINDINGS),
        pod_failures=_table(remedies.POD_FAILURES),
        categories=_table(remedies.CATEGORIES, "Category"),
        failed=_table(remedies.FAILED),
        waiting_under_run=_table(remedies.WAITING_UNDER_RUN),
        failed_under_run=_table(remedies.POD_FAILURES_UNDER_RUN | remedies.FAILED_UNDER_RUN),
        remedies=remedies,
        conditions=", ".join(f"`{name}`" for name in WARNING_CONDITIONS),
        taints=", ".join(f"`{name}`" for name in WARNING_TAINTS),
    )


def _table(table: remedies.Table, key: str = "Reason") -> str:
    rows = (f"| `{'`, `'.join(reasons.split())}` | {text} |" for reasons, text in table.items())
    return "\n".join([f"| {key} | What to do |", "|---|---|", *rows])
