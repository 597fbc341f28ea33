"""Decodes and checks a job. The controller, the webhooks and `render` all come through here."""

import dataclasses
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import msgspec
from msgspec.structs import replace

from training_operator.agent.pod_edit import check_command
from training_operator.frameworks.api.definition import spec_model
from training_operator.frameworks.api.framework import Framework
from training_operator.frameworks.api.job import Group, Job, Role
from training_operator.frameworks.api.restart_policies import with_recovering_roles
from training_operator.frameworks.api.spec import JobSpec, ReplicaSpec
from training_operator.kube import templates
from training_operator.kube.objects import Projection
from training_operator.model.fewer_pods import NOT_FOR_MPI, Peers, check_min_replicas
from training_operator.model.job import Replica
from training_operator.model.settings import (
    annotated_recovery,
    annotated_services,
    check_recovery,
    effective,
)
from training_operator.model.snapshot import StoredJob
from training_operator.model.spec import MAX_REPLICAS, Recovery
from training_operator.schema.model import DNS_LABEL, MAX_NAME, FieldError, InvalidJob

# Linux starts no program that has a longer NAME=value.
MAX_VARIABLE = 128 * 1024 - 1


class _Variable(Projection, frozen=True):
    name: str
    value: str | None = None


class _Port(Projection, frozen=True):
    container_port: int
    name: str | None = None


class _Container(Projection, frozen=True):
    name: str = ""
    image: str | None = None
    env: list[_Variable] | None = None
    ports: list[_Port] | None = None


class _PodSpec(Projection, frozen=True):
    containers: list[_Container] = []
    init_containers: list[_Container] | None = None


class _Metadata(Projection, frozen=True):
    labels: dict[str, str] | None = None
    annotations: dict[str, str] | None = None


class _Template(Projection, frozen=True):
    """The parts of a pod template that the engine relies on."""

    metadata: _Metadata | None = None
    spec: _PodSpec = _PodSpec()


@dataclass(frozen=True)
class Loaded:
    framework: Framework[Any]
    """The variant that runs the job."""
    job: Job[Any]
    errors: list[FieldError]


def load(framework: Framework[Any], stored: StoredJob) -> Loaded:
    """Reads a job and finds all that is wrong with it. Raises InvalidJob if it is unreadable."""
    spec = _decode(framework, stored)
    errors: list[FieldError] = []
    try:
        spec = _with_annotations(spec, stored)
    except InvalidJob as invalid:
        errors += invalid.errors
    framework = framework.variant(spec)
    spec = framework.defaults(spec)
    groups = _groups(framework, spec, errors)
    meta = stored.metadata
    roles = [] if framework.loose_roles else [role.name for role in framework.roles]
    if roles and not groups.keys() <= {*roles}:
        roles = list(dict.fromkeys([*roles, *groups]))
    any_name = open_role.name if (open_role := _open_role(framework)) else ""
    job = Job(
        meta.name, meta.namespace, meta.annotations, spec, groups, _roles=roles, _any_name=any_name
    )
    return Loaded(framework, job, check_job(framework, job, errors))


def check_job(
    framework: Framework[Any], job: Job[Any], found: Iterable[FieldError] = ()
) -> list[FieldError]:
    """All that is wrong with a job, beginning with what was `found` as it was read."""
    errors = [*found, *_check_roles(framework, job)]
    known = dict.fromkeys(
        [*(role.name for role in framework.roles if not role.any_name), *job.groups]
    )
    errors += check_recovery(job.spec.run_policy.recovery, known, "spec.runPolicy.recovery")
    errors += _check_agent(framework, job)
    if framework.replica_services:
        errors += check_host_names(job)
        errors += _check_job_service(framework, job)
    elif len(job.name) > MAX_NAME:
        errors.append(FieldError("metadata.name", f"must be at most {MAX_NAME} characters"))
    # A plugin may rely on what has been checked so far.
    errors = errors or list(framework.validate(job))
    return errors or [*_check_env(framework, job), *_check_fewer_pods(framework, job)]


