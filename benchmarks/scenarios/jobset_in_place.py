"""JobSet's own restart in place on the real node, with its agent around the command."""

import json
import shlex
import subprocess
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from benchmarks.contenders import JOBSET, Peers, configuration
from tests.e2e import environments
from tests.e2e.faulty_jobs import RANKS
from tests.e2e.jobs import Jobs
from tests.e2e.node import SCRIPT, Node
from training_operator.kube.objects import Json
from training_operator.testing.waiting import eventually

# The node's network is its own, so any ports will do.
_PORTS = 18081, 18082, 18083
_AGENT = "/jobset-agent"


@asynccontextmanager
async def jobset_controller(node: Node, peers: Peers, scratch: Path) -> AsyncIterator[None]:
    node.kubectl("apply", "--server-side", f"--filename={peers.jobset_crd}")
    await eventually(lambda: node.get("jobsets"))
    # It wants a certificate for its webhooks, though nothing calls them.
    for suffix in ("crt", "key"):
        (scratch / f"tls.{suffix}").symlink_to(node.directory / f"pki/apiserver.{suffix}")
    config = configuration(JOBSET, *_PORTS) | {"featureGates": {"InPlaceRestart": True}}
    config["webhook"] |= {"certDir": str(scratch)}
    (scratch / "jobset.json").write_text(json.dumps(config))
    command = [SCRIPT, "exec", node.directory, peers.jobset, f"--config={scratch}/jobset.json"]
    log = scratch / "jobset.log"
    with log.open("wb") as output:
        process = subprocess.Popen(command, stdout=output, stderr=output)
    try:
        yield
    except BaseException as error:
        error.add_note(f"--- JobSet\n{log.read_text()[-2000:]}")
        raise
    finally:
        process.kill()
        process.wait()


def apply_jobset(jobs: Jobs, agent: Path, command: list[str], name: str) -> str:
    """It spells out the defaults of JobSet's webhook, which does not run."""
    account = f"--serviceaccount={jobs.namespace}:{name}"
    rights = "--verb=get,list,watch,patch", "--resource=pods,jobsets.jobset.x-k8s.io"
    jobs.kubectl("create", "serviceaccount", name)
    jobs.kubectl("create", "role", name, *rights)
    jobs.kubectl("create", "rolebinding", name, f"--role={name}", account)
    job = {
        "completions": RANKS,
        "parallelism": RANKS,
        "completionMode": "Indexed",
        "backoffLimit": 2**31 - 1,
        "podReplacementPolicy": "Failed",
        "template": {"spec": _pod(agent, command, name)},
    }
    spec = {
        "failurePolicy": {"maxRestarts": 6, "restartStrategy": "InPlaceRestart"},
        "network": {"enableDNSHostnames": True, "publishNotReadyAddresses": True},
        "successPolicy": {"operator": "All"},
        "startupPolicy": {"startupPolicyOrder": "AnyOrder"},
        "replicatedJobs": [{"name": "node", "replicas": 1, "template": {"spec": job}}],
    }
    head = {"apiVersion": "jobset.x-k8s.io/v1alpha2", "kind": "JobSet", "metadata": {"name": name}}
    return jobs.apply([head | {"spec": spec}], environments.PYTORCH)


def _pod(agent: Path, command: list[str], name: str) -> Json:
    values = {
        "JOBSET_NAME": name,
        "SHELL": "/bin/sh",
        "WORKER_COMMAND": f"exec {shlex.join(command)}",
        "TRAINING_ATTEMPT": "0",
        "PYTHONUNBUFFERED": "1",
        "PET_NNODES": str(RANKS),
        "PET_NPROC_PER_NODE": "1",
        "PET_MASTER_ADDR": f"{name}-node-0-0.{name}",
    }
    fields = {
        "POD_NAME": "metadata.name",
        "PET_NODE_RANK": "metadata.annotations['batch.kubernetes.io/job-completion-index']",
    }
    env: list[Json] = [{"name": key, "value": value} for key, value in values.items()]
    env += [{"name": k, "valueFrom": {"fieldRef": {"fieldPath": v}}} for k, v in fields.items()]
    mount = {"name": "agent", "mountPath": _AGENT, "readOnly": True}
    return {
        "serviceAccountName": name,
        # JobSet's example has a rule that restarts the container on any code but 0. This does the
        # same without the feature gate that such rules need in Kubernetes 1.34.
        "restartPolicy": "OnFailure",
        "containers": [{"name": "node", "command": [_AGENT], "env": env, "volumeMounts": [mount]}],
        "volumes": [{"name": "agent", "hostPath": {"path": str(agent), "type": "File"}}],
    }
