"""docs/trainjob.md says what the code does."""

import re
from pathlib import Path

import yaml

from tests.support.trainjobs import World, pod_of, within
from training_operator.schema.check import check_object, with_defaults
from training_operator.trainjob.api.crds import crds
from training_operator.trainjob.runtimes import shipped_runtimes

PAGE = (Path(__file__).parents[3] / "docs" / "trainjob.md").read_text()


def test_every_manifest_is_valid_and_starts():
    blocks = re.findall(r"```yaml\n(.*?)```", PAGE, re.DOTALL)
    objects = [each for block in blocks for each in yaml.safe_load_all(block)]
    objects += [within("", each) for each in shipped_runtimes()]
    versions = {crd["spec"]["names"]["kind"]: crd["spec"]["versions"][0] for crd in crds()}
    for each in objects:
        schema = versions[each["kind"]]["schema"]["openAPIV3Schema"]
        assert check_object(with_defaults(each, schema), schema) == []
    runtimes = [each for each in objects if each["kind"] != "TrainJob"]
    started = [[*World(job, *runtimes).all("Job")] for job in objects if job["kind"] == "TrainJob"]
    first = ("train-node-0", "finetune-dataset-initializer-0", "patched-node-0", "on-h100-node-0")
    assert started == [[name] for name in first]


def test_each_shipped_runtime_is_listed_with_its_image():
    for runtime in shipped_runtimes():
        for job in runtime["spec"]["template"]["spec"]["replicatedJobs"]:
            image = pod_of(job)["containers"][0]["image"]
            assert f"| `{runtime['metadata']['name']}` | `{image}` |" in PAGE
