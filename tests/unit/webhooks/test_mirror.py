import pytest

from training_operator.model import settings
from training_operator.operator import Settings, job_kinds
from training_operator.webhooks.mirror import annotation_of, mirror

LIMIT = "training.kubeflow.org/backoff-limit"
LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"


def job(field=None, annotation=None, last_applied=None, **metadata):
    annotations = {LIMIT: annotation, LAST_APPLIED: last_applied}
    metadata["annotations"] = {name: v for name, v in annotations.items() if v is not None}
    return {"metadata": metadata, "spec": {} if field is None else {"backoffLimit": field}}


APPLIED = '{"spec": {"backoffLimit": 3}}'
# The old job, the new job, and the changes to its annotations.
CASES = {
    "no setting": (None, job(), {}),
    "zero is a setting": (None, job(0), {LIMIT: "0"}),
    "the annotation alone": (None, job(None, "3"), {}),
    "the field wins": (None, job(3, "5"), {LIMIT: "3"}),
    "erased": (job(3, "3"), job(None, "3"), {}),
    "erased before it was mirrored": (job(3), job(), {LIMIT: "3"}),
    "erased while its copy was old": (job(4, "3"), job(None, "3"), {LIMIT: "4"}),
    "a typed client changes the annotation": (job(3, "3"), job(None, "5"), {}),
    "both are removed": (job(3, "3"), job(), {}),
    "a typed client drops kubectl's record": (job(3, "3", APPLIED), job(None, "3"), {}),
    "kubectl's record is no JSON": (job(3, "3", APPLIED), job(None, "3", "{"), {}),
    "kubectl's record is too deep": (job(3, "3", "[" * 100_000), job(None, "3", "[1]"), {}),
    "being deleted": (job(3), job(3, deletionTimestamp="2030-01-01T00:00:00Z"), {}),
    "a spec that is no object": (None, job() | {"spec": []}, {}),
}


@pytest.mark.parametrize(("old", "new", "changes"), CASES.values(), ids=CASES)
def test_the_annotation_follows_the_field(old, new, changes):
    assert mirror(["backoffLimit"], new, old, "kueue") == changes


def test_fields_are_mirrored_to_the_annotations_that_the_life_cycle_reads():
    written = {annotation_of(field) for kind in job_kinds(Settings()) for field in kind.own_fields}
    assert written == {
        settings.RECOVERY,
        settings.BACKOFF_LIMIT,
        settings.TTL,
        settings.SERVICES_MODE,
    }
