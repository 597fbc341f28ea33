"""Shortens frames, each `FILE:LINE in FUNCTION`, to the places that a person looks at."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

_LIBRARY_PATHS = ("-packages/", "/lib/python", "/lib64/python", "<frozen ")


def is_in_hook(frame: str) -> bool:
    return any(
        f"/hook/{name}.py:" in frame for name in ("intercept", "watch", "step_counter", "loaders")
    )


def is_own(frame: str) -> bool:
    """Whether the frame, or the file, is in the user's own code."""
    return not any(each in frame for each in _LIBRARY_PATHS)


def relative(frame: str, directory: str) -> str:
    """Own code loses its path up to the directory. Outside of that, it keeps only its name."""
    if not (frame.startswith("/") and is_own(frame)):
        return frame
    prefix = directory.rstrip("/") + "/"
    return frame[len(prefix) :] if frame.startswith(prefix) else frame.rpartition("/")[2]


def places(frames: Sequence[str], most: int) -> list[str]:
    """The innermost frames of own code. The last one also names the library frame that it is in."""
    own = [each for each in frames if is_own(each)][-most:]
    if not own:
        return [each.rpartition("/")[2] for each in frames[-most:]]
    if own[-1] != frames[-1]:
        own[-1] += f" ({frames[-1].rpartition('/')[2]})"
    return own
