"""Remembers why a process may be about to end. It runs inside the process, as a part of the hook.

A program that handles an exception prints it, or exits or leaves its group while it handles it.
Only descriptions are kept, since an exception would keep its frames' tensors alive.
"""

from __future__ import annotations

import sys
from time import monotonic

from . import counters
from .places import is_in_hook, is_own

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import FrameType

    from . import Json

MAX_LINKS, MAX_FRAMES, MAX_TEXT = 5, 30, 4000
# Where nothing shows whether a process trains on, an exception explains its end for this long.
EXPLAINS_SECONDS = 30
# These steer a program, and are no errors.
_NO_ERRORS = (StopIteration, GeneratorExit, KeyboardInterrupt, SystemExit)
_COMPLAINTS = (
    *("error", "fatal", "fail", "cannot", "can't", "unable", "invalid", "not found", "missing"),
    *("abort", "exiting", "stopping", "giving up", "nan", "not finite", "diverge"),
)
# A line with one of these is a reason of its own, and not a remark on an earlier exception.
_REASONS = {"nan", "inf", "finite", "diverged", "diverges", "diverging", "divergence"}
_REMARK_SECONDS = 5
# With these, a program says that it goes on in spite of an exception.
_GOES_ON = (
    *("retrying", "will retry", "trying again", "falling back", "fall back"),
    *("skipping", "ignoring", "continuing"),
)


def frames_of(error: BaseException) -> list[tuple[FrameType, int]]:
    """Each frame with its line, innermost last."""
    found, trace = [], error.__traceback__
    while trace:
        found.append((trace.tb_frame, trace.tb_lineno))
        trace = trace.tb_next
    return found


def stack_of(frame: FrameType | None) -> list[tuple[FrameType, int]]:
    found = []
    while frame:
        found.append((frame, frame.f_lineno))
        frame = frame.f_back
    return found[::-1]


def written(frames: list[tuple[FrameType, int]]) -> list[str]:
    """As `FILE:LINE in FUNCTION`. Of a deep stack, own code is kept before libraries."""
    lines = [f"{f.f_code.co_filename}:{line} in {f.f_code.co_name}"[-200:] for f, line in frames]
    lines = [each for each in lines if not is_in_hook(each)]
    half = MAX_FRAMES // 2
    return [each for each in lines[:-half] if is_own(each)][-half:] + lines[-half:]


def chain(error: BaseException | None) -> list[Json]:
    """The text and the frames of each exception that led to this one, the first one first."""
    links: list[Json] = []
    seen = set()
    while error is not None and id(error) not in seen:
        seen.add(id(error))
        if not (isinstance(error, _NO_ERRORS) or type(error).__name__ == "Empty"):
            text = f"{type(error).__name__}: {error}".rstrip(": \n")
            if len(text) > MAX_TEXT:
                text = f"{text[: MAX_TEXT // 2]}\n{text[-MAX_TEXT // 2 :]}"
            links.insert(0, {"text": text, "frames": written(frames_of(error))})
        suppressed = error.__suppress_context__
        error = error.__cause__ or (None if suppressed else error.__context__)
    return links[: MAX_LINKS - 1] + links[MAX_LINKS - 1 :][-1:]


def uncaught() -> BaseException | None:
    """The exception that ends the process, even if the program has replaced sys.excepthook."""
    error: BaseException | None = getattr(sys, "last_value", None)
    if error is None or hasattr(sys, "ps1") or not error.__traceback__:
        return None
    # pytest and debuggers set sys.last_value too, to exceptions that they have caught.
    outermost = error.__traceback__.tb_frame.f_globals.get("__name__")
    return error if outermost in ("__main__", "runpy") else None


class Ending:
    def __init__(self) -> None:
        self.has_stepped = False
        self._stepped_since = False
        self._links: list[Json] = []
        self._code: int | None = None
        self._with_traceback = False
        self._noted_at, self._collectives = 0.0, 0
        self._last_text, self._written_at, self._traceback_of = "", 0.0, 0
        self._is_cured = False
        """The program has said that it goes on after the latest exception."""
        self._handled: object = None
        self._handled_at = 0.0
        """When the process last wrote something while it handled an exception."""

    def on_step(self) -> None:
        # This reads nothing, so torch.compile has no value to guard.
        self.has_stepped = self._stepped_since = True
        self._last_text = ""

    def on_write(self, text: str) -> None:
        if len(text) > 1:
            self._last_text, self._written_at = text, monotonic()
        if (error := sys.exc_info()[1]) is None or isinstance(error, _NO_ERRORS):
            return
        self._handled_at = self._written_at
        if "Traceback" in text:
            self._traceback_of = id(error)
        words = str(error).partition("\n")[0][:80]
        remark = text.partition("Traceback")[0].replace(words, "").lower()
        is_same = self._handled == (id(error), words)
        self._handled = id(error), words
        gives_up = "giving up" in remark
        goes_on = any(each in remark for each in _GOES_ON) or (is_same and self._is_cured)
        self._is_cured = goes_on and not gives_up
        quoted = type(error).__name__ in text or (words and words in text)
        # Libraries print many errors that they have dealt with.
        if quoted and any(is_own(frame.f_code.co_filename) for frame, _ in frames_of(error)):
            self._note(chain(error), None)
            self._with_traceback = self._traceback_of == id(error)

    def on_exit(self, status: object, caller: FrameType | None) -> None:
        """The program calls sys.exit() or os._exit()."""
        code = status % 256 if isinstance(status, int) else int(status is not None)
        if code == 0:
            return
        frames = written(stack_of(caller))
        words = "" if isinstance(status, int) else str(status)
        if not words and frames and "/argparse.py" in frames[-1]:
            words = self._last_text
        links = chain(sys.exc_info()[1]) or ([] if words or not self._stands() else self._links)
        # What was written since an exception may be the true reason, so it is kept as well.
        is_news = not links or (self._written_at > self._handled_at and not sys.exc_info()[1])
        if not words and is_news and self._complains() and monotonic() < self._written_at + 1:
            words = self._last_text.strip().rpartition("\n")[2]
            is_reason = _REASONS & {each.strip(".,:;!()") for each in words.lower().split()}
            if is_reason or self._written_at > self._handled_at + _REMARK_SECONDS:
                links = []
        if words:
            links = [*links, {"text": words.strip()[:MAX_TEXT], "frames": frames}]
        self._note(links, code)

    def reason(self, handling: BaseException | None) -> Json:
        """The exception and the exit code with which the process leaves, as far as it has any."""
        # A program whose retries have all failed says so afterwards.
        regrets = self._written_at > self._handled_at and self._complains()
        printed = self._with_traceback and (regrets or not self._is_cured)
        noted = self._stands() and (self._code is not None or printed)
        code = self._code if noted else None
        if isinstance(handling, SystemExit) and isinstance(handling.code, int):
            code = handling.code % 256
        return {"error": chain(handling) or (self._links if noted else []), "code": code}

    def _complains(self) -> bool:
        return any(each in self._last_text.lower() for each in _COMPLAINTS)

    def _note(self, links: list[Json], code: int | None) -> None:
        self._links, self._code, self._stepped_since = links, code, False
        self._noted_at, self._collectives = monotonic(), sum((counters.enqueued() or {}).values())

    def _stands(self) -> bool:
        """Whether the process has not trained on since. Cleaning up may take one barrier."""
        collectives = sum((counters.enqueued() or {}).values())
        if self._stepped_since or collectives > self._collectives + 1:
            return False
        certain = collectives or self.has_stepped or self._code
        return bool(certain) or monotonic() < self._noted_at + EXPLAINS_SECONDS
