"""How the client tells its user that something is wrong."""

from collections.abc import Callable


class CommandError(Exception):
    """An expected failure. The message, with its remedy, is all that the user sees."""


Warn = Callable[[str], None]
"""Takes a remark for the user, such as that something is left out because they may not read it."""
