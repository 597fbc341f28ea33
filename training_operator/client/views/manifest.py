"""A job's manifest, in a form that is safe to show on a screen."""

from typing import Any

from training_operator.client.job import ClusterJob
from training_operator.client.manifests.output import to_yaml
from training_operator.client.manifests.rendering import HIDDEN, without_private_keys
from training_operator.kube.objects import LAST_APPLIED, mapping_at


def masked_yaml(job: ClusterJob) -> str:
    """Without the status, private keys and the values of variables, any of which may be a token."""
    meta = job.object["metadata"]
    # kubectl keeps a copy of the whole manifest in this annotation.
    annotations = {k: v for k, v in mapping_at(meta, "annotations").items() if k != LAST_APPLIED}
    shown = {"labels": meta.get("labels"), "annotations": annotations}
    manifest = {
        "apiVersion": job.resource.api_version,
        "kind": job.resource.kind,
        "metadata": {"name": job.name, "namespace": job.namespace}
        | {key: value for key, value in shown.items() if value},
        "spec": _without_values(job.object.get("spec")),
    }
    return to_yaml([without_private_keys(manifest)]).removeprefix("---\n")


def _without_values(value: Any, key: str = "") -> Any:
    if isinstance(value, list):
        return [_without_values(item, key) for item in value]
    if not isinstance(value, dict):
        return value
    if key in ("env", "httpHeaders") and value.get("value"):
        return value | {"value": HIDDEN}
    return {name: _without_values(item, name) for name, item in value.items()}
