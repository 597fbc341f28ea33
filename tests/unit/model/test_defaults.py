"""The cluster's defaults, for jobs of every kind."""

import re

import pytest
from msgspec.structs import replace

from tests.support import commands, trainjobs, world
from tests.support.trainjobs import env_of, replicated, runtime, train_job
from training_operator import Child, Framework, Role
from training_operator.kube.errors import ConfigError
from training_operator.kube.resources import SERVICES
from training_operator.model.defaults import ClusterDefaults
from training_operator.model.settings import BACKOFF_LIMIT, RECOVERY, TTL
from training_operator.operator import Settings, job_kinds

AGENT = {"hangTimeoutSeconds": 600, "onHang": "Report"}
RECOVERS = {"restartScope": "Job", "agent": AGENT}
SHARED = {"ttlSecondsAfterFinished": 60, "backoffLimit": 3, "recovery": RECOVERS}
ALL = SHARED | {"cleanPodPolicy": "Running", "services": "PerJob"}
COMMAND = {"command": ["train"]}
POD = {"containers": [{"name": "pytorch", "image": "train"} | COMMAND]}
RUNTIME = runtime(replicated(container=COMMAND))


class Sweep(Framework):
    group, kind, roles = "example.org", "SweepJob", (Role("Worker"),)

    def objects(self, job, progress):
        yield Child(SERVICES, job.name, {"spec": {"clusterIP": "None"}})


def kind_named(name, defaults):
    return job_kinds(Settings(kinds=[name], plugins=[Sweep], job_defaults={"defaults": defaults}))[
        0
    ]


def v1(job, defaults=ALL):
    cluster = world.World(trainjobs.within("ns", job))
    cluster.kind = kind_named(job["kind"], defaults)
    return cluster


def pytorch(**fields):
    return world.pytorch(1, **{"pod": POD} | fields)


def modern(job=None, given=RUNTIME, defaults=ALL, **options):
    offered = ClusterDefaults({"defaults": defaults})
    return trainjobs.World(job or train_job(), *filter(None, [given]), defaults=offered, **options)


def annotated(job, annotations):
    return job | {"metadata": job["metadata"] | {"annotations": annotations}}


def of_kind(kind, field, container, *roles, **spec):
    template = {"spec": {"containers": [{"name": container, "image": "train"} | COMMAND]}}
    return commands.manifest(kind, **{field: {r: {"template": template} for r in roles}}, **spec)


def mpi(**spec):
    return of_kind("MPIJob", "mpiReplicaSpecs", "mpi", "Launcher", **spec)


def with_agent(**agent):
    return RUNTIME | {"spec": RUNTIME["spec"] | {"recovery": {"agent": agent}}}


def skips(cluster):
    return [each.message for each in cluster.recorded_events if each.reason == "DefaultSkipped"]


def children(cluster):
    """As text, but for ssh keys, which are new each time."""
    found = {k: obj for k, obj in cluster.objects.items() if k[0] not in ("TrainJob", "Secret")}
    # Only an agent that the job did not ask for has this variable, and so another hash.
    differences = r", {'name': 'TRAINING_AGENT_OPTIONAL', 'value': 'true'}|-hash': '\w+"
    return re.sub(differences, "", repr(found))


def without(settings, *names):
    return {name: value for name, value in settings.items() if name not in names}


def test_a_namespace_overrides_single_settings_and_turns_them_off_with_null():
    spaces = {"a": {"backoffLimit": 0, "recovery": None}, "b": dict.fromkeys(ALL)}
    defaults = ClusterDefaults({"defaults": ALL, "namespaces": spaces})

    general = defaults.offered_in("other")

    assert world.plain(general) == ALL
    assert defaults.offered_in("a") == replace(general, backoff_limit=0, recovery=None)
    assert defaults.offered_in("b") is None


def test_invalid_settings_are_refused():
    with pytest.raises(ConfigError, match=r"defaults\.backoffLimit: must be at least 0"):
        kind_named("TFJob", {"backoffLimit": -1})


