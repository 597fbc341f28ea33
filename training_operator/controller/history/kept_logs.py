"""The ConfigMap in which a job keeps the ends of its failed pods' logs.

It has one key for each attempt in `status.attempts` whose log could be kept. The value is plain
text: the end of the log of the container that the attempt's `failure` names, or a hang's stacks.
The ConfigMap is created at the first failure, and deleted with the job.
"""

# Ten of these stay far below the 1 MiB that a ConfigMap can hold.
MAX_LOG_BYTES = 32 * 1024


def logs_name(job_name: str, job_uid: str) -> str:
    """The UID keeps it apart from the user's own ConfigMaps, and from those of a namesake."""
    return f"{job_name}-logs-{job_uid[:8]}"


def log_key(attempt: int) -> str:
    return f"attempt-{attempt}.log"
