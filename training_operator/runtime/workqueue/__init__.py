"""The work queue, and how long a retry waits."""
