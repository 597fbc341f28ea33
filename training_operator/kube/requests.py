"""What a pod will request once the API server has defaulted and admitted it."""

import re
from collections.abc import Iterable
from contextlib import suppress
from fractions import Fraction
from typing import Any

from training_operator.kube.objects import Json
from training_operator.kube.quantity import parse_quantity, round_up

Amounts = dict[str, Fraction]

_MILLI = Fraction(1, 1000)
"""The API server rounds every request and limit up to this."""

# Whole devices, and slices of one. Not `gpu-memory` and the like, nor network devices.
_ACCELERATOR = re.compile(
    r"[^/]+/(v?gpu(\.shared)?|mig-.+|[tnix]pu|neuron(core|device)?|gaudi|i915|xe|Ascend\w+|mlu|dcu)"
)


def pod_requests(
    pod_spec: Json, *, limit_ranges: Iterable[Json] = (), overhead: Json | None = None
) -> Amounts:
    """What the scheduler must find room for, and a quota counts, by resource name.

    `limit_ranges` are the specs of the namespace's LimitRanges, and `overhead` is the `podFixed` of
    the pod's RuntimeClass. A malformed quantity raises ValueError.
    """
    total = _containers(pod_spec, _default_requests(limit_ranges)) | _pod_level(pod_spec)
    return _sum(total, _amounts(overhead or pod_spec.get("overhead")))


def accelerators(pod_spec: Json) -> int:
    """How many GPUs and similar devices the pod's containers ask for. Such a request is a limit."""
    containers = pod_spec.get("containers") or ()
    limits = ((each.get("resources") or {}).get("limits") or {} for each in containers)
    return sum(accelerators_by_name(pair for each in limits for pair in each.items()).values())


def accelerators_by_name(limits: Iterable[tuple[str, Any]]) -> dict[str, int]:
    """Sums the accelerators among the limits of a pod's containers."""
    counts: dict[str, int] = {}
    for name, amount in limits:
        if _ACCELERATOR.fullmatch(name):
            with suppress(ValueError):  # The API server will refuse the pod, and say why.
                counts[name] = counts.get(name, 0) + max(0, int(parse_quantity(amount)))
    return counts


def _containers(pod_spec: Json, defaults: Amounts) -> Amounts:
    """The most that the containers need at any one time."""
    running: Amounts = {}
    peak: Amounts = {}
    for container in pod_spec.get("initContainers") or ():
        with_this = _sum(running, _container(container, defaults))
        peak = _max(peak, with_this)
        if container.get("restartPolicy") == "Always":
            running = with_this
    for container in pod_spec.get("containers") or ():
        running = _sum(running, _container(container, defaults))
    return _max(peak, running)


def _container(container: Json, defaults: Amounts) -> Amounts:
    resources = container.get("resources") or {}
    return defaults | _amounts(resources.get("limits")) | _amounts(resources.get("requests"))


def _pod_level(pod_spec: Json) -> Amounts:
    resources = pod_spec.get("resources") or {}
    requests, limits = _amounts(resources.get("requests")), _amounts(resources.get("limits"))
    # Defaulting comes before admission, so it does not see what a LimitRange will add.
    declared = _containers(pod_spec, {}) if requests or limits else {}
    huge_pages = {name: amount for name, amount in declared.items() if _is_huge_pages(name)}
    if limits or huge_pages:
        shared = {name: amount for name, amount in declared.items() if name not in huge_pages}
        requests = huge_pages | limits | shared | requests
    return {
        name: amount
        for name, amount in requests.items()
        if name in ("cpu", "memory") or _is_huge_pages(name)
    }


def _default_requests(limit_ranges: Iterable[Json]) -> Amounts:
    """The first LimitRange with a default wins. Its fields fall back as in the API server."""
    defaults: Amounts = {}
    for spec in limit_ranges:
        for item in spec.get("limits") or ():
            if item.get("type") == "Container":
                for source in ("defaultRequest", "default", "max", "min"):
                    defaults = _amounts(item.get(source)) | defaults
    return defaults


def _is_huge_pages(name: str) -> bool:
    return name.startswith("hugepages-")


def _amounts(quantities: Json | None) -> Amounts:
    # The API server reads null as zero.
    return {
        name: round_up(parse_quantity(0 if value is None else value), _MILLI)
        for name, value in (quantities or {}).items()
    }


def _sum(a: Amounts, b: Amounts) -> Amounts:
    return a | {name: amount + a.get(name, 0) for name, amount in b.items()}


def _max(a: Amounts, b: Amounts) -> Amounts:
    return a | {name: max(amount, a.get(name, amount)) for name, amount in b.items()}
