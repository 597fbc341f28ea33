"""A temporary directory that is removed even if this process is killed."""

import re
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

# The second try is for processes that were still writing as they were killed.
_REMOVE_AT_END_OF_INPUT = 'read _; rm -rf -- "$0" || { sleep 1; rm -rf -- "$0"; }'


def is_plain(path: str | Path) -> bool:
    """Whether it is safe in pods' shell commands, where a space or a quote changes the meaning."""
    return re.fullmatch(r"[\w/.-]+", str(path)) is not None


@contextmanager
def scratch_directory() -> Iterator[Path]:
    plain = is_plain(tempfile.gettempdir())
    path = tempfile.mkdtemp(prefix="sandbox-", dir=None if plain else "/tmp")
    with subprocess.Popen(
        ["/bin/sh", "-c", _REMOVE_AT_END_OF_INPUT, path],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    ):
        yield Path(path)
