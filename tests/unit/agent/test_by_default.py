"""An agent that the job did not ask for never fails it, on any backend."""

import pytest

from tests.support import agent_job, world
from tests.support.agent_job import COMMAND
from tests.support.trainjob_cluster import Cluster
from tests.support.trainjobs import World, pod_of, replicated, runtime, train_job
from training_operator.agent.protocol import Stack
from training_operator.model.settings import RECOVERY
from training_operator.operator import Settings, job_kinds
from training_operator.trainjob.runtimes import shipped_runtimes

WITH_AGENT = {"restartScope": "Job", "agent": {}}
BACKENDS = ("pods", "batch", "jobset")
_RUNC = "OCI runtime create failed: runc create failed: unable to start container process: "


def ended(code, message, reason="Error"):
    return {"terminated": {"exitCode": code, "reason": reason, "message": message}}


def not_found(program):
    message = f'{_RUNC}exec: "{program}": executable file not found in $PATH: unknown'
    return ended(128, f"failed to create containerd task: {message}", "StartError")


# The state of the main container, and words that the reason has to have.
OBSTACLES = {
    "containerd": (not_found("python3"), "executable file not found"),
    "CRI-O": (
        {
            "waiting": {
                "reason": "CreateContainerError",
                "message": "container create failed: executable file `python3` not found in $PATH",
            }
        },
        "`python3` not found",
    ),
    "3.7": (ended(1, "training-agent cannot start: python3 is Python 3.7.17"), "Python 3.7.17"),
    "2": (ended(2, "Unknown option: -I\nusage: python [option] ..."), "Unknown option"),
    "shim": (ended(127, "pyenv: python3: command not found"), "command not found"),
}


def with_agent(*jobs):
    blueprint = runtime(*jobs)
    return blueprint | {"spec": blueprint["spec"] | {"recovery": WITH_AGENT}}


class Job:
    """Two pods with an agent, and no retry to spend."""

    def __init__(self, backend, *, asks=False, container=None, **spec):
        own = {"backoffLimit": 0, **({"recovery": WITH_AGENT} if asks else {}), **spec}
        self.backend = backend
        if backend == "pods":
            pod = {"containers": [COMMAND["containers"][0] | (container or {})]}
            self.world = world.World(world.pytorch(1, "Never", pod=pod, **own))
            settings = Settings(
                kinds=["PyTorchJob"], job_defaults={"defaults": {"recovery": WITH_AGENT}}
            )
            self.world.job["metadata"].setdefault("namespace", "ns")
            self.world.kind = job_kinds(settings)[0]
        else:
            blueprint = with_agent(replicated(container=container))
            self.world = Cluster(blueprint, jobset=backend == "jobset", **own)
        self.pods = self.start()

    def start(self):
        started = self.world.start()
        return list(started.pods.values()) if self.backend == "pods" else started

    def show(self, state):
        status = self.pods[0]["status"]
        status["containerStatuses"][0]["state"] = state
        status["phase"] = "Failed" if "terminated" in state else "Pending"
        self.world.settle()
        self.world.wait(5)

    def replace_pods(self):
        """Plays the kubelet and the garbage collector."""
        assert self.world.terminating_objects()
        for obj in list(self.world.objects.values()):
            if obj["kind"] in ("Pod", "Job") or "deletionTimestamp" in obj["metadata"]:
                self.world.finish_deletion(obj)
        self.world.settle()
        self.pods = self.start()

    @property
    def programs(self):
        return {pod["spec"]["containers"][0]["command"][0] for pod in self.pods}

    @property
    def state(self):
        return self.world.status.get("state") or self.world.state

    def events(self, reason):
        return [each.message for each in self.world.recorded_events if each.reason == reason]


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize(("state", "words"), OBSTACLES.values(), ids=OBSTACLES)
def test_the_job_runs_without_an_agent_that_cannot(backend, state, words):
    job = Job(backend)
    assert job.programs == {"python3"}

    job.show(state)
    job.replace_pods()

    status = job.world.status
    assert (job.state, job.world.retries, len(job.pods)) == ("Running", (0, 0), 2)
    assert job.programs <= {"torchrun", "train"} and "lastFailure" not in status
    assert [each["number"] for each in status["attempts"]] == [0]
    (event,) = job.events("AgentSkipped")
    assert words in status["skippedAgent"] and words in event


@pytest.mark.parametrize("backend", BACKENDS)
def test_an_agent_that_crashes_is_skipped_unless_that_would_delete_a_jobset(backend):
    job = Job(backend, backoffLimit=1)
    job.show(ended(1, "training-agent has crashed: MemoryError"))
    skipped = "MemoryError" in job.world.status.get("skippedAgent", "")
    assert (skipped, job.world.retries[0]) == ((False, 1) if backend == "jobset" else (True, 0))


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("obstacle", ["containerd", "CRI-O", "3.7"])
def test_a_job_that_asked_fails_at_once_and_says_why(backend, obstacle):
    job, (state, words) = Job(backend, asks=True, backoffLimit=6), OBSTACLES[obstacle]

    job.show(state)

    message = job.world.status["conditions"][-1]["message"]
    assert (job.state, job.world.retries) == ("Failed", (0, 0))
    assert "recovery.agent" in message and "3.8 or later" in message and words in message


