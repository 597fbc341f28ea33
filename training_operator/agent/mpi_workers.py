"""Lets `stacks` look into the ranks of Open MPI's workers, whose command stays as it is.

program/launch_agent.py is the launcher's part. Either part does nothing without the other.
"""

from training_operator.kube import templates
from training_operator.kube.objects import Json

WORKER_VARIABLE = "TRAINING_AGENT_WORKER_DIR"
"""Only the container in which a worker's ranks run has it."""
WORKER_DIRECTORY = "/var/run/training-agent-worker"
_SCRIPT = "worker.sh"
LAUNCHER_VARIABLES = {"TRAINING_AGENT_WORKER_SCRIPT": f"{WORKER_DIRECTORY}/{_SCRIPT}"}
# The shell that starts Open MPI's daemon reads this. Under sshd it has no variable of the pod's.
WORKER_FILES = {
    _SCRIPT: f"""\
export {WORKER_VARIABLE}="${{{WORKER_VARIABLE}:-{WORKER_DIRECTORY}}}"
export PYTHONPATH="${WORKER_VARIABLE}/hook${{PYTHONPATH:+:$PYTHONPATH}}"
"""
}


def add_worker_hook(pod: Json, container: Json, config_map: str, paths: list[str]) -> None:
    """Mounts the hook in its own directory, and at `paths` too."""
    items = [
        {"key": _SCRIPT, "path": _SCRIPT},
        {"key": "worker_hook.py", "path": "hook/sitecustomize.py"},
    ]
    # The ConfigMap of a job that began under 0.2.0 lacks these keys.
    source = {"name": config_map, "items": items, "optional": True}
    name = "training-agent-worker"
    templates.append(pod["spec"], "volumes", {"name": name, "configMap": source})
    for path in (WORKER_DIRECTORY, *paths):
        mount = {"name": name, "mountPath": path, "readOnly": True}
        templates.append(container, "volumeMounts", mount)
    templates.upsert(container, "env", {"name": WORKER_VARIABLE, "value": WORKER_DIRECTORY})
