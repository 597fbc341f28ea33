"""A pod template may refer by name to what the operator adds. A TrainJob's names differ.

Each function changes a copy of the template in place, so that it refers to the counterpart.
"""

from collections.abc import Collection, Iterator

from training_operator.backends.jobset_spec import NAME_LABEL
from training_operator.kube import templates
from training_operator.kube.objects import Json, mapping_at, value_at
from training_operator.model.children import JOB_NAME


def mappings_in(value: object) -> Iterator[Json]:
    """Every mapping in plain JSON, at any depth. The caller may change the one that it is given."""
    if isinstance(value, dict):
        yield value
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from mappings_in(item)


def follow_job_name_label(pod: Json) -> None:
    """For the downward API, and for the selectors of affinities and spread constraints."""
    replace_field_ref(pod, JOB_NAME, templates.field_ref(f"metadata.labels['{NAME_LABEL}']"))
    for mapping in mappings_in(pod["spec"]):
        if mapping.get("key") == JOB_NAME:
            mapping["key"] = NAME_LABEL
        if JOB_NAME in (labels := mapping_at(mapping, "matchLabels")):
            labels[NAME_LABEL] = labels.pop(JOB_NAME)
        if isinstance(keys := mapping.get("matchLabelKeys"), list):
            keys[:] = [NAME_LABEL if key == JOB_NAME else key for key in keys]


def replace_field_ref(pod: Json, label: str, source: Json) -> None:
    """Variables and files that show the label take their value from `source` instead."""
    for mapping in mappings_in(pod["spec"]):
        if value_at(mapping, "fieldRef", "fieldPath") == f"metadata.labels['{label}']":
            mapping |= templates.copy(source)


def rename_secret(pod: Json, old: str, new: str) -> None:
    for reference in _references(pod, ("secret", "secretRef", "secretKeyRef")):
        reference |= {key: new for key in ("name", "secretName") if reference.get(key) == old}


def rename_config_map(pod: Json, old: str, new: str, keys: Collection[str]) -> Iterator[str]:
    """Yields each key that is asked for, and is not among `keys`. The pod starts without it."""
    for reference in _references(pod, ("configMap", "configMapRef", "configMapKeyRef")):
        if reference.get("name") == old:
            reference["name"] = new
            for item in (reference, *(reference.get("items") or ())):
                if "key" in item and item["key"] not in keys:
                    reference["optional"] = True
                    yield item["key"]


def _references(pod: Json, fields: Collection[str]) -> list[Json]:
    found = (mapping.get(field) for mapping in mappings_in(pod["spec"]) for field in fields)
    return [each for each in found if isinstance(each, dict)]
