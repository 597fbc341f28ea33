"""What `render` prints is what the operator creates, and kubectl reads it as it was meant."""

import json

from tests.support.commands import command, pytorch
from training_operator.client.manifests.output import to_yaml
from training_operator.kube.resources import PODS
from training_operator.operator import job_kinds

WORDS = "y No on ~ null 1e3 010 0o17 1_000 .inf 1:30 2024-01-31 = << é"


async def test_rendered_pods_are_those_that_the_operator_creates(
    operator, settings, client, namespace, kubelet, tmp_path
):
    job = pytorch(1, restart="OnFailure")
    (tmp_path / "job.json").write_text(json.dumps(job))
    printed = command("render", "-n", namespace, tmp_path / "job.json").objects
    (resource,) = [k.resource for k in job_kinds(settings) if k.resource.kind == job["kind"]]
    await client.create(resource, job | {"metadata": {"name": "job", "namespace": namespace}})
    real = await kubelet.pods("job", count=2)
    for pod, expected in zip([obj for obj in printed if obj["kind"] == "Pod"], real, strict=True):
        assert pod["metadata"]["name"] == expected["metadata"]["name"]
        pod["metadata"]["name"] += "-copy"
        admitted = await client.create(PODS, pod, dry_run=True, strict=True)
        assert admitted["metadata"]["labels"] == expected["metadata"]["labels"]
        assert without_token(admitted["spec"]) == without_token(expected["spec"])


def without_token(spec):
    """The server mounts a service account's token under a random name."""
    for container in (*spec["containers"], *spec.get("initContainers", ())):
        container.pop("volumeMounts", None)
    return spec | {"volumes": None}


def test_printed_text_stays_text_for_kubectl(control_plane):
    data = {
        f"k{index}": text
        for index, text in enumerate([*WORDS.split(), "", " a\n\n", "\x1b[2J\r\n"])
    }
    obj = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "text"}, "data": data}
    read = control_plane.kubectl("label", "--local", "-f-", "a=b", "-ojson", input=to_yaml([obj]))
    assert json.loads(read)["data"] == data