def check_host_names(job: Job[Any]) -> Iterator[FieldError]:
    """Checks that the name of every replica can be a host name."""
    if not re.fullmatch(DNS_LABEL, job.name):
        yield FieldError("metadata.name", "must start with a letter and hold only a-z, 0-9 and '-'")
    names = [job.host(role, group.count - 1) for role, group in job.groups.items() if group.count]
    longest = max(names, key=len, default=job.name)
    if len(longest) > MAX_NAME:
        room = MAX_NAME - len(longest) + len(job.name)
        message = f"must be at most {room} characters, so that {longest} fits in {MAX_NAME}"
        yield FieldError("metadata.name", message)


def _decode(framework: Framework[Any], stored: StoredJob) -> JobSpec:
    field = framework.replicas_field
    try:
        return msgspec.json.decode(stored.spec, type=spec_model(framework.spec_type, field))
    except msgspec.DecodeError as error:
        found = FieldError.from_decoding("spec", error)
    if found.path.startswith(f"spec.{field}[...]"):  # msgspec does not name a mapping's key.
        for key, replicas in msgspec.json.decode(stored.spec)[field].items():
            try:
                msgspec.convert(replicas, ReplicaSpec)
            except msgspec.DecodeError as error:
                found = FieldError.from_decoding(f"spec.{field}[{key}]", error)
                break
    raise InvalidJob(found)


def _with_annotations(spec: JobSpec, stored: StoredJob) -> JobSpec:
    """Fills in the settings that the job gives as annotations and not as fields."""
    policy, annotations = spec.run_policy, stored.metadata.annotations
    if not policy.recovery and (given := annotated_recovery(annotations)) is not None:
        policy = replace(policy, recovery=msgspec.convert(given, Recovery))
    if not policy.services and (services := annotated_services(annotations)):
        policy = replace(policy, services=services)
    return spec if policy is spec.run_policy else replace(spec, run_policy=policy)


def _groups(framework: Framework[Any], spec: JobSpec, errors: list[FieldError]) -> dict[str, Group]:
    declared = {role.name.lower(): role for role in framework.roles}
    found: dict[str, Group] = {}
    for key, replicas in sorted(spec.replica_specs.items()):
        path = f"spec.{framework.replicas_field}[{key}]"
        role = declared.get(key.lower())
        open_role = None if role and not role.any_name else _open_role(framework)
        if not (framework.loose_roles or open_role) and (role is None or role.name != key):
            names = ", ".join(role.name for role in framework.roles)
            hint = f"did you mean {role.name}?" if role else f"the roles are {names}"
            errors.append(FieldError(path, f"is not a role; {hint}"))
        elif not re.fullmatch(DNS_LABEL, key.lower()):
            errors.append(FieldError(path, "a role holds only letters, digits and '-'"))
        elif key.lower() in found:
            errors.append(FieldError(path, f"is the same role as {found[key.lower()].key}"))
        elif open_role:
            group = _group(
                framework, dataclasses.replace(open_role, name=key), key, replicas, errors
            )
            found[key.lower()] = dataclasses.replace(group, declared=open_role.name)
        else:
            found[key.lower()] = _group(framework, role or Role(key), key, replicas, errors)
    ordered: list[Group] = []
    for name, role in declared.items():
        if role.any_name:
            ordered += [found.pop(each) for each in sorted(found) if found[each].declared]
        elif name in found:
            ordered.append(found.pop(name))
    return {group.role.name: group for group in (*ordered, *found.values())}


def _open_role(framework: Framework[Any]) -> Role | None:
    return next((role for role in framework.roles if role.any_name), None)


def _group(
    framework: Framework[Any], role: Role, key: str, replicas: ReplicaSpec, errors: list[FieldError]
) -> Group:
    path = f"spec.{framework.replicas_field}[{key}].template"
    try:
        containers = msgspec.convert(replicas.template, _Template).spec.containers
    except msgspec.DecodeError as error:
        raise InvalidJob(FieldError.from_decoding(path, error)) from None
    path += ".spec.containers"
    for index, container in enumerate(containers):
        for field in ("name", "image"):
            if not getattr(container, field):
                errors.append(FieldError(f"{path}[{index}].{field}", "is required"))
    main = next((c for c in containers if framework.container in (None, c.name)), None)
    if main is None:
        named = f" named {framework.container}" if framework.container else ""
        errors.append(FieldError(path, f"needs a container{named}"))
        main = _Container()
    port = 0
    if framework.port:
        ports = {entry.name: entry.container_port for entry in main.ports or ()}
        port = ports.get(framework.port.name, framework.port.number)
    count = role.default_replicas if replicas.replicas is None else replicas.replicas
    policy = replicas.restart_policy or role.restart_policy or framework.restart_policy
    return Group(role, key, count, policy, replicas.template, main.name, port)


