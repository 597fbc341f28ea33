"""The routes by which the hook reaches Python, although a script may replace PYTHONPATH.

They change only the hook's own directory and the command's variables, and never the image.
"""

from __future__ import annotations

import os
import sys
from contextlib import suppress

from .processes import read

# Each version of Python has a user site of its own. One that is missing here would lose its own.
_VERSIONS = ["2.7", *(f"3.{minor}{build}" for minor in range(5, 20) for build in ("", "t"))]
_WRAPPER = """#!/bin/sh
case $PYTHONPATH in
  {hook} | {hook}:*) ;;
  *) export PYTHONPATH={hook}"${{PYTHONPATH:+:$PYTHONPATH}}" ;;
esac
exec {programs}/"${{0##*/}}" "$@"
"""


def route_to_hook(hook: str, environment: dict[str, str]) -> dict[str, str]:
    """The variables to set for the command. Raises OSError."""
    paths = filter(None, (hook, environment.get("PYTHONPATH")))
    variables = {"PYTHONPATH": ":".join(paths)}
    base = _make_user_base(hook, environment.get("HOME") or os.path.expanduser("~"))
    if "PYTHONUSERBASE" not in environment:
        variables["PYTHONUSERBASE"] = base
    # A virtual environment ignores the user site, so its programs get wrappers on the PATH.
    programs, path = os.path.dirname(sys.executable), environment.get("PATH", "").split(":")
    if sys.prefix != sys.base_prefix and programs in path and os.path.exists("/bin/sh"):
        path.insert(path.index(programs), _make_wrappers(hook, programs))
        variables["PATH"] = ":".join(path)
    return variables


def unwrapped(hook: str, program: str) -> str:
    """The command's own program needs no wrapper, whose shell might drop some variables."""
    wrapped = "/" not in program and os.path.exists(f"{hook}/venv/bin/{program}")
    return os.path.join(os.path.dirname(sys.executable), program) if wrapped else program


def _make_user_base(hook: str, home: str) -> str:
    os.makedirs(f"{hook}/site", exist_ok=True)
    source = read(os.path.join(os.path.dirname(__file__), "user_site.py"))
    _write(f"{hook}/site/_training_agent_site.py", source)
    _write(f"{hook}/site/training-agent.pth", b"import _training_agent_site\n")
    os.makedirs(f"{hook}/user/lib/python", exist_ok=True)
    _link(f"{hook}/site", f"{hook}/user/lib/python/site-packages")
    for version in _VERSIONS:
        _link("python", f"{hook}/user/lib/python{version}")
    # Scripts look for programs in "$(python -m site --user-base)/bin".
    for name in ("bin", "etc", "include", "share"):
        _link(f"{home}/.local/{name}", f"{hook}/user/{name}")
    return f"{hook}/user"


def _make_wrappers(hook: str, programs: str) -> str:
    os.makedirs(f"{hook}/venv/bin", exist_ok=True)
    script = _WRAPPER.format(hook=_quoted(hook), programs=_quoted(programs))
    for name in os.listdir(programs):
        with suppress(OSError), open(f"{programs}/{name}", "rb") as file:
            first_line = file.readline(256)
            if name.startswith("python") or (first_line[:2] == b"#!" and b"python" in first_line):
                _write(f"{hook}/venv/bin/{name}", os.fsencode(script))
    # Scripts look for the environment's libraries in "$(dirname "$(which python)")/..".
    for name in os.listdir(sys.prefix):
        _link(f"{sys.prefix}/{name}", f"{hook}/venv/{name}")
    return f"{hook}/venv/bin"


def _quoted(path: str) -> str:
    return "'" + path.replace("'", "'\\''") + "'"


def _write(path: str, content: bytes) -> None:
    with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o755), "wb") as file:
        file.write(content)


def _link(target: str, path: str) -> None:
    with suppress(FileExistsError):
        os.symlink(target, path)
