"""Text that is safe to print."""

import sys


def printable(text: str) -> str:
    """Spells out control characters, so that a user's text cannot drive the terminal."""
    if text.isprintable():
        return text
    text = text.replace("\r\n", "\n")
    return "".join(c if c.isprintable() or c in "\n\t" else ascii(c)[1:-1] for c in text)


def note(text: str) -> None:
    """Prints a remark on standard error, so that it does not mix with the command's output."""
    print(f"note: {printable(text)}", file=sys.stderr)


def complain(error: Exception) -> None:
    print(f"error: {printable(str(error))}", file=sys.stderr)