@pytest.mark.parametrize(
    ("job", "left_out"),
    [
        (pytorch(), ()),
        (of_kind("TFJob", "tfReplicaSpecs", "tensorflow", "Worker"), ()),
        (of_kind("XGBoostJob", "xgbReplicaSpecs", "xgboost", "Master"), ()),
        (of_kind("PaddleJob", "paddleReplicaSpecs", "paddle", "Worker"), ()),
        (of_kind("JAXJob", "jaxReplicaSpecs", "jax", "Worker"), ()),
        (
            of_kind(
                "MXJob",
                "mxReplicaSpecs",
                "mxnet",
                "Scheduler",
                "Server",
                "Worker",
                jobMode="MXTrain",
            ),
            (),
        ),
        (of_kind("SweepJob", "replicaSpecs", "main", "Worker"), ["services"]),
        (mpi(), ["services"]),
        (mpi(sshAuthMountPath="/root/.ssh"), ["services"]),
        (mpi(backoffLimit=6, cleanPodPolicy="All"), ["services", "backoffLimit", "cleanPodPolicy"]),
    ],
    ids=lambda value: value["kind"] if isinstance(value, dict) else "",
)
def test_a_job_runs_as_if_it_had_set_what_its_status_shows(job, left_out):
    taken = without(ALL, *left_out)
    explicit = job | {"spec": job["spec"] | {"runPolicy": taken}}

    cluster, twin = v1(job).settle(), v1(explicit, {}).settle()

    assert cluster.status == twin.status | {"defaults": taken}
    assert cluster.waiting is None
    assert cluster.objects and children(cluster) == children(twin)


@pytest.mark.parametrize("jobset", [False, True])
def test_a_train_job_runs_as_if_it_had_set_what_its_status_shows(jobset):
    cluster = modern(jobset=jobset)
    twin = modern(train_job(**SHARED), defaults={}, jobset=jobset)

    assert cluster.status == twin.status | {"defaults": SHARED}
    assert cluster.all("JobSet" if jobset else "Job") and children(cluster) == children(twin)


def test_the_defaults_limit_the_retries_clean_up_and_expire_the_job():
    defaults = {"backoffLimit": 0, "cleanPodPolicy": "All", "ttlSecondsAfterFinished": 60}
    cluster = v1(pytorch(policy="ExitCode"), defaults).start()

    cluster.exit("j-worker-0", 137).settle().finish_terminations()

    assert (cluster.status["failureCause"], cluster.pods) == ("BackoffLimitExceeded", {})
    assert not cluster.wait(59).expired
    assert cluster.wait(1).expired


def test_what_a_job_sets_wins_as_a_field_or_as_an_annotation():
    own = {"backoffLimit": 0, "ttlSecondsAfterFinished": 0, "cleanPodPolicy": "None"}
    marks = {RECOVERY: "{}", "training.kubeflow.org/services": "PerReplica"}
    cluster = v1(annotated(pytorch(**own), marks)).settle()
    assert "defaults" not in cluster.status
    assert cluster.pods["j-master-0"]["spec"]["containers"][0]["command"] == ["train"]

    assert "defaults" not in modern(train_job(**without(own, "cleanPodPolicy"), recovery={})).status
    marks = {RECOVERY: "{}", BACKOFF_LIMIT: "0", TTL: "0"}
    assert "defaults" not in modern(annotated(train_job(), marks)).status


@pytest.mark.parametrize(
    ("given", "taken"),
    [
        (
            RUNTIME | {"spec": RUNTIME["spec"] | {"recovery": {}, "backoffLimit": 6}},
            {"recovery": {"agent": AGENT}},
        ),
        (with_agent(), {"backoffLimit": 3, "recovery": {"agent": AGENT}}),
        (
            with_agent(hangTimeoutSeconds=9),
            {"backoffLimit": 3, "recovery": {"agent": AGENT | {"hangTimeoutSeconds": 9}}},
        ),
        (with_agent(enabled=False), {"backoffLimit": 3}),
        (runtime(replicated(container=COMMAND), failurePolicy={"maxRestarts": 1}), {}),
        (runtime(replicated(container=COMMAND, job={"backoffLimit": 1})), {}),
    ],
)
def test_what_a_runtime_sets_wins(given, taken):
    assert modern(given=given).status["defaults"] == taken | {"ttlSecondsAfterFinished": 60}


