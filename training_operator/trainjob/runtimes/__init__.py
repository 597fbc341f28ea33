"""The ClusterTrainingRuntimes that come with the operator."""

from importlib.resources import files

import yaml

from training_operator.kube.objects import Json


def shipped_runtimes() -> list[Json]:
    directory = files(__name__)
    names = yaml.safe_load((directory / "kustomization.yaml").read_text())["resources"]
    return [yaml.safe_load((directory / name).read_text()) for name in names]
