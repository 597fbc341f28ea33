"""Wraps a pod's main container in the agent."""

from collections.abc import Iterator, Mapping
from functools import cache
from importlib.resources import files

from training_operator.kube import templates
from training_operator.kube.objects import Json
from training_operator.kube.resources import CONFIG_MAPS
from training_operator.model.children import Child
from training_operator.model.spec import Agent
from training_operator.schema.model import FieldError

_PROGRAM_DIRECTORY = "/var/run/training-agent"
_WORK_DIRECTORY = "/var/run/training-agent-work"
_PROGRAM = "agent.py"
SHOW_STACKS = f"{_PROGRAM_DIRECTORY}/show_stacks.py"
WORK_VARIABLE = "TRAINING_AGENT_DIR"
"""Only a container with an agent has it."""


def program_map(job: str) -> Child:
    """Made once, so that an upgrade of the operator leaves a running job's agents alike."""
    return Child(CONFIG_MAPS, _map_name(job), lambda: {"data": dict(program_files())})


def add_agent(pod: Json, job: str, main: str, settings: Agent, wait: str | Json) -> None:
    """`wait` is `true` if the command may not start without the operator, or refers to that."""
    container = templates.find_container(pod, main)
    assert container is not None
    container["command"] = [
        "python3",
        "-I",
        f"{_PROGRAM_DIRECTORY}/{_PROGRAM}",
        *container["command"],
    ]
    variables = {
        WORK_VARIABLE: _WORK_DIRECTORY,
        "TRAINING_AGENT_WAIT": wait,
        "TRAINING_AGENT_GRACE_SECONDS": pod["spec"].get("terminationGracePeriodSeconds"),
        # The kubelet would expand $(NAME) in the pattern.
        "TRAINING_AGENT_PROGRESS_PATTERN": settings.progress_pattern.replace("$", "$$") or None,
        "TRAINING_AGENT_TERMINATION_LOG": container.get("terminationMessagePath")
        or "/dev/termination-log",
    }
    for entry in templates.env_entries(variables):
        templates.upsert(container, "env", entry)
    program = {"name": "training-agent", "configMap": {"name": _map_name(job)}}
    work = {"name": "training-agent-work", "emptyDir": {}}
    templates.append(pod["spec"], "volumes", program, work)
    templates.append(
        container,
        "volumeMounts",
        {"name": program["name"], "mountPath": _PROGRAM_DIRECTORY, "readOnly": True},
        {"name": work["name"], "mountPath": _WORK_DIRECTORY},
    )


def own_command(container: Json) -> list[str]:
    """The container's command, without the agent around it."""
    command: list[str] = container.get("command") or []
    return command[3:] if command[2:3] == [f"{_PROGRAM_DIRECTORY}/{_PROGRAM}"] else command


def check_command(container: Json | None, path: str) -> Iterator[FieldError]:
    if container is not None and not container.get("command"):
        message = "is required with recovery.agent, which cannot see the image's own entrypoint"
        yield FieldError(path, message)


def _map_name(job: str) -> str:
    return f"{job}-agent"


@cache
def program_files() -> Mapping[str, str]:
    """The agent's source, by file name."""
    package = files("training_operator.agent")
    found = [package.joinpath("protocol.py"), *package.joinpath("program").iterdir()]
    return {each.name: each.read_text("utf-8") for each in found if each.name.endswith(".py")}
