"""A merge from the cache is the one that would have been made afresh."""

import dataclasses

import msgspec
import pytest

from tests.support.trainjobs import manifests, replicated, runtime, train_job
from training_operator.backends.jobset_spec import pod_spec
from training_operator.model.fewer_pods import Peers
from training_operator.model.snapshot import StoredJob
from training_operator.schema.model import InvalidJob
from training_operator.trainjob.admission.job_validation import checked_jobset, decode_job
from training_operator.trainjob.api.runtime import RuntimeSpec
from training_operator.trainjob.translation import merge_cache
from training_operator.trainjob.translation.merge_cache import MergeCache

RUNTIMES = {each["metadata"]["name"]: each for each in manifests() if each["kind"] != "TrainJob"}
JOBS = {each["metadata"]["name"]: each for each in manifests() if each["kind"] == "TrainJob"}
TORCH = runtime(replicated(), policy={"torch": {}})


def inputs(job, blueprint=TORCH, **metadata):
    stored = StoredJob.from_json(job | {"metadata": job["metadata"] | metadata})
    return decode_job(stored), msgspec.convert(blueprint["spec"], RuntimeSpec)


def contents(builder):
    """Every field, so that one which is added later cannot be left out of the cache."""
    values = {each.name: getattr(builder, each.name) for each in dataclasses.fields(builder)}
    return values | {"env_with_fewer_pods": builder.env_with_fewer_pods(Peers(1, 2, "lead"))}


@pytest.fixture
def merges(monkeypatch):
    """The names of the jobs that were merged afresh."""
    names = []

    def merge(job, blueprint):
        names.append(job.metadata.name)
        return checked_jobset(job, blueprint)

    monkeypatch.setattr(merge_cache, "checked_jobset", merge)
    return names


@pytest.mark.parametrize("name", JOBS)
def test_a_later_sync_gets_the_same_merge_whatever_the_earlier_did_to_its_copy(name, merges):
    cache, job = MergeCache(), JOBS[name]
    blueprint = RUNTIMES[job["spec"]["runtimeRef"]["name"]]
    earlier = cache.merged(*inputs(job, blueprint, resourceVersion="1"))
    pod_spec(earlier.spec.replicated_jobs[0]).clear()
    earlier.metadata.labels["edited"] = "yes"
    later = inputs(job, blueprint, resourceVersion="2")
    assert contents(cache.merged(*later)) == contents(checked_jobset(*later))
    assert merges == [name]


@pytest.mark.parametrize(
    "changed",
    [
        inputs(train_job(trainer={"numNodes": 3})),
        inputs(train_job(), name="other"),
        inputs(train_job(), annotations={"a": "b"}),
        inputs(train_job(), runtime(replicated(), policy={"jax": {}})),
    ],
    ids=["spec", "name", "annotation", "runtime"],
)
def test_any_other_input_is_merged_afresh(changed, merges):
    cache = MergeCache()
    cache.merged(*inputs(train_job()))
    assert contents(cache.merged(*changed)) == contents(checked_jobset(*changed))
    assert len(merges) == 2


def test_an_invalid_job_is_refused_each_time():
    cache = MergeCache()
    for _ in range(2):
        with pytest.raises(InvalidJob):
            cache.merged(*inputs(train_job("x" * 60)))


def test_a_full_cache_drops_the_merge_that_was_used_least_recently(merges):
    large = {"env": [{"name": "TEXT", "value": "x" * 100_000}]}
    cache = MergeCache(max_bytes=250_000)
    for name in "abacab":
        cache.merged(*inputs(train_job(name, trainer=large)))
    assert merges == list("abcb")
