"""Adds an init container of ours to a user's pod, so that it changes nothing about admission.

The helper takes its security context and its resources from the user's main container. Pod
Security, LimitRanges and quotas then judge the two alike. The pod keeps its QoS class and asks for
no more than before, because init containers have ended by the time the main one starts.
"""

from itertools import count

from training_operator.kube import templates
from training_operator.kube.objects import Json, without_nulls

NOBODY = 65534
"""The helper's user, in a pod that forbids root and leaves the choice of user to each image."""

_COMPUTE = ("cpu", "memory", "ephemeral-storage")


def add_helper(pod: Json, helper: Json, main: Json) -> None:
    """Puts `helper` last among the init containers of a pod, or of a pod template.

    `main` is the pod's main container. A helper with no image runs in that of `main`. Resources
    and security settings that the helper has already are kept.
    """
    inherited = {"resources": _resources(main)}
    if "image" not in helper:
        inherited |= {key: main[key] for key in ("image", "imagePullPolicy") if key in main}
    added = {key: value for key, value in inherited.items() if value} | helper
    added["name"] = free_name(helper["name"], pod)
    security = _security_context(pod, main, same_image=added.get("image") == main.get("image"))
    if security := security | (helper.get("securityContext") or {}):
        added["securityContext"] = security
    templates.append(pod["spec"], "initContainers", templates.copy(added))


def free_name(name: str, *pods: Json) -> str:
    """`name`, with a number after it if a container of these pods has that name."""
    taken = {container.get("name") for pod in pods for container in templates.containers(pod)}
    if name not in taken:
        return name
    return next(each for number in count(2) if (each := f"{name}-{number}") not in taken)


def _resources(main: Json) -> Json:
    # The helper asks for 0 of each device, or a LimitRange would fill in a default amount.
    given = main.get("resources") or {}
    return {
        part: {name: amount if name in _COMPUTE else "0" for name, amount in given[part].items()}
        for part in ("requests", "limits")
        if given.get(part)
    }


def _security_context(pod: Json, main: Json, *, same_image: bool) -> Json:
    """The restrictions of the main container, without its privileges."""
    context: Json = without_nulls(main.get("securityContext") or {})
    if context.get("privileged"):
        del context["privileged"]
    if dropped := context.pop("capabilities", {}).get("drop"):
        context["capabilities"] = {"drop": dropped}
    effective = without_nulls(pod["spec"].get("securityContext") or {}) | context
    if effective.get("runAsNonRoot") and "runAsUser" not in effective and not same_image:
        # The kubelet would refuse to start an image whose own user is root.
        context["runAsUser"] = NOBODY
    return context