def test_the_defaults_are_stored_before_any_child_is_created():
    assert not v1(pytorch()).plan().defer_status_write
    assert v1(pytorch(), {}).plan().defer_status_write
    cluster = modern()
    del cluster.job["status"], cluster.objects["Job", "t-node-0"]
    assert cluster.plan().builds and not cluster.plan().defer_status_write


@pytest.mark.parametrize("later", [{}, {"ttlSecondsAfterFinished": 0, "backoffLimit": 9}])
def test_a_job_keeps_the_defaults_that_it_started_with(later):
    classic, cluster = v1(pytorch()).start(), modern()
    classic.kind, cluster.kind = kind_named("PyTorchJob", later), kind_named("TrainJob", later)
    assert not (classic.sync() or cluster.apply(cluster.plan()))

    classic.edit(suspend=True).finish_terminations().edit(suspend=False)
    cluster.report("t-node-0", "Complete")

    assert "TRAINING_AGENT_DIR" in classic.env("j-master-0")
    assert (classic.status["defaults"], cluster.status["defaults"]) == (ALL, SHARED)
    assert cluster.last_plan.wake_at.timestamp() == cluster.now.timestamp() + 60


@pytest.mark.parametrize("has_status", [True, False])
def test_a_job_that_began_before_the_defaults_is_untouched(has_status):
    for cluster in (
        v1(pytorch(), {}).settle(),
        modern(defaults={}),
        modern(defaults={}, jobset=True),
    ):
        before = world.plain(list(cluster.objects.values()))
        if not has_status:
            del cluster.job["status"]
        cluster.kind = kind_named(cluster.job["kind"], ALL)

        cluster.settle()

        assert "defaults" not in cluster.status
        assert list(cluster.objects.values()) == before


def test_a_job_that_ended_before_the_defaults_is_not_deleted():
    classic = v1(pytorch(pod={"containers": []}), {}).settle()
    cluster = modern(train_job(trainer={"numNodes": 0}), defaults={})

    for each in (classic, cluster):
        assert each.status["conditions"][-1]["type"] == "Failed"
        each.kind = kind_named(each.job["kind"], {"ttlSecondsAfterFinished": 0})
        assert not (each.plan().delete_job or each.plan().status)


@pytest.mark.parametrize("unreadable", [False, True])
def test_a_job_that_is_invalid_by_itself_says_so_and_expires(unreadable):
    classic = v1(pytorch(pod={"containers": 1 if unreadable else []})).settle()
    cluster = modern(train_job(trainer={"numNodes": "x" if unreadable else 0}))

    assert "containers" in classic.status["conditions"][-1]["message"]
    assert "numNodes" in cluster.status["conditions"][-1]["message"]
    for each in (classic, cluster):
        assert not each.expired
        each.wait(60)
        assert each.expired


def test_a_train_job_that_waits_for_its_runtime_takes_its_defaults_once_it_has_it():
    cluster = modern(given=None)
    assert cluster.waiting == "RuntimeNotFound"

    cluster.put(RUNTIME)
    cluster.settle()

    assert cluster.status["defaults"] == SHARED
    assert "TRAINING_AGENT_DIR" in env_of(cluster.all("Job")["t-node-0"])


def test_a_job_without_a_command_or_with_a_host_name_gets_the_rest():
    classic = v1(pytorch(pod={"hostname": "mine"})).settle()
    cluster = modern(given=runtime())

    scope = {"recovery": {"restartScope": "Job"}}
    assert classic.status["defaults"] == without(ALL, "services") | scope
    assert cluster.status["defaults"] == SHARED | scope
    assert (classic.waiting, cluster.waiting) == (None, None)
    assert [each.split(": ")[0].split()[-1] for each in skips(classic)] == [
        "services",
        "recovery.agent",
    ]
    (message,) = skips(cluster)
    assert "recovery.agent: spec.trainer.command" in message


def test_an_elastic_job_stays_elastic():
    job = world.pytorch(
        2, master=False, pod=POD, spec={"elasticPolicy": {"minReplicas": 1, "maxReplicas": 4}}
    )
    cluster = v1(job).start()
    before = {name: cluster.uid(name) for name in cluster.pods}

    cluster.scale(3).start()

    assert len(cluster.pods) == 3 and before == {name: cluster.uid(name) for name in before}
    assert cluster.status["defaults"]["recovery"] == {"agent": AGENT}
    (message,) = skips(cluster)
    assert "recovery.restartScope: it is elastic" in message


