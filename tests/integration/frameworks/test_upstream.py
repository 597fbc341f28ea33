"""This operator makes of a job what the Go operators do, except as docs/differences.md says.

upstream.json is what `Observation` saw of jobs.yaml under training-operator v1.9.4 and, for
v2beta1, mpi-operator v0.8.0.
"""

import json
from pathlib import Path

import pytest
import yaml

from tests.integration.frameworks.observation import Observation
from training_operator.testing import eventually

HERE = Path(__file__).parent
JOBS = {
    job["metadata"]["name"]: job for job in yaml.safe_load_all((HERE / "jobs.yaml").read_text())
}
UPSTREAM = json.loads((HERE / "upstream.json").read_text())
PREFIX = "training.kubeflow.org/"


def comparable_children(children):
    for name, child in children.items():
        kind, metadata = name.partition("/")[0], child["metadata"]
        if kind == "Job":
            comparable_launcher(child["spec"])
        if kind == "Pod" and metadata["labels"].get(PREFIX + "replica-type") == "launcher":
            comparable_exec_launcher(child["spec"])
        if kind == "Pod":
            comparable_pod(child["spec"])
        if kind == "Service" and PREFIX + "replica-type" in metadata["labels"]:
            child["spec"].pop("publishNotReadyAddresses", None)
        elif kind != "Pod":
            metadata.get("annotations", {}).pop(PREFIX + "content-hash", None)
            for label in ("operator-name", "job-name"):
                metadata.get("labels", {}).pop(PREFIX + label, None)
            child["metadata"] = {key: value for key, value in metadata.items() if value}
    return children


def comparable_pod(pod):
    for container in pod.get("initContainers", ()):
        if container["name"] == "init-pytorch":
            container["image"] = container["image"].rpartition("/")[2].partition(":")[0]
            container.pop("resources", None)
    for container in pod["containers"]:
        # Of two entries with one name, the last holds.
        env = {entry["name"]: entry for entry in container.get("env", ())}
        container["env"] = [env[name] for name in sorted(env)]


def comparable_launcher(job):
    job.pop("podReplacementPolicy", None)
    job["template"]["metadata"].pop("ownerReferences", None)  # No pod inherits these.
    pod = job["template"]["spec"]
    if others := [c for c in pod.pop("initContainers", ()) if c["name"] != "wait-for-workers"]:
        pod["initContainers"] = others
    drop_variables(pod, "PRTE_MCA_")
    pod["containers"][0]["env"].sort(key=lambda entry: entry["name"])


def comparable_exec_launcher(pod):
    drop_variables(pod, "PRTE_MCA_", "OMPI_MCA_orte_keep_fqdn", "OMPI_MCA_plm_rsh_no_tree_spawn")
    for key in ("image", "resources"):
        pod["initContainers"][-1].pop(key, None)


def drop_variables(pod, *prefixes):
    main = pod["containers"][0]
    main["env"] = [entry for entry in main["env"] if not entry["name"].startswith(prefixes)]


def comparable_end(status, kind):
    counts = status["replicaStatuses"]
    for role in counts.values():
        role.pop("selector", None)  # Upstream drops it from some roles of an ended job.
    if kind == "MPIJob":
        counts.pop("Worker", None)
    return status


@pytest.mark.parametrize("name", JOBS)
async def test_a_job_gets_the_children_and_status_that_upstream_gives_it(
    operator, client, namespace, name
):
    job, upstream = Observation(client, namespace, JOBS[name]), UPSTREAM[name]
    kind = JOBS[name]["kind"]

    async def runs_alike():
        assert await job.status() == upstream["running"]
        assert comparable_children(await job.children()) == comparable_children(
            upstream["children"]
        )
        return True

    async def ends_alike():
        assert comparable_end(await job.status(), kind) == ended
        assert sorted(await job.children()) == left
        return True

    ended = comparable_end(upstream["ended"], kind)
    left = [child for child in upstream["left"] if not child.startswith("HorizontalPodAutoscaler/")]
    await job.start()
    await eventually(runs_alike)
    await job.finish()
    await eventually(ends_alike)
