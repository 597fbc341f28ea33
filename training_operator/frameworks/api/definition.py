"""Derives a kind's resource, spec model and CRD from its plugin, and checks the plugin."""

import re
import sys
from collections.abc import Sequence
from copy import deepcopy
from functools import cache
from typing import Any, cast, get_args

import msgspec

from training_operator.frameworks.api.framework import Framework
from training_operator.frameworks.api.job import Port, Role, WithStatus
from training_operator.frameworks.api.own_status import own_status
from training_operator.frameworks.api.spec import JobSpec, ReplicaSpec
from training_operator.frameworks.api.status import JobStatus
from training_operator.kube.objects import Json
from training_operator.kube.resources import PODS, Resource
from training_operator.model.spec import RestartPolicy
from training_operator.schema.columns import with_columns_of
from training_operator.schema.crd import JOB_CATEGORY, Version, build_crd
from training_operator.schema.model import DNS_LABEL, MAX_NAME, rule

# Bounds the cost that the API server estimates for the CEL rules.
MAX_ROLES = 16

_PORT_NAME = f"(?=.{{1,15}}$){DNS_LABEL}"

# The API server shows the first value that a path finds, so currentCondition wins if it is set.
_STATE = ".status['currentCondition','conditions'][-1:].type"
_COLUMNS = (
    {"name": "State", "type": "string", "jsonPath": _STATE},
    {"name": "Age", "type": "date", "jsonPath": ".metadata.creationTimestamp"},
    {"name": "Restarts", "type": "integer", "jsonPath": ".status.restarts"},
    {"name": "Waiting", "type": "string", "jsonPath": ".status.waiting.reason"},
    {"name": "Progress", "type": "integer", "jsonPath": ".status.trainerStatus.progressPercentage"},
    {
        "name": "Remaining",
        "type": "integer",
        "jsonPath": ".status.trainerStatus.estimatedRemainingSeconds",
        "priority": 1,
    },
)


class PluginError(Exception):
    """A plugin cannot be used. The message names it, and its mistake."""


def is_ours(module: str) -> bool:
    """Whether a module is this package's or Python's, and so no plugin's."""
    package = module.partition(".")[0]
    return package == "training_operator" or package in sys.stdlib_module_names


def resource_of(framework: Framework[Any]) -> Resource:
    return Resource(framework.group, framework.version, framework.kind, framework.plural)


def owned_resources(framework: Framework[Any] | type[Framework[Any]]) -> list[Resource]:
    return [each.resource if isinstance(each, WithStatus) else each for each in framework.owns]


@cache
def spec_model(spec: type[JobSpec], replicas_field: str) -> type[JobSpec]:
    """`spec`, with its replica map under the name that the kind gives it."""
    renamed = ("replica_specs", dict[str, ReplicaSpec], msgspec.field(name=replicas_field))
    model = msgspec.defstruct(spec.__name__, [renamed], bases=(spec,), kw_only=True)
    model.__doc__ = spec.__doc__
    return cast(type[JobSpec], model)


def crd_of(framework: Framework[Any]) -> Json:
    field, scaled = framework.replicas_field, framework.scale_role
    scale = {
        "specReplicasPath": f".spec.{field}.{scaled}.replicas",
        "statusReplicasPath": f".status.replicaStatuses.{scaled}.active",
        "labelSelectorPath": f".status.replicaStatuses.{scaled}.selector",
    }
    roles: Json = {"minProperties": 1, "maxProperties": MAX_ROLES}
    if not framework.loose_roles:
        roles["x-kubernetes-validations"] = _role_rules(framework)
    own = own_status(framework)
    version = Version(
        name=framework.version,
        spec=spec_model(framework.spec_type, field),
        status=JobStatus,
        columns=with_columns_of(own.model, ".status", _COLUMNS) if own else _COLUMNS,
        scale=scale if scaled else None,
        rules=_name_rules(field) if framework.replica_services else (),
        spec_overrides={field: roles},
    )
    crd = build_crd(resource_of(framework), framework.versions(version), categories=[JOB_CATEGORY])
    for served in crd["spec"]["versions"]:
        status = served["schema"]["openAPIV3Schema"]["properties"]["status"]["properties"]
        status |= deepcopy(own.properties) if own else {}
        if not served["storage"]:
            # One description of these is enough, and MPIJob's CRD has no room for more.
            for name in ("ledger", "attempts"):
                schema = status[name] = deepcopy(status[name])
                for each in schema.get("items", schema)["properties"].values():
                    each.pop("description", None)
    return crd


def _role_rules(framework: Framework[Any]) -> list[Json]:
    names = [role.name for role in framework.roles]
    rules = []
    if not any(role.any_name for role in framework.roles):
        rules.append(rule(f"self.all(k, k in {names})", f"the roles are {', '.join(names)}"))
    for role in framework.roles:
        if role.any_name:
            rules += _any_name_rules(role, [name for name in names if name != role.name])
            continue
        if role.required:
            rules.append(rule(f"'{role.name}' in self", f"{role.name} is required"))
        count = f"self['{role.name}'].replicas"
        unset = f"!('{role.name}' in self) || !has({count})"
        for test, words in _bounds(role):
            rules.append(rule(f"{unset} || {count} {test}", f"{role.name}.replicas {words}"))
    return rules


