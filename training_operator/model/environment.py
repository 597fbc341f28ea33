"""Adds the operator's variables to a user's containers.

Ours come first, because Kubernetes expands `$(NAME)` only from earlier entries. A variable that
the user sets keeps the user's value, unless it is reserved: a replica's rank, the job's size and
the addresses of peers have to agree across all pods.
"""

import re
from collections.abc import Collection

import msgspec

from training_operator.kube import templates
from training_operator.kube.objects import Json
from training_operator.kube.templates import Env

_REFERENCE = re.compile(r"\$[({]?(\w+)")
"""Matches Kubernetes' `$(NAME)`, and a shell's `$NAME` and `${NAME}`."""


def add_variables(container: Json, env: Env, reserved: Collection[str] = ()) -> None:
    """Changes the container in place. For the names in `reserved`, the user's entries go."""
    entries = templates.env_entries(env)
    replaced = {entry["name"] for entry in entries if entry["name"] in reserved}
    theirs = [each for each in container.get("env") or () if each.get("name") not in replaced]
    names = {each.get("name") for each in theirs}
    first: list[Json] = []
    last: list[Json] = []
    for entry in (entry for entry in entries if entry["name"] not in names):
        # A value from the job's spec, such as a rendezvous host, may refer to a user's variable.
        value = entry.get("value", "")
        refers_to_theirs = "$" in value and not names.isdisjoint(_references(value))
        (last if refers_to_theirs else first).append(entry)
    if first or last:
        container["env"] = [*first, *theirs, *last]


def referred_to(container: Json, env: Env) -> Env:
    """The part of `env` that the container's command, arguments, variables or mounts mention."""
    names = _references(msgspec.json.encode(container).decode())
    return {name: value for name, value in env.items() if name in names}


def ignored_names(container: Json, env: Env, reserved: Collection[str]) -> list[str]:
    """The user's variables to which `add_variables` gives another value."""
    theirs = {each["name"]: each for each in container.get("env") or () if each["name"] in reserved}
    ours = templates.env_entries({name: env.get(name) for name in theirs})
    return [each["name"] for each in ours if each != theirs[each["name"]]]


def _references(text: str) -> set[str]:
    return set(_REFERENCE.findall(text))