@pytest.mark.parametrize(
    "state",
    [
        ended(1, 'File "/usr/lib/python3.11/site-packages/rl/agent.py", line 1'),
        ended(127, 'training-agent: {"exitCode": 127}\npython3: command not found'),
        ended(137, "python3: the last line of the log", "OOMKilled"),
        ended(128, f"{_RUNC}error mounting /opt/python3.11/data", "StartError"),
    ],
)
def test_the_jobs_own_failure_is_not_taken_for_the_agents(state):
    job = Job("pods")
    job.show(state)
    assert (job.state, job.events("AgentSkipped")) == ("Failed", [])


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize(
    ("container", "words"),
    [({"tty": True}, "terminal"), ({"resources": {"limits": {"memory": "64Mi"}}}, "64Mi")],
)
def test_an_agent_that_could_do_harm_is_left_out_unless_asked_for(backend, container, words):
    job = Job(backend, container=container)
    (event,) = job.events("AgentSkipped")
    assert "python3" not in job.programs and words in event and job.state == "Running"
    assert Job(backend, asks=True, container=container).programs == {"python3"}


def test_a_job_whose_name_for_the_agents_files_is_taken_runs_without():
    mine = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "t-agent"}}
    cluster = World(train_job(trainer={"command": ["train"]}), mine, with_agent())
    cluster.settle()
    assert "ConfigMap t-agent exists" in cluster.status["skippedAgent"]
    assert pod_of(cluster.all("Job")["t-node-0"])["containers"][0]["command"] == ["train"]


def test_rules_that_jobset_cannot_express_hold_without_the_agent():
    rules = [{"action": "RetryForFree", "reasons": ["OOMKilled"]}]
    job = Job("jobset", container={"tty": True}, recovery={"failureRules": rules})
    job.show(ended(137, "", "OOMKilled"))
    assert (job.state, job.world.retries) == ("Restarting", (0, 1))


@pytest.mark.parametrize("jobset", [False, True])
@pytest.mark.parametrize("shipped", shipped_runtimes(), ids=lambda each: each["metadata"]["name"])
def test_a_shipped_runtime_has_the_agent_unless_the_job_cannot_or_will_not(shipped, jobset):
    def outcome(annotations=None, **spec):
        job = train_job(runtime=shipped["metadata"]["name"], **spec)
        job["metadata"]["annotations"] = annotations or {}
        cluster = World(job, shipped | {"kind": "TrainingRuntime"}, jobset=jobset)
        assert cluster.all("JobSet" if jobset else "Job") and not cluster.conditions
        return "t-agent" in cluster.all("ConfigMap"), "AgentSkipped" in cluster.events

    trainer = {"command": ["bash", "-c", "torchrun a.py"]}
    assert outcome(trainer=trainer) == (True, False)
    assert outcome() == (False, True)
    assert outcome(trainer=trainer, recovery={"agent": {"enabled": False}}) == (False, False)
    assert outcome({RECOVERY: '{"agent": {"enabled": false}}'}, trainer=trainer) == (False, False)


def test_a_job_that_has_begun_is_not_disturbed_when_its_runtime_gains_the_agent():
    cluster = Cluster(with_agent() | {"spec": with_agent()["spec"] | {"recovery": {}}})
    cluster.start()
    cluster.all("TrainingRuntime")["runtime"]["spec"]["recovery"] = WITH_AGENT
    cluster.all("TrainingRuntime")["runtime"]["metadata"]["resourceVersion"] = "9999"
    assert not cluster.apply(cluster.plan())


def test_a_jobset_that_was_made_without_the_agent_is_not_expected_to_have_one():
    cluster = Cluster(with_agent(), jobset=True)
    del cluster.all("JobSet")["t"]["spec"]["replicatedJobs"][0]["template"]["spec"]["backoffLimit"]
    cluster.start()
    assert cluster.plan().directives is None


class RunningJob(agent_job.Job):
    """Three pods that have their agent from the runtime."""

    def __init__(self, **agent):
        blueprint = with_agent()
        blueprint["spec"]["recovery"] = WITH_AGENT | {"agent": agent}
        self.backend, self.world = "batch", Cluster(blueprint, nodes=3, backoffLimit=1)
        self.begin()


@pytest.mark.parametrize(
    ("message", "advanced", "outcome"),
    [
        ("FileExistsError: /tmp/data", False, ("Restarting", (1, 1))),
        ("FileExistsError: /tmp/data", True, ("Failed", (1, 0))),
        ("Cause in rank 2", False, ("Failed", (1, 0))),
    ],
)
def test_what_the_last_attempt_has_left_in_a_pod_costs_no_retry(message, advanced, outcome):
    job = RunningJob()
    job.fail(1)
    job.restart(1)
    job.all_report("Running", 1, advanced=advanced)

    found = {"message": message, "before_first_step": True}
    job.fail(1, attempt=1, advanced=advanced, found=found)

    assert (job.state, job.world.retries) == outcome
    assert job.state == "Failed" or job.replaces_all


def test_the_same_error_at_another_address_is_not_put_down_to_leftovers():
    job = RunningJob()
    job.fail(1, found={"message": "KeyError: <Batch object at 0x7f3a1c>"})
    job.restart(1)
    job.all_report("Running", 1, advanced=False)

    found = {"message": "KeyError: <Batch object at 0x7fbe20>", "before_first_step": True}
    job.fail(1, attempt=1, advanced=False, found=found)

    assert (job.state, job.world.retries) == ("Failed", (1, 0))


@pytest.mark.parametrize("progressed", [False, True], ids=["silent", "first lines"])
@pytest.mark.parametrize("advanced", [False, True], ids=["no steps", "steps"])
def test_a_default_time_out_holds_only_for_a_job_that_shows_steps(progressed, advanced):
    job = RunningJob(hangTimeoutSeconds=20)
    shown = {"progressed": progressed, "advanced": advanced}
    job.all_report("Running", **shown)
    job.world.wait(21)

    job.all_report("Running", silent_seconds=21, stacks=(Stack(0, agent_job.LOADING),), **shown)

    assert job.state == ("Restarting" if advanced else "Running")
    assert advanced or not (job.world.waiting or job.directive().probe)
