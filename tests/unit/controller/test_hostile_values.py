"""Whatever value a job or a runtime holds, it is run or refused by field, and nothing crashes."""

import pytest

from tests.integration.controller.kinds import samples
from tests.support import trainjobs
from tests.support.world import World, plain, pytorch
from training_operator.backends.batch_jobs import patterns
from training_operator.controller.dry_run import DryRun
from training_operator.frameworks.translation.job_kind import FrameworkKind
from training_operator.trainjob.job_kind import TrainJobKind

DEEP = "[" * 5000 + "]" * 5000
TEXTS = ["", "9" * 5000, "²", "1e999", "a" * 70_000, '{"a":' + DEEP + "}"]
NUMBERS = [0, -1, 2**31 - 1, 10**11, 2**63 - 1]
ANNOTATIONS = {
    f"training.kubeflow.org/{name}": text
    for name, text in (
        ("recovery", "{}"),
        ("backoff-limit", "1"),
        ("ttl-seconds-after-finished", "1"),
    )
}
CONTAINER = {
    "env": [{"name": "A", "value": "b"}],
    "ports": [{"name": "p", "containerPort": 1}],
    "resources": {"limits": {"cpu": "1", "nvidia.com/gpu": "1"}},
}
LIMITS = {"backoffLimit": 1, "activeDeadlineSeconds": 60, "ttlSecondsAfterFinished": 60}


def framework_job(sample):
    job = trainjobs.within("ns", sample.manifest())
    job["metadata"]["annotations"] = dict(ANNOTATIONS)
    job["spec"]["runPolicy"] = dict(LIMITS)
    for role in job["spec"][sample.framework.replicas_field].values():
        role["template"]["spec"]["terminationGracePeriodSeconds"] = 1
        role["template"]["spec"]["containers"][0] |= plain(CONTAINER)
    if job["kind"] == "PyTorchJob":
        job["spec"]["nprocPerNode"] = "2"
    return FrameworkKind(sample.framework), [job]


def train_job(runtime):
    trainer = {"numNodes": 2, "numProcPerNode": 2, "resourcesPerNode": CONTAINER["resources"]}
    job = trainjobs.train_job(trainer=trainer, **LIMITS)
    job["metadata"]["annotations"] = ANNOTATIONS
    return TrainJobKind(), [plain(trainjobs.within("ns", each)) for each in (job, runtime)]


TORCH = trainjobs.runtime(trainjobs.replicated(container=CONTAINER), policy={"torch": {}})
CASES = {
    **{f"{each.resource.kind} {each.resource.version}": framework_job(each) for each in samples()},
    "TrainJob torch": train_job(TORCH),
    "TrainJob mpi": train_job(trainjobs.mpi_runtime(numProcPerNode=1)),
}


def leaves(value):
    for key, each in value.items() if isinstance(value, dict) else enumerate(value):
        yield from leaves(each) if isinstance(each, dict | list) else [(value, key)]


def with_each_value_replaced(originals):
    objects = plain(originals)
    parts = [objects[0]["metadata"]["annotations"], *(each["spec"] for each in objects)]
    for parent, key in list(leaves(parts)):
        original = parent[key]
        for parent[key] in TEXTS if isinstance(original, str) else NUMBERS:
            yield key, objects
        parent[key] = original


def branches(value):
    for key, each in list(value.items() if isinstance(value, dict) else enumerate(value)):
        if isinstance(each, dict | list):
            yield value, key
            yield from branches(each)


def with_each_part_emptied_or_doubled(originals):
    objects = plain(originals)
    for parent, key in list(branches([each["spec"] for each in objects])):
        original = parent[key]
        if isinstance(parent, list) and "name" in original:
            continue  # The API server requires the name of a variable or a container.
        for parent[key] in [{}] if isinstance(original, dict) else [[], original * 2]:
            yield key, objects
        parent[key] = original


@pytest.mark.parametrize("variants", [with_each_value_replaced, with_each_part_emptied_or_doubled])
@pytest.mark.parametrize("case", CASES)
def test_no_value_crashes_a_review_or_a_plan(case, variants, caplog):
    kind, originals = CASES[case]
    for key, (job, *others) in variants(originals):
        run = DryRun(kind, job, trainjobs.START, absent={"JobSet"})
        for other in others:
            run.put(other)
        kind.admissions(run.caches)[0].validate(run.job, None)
        for _ in range(2):
            run.apply(run.plan())
        assert run.status.get("waiting", {}).get("reason") not in (
            "PluginError",
            "InternalError",
        ), (key, run.status)
    assert not caplog.records


@pytest.mark.parametrize("seconds", [10**11, 2**63 - 1])
def test_a_pod_with_an_endless_grace_period_is_replaced_like_any_other(seconds):
    world = World(pytorch(pod={"terminationGracePeriodSeconds": seconds})).start()
    before = world.uid("j-worker-0")
    world.preempt("j-worker-0").settle().finish_terminations().wait(60).start()
    assert world.uid("j-worker-0") != before
    assert (world.waiting, world.retries) == (None, (0, 1))


def test_an_endless_number_of_processes_is_refused_by_field():
    world = World(pytorch(spec={"nprocPerNode": "9" * 5000})).settle()
    assert "spec.nprocPerNode: must have at most 9 digits" in str(world.status)


@pytest.mark.parametrize(
    ("texts", "index", "words"),
    [
        ([rf"\pL{{200}}{n}" for n in range(200)], 0, "at most 5000 RE2 instructions"),
        (["a{1000}"] * 9, 4, "at most 5000 RE2 instructions"),
        (["a"] * 101, 100, "at most 100 patterns"),
        (["a" * 4097], 0, "4096 characters"),
        ([r"\PL{0}" * 33], 0, "at most 32"),
    ],
)
def test_costly_patterns_are_refused_with_the_limit(texts, index, words):
    at, problem = patterns.problem(texts)
    assert (at, words in problem) == (index, True)


def test_the_patterns_that_people_write_are_well_within_the_limits():
    usual = [rf"^Container \w+ for pod .* failed with exit code {code}\b" for code in range(30)]
    assert patterns.problem([*usual, r"(?i)\pL+ deadline"]) is None
