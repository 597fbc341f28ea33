"""`recovery.minReplicas`: a job goes on with the pods that it has, and grows back."""

import pytest

from tests.support.agent_job import COMMAND, send_report
from tests.support.nodes import ClusterNodes
from tests.support.trainjob_cluster import NODE, Cluster
from tests.support.trainjobs import mpi_runtime, replicated, runtime
from tests.support.world import World, pytorch
from training_operator import Framework, JobSpec, Role
from training_operator.agent.protocol import Failure
from training_operator.frameworks.jax import JAX
from training_operator.frameworks.tensorflow import TensorFlow
from training_operator.kube.errors import ConfigError
from training_operator.model.defaults import ClusterDefaults

RECOVERY = {"restartScope": "Job", "agent": {}, "minReplicas": 2}
BACKENDS = pytest.mark.parametrize("backend", ["pods", "batch-jobs", "jobset"])
TORCH = {"torch": {}}


class Job:
    """Three pods on a node each, whose agents the test plays."""

    def __init__(self, backend="pods", world=None, **recovery):
        policy = {"backoffLimit": 1, "recovery": RECOVERY | recovery}
        if backend == "pods":
            self.world = world or World(pytorch(pod=COMMAND, **policy))
            self.pods = dict(enumerate(pod for _, pod in sorted(self.world.start().pods.items())))
        else:
            jobset = backend == "jobset"
            self.world = world or Cluster(runtime(policy=TORCH), nodes=3, jobset=jobset, **policy)
            self.pods = dict(enumerate(self.world.start()))
        for index, pod in self.pods.items():
            pod["spec"]["nodeName"] = f"n{index + 2}"
        self.backend, self.nodes = backend, ClusterNodes(self.world)
        self._names = [pod["metadata"]["name"] for pod in self.pods.values()]
        self._came, self._ran = dict.fromkeys(self.pods, self.world.now), {}
        self.obey()

    def directive(self, index):
        return self.world.plan().directives.of(self.pods[index]["metadata"]["uid"])

    def obey(self):
        """Every agent does what it is told, until nothing changes."""
        while True:
            before = [self.directive(index) for index in self.pods]
            for index, pod in self.pods.items():
                told, since = self.directive(index), self._came[index]
                if told.action == "Run":
                    self._ran[index] = told.attempt
                idle = "Stopped" if index in self._ran else "Waiting"
                state = "Running" if told.action == "Run" else idle
                send_report(self.world, pod, state, self._ran.get(index, 0), heard_since=since)
            self.world.settle()
            if before == [self.directive(index) for index in self.pods]:
                return

    def wait(self, seconds):
        """Agents report every ten seconds."""
        for step in filter(None, (seconds % 10, *[10] * (seconds // 10))):
            self.world.wait(step)
            self.obey()

    def lose(self, index):
        pod = self.pods.pop(index)
        self._ran.pop(index, None)
        self.nodes.delete(pod["spec"]["nodeName"])
        self.world.agent_reports.pop(pod["metadata"]["uid"])
        self.world.settle()
        self.obey()

    def replace(self, index):
        if self.backend == "pods":
            pod = self.world.wait(1).run(self._names[index]).pods[self._names[index]]
        else:
            self.world.wait(1)
            [pod] = self.world.start(index)
        pod["spec"]["nodeName"] = "new-" + pod["metadata"]["uid"]
        self.nodes.set(pod["spec"]["nodeName"])
        self.pods[index], self._came[index] = pod, self.world.now
        self.obey()

    def exit(self, index, code):
        pod = self.pods.pop(index)
        self.world.exit(pod["metadata"]["name"] if self.backend == "pods" else pod, code)
        self.world.settle()

    def variables(self, index):
        return dict(self.directive(index).variables)

    @property
    def sizes(self):
        return [each.get("pods", 3) for each in self.world.status["attempts"]]

    @property
    def state(self):
        return self.world.status.get("state") or self.world.state


@BACKENDS
def test_a_job_goes_on_at_once_without_its_lead(backend):
    job = Job(backend)
    lost_at, kept = job.world.now, [job.pods[n]["metadata"]["uid"] for n in (1, 2)]
    job.lose(0)
    assert (job.world.now, job.state, job.sizes) == (lost_at, "Running", [3, 2])
    assert job.world.retries == (0, 1)
    assert not {each.uid for each in job.world.deleted} & set(kept)
    lead = "j-worker-0" if backend == "pods" else "t-node-0-1.t"
    for rank, index in enumerate((1, 2)):
        told = job.variables(index)
        assert (told["PET_NODE_RANK"], told["PET_NNODES"]) == (str(rank), "2")
        assert told["PET_MASTER_ADDR"] == lead
    waiting = job.world.status["waiting"]
    assert waiting["reason"] == "FewerPods" and "with 2 of its 3 pods" in waiting["message"]
    assert job.world.status["timeSpent"]["phase"] == "running"


@BACKENDS
def test_it_grows_back_for_free_and_its_ranks_get_sigterm_first(backend):
    job = Job(backend)
    job.lose(1)
    job.replace(1)
    job.wait(28)
    assert (job.sizes, job.directive(1).action) == ([3, 2], "Stop")
    job.world.wait(1)
    assert (job.directive(0).action, job.directive(0).sigterm) == ("Stop", True)
    job.obey()
    assert (job.sizes, job.world.retries, job.state) == ([3, 2, 3], (0, 2), "Running")
    assert [job.directive(n).action for n in range(3)] == ["Run"] * 3
    assert job.world.status["attempts"][1]["cause"] == "Resized"
    assert not job.variables(0) and "waiting" not in job.world.status


def test_each_loss_soon_after_growing_doubles_the_wait():
    job, waits = Job(), []
    for trained in (0, 0, 0, 600):
        job.wait(trained)
        job.lose(1)
        lost_at = job.world.now
        job.replace(1)
        job.wait(9)
        while job.sizes[-1] == 2:
            job.wait(10)
        waits.append((job.world.now - lost_at).seconds)
    assert waits == [30, 60, 120, 30]


@BACKENDS
def test_below_its_minimum_it_waits(backend):
    job = Job(backend)
    job.lose(0)
    job.lose(1)
    job.wait(100)
    assert (job.state, job.directive(2).action) == ("Restarting", "Stop")
    job.replace(0)
    assert (job.state, job.sizes, job.variables(2)["PET_NODE_RANK"]) == ("Running", [3, 2, 2], "1")


@BACKENDS
def test_a_spare_that_fails_restarts_nothing(backend):
    job = Job(backend)
    job.lose(2)
    job.replace(2)
    failed = job.pods[2]["metadata"]["uid"]
    job.exit(2, 137)
    job.wait(11)
    assert (job.world.retries, job.sizes, job.state) == ((0, 1), [3, 2], "Running")
    assert failed in {each.uid for each in job.world.deleted}


@BACKENDS
def test_a_crash_takes_a_waiting_spare_in(backend):
    job = Job(backend)
    job.lose(2)
    job.replace(2)
    send_report(job.world, job.pods[0], "Running", 1, failure=Failure("Cause", 0))
    job.world.settle()
    job.obey()
    assert (job.world.retries, job.sizes) == ((1, 1), [3, 2, 3])


@BACKENDS
def test_it_succeeds_when_its_members_have_and_keeps_their_logs(backend):
    job = Job(backend)
    job.lose(0)
    job.exit(1, 0)
    assert job.state == "Running"
    job.exit(2, 0)
    assert job.state in ("Succeeded", "Complete")
    assert NODE not in {each.name for each in job.world.deleted}


def test_it_starts_without_a_pod_that_finds_no_node():
    world = World(pytorch(pod=COMMAND, recovery=RECOVERY)).settle().run("j-worker-0", "j-worker-1")
    assert not any(pod["spec"].get("initContainers") for pod in world.pods.values())
    assert world.env("j-master-0")["TRAINING_AGENT_WAIT"] == "true"
    began = world.now

    def report(state):
        for name in ("j-worker-0", "j-worker-1"):
            send_report(world, world.pods[name], state, heard_since=began)
        return world.settle()

    report("Running").wait(20)
    assert report("Running").wait(9).retries == (0, 0)
    assert world.wait(1).retries == (0, 1)
    assert report("Stopped").status["attempts"][-1]["pods"] == 2


def test_what_the_kubelet_has_made_from_the_variables_is_made_again():
    command = ["torchrun", "--nnodes=$(PET_NNODES)", "train.py"]
    env = [{"name": "SHARD", "value": "$(RANK)/$(HOME)"}, {"name": "OTHER", "value": "$(HOME)"}]
    main = COMMAND["containers"][0] | {"command": command, "args": ["$(SHARD)"], "env": env}
    spec = {"nprocPerNode": "8"}
    job = Job(world=World(pytorch(pod={"containers": [main]}, spec=spec, recovery=RECOVERY)))
    job.lose(1)
    assert job.directive(2).words == ((1, "--nnodes=$(PET_NNODES)"), (3, "$(SHARD)"))
    assert job.variables(2) == {
        **dict.fromkeys(("MASTER_ADDR", "PET_MASTER_ADDR"), "j-master-0"),
        **dict.fromkeys(("RANK", "PET_NODE_RANK"), "1"),
        "WORLD_SIZE": "16",
        "PET_NNODES": "2",
        "SHARD": "$(RANK)/$(HOME)",
        "TRAINING_AGENT_ALL_PODS": "3",
    }


def other_kind(plugin, container, **role):
    main = COMMAND["containers"][0] | {"name": container}
    workers = {"replicas": 3, "template": {"spec": {"containers": [main]}}} | role
    spec = {plugin.replicas_field: {"Worker": workers}, "runPolicy": {"recovery": RECOVERY}}
    head = {"apiVersion": f"{plugin.group}/v1", "kind": plugin.kind}
    return World(head | {"metadata": {"name": "j", "namespace": "ns"}, "spec": spec}, plugin)


class Own(Framework[JobSpec]):
    group, kind, roles = "example.com", "OwnJob", (Role("Worker"),)

    def env_with_fewer_pods(self, job, peers):
        return {"OWN": f"{peers.index} of {peers.count} at {peers.lead}"}


def test_jax_and_a_plugin_that_opts_in_get_their_variables():
    job = Job(world=other_kind(JAX(), "jax"))
    job.lose(0)
    wanted = {"COORDINATOR_ADDRESS": "j-worker-1", "NUM_PROCESSES": "2", "PROCESS_ID": "1"}
    assert job.variables(2).items() >= wanted.items()

    job = Job("batch-jobs", Cluster(runtime(policy={"jax": {}}), nodes=3, recovery=RECOVERY))
    job.lose(0)
    assert job.variables(2)["JAX_COORDINATOR_ADDRESS"] == "t-node-0-1.t:29500"

    job = Job(world=other_kind(Own(), "main", restartPolicy="OnFailure"))
    job.lose(0)
    assert job.variables(2)["OWN"] == "1 of 2 at j-worker-1"


def with_main(**fields):
    pod = {"containers": [COMMAND["containers"][0] | fields]}
    return World(pytorch(pod=pod, recovery=RECOVERY))


def with_a_later_step():
    export = replicated("export", step=None, dependsOn=[{"name": "node", "status": "Complete"}])
    return Cluster(runtime(replicated(), export, policy=TORCH), nodes=3, recovery=RECOVERY)


@pytest.mark.parametrize(
    ("make", "reason"),
    [
        (lambda: World(pytorch(0, pod=COMMAND, recovery=RECOVERY)), "which is 1"),
        (lambda: World(pytorch(pod=COMMAND, recovery={"minReplicas": 2})), "needs restartScope"),
        (lambda: World(pytorch(2, "Never", pod=COMMAND, recovery=RECOVERY)), "Never fails"),
        (
            lambda: World(pytorch(pod=COMMAND, recovery=RECOVERY, spec={"elasticPolicy": {}})),
            "with elasticPolicy",
        ),
        (lambda: with_main(livenessProbe={"exec": {"command": ["true"]}}), "a probe of pytorch"),
        (lambda: other_kind(TensorFlow(), "tensorflow"), "this TFJob cannot tell"),
        (lambda: Cluster(mpi_runtime(), nodes=3, recovery=RECOVERY), "with MPI"),
        (lambda: Cluster(nodes=3, recovery=RECOVERY), "ML policy cannot tell"),
        (with_a_later_step, "export would wait"),
    ],
)
def test_it_is_refused_where_it_cannot_work(make, reason):
    (world := make()).settle()
    failed = world.status["conditions"][-1]
    assert failed["type"] == "Failed" and "minReplicas" in failed["message"]
    assert reason in failed["message"]


def test_it_cannot_be_a_default_of_the_cluster():
    with pytest.raises(ConfigError, match="minReplicas: cannot be a default"):
        ClusterDefaults({"defaults": {"recovery": RECOVERY}})
