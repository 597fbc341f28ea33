"""The webhooks' checks, and that the controller agrees with them."""

import copy

import pytest

from tests.support.trainjobs import (
    World,
    after,
    env_of,
    mpi_runtime,
    pod_patch,
    replicated,
    runtime,
    train_job,
    within,
)
from training_operator.controller.dry_run import MemoryCaches
from training_operator.trainjob.job_kind import TrainJobKind

TORCH = runtime(policy={"torch": {}})
HUGE = {"limits": {"cpu": "1e9999"}}
HEAD = {"replicatedJob": "node"}
TUNE = runtime(name="torchtune-llama3.2-1b", policy={"torch": {}})


def hook(kind, caches=None):
    hooks = TrainJobKind().admissions(caches or MemoryCaches())
    return next(each for each in hooks if each.resource.kind == kind)


def job_hook(*objects):
    return hook("TrainJob", MemoryCaches([within("ns", each) for each in objects]))


def said(errors):
    return "; ".join(map(str, errors))


def tune(**trainer):
    return train_job(
        runtime="torchtune-llama3.2-1b", trainer={"command": ["tune", "run"]} | trainer
    )


def variable(name):
    return {"env": [{"name": name, "value": "1"}]}


@pytest.mark.parametrize(
    ("job", "blueprint", "words"),
    [
        (train_job("n" * 49), TORCH, "metadata.name: must be at most 48 characters"),
        (train_job("n" * 48, trainer={"numNodes": 11}), TORCH, "must be at most 47"),
        (
            train_job("n" * 27),
            runtime(coordinator=HEAD),
            "at most 26 characters, so that the coord",
        ),
        (
            train_job("n" * 30),
            runtime(coordinator=HEAD, network={"subdomain": "s" * 30}),
            "at most 23 characters",
        ),
        (
            train_job(runtimePatches=[pod_patch(containers=[{"name": "node", "resources": HUGE}])]),
            TORCH,
            "cpu: '1e9999'",
        ),
        (train_job("1st"), TORCH, "metadata.name: must start with a letter"),
        (train_job(trainer={"numNodes": 0}), TORCH, "spec.trainer.numNodes"),
        (train_job(trainer={"numNodes": 2_000_000_000}), mpi_runtime(), "spec.trainer.numNodes"),
        (train_job(trainer={"numNodes": "two"}), TORCH, "spec.trainer.numNodes: Expected"),
        (train_job(trainer={"numProcPerNode": 0}), TORCH, "spec.trainer.numProcPerNode"),
        (train_job(trainer={"numProcPerNode": "all"}), TORCH, "spec.trainer.numProcPerNode"),
        (train_job(trainer={"numProcPerNode": "auto"}), mpi_runtime(), "must be a number"),
        (train_job("n" * 40, trainer={"numNodes": 19_000}), mpi_runtime(), "exceed 1 MiB"),
        (train_job(trainer=variable("PET_NNODES")), TORCH, "PET_NNODES is set by"),
        (train_job(trainer=variable("OMPI_MCA_plm_rsh_args")), mpi_runtime(), "is set by"),
        (train_job(initializer={"model": {}}), TORCH, "spec.initializer.model"),
        (train_job(runtimePatches=[{"manager": "me"}]), TORCH, "[0].manager"),
        (train_job(runtimePatches=[pod_patch("nod")]), TORCH, "no replicated job nod, only node"),
        (train_job(runtimePatches=[pod_patch(containers=[{"name": "x"}])]), TORCH, "has no x"),
        (
            train_job(runtimePatches=[pod_patch(containers=[{"name": "node", **variable("A")}])]),
            TORCH,
            "under spec.trainer",
        ),
        (train_job(trainer={"resourcesPerNode": HUGE}), TORCH, "resourcesPerNode: cpu: '1e9999'"),
        (train_job(), runtime(replicated(container={"resources": HUGE})), "cpu: '1e9999'"),
        (train_job(), runtime(policy={"flux": {}}), "Flux is not supported"),
        (train_job(), runtime(replicated("x", None, replicas=2**31 - 1)), "the limit is"),
        (train_job(), runtime(replicated(replicas="one")), "in TrainingRuntime runtime, spec."),
        (tune(numNodes=2), TUNE, "several nodes only"),
        (tune(args=["output_dir=/x"]), TUNE, "output_dir is set by the runtime"),
        (tune(numProcPerNode=2, args=["model.quantize_base=true"]), TUNE, "single device"),
    ],
)
def test_a_bad_job_is_refused_or_fails_in_the_same_words(job, blueprint, words):
    refusal = said(job_hook(blueprint).validate(within("ns", job), None))
    assert words in refusal
    world = World(job, blueprint)
    assert world.conditions == [("Failed", "InvalidSpec")]
    assert world.status["conditions"][0]["message"] == refusal
    assert len(world.objects) == 2


