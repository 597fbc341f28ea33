"""A job with agents in memory, on any backend."""

from dataclasses import replace
from datetime import timedelta

from tests.support.trainjob_cluster import Cluster
from tests.support.trainjobs import replicated, runtime
from tests.support.world import World, pytorch
from training_operator.agent.inbox import Received
from training_operator.agent.protocol import VERSION, Failure, Report, Stack, termination_message

COMMAND = {"containers": [{"name": "pytorch", "image": "train", "command": ["torchrun"]}]}
SITE = "/usr/lib/python3.11/site-packages"
ALL_REDUCE = (
    "train.py:20 in step",
    f"{SITE}/torch/distributed/c10d.py:9 in all_reduce",
)
LOADING = ("train.py:12 in load",)


def send_report(
    world, pod, state, attempt=0, *, failed_ago=0, acknowledged=True, heard_since=None, **fields
):
    """The report of an agent that has acted on the present directive."""
    fields = {"version": VERSION, "progressed": True, "advanced": True} | fields
    report, uid = Report(attempt, state, **fields), pod["metadata"]["uid"]
    failed_at = world.now - timedelta(seconds=failed_ago) if report.failure else None
    told = world.plan().directives.of(uid) if acknowledged else None
    world.agent_reports[uid] = Received(report, world.now, failed_at, told, heard_since)


class Job:
    """Three pods, whose agents the test plays. `pods[n]` holds rank n."""

    def __init__(
        self, backend, *, limit=3, scope="Job", rules=(), container=None, avoid=None, **agent
    ):
        recovery = {"restartScope": scope, "agent": agent, "failureRules": list(rules)}
        recovery |= {"avoidNodeAfter": avoid} if avoid else {}
        self.backend, policy = backend, {"backoffLimit": limit, "recovery": recovery}
        if backend == "pods":
            pod = {"containers": [COMMAND["containers"][0] | (container or {})]}
            self.world = World(pytorch(pod=pod, **policy))
        else:
            blueprint = runtime(replicated(container=container))
            self.world = Cluster(blueprint, nodes=3, jobset=backend == "jobset", **policy)
        self.begin()

    def begin(self):
        self.pods = self.start_pods()
        self.all_report("Running")

    def start_pods(self, *indices):
        if self.backend != "pods":
            return self.world.start(*indices)
        pods = [pod for _, pod in sorted(self.world.start().pods.items())]
        return [pods[index] for index in indices] or pods

    def report(self, rank, state, attempt=0, *, failed_ago=0, **fields):
        send_report(self.world, self.pods[rank], state, attempt, failed_ago=failed_ago, **fields)

    def all_report(self, state, attempt=0, **fields):
        for rank in range(3):
            self.report(rank, state, attempt, **fields)
        self.world.settle()

    def fail(self, rank, certainty="Cause", code=1, attempt=0, *, found=None, **fields):
        """`found` has more fields of the failure."""
        found = {"message": f"{certainty} in rank {rank}"} | (found or {})
        failure = Failure(certainty, rank, code, **found)
        self.report(rank, "Running", attempt, failure=failure, **fields)
        self.world.settle()

    def answer_probe(self):
        """Every agent repeats its report, with nothing found."""
        reports, probe = self.world.agent_reports, self.directive().probe
        for uid, received in reports.items():
            reports[uid] = replace(
                received, report=replace(received.report, probe=probe, stacks=())
            )
        self.world.settle()

    def exit(self, rank, code, last_words=None):
        """The kubelet reports the end of the rank's container."""
        status = self.pods[rank]["status"]
        end = {"exitCode": code, "finishedAt": self.world.time()}
        end["message"] = termination_message(last_words).decode() if last_words else ""
        status["containerStatuses"][0]["state"] = {"terminated": end}
        status["phase"] = "Failed" if code else "Succeeded"
        self.world.settle()

    def directive(self, rank=0):
        return self.world.plan().directives.of(self.pods[rank]["metadata"]["uid"])

    def told(self, rank=0):
        self.world.settle()
        directive = self.directive(rank)
        return directive.action, directive.attempt

    def restart(self, attempt):
        """Sees a restart in place through."""
        assert (self.state, self.told()) == ("Restarting", ("Stop", attempt))
        self.all_report("Stopped", attempt - 1)
        self.world.wait(2 ** (attempt - 1))
        assert (self.state, self.told()) == ("Restarting", ("Run", attempt))
        self.all_report("Running", attempt)
        assert self.state == "Running"

    def fall_silent(self, seconds, stacks=(ALL_REDUCE, LOADING, ALL_REDUCE), ranks=(0, 1, 2)):
        self.world.wait(seconds)
        for rank in ranks:
            self.report(
                rank, "Running", silent_seconds=seconds, stacks=(Stack(rank, stacks[rank]),)
            )
        self.world.settle()

    @property
    def state(self):
        return self.world.status.get("state") or self.world.state

    @property
    def failure(self):
        return self.world.status["lastFailure"]

    @property
    def replaces_all(self):
        leaving = [each["kind"] for each in self.world.terminating_objects()]
        return leaving == (["Pod"] * 3 if self.backend == "pods" else ["Job"])
