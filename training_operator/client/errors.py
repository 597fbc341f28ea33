"""How the client tells its user that something is wrong."""

from collections.abc import Callable


class JobError(Exception):
    """An expected failure. The message, with its remedy, is all that the user sees."""


class JobNotFound(JobError):
    """No job has that name, or the job was deleted."""


class JobRefused(JobError):
    """The job was not submitted, because of its settings, its files or its claims."""


class TransferError(JobError):
    """Files could not be copied to or from a job's directory."""


class PathNotFound(JobError):
    """The job has no such file, or had it only in a pod that has ended."""


Warn = Callable[[str], None]
"""Takes a remark for the user, such as that something is left out because they may not read it."""
