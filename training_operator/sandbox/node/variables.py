"""A container's environment variables, worked out as a kubelet does."""

import math
import os
import re
from collections.abc import Mapping
from fractions import Fraction

from training_operator.agent.protocol import expand
from training_operator.kube.client import Client
from training_operator.kube.objects import Json
from training_operator.kube.quantity import parse_quantity
from training_operator.kube.resources import CONFIG_MAPS, SECRETS
from training_operator.sandbox.errors import MissingInput, Unsupported
from training_operator.sandbox.node.volumes import read_data

_STORES = {"configMap": CONFIG_MAPS, "secret": SECRETS}


async def variables_of(
    client: Client, pod: Json, container: Json, given: Mapping[str, str]
) -> dict[str, str]:
    """The pod must have its node name and its addresses. What is `given` wins."""
    namespace = pod["metadata"]["namespace"]
    variables: dict[str, str] = {}
    for source in container.get("envFrom", ()):
        for store, resource in _STORES.items():
            if reference := source.get(f"{store}Ref"):
                data = await read_data(client, resource, namespace, reference["name"], reference)
                prefix = source.get("prefix", "")
                variables |= {prefix + key: os.fsdecode(value) for key, value in data.items()}
    variables |= given
    for variable in container.get("env", ()):
        if variable["name"] in given:
            continue
        if "valueFrom" not in variable:
            variables[variable["name"]] = expand(variable.get("value", ""), variables)
        elif (value := await _value(client, pod, container, variable["valueFrom"])) is not None:
            variables[variable["name"]] = value
    return variables


async def _value(client: Client, pod: Json, container: Json, source: Json) -> str | None:
    ((kind, reference),) = source.items()
    if kind == "fieldRef":
        return _field(pod, reference["fieldPath"])
    if kind == "resourceFieldRef":
        return _resource(pod, reference.get("containerName") or container["name"], reference)
    resource = _STORES.get(kind.removesuffix("KeyRef"))
    if resource is None:
        raise Unsupported(f"the sandbox does not support valueFrom.{kind}")
    name, key = reference["name"], reference["key"]
    data = await read_data(client, resource, pod["metadata"]["namespace"], name, reference)
    if key not in data and not reference.get("optional"):
        raise MissingInput(f"{resource.kind} {name} has no key {key}")
    return os.fsdecode(data[key]) if key in data else None


def _field(pod: Json, path: str) -> str:
    if match := re.fullmatch(r"metadata\.(\w+)\['(.*)'\]", path):
        return str(pod["metadata"].get(match[1], {}).get(match[2], ""))
    section, name = path.split(".")
    # Each list of addresses holds just the one address.
    return str(pod[section].get(name.replace("IPs", "IP"), ""))


def _resource(pod: Json, container_name: str, reference: Json) -> str:
    containers = (*pod["spec"].get("initContainers", ()), *pod["spec"]["containers"])
    container: Json = next((each for each in containers if each["name"] == container_name), {})
    side, name = reference["resource"].split(".", 1)
    amount = parse_quantity(container.get("resources", {}).get(side, {}).get(name, 0))
    if side == "limits" and not amount:
        memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
        amount = Fraction({"cpu": os.cpu_count() or 1, "memory": memory}.get(name, 0))
    return str(math.ceil(amount / (parse_quantity(reference.get("divisor", 0)) or 1)))
