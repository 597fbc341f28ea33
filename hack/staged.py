"""The manifests of an install that stands beside Kubeflow's operators, and takes their kinds.

The usual install has their names, so that it replaces them. This one has none of their
cluster-scoped names, and a Kustomize component for each kind.
"""

import yaml

from hack.deployment import ACCOUNT, NAME, job_rules, manager_prerequisites
from training_operator.controller.job_kind import JobKind
from training_operator.kube.objects import Json
from training_operator.kube.rbac import grant
from training_operator.operator import Settings, job_kinds
from training_operator.webhooks import manifests

PREFIX = "staged."
REPLICAS = 2


def staged_manifests() -> dict[str, list[Json]]:
    """The objects of each file, by its path from deploy/."""
    kinds = job_kinds(Settings())
    rules = [*job_rules(), *manifests.rules(kinds, PREFIX)]
    empty = [each | {"webhooks": []} for each in manifests.configurations(kinds, prefix=PREFIX)]
    return {
        "base/staged/rbac.yaml": grant(f"{NAME}-staged", rules, ACCOUNT),
        "base/staged/manager.yaml": manager_prerequisites(f"{NAME}-staged"),
        "base/staged/webhooks.yaml": empty,
    } | {
        f"components/kinds/{kind.resource.kind.lower()}/kustomization.yaml": [_component(kind)]
        for kind in kinds
    }


def _component(kind: JobKind) -> Json:
    flag = f"--enable-scheme={kind.resource.kind}"
    patches = [
        _patch(
            {"kind": "Deployment", "metadata": {"name": NAME}},
            [("/spec/replicas", REPLICAS), ("/spec/template/spec/containers/0/args/-", flag)],
        ),
        *(
            _patch(each, [("/webhooks/-", webhook) for webhook in each["webhooks"]])
            for each in manifests.configurations([kind], prefix=PREFIX)
        ),
    ]
    head: Json = {"apiVersion": "kustomize.config.k8s.io/v1alpha1", "kind": "Component"}
    return head | {"patches": patches}


def _patch(target: Json, additions: list[tuple[str, object]]) -> Json:
    operations = [{"op": "add", "path": path, "value": value} for path, value in additions]
    return {
        "target": {"kind": target["kind"], "name": target["metadata"]["name"]},
        "patch": yaml.safe_dump(operations, sort_keys=False),
    }