def _check_roles(framework: Framework[Any], job: Job[Any]) -> Iterator[FieldError]:
    path = f"spec.{framework.replicas_field}"
    if not job.spec.replica_specs:
        yield FieldError(path, "needs at least one role")
    if job.total > MAX_REPLICAS:
        yield FieldError(path, f"has {job.total} replicas; the limit is {MAX_REPLICAS}")
    for role in framework.roles:
        if role.required and role.name not in job.groups:
            if not role.any_name:
                yield FieldError(f"{path}[{role.name}]", "is required")
            elif not job.roles(role.name):
                yield FieldError(path, f"needs a {role.name} role, under any name")
    for group in job.groups.values():
        role = group.role
        if group.count < role.min_replicas:
            yield FieldError(
                f"{path}[{group.key}].replicas", f"must be at least {role.min_replicas}"
            )
        elif role.max_replicas is not None and group.count > role.max_replicas:
            yield FieldError(
                f"{path}[{group.key}].replicas", f"must be at most {role.max_replicas}"
            )


def _check_job_service(framework: Framework[Any], job: Job[Any]) -> Iterator[FieldError]:
    for group in job.groups.values() if job.spec.run_policy.services == "PerJob" else ():
        for field in ("hostname", "subdomain"):
            if group.template.get("spec", {}).get(field):
                path = f"spec.{framework.replicas_field}[{group.key}].template.spec.{field}"
                yield FieldError(path, "must not be set when runPolicy.services is PerJob")


def _check_agent(framework: Framework[Any], job: Job[Any]) -> Iterator[FieldError]:
    recovery = effective(job.spec.run_policy.recovery)
    for role in framework.roles_under_agent(job) if recovery and recovery.agent else ():
        group = job.groups[role]
        path = f"spec.{framework.replicas_field}[{group.key}].template.spec.containers"
        main = templates.find_container(group.template, group.container)
        yield from check_command(main, f"{path}[{group.container}].command")


def _check_fewer_pods(framework: Framework[Any], job: Job[Any]) -> Iterator[FieldError]:
    recovery, path = effective(job.spec.run_policy.recovery), "spec.runPolicy.recovery.minReplicas"
    if recovery is None or recovery.min_replicas is None:
        return
    if framework.mpi_workers(job):
        yield FieldError(path, NOT_FOR_MPI)
    elif framework.env_with_fewer_pods(job, Peers(0, 1, job.name)) is None:
        message = f"cannot be used: this {framework.kind} cannot tell its pods another world size"
        yield FieldError(path, message)
    else:
        with_policies = with_recovering_roles(framework, job).groups
        groups = [with_policies[role] for role in framework.roles_under_agent(job)]
        mains = [(group.template, group.container) for group in groups]
        yield from check_min_replicas(recovery, path, sum(each.count for each in groups), mains)
        for group in () if recovery.failure_rules else groups:
            if group.restart_policy == "Never":
                message = f"needs another restartPolicy for {group.key}: Never fails on any loss"
                yield FieldError(path, message)


def _check_env(framework: Framework[Any], job: Job[Any]) -> Iterator[FieldError]:
    for role, group in job.groups.items():
        env = framework.env(job, Replica(role, group.count - 1)) if group.count else {}
        for name, value in env.items():
            if isinstance(value, str) and len(name) + 1 + len(value.encode()) > MAX_VARIABLE:
                message = (
                    f"{name} would be {len(value.encode())} bytes, and Linux allows a variable "
                    f"{MAX_VARIABLE}: use fewer replicas or a shorter name"
                )
                yield FieldError(f"spec.{framework.replicas_field}", message)
                return
