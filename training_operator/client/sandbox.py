"""What a client and a standing sandbox agree on."""

from ipaddress import ip_address

from yarl import URL

from training_operator.kube.client import Client
from training_operator.kube.errors import Forbidden, NotFound
from training_operator.kube.resources import CONFIG_MAPS

ENVIRONMENT_ANNOTATION = "training.kubeflow.org/sandbox-environment"
"""On a pod, it names a Secret with the submitter's environment. The pod starts from that one."""
ENVIRONMENT_KEY = "environment.json"
"""The Secret's key. It holds a JSON object of strings."""
MARKER_NAMESPACE = "kube-system"
MARKER = "training-operator-sandbox"
"""A ConfigMap that every sandbox has."""


async def is_sandbox(client: Client) -> bool:
    """Whether the cluster is a sandbox, whose pods are processes of this machine."""
    try:
        if not ip_address(URL(client.config.server).host or "").is_loopback:
            return False
        await client.get(CONFIG_MAPS, MARKER_NAMESPACE, MARKER)
    except (ValueError, Forbidden, NotFound):  # A sandbox's server is an address, never a name.
        return False
    return True
