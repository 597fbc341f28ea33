"""Log output, as text or as one JSON object per line.

Guarantees:
- Whatever is logged during a sync, by any module, carries the controller and the object's key.
- Text that users control can neither forge a line nor drive a terminal.
- A mapping given as `extra={"fields": ...}` becomes keys of the JSON object, or `key=value` pairs.
- What `without_text` returns quotes nothing that an object's author has written.

Importing this module configures nothing: a program calls `configure_logging` once.
"""

import json
import logging
import re
import sys
from contextvars import ContextVar
from datetime import UTC, datetime
from typing import Any, Literal

from training_operator.kube.errors import ApiError, ConfigError, KubeError, Unreachable
from training_operator.kube.objects import Key

current_sync: ContextVar[tuple[str, Key] | None] = ContextVar("current_sync", default=None)
"""The controller and the key that the running task works for."""

_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029]")
_MISSING_RIGHT = re.compile(r'User "[\w:.@/-]+" cannot \w+ resource "[\w/]+" in API group "[\w.]*"')


def without_text(error: BaseException) -> BaseException:
    """The error for a log that all tenants share: its type and traceback, but not its message.

    A message may quote a spec, as the API server's refusals and a plugin's exceptions do.
    """
    kind = type(error)
    if isinstance(error, Unreachable | ConfigError):  # These are about the connection.
        return _copy(kind(*error.args), error)
    if isinstance(error, ApiError):
        right = _MISSING_RIGHT.search(error.message) if error.code == 403 else None
        reason = error.reason if error.reason.isalpha() else ""
        return _copy(kind(error.code, reason, right[0] if right else ""), error)
    # A controller tells these two from a crash.
    base = next((each for each in (KubeError, TimeoutError) if isinstance(error, each)), Exception)
    namesake = type(kind.__name__, (base,), {"__module__": kind.__module__})
    return _copy(namesake(f"the message of this {kind.__name__} is left out"), error)


def _copy(new: BaseException, old: BaseException) -> BaseException:
    cause = old.__cause__ or (None if old.__suppress_context__ else old.__context__)
    new.__cause__ = cause and without_text(cause)
    return new.with_traceback(old.__traceback__)


def leave_out_exception_texts() -> None:
    """Applies `without_text` to every traceback that is logged, those of libraries too."""

    def edit(record: logging.LogRecord) -> bool:
        if record.exc_info and (error := record.exc_info[1]):
            safe = without_text(error)
            record.exc_info = type(safe), safe, safe.__traceback__
            if isinstance(record.args, tuple):
                record.args = tuple(safe if each is error else each for each in record.args)
            # asyncio adds the failed task, with its exception, on further lines.
            record.msg = str(record.msg).partition("\n")[0] if not record.args else record.msg
        return True

    for handler in logging.getLogger().handlers:
        handler.addFilter(edit)


def _timestamp(record: logging.LogRecord) -> str:
    moment = datetime.fromtimestamp(record.created, UTC)
    return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")


def _fields(record: logging.LogRecord) -> dict[str, Any]:
    return dict(getattr(record, "fields", ()))


def _escaped(text: str) -> str:
    return _CONTROL.sub(lambda match: ascii(match[0])[1:-1], text)


class TextFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        sync = current_sync.get()
        subject = f"[{sync[0]} {sync[1]}] " if sync else ""
        lines = [f"{_timestamp(record)} {record.levelname:<7} {subject}{record.getMessage()}"]
        lines[0] += "".join(f" {key}={json.dumps(value)}" for key, value in _fields(record).items())
        if record.exc_info:
            lines += ["    " + line for line in self.formatException(record.exc_info).split("\n")]
        return "\n".join(map(_escaped, lines))


class JsonFormatter(logging.Formatter):
    """Uses controller-runtime's field names, so that existing log queries keep working."""

    def format(self, record: logging.LogRecord) -> str:
        entry = {
            "ts": _timestamp(record),
            "level": record.levelname.lower(),
            "logger": record.name,
            "msg": record.getMessage(),
        }
        entry |= _fields(record)
        if sync := current_sync.get():
            entry |= {"controller": sync[0], "namespace": sync[1].namespace, "name": sync[1].name}
        if record.exc_info:
            entry["stacktrace"] = self.formatException(record.exc_info)
        return json.dumps(entry)


def configure_logging(
    format: Literal["text", "json"] = "text", level: int | str = logging.INFO
) -> None:
    """Send the process's logs to stderr, in place of any earlier configuration.

    A line that a sync logs names the sync's key.
    """
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(JsonFormatter() if format == "json" else TextFormatter())
    logging.basicConfig(level=level, handlers=[handler], force=True)
