"""What a pod needs in order to report its progress."""

from collections.abc import Callable

from msgspec import Struct

from training_operator.kube import templates
from training_operator.kube.objects import Json, Key
from training_operator.kube.resources import CONFIG_MAPS, Resource
from training_operator.model.children import Child
from training_operator.model.environment import add_variables

_DIRECTORY = "/var/run/secrets/kubeflow/trainer"
_AUTHORITY = "ca.crt"
_TOKEN = "token"
_TOKEN_SECONDS = 3600


class StatusEndpoint(Struct, frozen=True):
    """Where pods reach the status server."""

    url: str
    """Scheme, host and port."""
    authority: Callable[[], str]
    """The CAs to trust, as PEM. Empty until the manager has a certificate."""


def route(resource: Resource, job: Key) -> str:
    return f"{resource.group_path}/namespaces/{job.namespace}/{resource.plural}/{job.name}/status"


def agent_route(resource: Resource, job: Key) -> str:
    return route(resource, job).removesuffix("status") + "agent"


def audience(resource: Resource, job: Key) -> str:
    """A token is good for the one job that its audience names."""
    return route(resource, job).removeprefix("/apis/")


def authority_map(job: Key, authority: str) -> Child:
    return Child(CONFIG_MAPS, _map_name(job), {"data": {_AUTHORITY: authority}})


def add_reporting(pod: Json, url: str, resource: Resource, job: Key) -> None:
    variables = {
        "KUBEFLOW_TRAINER_SERVER_URL": url + route(resource, job),
        "KUBEFLOW_TRAINER_SERVER_CA_CERT": f"{_DIRECTORY}/{_AUTHORITY}",
        "KUBEFLOW_TRAINER_SERVER_TOKEN": f"{_DIRECTORY}/{_TOKEN}",
    }
    volume = _volume(resource, job)
    templates.upsert(pod["spec"], "volumes", volume)
    for container in pod["spec"]["containers"]:
        add_variables(container, variables, reserved=variables)
        mount = {"name": volume["name"], "mountPath": _DIRECTORY, "readOnly": True}
        templates.upsert(container, "volumeMounts", mount, by="mountPath")


def _map_name(job: Key) -> str:
    return f"{job.name}-tls-config"


def _volume(resource: Resource, job: Key) -> Json:
    token = {
        "audience": audience(resource, job),
        "expirationSeconds": _TOKEN_SECONDS,
        "path": _TOKEN,
    }
    authority = {"name": _map_name(job), "items": [{"key": _AUTHORITY, "path": _AUTHORITY}]}
    sources = [{"serviceAccountToken": token}, {"configMap": authority}]
    return {"name": "kubeflow-trainer-token", "projected": {"sources": sources}}
