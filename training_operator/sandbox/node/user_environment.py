"""The part of the user's environment that pods get, in place of an image's."""

import json
import os
import re
from collections.abc import Mapping

import msgspec

from training_operator.client.sandbox import ENVIRONMENT_ANNOTATION, ENVIRONMENT_KEY
from training_operator.kube.client import Client
from training_operator.kube.objects import Json
from training_operator.kube.resources import SECRETS
from training_operator.sandbox.errors import Unsupported
from training_operator.sandbox.node.volumes import read_data
from training_operator.sandbox.ports import LOOPBACK, REPORT_HOST

OF_ANOTHER_JOB = re.compile(
    r"(LOCAL_|GROUP_|NODE_|ROLE_)?(RANK|WORLD_SIZE)|MASTER_(ADDR|PORT)|JOB_COMPLETION_INDEX"
    r"|(JAX_)?(PROCESS_ID|NUM_PROCESSES|COORDINATOR_ADDRESS)|TF_CONFIG|MX_CONFIG|\w+_SOCKET_IFNAME"
    r"|(PET|TORCHELASTIC|DMLC|OMPI_COMM|PMIX?|SLURM)_\w+|PADDLE_TRAINER\w+"
)
"""A framework would take its rank, its peers or its network interface from these."""
_OF_THE_USERS_SHELL = re.compile(
    r"KUBECONFIG|(KUBERNETES|KUBEFLOW_TRAINER|TRAINING_AGENT)_\w+|TRAINING_(ATTEMPT|WORKDIR|ARCHIVE|VENV)"
    r"|(OLD)?PWD|SHLVL|_"
)
"""These describe the cluster, the pod or the directory that the user is in."""
_PROXIES = ("http_proxy", "https_proxy", "all_proxy")
_INSIDE_THE_SANDBOX = f"localhost,{LOOPBACK},{REPORT_HOST},127.0.0.0/8,.svc,.cluster.local"


async def inherited_by(client: Client, pod: Json) -> dict[str, str]:
    """The submitter's environment if the pod names one, and otherwise this process's."""
    meta = pod["metadata"]
    secret = meta["annotations"].get(ENVIRONMENT_ANNOTATION)
    if not secret:
        return for_pods(os.environ)
    data = await read_data(client, SECRETS, meta["namespace"], secret, {})
    try:
        # Unlike msgspec, json reads the escapes of a value that is not valid UTF-8.
        return for_pods(msgspec.convert(json.loads(data[ENVIRONMENT_KEY]), dict[str, str]))
    except (KeyError, ValueError):
        raise Unsupported(
            f"Secret {secret} needs a key {ENVIRONMENT_KEY} with a JSON object of strings"
        ) from None


def for_pods(environment: Mapping[str, str]) -> dict[str, str]:
    kept = {
        name: value
        for name, value in environment.items()
        if not (OF_ANOTHER_JOB.fullmatch(name) or _OF_THE_USERS_SHELL.fullmatch(name))
    }
    if any(name.lower() in _PROXIES for name in kept):
        given = kept.get("no_proxy") or kept.get("NO_PROXY")
        direct = given if given == "*" else ",".join(filter(None, (given, _INSIDE_THE_SANDBOX)))
        # Peers' short names match no entry, so gRPC is told to use no proxy at all.
        kept = {"grpc_proxy": ""} | kept | {"no_proxy": direct, "NO_PROXY": direct}
    return kept
