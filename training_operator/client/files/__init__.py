"""Moves files to and from a job's directory."""

from collections.abc import Callable

Progress = Callable[[str, int, int | None], None]
"""Takes what is being done, how many bytes of it are done, and their total if that is known."""