@pytest.mark.parametrize("policy", [None, {"torch": {}}, {"jax": {}}, {"xgboost": {}}])
def test_a_trainer_section_that_no_job_takes_is_refused_but_a_stored_job_runs(policy):
    job, blueprint = (
        train_job(trainer={"image": "i"}),
        runtime(replicated(step=None), policy=policy),
    )
    [error] = job_hook(blueprint).validate(within("ns", job), None)
    assert str(error).startswith("spec.trainer.image: would have no effect")
    assert list(World(job, blueprint).all("Job")) == ["t-node-0"]


def test_ten_thousand_nodes_are_allowed():
    job = within("ns", train_job(trainer={"numNodes": 10_000}))
    assert job_hook(mpi_runtime()).validate(job, None) == []


def test_an_unknown_kind_of_runtime_has_its_own_reason():
    world = World(train_job(runtimeRef={"name": "runtime", "kind": "Secret"}))
    assert world.conditions == [("Failed", "TrainingRuntimeNotSupported")]


def test_a_runtime_in_another_namespace_does_not_count():
    caches = MemoryCaches([within("other", TORCH)])
    errors = hook("TrainJob", caches).validate(within("ns", train_job()), None)
    assert said(errors) == "spec.runtimeRef: there is no TrainingRuntime runtime in namespace ns"


def test_volcano_needs_the_priority_class_to_exist():
    blueprint = runtime(replicated(pod={"priorityClassName": "high"}), gang={"volcano": {}})
    errors = job_hook(blueprint).validate(within("ns", train_job()), None)
    assert "no PriorityClass high" in said(errors)


def claim(**metadata):
    return [{"templates": [{"metadata": metadata}]}]


def pattern(text):
    return {"rules": [{"action": "FailJobSet", "onJobFailureMessagePatterns": [text]}]}


@pytest.mark.parametrize("kind", ["TrainingRuntime", "ClusterTrainingRuntime"])
@pytest.mark.parametrize(
    ("blueprint", "words"),
    [
        (runtime(replicated(replicas=2)), "replicas: must be 1"),
        (runtime(replicated(container={"name": "nod"})), "needs a container named node"),
        (runtime(replicated(dependsOn=after("node", "Ready"))), "not an earlier"),
        (runtime(successPolicy={"operator": "All", "targetReplicatedJobs": ["x"]}), "job x"),
        (runtime(failurePolicy=pattern("(")), "no regular expression"),
        (runtime(gang={"volcano": {}, "coscheduling": {}}), "only one scheduler"),
        (runtime(network={"subdomain": "a.b"}), "subdomain"),
        (runtime(volumeClaimPolicies=claim(name="c", namespace="other")), "namespace"),
        (runtime(volumeClaimPolicies=claim()), "needs a name"),
    ],
)
def test_a_bad_runtime_is_refused_on_creation_and_on_update(kind, blueprint, words):
    validate = hook(kind).validate
    assert words in said(validate(blueprint, None))
    assert words in said(validate(blueprint, runtime()))
    labels = {"trainer.kubeflow.org/webhook-validation": "disabled"}
    assert validate(blueprint | {"metadata": {"labels": labels}}, None) == []