def _any_name_rules(role: Role, others: list[str]) -> list[Json]:
    named = f"k in {others}" if others else "false"
    rules = [
        rule(
            f"self.all(k, {named} || !has(self[k].replicas) || self[k].replicas {test})",
            f"the replicas of each {role.name} role {words}",
        )
        for test, words in _bounds(role)
    ]
    if role.required:
        rules.append(rule(f"self.exists(k, !({named}))", f"a {role.name} role is required"))
    return rules


def _bounds(role: Role) -> list[tuple[str, str]]:
    """Each bound on the role's replicas, in CEL and in words."""
    bounds = ((">=", "at least", role.min_replicas or None), ("<=", "at most", role.max_replicas))
    return [(f"{sign} {n}", f"must be {words} {n}") for sign, words, n in bounds if n is not None]


def _name_rules(field: str) -> list[Json]:
    # Rules at the root also run on status writes, which an older job must not be barred from.
    stored = "has(self.status) || !has(self.spec)"
    count = f"self.spec.{field}[k].replicas"
    digits = f"!has({count}) || {count} <= 10 ? 1 : " + "".join(
        f"{count} <= {10**width} ? {width} : " for width in (2, 3, 4)
    )
    longest = f"size(self.metadata.name) + size(k) + 2 + ({digits}5)"
    return [
        rule(
            f"{stored} || self.metadata.name.matches('^{DNS_LABEL}$')",
            "metadata.name must start with a letter and hold only a-z, 0-9 and '-'",
        ),
        rule(
            f"{stored} || self.spec.{field}.all(k, (has({count}) && {count} == 0)"
            f" || {longest} <= {MAX_NAME})",
            f"metadata.name is too long: <name>-<role>-<index> must fit in {MAX_NAME} characters",
        ),
    ]


def declaration_mistake(plugin: type[Framework[Any]]) -> str | None:
    """Why the plugin's declarations could not work. The plugin's own code may raise anything."""
    for name, pattern, example in (
        ("group", rf"[a-z0-9][-a-z0-9]*(\.{DNS_LABEL})+", "example.com"),
        ("kind", "[A-Z][A-Za-z0-9]*", "DaskJob"),
        ("version", DNS_LABEL, "v1"),
        ("replicas_field", "[a-z][A-Za-z0-9]*", "replicaSpecs"),
    ):
        value = getattr(plugin, name, None)
        if not isinstance(value, str) or not re.fullmatch(pattern, value):
            return f"`{name}` must be a name such as {example!r}, not {value!r}"
    roles = getattr(plugin, "roles", None)
    if not (roles and isinstance(roles, tuple | list) and all(isinstance(r, Role) for r in roles)):
        return '`roles` must be a list of Role, such as [Role("Worker")]'
    names = [role.name for role in roles]
    if len({name.lower() for name in names}) < len(names):
        return "`roles` names a role twice"
    for role in roles:
        if not re.fullmatch("[A-Za-z][A-Za-z0-9]*", role.name):
            return f"role {role.name!r} must hold only letters and digits"
        if not role.indexed and role.max_replicas != 1:
            return f"role {role.name} is not indexed, so it needs max_replicas=1"
        if role.any_name and (not role.indexed or sum(r.any_name for r in roles) > 1):
            return f"role {role.name} has any_name, so it must be indexed, and the only such role"
        if not isinstance(role.restart_group, str):
            return f"the restart_group of role {role.name} must be a name"
    if plugin.scale_role not in (None, *names):
        return f"`scale_role` must be one of {', '.join(names)}"
    if not isinstance(plugin.port, Port | None):
        return '`port` must be a Port, such as Port("peer", 8786)'
    if plugin.port and not re.fullmatch(_PORT_NAME, plugin.port.name):
        return "the name of `port` must be at most 15 of a-z, 0-9 and '-'"
    for role in roles:
        if mistake := _mistake_in_ports(role.ports, plugin.port):
            return f"the ports of role {role.name} {mistake}"
    if plugin.restart_policy not in get_args(RestartPolicy):
        return f"`restart_policy` must be one of {', '.join(get_args(RestartPolicy))}"
    owned = owned_resources(plugin)
    if not all(isinstance(each, Resource) and each.namespaced for each in owned):
        return "`owns` must be a list of namespaced Resource"
    if PODS in owned:
        return "`owns` cannot hold pods: a pod is the replica of a role"
    if not issubclass(plugin.spec_type, JobSpec):
        return f"{plugin.spec_type.__name__} must be a subclass of JobSpec"
    crd_of(plugin())
    return None


def _mistake_in_ports(ports: Sequence[Port], shared: Port | None) -> str | None:
    if not (isinstance(ports, tuple | list) and all(isinstance(each, Port) for each in ports)):
        return 'must be a list of Port, such as [Port("dashboard", 8265)]'
    if not all(re.fullmatch(_PORT_NAME, name) for name, _ in ports):
        return "need names of at most 15 of a-z, 0-9 and '-'"
    if not all(isinstance(number, int) and 0 < number < 65536 for _, number in ports):
        return "need numbers from 1 to 65535"
    every = [*ports, *filter(None, [shared])]
    if any(len(set(values)) < len(every) for values in zip(*every, strict=True)):
        return "must differ in name and in number, also from `port`"
    return None
