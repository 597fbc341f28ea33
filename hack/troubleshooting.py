"""The troubleshooting page, from the table that `training-operator status` uses."""

from training_operator.client.views import remedies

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

These [findings](goodput.md#findings) are events, and stop nothing.

{findings}

## A pod failed

`status.lastFailure` keeps the first pod to fail in the latest attempt, with its node, exit code,
reason and termination message, after the pod is gone. The retry rules named here are those of
[Life cycle and recovery](recovery.md), which has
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
    )


def _table(table: remedies.Table, key: str = "Reason") -> str:
    rows = (f"| `{'`, `'.join(reasons.split())}` | {text} |" for reasons, text in table.items())
    return "\n".join([f"| {key} | What to do |", "|---|---|", *rows])
