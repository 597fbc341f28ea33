"""How the client tells its user that something is wrong."""

from collections.abc import Callable


class JobError(Exception):
    """An expected failure. The message, with its remedy, is all that the user sees.

    Trouble with the cluster itself is a `KubeError` instead, such as `Forbidden` or `Unreachable`.
    """


class JobNotFound(JobError):
    """No job has that name, or the job was deleted."""


class JobRefused(JobError):
    """The job's options, files or claims are wrong, or the API server has refused the job."""


class TransferError(JobError):
    """Files could not be copied to or from a job's directory."""


class PathNotFound(JobError):
    """The job has no such file, or had it only in a pod that has ended."""


Warn = Callable[[str], None]
"""Takes a remark for the user, such as that something is left out because they may not read it."""
