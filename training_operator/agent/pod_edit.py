"""Wraps a pod's main container in the agent."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cache
from importlib.resources import files

from training_operator.agent.mpi_workers import LAUNCHER_VARIABLES, WORKER_FILES, add_worker_hook
from training_operator.kube import templates
from training_operator.kube.objects import Json, value_at
from training_operator.kube.quantity import parse_quantity
from training_operator.kube.resources import CONFIG_MAPS
from training_operator.model.children import Child
from training_operator.model.spec import Agent
from training_operator.schema.model import FieldError

_PROGRAM_DIRECTORY = "/var/run/training-agent"
_WORK_DIRECTORY = "/var/run/training-agent-work"
_PROGRAM = "agent.py"
# The agent takes about 22 MiB, which is then less than a tenth.
_LEAST_MEMORY = "256Mi"
SHOW_STACKS = f"{_PROGRAM_DIRECTORY}/show_stacks.py"
SHOW_WORKER_STACKS = f"{_PROGRAM_DIRECTORY}/show_worker_stacks.py"
WORK_VARIABLE = "TRAINING_AGENT_DIR"
"""Only a container with an agent has it."""


def program_map(job: str) -> Child:
    """Made once, so that an upgrade of the operator leaves a running job's agents alike."""
    return Child(CONFIG_MAPS, map_name(job), lambda: {"data": {**program_files(), **WORKER_FILES}})


def add_agent(
    pod: Json, job: str, main: str, settings: Agent, wait: str | Json, *, optional: bool
) -> None:
    """`wait` is `true` if the command may not start without the operator, or refers to that."""
    container = templates.find_container(pod, main)
    assert container is not None
    container["command"] = [
        "python3",
        "-I",
        f"{_PROGRAM_DIRECTORY}/{_PROGRAM}",
        *container["command"],
    ]
    # If python3 fails before the agent's code runs, only the log says why.
    container.setdefault("terminationMessagePolicy", "FallbackToLogsOnError")
    is_warm = settings.warm_start and settings.restart_in_place
    variables = {
        WORK_VARIABLE: _WORK_DIRECTORY,
        **_show_secrets(pod, container),
        "TRAINING_AGENT_WAIT": wait,
        "TRAINING_AGENT_OPTIONAL": "true" if optional else None,
        "TRAINING_AGENT_WARM_START": "true" if is_warm else None,
        "TRAINING_AGENT_GRACE_SECONDS": pod["spec"].get("terminationGracePeriodSeconds"),
        # The kubelet would expand $(NAME) in the pattern.
        "TRAINING_AGENT_PROGRESS_PATTERN": settings.progress_pattern.replace("$", "$$") or None,
        "TRAINING_AGENT_TERMINATION_LOG": container.get("terminationMessagePath")
        or "/dev/termination-log",
    }
    for entry in templates.env_entries(variables):
        templates.upsert(container, "env", entry)
    _mount_program(pod, container, {"name": map_name(job)})
    work = {"name": "training-agent-work", "emptyDir": {}}
    templates.append(pod["spec"], "volumes", work)
    templates.append(
        container, "volumeMounts", {"name": work["name"], "mountPath": _WORK_DIRECTORY}
    )


def _show_secrets(pod: Json, container: Json) -> dict[str, str | None]:
    """Tells the agent where the container has values from Secrets, so that it can mask them.

    Only the Secret itself shows which variables an `envFrom` sets, so that one is mounted too.
    """
    sources = (each.get("secretRef") or {} for each in container.get("envFrom") or ())
    for index, secret in enumerate([each["name"] for each in sources if each.get("name")]):
        name = f"training-agent-secret-{index}"
        volume = {"name": name, "secret": {"secretName": secret, "optional": True}}
        templates.append(pod["spec"], "volumes", volume)
        mount = {"name": name, "mountPath": f"/var/run/{name}", "readOnly": True}
        templates.append(container, "volumeMounts", mount)
    volumes = {
        each.get("name")
        for each in pod["spec"].get("volumes") or ()
        if each.get("secret")
        or any(part.get("secret") for part in value_at(each, "projected", "sources") or ())
    }
    mounts = container.get("volumeMounts") or ()
    paths = (each.get("mountPath") for each in mounts if each.get("name") in volumes)
    env = container.get("env") or ()
    names = (each.get("name") for each in env if value_at(each, "valueFrom", "secretKeyRef"))
    return {
        "TRAINING_AGENT_SECRET_VARIABLES": "\n".join(filter(None, names)) or None,
        "TRAINING_AGENT_SECRET_PATHS": "\n".join(filter(None, paths)) or None,
    }


def prepare_mpi_launcher(pod: Json, main: str) -> None:
    container = templates.find_container(pod, main)
    assert container is not None
    for entry in templates.env_entries(LAUNCHER_VARIABLES):
        templates.upsert(container, "env", entry)


def prepare_mpi_worker(pod: Json, job: str, main: str, *, has_agent: bool) -> None:
    if (container := templates.find_container(pod, main)) is None:
        return
    if not has_agent:
        _mount_program(pod, container, {"name": map_name(job), "optional": True})
    # `mpirun -x PYTHONPATH` gives the ranks the launcher's, which leads to the work directory.
    add_worker_hook(pod, container, map_name(job), [] if has_agent else [_WORK_DIRECTORY])


def _mount_program(pod: Json, container: Json, config_map: Json) -> None:
    name = "training-agent"
    templates.append(pod["spec"], "volumes", {"name": name, "configMap": config_map})
    mount = {"name": name, "mountPath": _PROGRAM_DIRECTORY, "readOnly": True}
    templates.append(container, "volumeMounts", mount)


def own_command(container: Json) -> list[str]:
    """The container's command, without the agent around it."""
    command: list[str] = container.get("command") or []
    return command[3:] if command[2:3] == [f"{_PROGRAM_DIRECTORY}/{_PROGRAM}"] else command


def obstacle_in(pod: Json, main: str) -> str:
    """Why an agent that the job did not ask for could harm this container, if it could."""
    container = templates.find_container(pod, main)
    if not (container and container.get("command")):
        return "has no command, and the operator cannot see an image's entrypoint"
    if container.get("tty"):
        return "has a terminal, which the agent would replace with pipes"
    limit = ((container.get("resources") or {}).get("limits") or {}).get("memory")
    with suppress(ValueError):
        if limit and 0 < parse_quantity(limit) < parse_quantity(_LEAST_MEMORY):
            return f"has a memory limit of {limit}, and the agent is left out below {_LEAST_MEMORY}"
    return ""


def check_command(container: Json | None, path: str) -> Iterator[FieldError]:
    if container is not None and not container.get("command"):
        message = "is required with recovery.agent, which cannot see the image's own entrypoint"
        yield FieldError(path, message)


def map_name(job: str) -> str:
    return f"{job}-agent"


@cache
def program_files() -> Mapping[str, str]:
    """The agent's source, by file name."""
    package = files("training_operator.agent")
    found = [package.joinpath("protocol.py"), *package.joinpath("program").iterdir()]
    found.append(files("training_operator.model").joinpath("passwords.py"))
    return {each.name: each.read_text("utf-8") for each in found if each.name.endswith(".py")}
