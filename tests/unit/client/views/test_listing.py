import pytest

from tests.support.stored_jobs import at, failure, stamp, stored
from training_operator.client.views.listing import PAGE_SIZE, listing

REPORT = {"lastUpdatedTime": stamp(1), "progressPercentage": 100}
JOBS = {
    "bert": stored("bert", namespace="nlp"),
    "done": stored("done", "Succeeded", trainerStatus=REPORT),
    "llama": stored("llama", "Failed", lastFailure=failure(1, "gpu-17")),
    "vit": stored("vit", waiting={"reason": "ImagePullBackOff", "message": "no such tag"}),
}


@pytest.mark.parametrize(
    ("query", "names"),
    [
        ({}, ["bert", "vit", "done", "llama"]),
        ({"state": "running"}, ["bert"]),
        ({"state": "waiting"}, ["vit"]),
        ({"q": " SUCH  imagepull"}, ["vit"]),
        ({"q": "gpu-1"}, ["llama"]),
        ({"node": "gpu-1"}, []),
        ({"node": "gpu-17"}, ["llama"]),
        ({"namespace": "nlp", "kind": "PyTorchJob"}, ["bert"]),
        ({"kind": "TFJob"}, []),
        ({"sort": "-name"}, ["vit", "llama", "done", "bert"]),
        ({"sort": "progress"}, ["done", "bert", "vit", "llama"]),
        ({"sort": "-progress"}, ["done", "bert", "vit", "llama"]),
        ({"sort": "nonsense"}, ["bert", "vit", "done", "llama"]),
    ],
)
def test_filters(query, names):
    assert list(listing(JOBS, query, at(0)).rows) == names


def test_the_counts_ignore_the_chosen_state_and_the_losses_do_not():
    found = listing(JOBS, {"state": "waiting", "namespace": "ns"}, at(0))
    assert found.counts == {"waiting": 1, "succeeded": 1, "failed": 1}
    assert found.losses.nodes == []


@pytest.mark.parametrize(
    ("asked", "page", "rows"),
    [("2", 2, 1), ("99", 2, 1), *((bad, 1, PAGE_SIZE) for bad in ("0", "-1", "²", "9" * 5000))],
    ids=range(6),
)
def test_pages(asked, page, rows):
    found = listing(dict.fromkeys(map(str, range(101)), JOBS["done"]), {"page": asked}, at(0))
    assert (found.page, found.pages, len(found.rows), found.matching) == (page, 2, rows, 101)
