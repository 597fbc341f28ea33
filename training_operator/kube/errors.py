"""What can go wrong in talking to the API server. `str(error)` is one plain message."""

import re
from typing import NamedTuple

import msgspec

MAX_FOREIGN_TEXT = 300
"""How much of another program's output, such as a gateway's error page, a message quotes."""


class KubeError(Exception):
    """Base of every failure of the client."""


class ConfigError(KubeError):
    """The kubeconfig or the credentials it names cannot be used."""


class Unreachable(KubeError):
    """No complete answer came. A write may have been applied all the same."""


class UnreadableAnswer(KubeError):
    """The answer cannot be decoded, as when its object is nested too deeply."""


class AnswerTooLarge(KubeError):
    """The answer was longer than the caller allowed, and was not read to its end."""


class ExecError(KubeError):
    """A command could not be run in a container, as when its image lacks the program."""


class ApiError(KubeError):
    """The server answered with an error, whose `code`, `reason` and `message` this has.

    `causes` holds the reasons of the Status's causes.
    """

    def __init__(
        self, code: int, reason: str = "", message: str = "", causes: tuple[str, ...] = ()
    ) -> None:
        super().__init__(code, reason, message, causes)
        self.code = code
        self.reason = reason
        self.message = message
        self.causes = causes

    def __str__(self) -> str:
        return self.message or f"the API server answered {self.code} {self.reason}".rstrip()


class BadRequest(ApiError):
    """400: the server could not read the request."""


class Unauthorized(ApiError):
    """401, even with fresh credentials."""

    def __str__(self) -> str:
        return "the API server rejected the credentials; log in again or renew the kubeconfig"


class Forbidden(ApiError):
    """403: refused by RBAC, a quota, or an admission plugin."""

    def __str__(self) -> str:
        if 'User "' in self.message and " cannot " in self.message:
            return f"{self.message}; grant it with a Role or ClusterRole"
        return super().__str__()


class NotFound(ApiError):
    """404: no such object, or no such resource."""


class Conflict(ApiError):
    """409: a resourceVersion or UID precondition did not hold."""


class AlreadyExists(ApiError):
    """409 on a create: the name is taken."""


class Gone(ApiError):
    """410: the resourceVersion or continue token has expired."""


class Invalid(ApiError):
    """422: the object failed validation."""


class FieldError(NamedTuple):
    """Why an object is invalid: the path of a field, and what is wrong with it."""

    path: str
    message: str

    def __str__(self) -> str:
        return f"{self.path}: {self.message}" if self.path else self.message

    @classmethod
    def from_decoding(cls, root: str, error: msgspec.DecodeError) -> "FieldError":
        """Locates a decoding error within the part of the object that `root` names."""
        found = re.fullmatch(r"(.*) - at (?:`key` in )?`\$(.*)`", str(error), re.DOTALL)
        return cls((root + found[2]).lstrip("."), found[1]) if found else cls(root, str(error))


_BY_CODE: dict[int, type[ApiError]] = {
    400: BadRequest,
    401: Unauthorized,
    403: Forbidden,
    404: NotFound,
    409: Conflict,
    410: Gone,
    422: Invalid,
}


class _Cause(msgspec.Struct):
    reason: str = ""


class _Details(msgspec.Struct):
    causes: list[_Cause] | None = None


class _Status(msgspec.Struct):
    code: int = 0
    reason: str = ""
    message: str = ""
    details: _Details | None = None


def api_error(code: int, body: bytes) -> ApiError:
    """The typed error for a response. With code 0, the code is taken from the Status body."""
    try:
        status = msgspec.json.decode(body, type=_Status)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        text = one_line(body[:MAX_FOREIGN_TEXT].decode(errors="replace"))
        status = _Status(message=f"the API server answered {code}: {text}" if text else "")
    code = code or status.code
    causes = (status.details and status.details.causes) or ()
    kind = AlreadyExists if status.reason == "AlreadyExists" else _BY_CODE.get(code, ApiError)
    return kind(code, status.reason, status.message, tuple(cause.reason for cause in causes))


def one_line(text: str) -> str:
    """Another program's output, made safe to quote in a message."""
    return " ".join("".join(c if c.isprintable() else " " for c in text).split())
