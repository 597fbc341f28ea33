"""The operator's image on the real node, installed as docs/install.md says."""

import contextlib
import time
import tomllib

from tests.e2e.jobs import PATIENCE, POLL_INTERVAL, ROOT
from tests.e2e.operator_image import assemble
from training_operator.frameworks.pytorch_init import InitContainer

IMAGE = "localhost/training-operator"
VERSION = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
STANDALONE = ROOT / "deploy/overlays/standalone"
HOME = "--namespace=kubeflow"
DEPLOYMENT = "deployment/training-operator"
OURS = "--selector=app.kubernetes.io/name=training-operator"


def load_images(cluster, build):
    build(ROOT, f"{IMAGE}:{VERSION}", cluster)
    # The manifests are applied as they are, so the default init image needs a stand-in.
    stand_in = InitContainer.image
    cluster.script("image", stand_in)


@contextlib.contextmanager
def installation(cluster, build=assemble, first=STANDALONE):
    load_images(cluster, build)
    try:
        roll_out(cluster, first)
        yield
        print(cluster.kubectl(HOME, "logs", "--selector=control-plane", "--tail=100", check=False))
    finally:
        cluster.kubectl("delete", "--ignore-not-found", "--kustomize", STANDALONE, OURS)
        cluster.kubectl(HOME, "wait", "--for=delete", "--timeout=120s", "pods", OURS)


def roll_out(cluster, overlay):
    cluster.kubectl("apply", "--kustomize", overlay)
    cluster.kubectl(HOME, "rollout", "status", DEPLOYMENT, f"--timeout={PATIENCE}s")
    # kube-proxy leads the Service to the pods only a moment after they are ready.
    deadline = time.monotonic() + PATIENCE
    while not _admits_a_job(cluster) and time.monotonic() < deadline:
        time.sleep(POLL_INTERVAL)


def _admits_a_job(cluster):
    job = f"--filename={ROOT / 'examples/pytorch-agent/job.yaml'}"
    try:
        cluster.kubectl("create", "--namespace=default", "--dry-run=server", job)
    except AssertionError as error:
        return "failed calling webhook" not in str(error)
    return True


def replicas(cluster):
    pods = cluster.get(HOME, "pods", "--selector=control-plane=kubeflow-training-operator")
    return {pod["metadata"]["name"]: pod for pod in pods["items"]}


def leader(cluster):
    """The name of the pod that holds the lease, if one does."""
    leases = cluster.get(HOME, "leases")["items"]
    holders = [lease["spec"].get("holderIdentity", "").partition("_")[0] for lease in leases]
    return next((name for name in replicas(cluster) if name in holders), None)


def restarts(pod):
    return sum(each["restartCount"] for each in pod["status"].get("containerStatuses", ()))


def certificate(cluster):
    return cluster.get(HOME, "secret/training-operator-webhook-cert")["data"]["tls.crt"]
