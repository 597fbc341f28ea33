"""Reads from an operator's containers which kinds it runs, and in which namespaces."""

import re
from collections.abc import Iterable, Sequence

from training_operator.agent.protocol import expand
from training_operator.kube.objects import Json, value_at


def enabled_kinds(containers: Iterable[Json], kinds: Iterable[str]) -> list[str]:
    """Those of `kinds` that one of Kubeflow's operators runs."""
    return _enabled(kinds, _flag("enable-scheme", containers))


def manager_scope(
    containers: Sequence[Json], namespace: str, kinds: Iterable[str]
) -> tuple[list[str], list[str]]:
    """Those of `kinds` that a manager of this operator runs, and the namespaces that it watches.

    `namespace` is the manager's own. An empty list of namespaces means all.
    """
    variables = _variables(containers, namespace)
    schemes = expand(_flag("enable-scheme", containers), variables)
    listed = expand(_flag("namespace", containers) or "$(KUBEFLOW_NAMESPACE)", variables)
    # A variable that is unset, or that comes from a ConfigMap or a Secret, may stand for anything.
    watched = [] if "$(" in listed else _names(listed)
    return _enabled(kinds, "" if "$(" in schemes else schemes), watched


def _flag(name: str, containers: Iterable[Json]) -> str:
    """The values of a repeatable flag, with commas between them."""
    words = [
        word for each in containers for key in ("command", "args") for word in each.get(key, ())
    ]
    return ",".join(re.findall(rf"(?:^| )--?{name}[= ]((?:, *|[^\s,])*)", " ".join(words)))


def _names(text: str) -> list[str]:
    return text.replace(",", " ").split()


def _enabled(kinds: Iterable[str], schemes: str) -> list[str]:
    enabled = _names(schemes.lower())
    return [kind for kind in kinds if not enabled or kind.lower() in enabled]


def _variables(containers: Iterable[Json], namespace: str) -> dict[str, str]:
    """The environment variables whose values the pod's spec shows."""
    found: dict[str, str] = {}
    for entry in (entry for each in containers for entry in each.get("env", ())):
        if value_at(entry, "valueFrom", "fieldRef", "fieldPath") == "metadata.namespace":
            found[entry["name"]] = namespace
        elif "value" in entry:
            found[entry["name"]] = expand(entry["value"], found)
    return found