def test_a_deprecated_runtime_warns_its_author_and_its_users():
    blueprint = runtime()
    blueprint["metadata"]["labels"] = {"trainer.kubeflow.org/support": "deprecated"}
    assert "deprecated" in hook("TrainingRuntime").warnings(blueprint, None)[0]
    assert "deprecated" in job_hook(blueprint).warnings(within("ns", train_job()), None)[0]


def edit(world, **spec):
    new = copy.deepcopy(world.job)
    new["spec"].update(spec)
    return said(hook("TrainJob", world.caches).validate(new, world.job))


def test_patches_change_only_while_no_pod_runs_and_need_no_live_runtime():
    world, patches = World(train_job(), runtime()), [pod_patch(nodeSelector={"a": "b"})]
    world.remove("TrainingRuntime", "runtime")
    world.report("t-node-0", active=1)
    assert "only while the job is suspended" in edit(world, runtimePatches=patches)
    assert edit(world, suspend=True) == ""
    world.edit(suspend=True)
    assert "until the pods of node have stopped" in edit(world, runtimePatches=patches)
    world.report("t-node-0")
    assert edit(world, runtimePatches=patches, suspend=False) == ""
    assert "no replicated job" in edit(world, runtimePatches=[pod_patch("nod")])


@pytest.mark.parametrize("jobset", [False, True])
def test_a_patch_that_jobset_would_refuse_is_refused_at_once(jobset):
    world = World(train_job(suspend=True), runtime(), jobset=jobset)
    assert edit(world, runtimePatches=[pod_patch(tolerations=[{"key": "a"}])]) == ""
    assert bool(edit(world, runtimePatches=[pod_patch(serviceAccountName="a")])) == jobset


def mutated(new, old=None):
    return hook("TrainJob").mutate(new, old)


def test_a_patch_is_stamped_when_it_is_new_or_changed():
    long_ago = {"time": "2020-01-01T00:00:00Z"}
    kept, changed, new = (pod_patch(manager=f"example.com/{name}") for name in "abc")
    old = train_job(runtimePatches=[kept | long_ago, {"manager": "example.com/b"} | long_ago])
    patches = mutated(train_job(runtimePatches=[kept, changed, new]), old)["spec"]["runtimePatches"]
    assert [patch["time"] > long_ago["time"] for patch in patches] == [False, True, True]


def test_older_fields_are_stored_in_todays_form_with_the_same_effect():
    job = train_job(
        labels={"team": "a"},
        podSpecOverrides=[{"targetJobs": [{"name": "node"}], "serviceAccountName": "me"}],
        trainer={"numProcPerNode": "gpu"},
    )
    stored = mutated(job)
    assert sorted(stored["spec"]) == ["runtimePatches", "runtimeRef", "trainer"]
    assert stored["spec"]["trainer"] == {}
    jobsets = [World(each, TORCH, jobset=True).all("JobSet")["t"] for each in (job, stored)]
    assert jobsets[0] == jobsets[1]
    assert env_of(jobsets[1]["spec"]["replicatedJobs"][0])["PET_NPROC_PER_NODE"] == "gpu"
    assert mutated(job, stored) == stored


@pytest.mark.parametrize("section", ["dataset", "model"])
def test_an_initializer_that_lacks_only_its_label_is_refused_but_a_stored_job_runs(section):
    step = f"{section}-initializer"
    job = within("ns", train_job(initializer={section: {"storageUri": "s3://bucket/path"}}))
    unlabelled = runtime(replicated(step, None, container={"name": step}), replicated())
    (error,) = job_hook(unlabelled).validate(job, None)
    assert str(error).startswith(f"spec.initializer.{section}: would have no effect")
    assert set(World(job, unlabelled).all("Job")) == {f"t-{step}-0", "t-node-0"}
    assert f"spec.initializer.{section}: " in said(job_hook(runtime()).validate(job, None))