@pytest.mark.parametrize("elastic", [True, False])
def test_elastic_horovod_and_dynamic_workers_take_no_restarts_of_the_whole_job(elastic):
    horovod = mpi()
    launcher = horovod["spec"]["mpiReplicaSpecs"]["Launcher"]["template"]["spec"]["containers"][0]
    launcher["args"] = ["--host-discovery-script", "/etc/mpi/discover_hosts.sh"] * elastic
    dynamic = of_kind(
        "TFJob", "tfReplicaSpecs", "tensorflow", "Worker", enableDynamicWorker=elastic
    )
    for job in (horovod, dynamic):
        assert ("restartScope" in v1(job).settle().status["defaults"]["recovery"]) != elastic


def test_an_edit_that_rules_a_default_out_does_not_make_the_job_invalid():
    cluster = v1(pytorch(suspend=True)).settle()
    master = cluster.job["spec"]["pytorchReplicaSpecs"]["Master"]["template"]["spec"]

    del master["containers"][0]["command"]
    cluster.edit(suspend=False)

    assert cluster.waiting is None
    assert "TRAINING_AGENT_DIR" not in cluster.env("j-master-0")


def test_a_failure_rule_keeps_the_roles_that_the_job_has():
    def defaults(*roles):
        rules = [{"action": "FailJob", "exitCodes": [3], "roles": each} for each in roles]
        return {"backoffLimit": 3, "recovery": {"failureRules": rules}}

    offered = defaults(["Worker", "node"], ["Launcher"])

    assert v1(pytorch(), offered).settle().status["defaults"] == defaults(["Worker"])
    assert modern(defaults=offered).status["defaults"] == defaults(["node"])
    assert modern(defaults=defaults(["Launcher"])).status["defaults"] == {"backoffLimit": 3}


BY_CODE = {"action": "FailJob", "exitCodes": [3]}
BY_REASON = {"action": "FailJob", "reasons": ["OOMKilled"]}


@pytest.mark.parametrize(
    ("jobset", "kept", "refused"),
    [
        (False, {"forceDeleteAfterSeconds": 5}, {"avoidNodeAfter": 2}),
        (False, {"restartScope": "Job", "avoidNodeAfter": 2}, {}),
        (True, {"startTimeoutSeconds": 9}, {"forceDeleteAfterSeconds": 5, "avoidNodeAfter": 2}),
        (
            True,
            {"restartScope": "Job", "failureRules": [BY_CODE]},
            {"failureRules": [BY_REASON, BY_CODE]},
        ),
        (True, RECOVERS | {"failureRules": [BY_REASON]}, {"avoidNodeAfter": 2}),
    ],
)
def test_a_train_job_takes_only_what_its_execution_can_do(jobset, kept, refused):
    cluster = modern(defaults={"recovery": kept | refused}, jobset=jobset)

    assert cluster.status["defaults"]["recovery"] == kept
    assert (cluster.waiting, cluster.conditions) == (None, [])


def test_recovery_does_not_lift_the_limit_of_a_batch_job():
    offered = {"recovery": {"restartScope": "Job"}}

    assert modern(defaults=offered).status["defaults"] == offered | {"backoffLimit": 6}
    ssh = v1(mpi(sshAuthMountPath="/root/.ssh"), offered).settle()
    assert ssh.status["defaults"] == offered | {"backoffLimit": 6}
    assert v1(pytorch(), offered).settle().status["defaults"] == offered


def test_the_webhook_judges_an_edit_of_a_train_job_with_its_defaults():
    cluster = modern()
    validate = cluster.kind.admissions(cluster.caches)[0].validate

    def errors(**spec):
        new = cluster.job | {"spec": cluster.job["spec"] | spec}
        return [error.path for error in validate(new, cluster.job)]

    assert errors(backoffLimit=9) == []
    assert errors(recovery=RECOVERS | {"agent": {"hangTimeoutSeconds": 5}}) == []
    assert errors(recovery={}) == ["spec.recovery"]
