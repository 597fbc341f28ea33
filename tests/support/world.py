"""One job and its children in memory, for running the pure planner in virtual time."""

from datetime import UTC, datetime, timedelta

import msgspec

from training_operator.controller.dry_run import DEFAULT_GRACE_SECONDS, DryRun
from training_operator.frameworks.pytorch import PyTorch
from training_operator.frameworks.translation.job_kind import FrameworkKind
from training_operator.model.waiting import Refused
from training_operator.operator import Settings

START = datetime(2030, 1, 1, tzinfo=UTC)
GRACE = DEFAULT_GRACE_SECONDS


def plain(value):
    return msgspec.json.decode(msgspec.json.encode(value))


def pytorch(workers=2, policy="OnFailure", *, master=True, spec=None, pod=None, **run_policy):
    template = {"spec": {"containers": [{"name": "pytorch", "image": "train"}]} | (pod or {})}
    counts = {"Master": 1, "Worker": workers} if master else {"Worker": workers}
    replicas = {
        role: {"replicas": n, "restartPolicy": policy, "template": plain(template)}
        for role, n in counts.items()
    }
    return {
        "apiVersion": "kubeflow.org/v1",
        "kind": "PyTorchJob",
        "metadata": {"name": "j", "namespace": "ns"},
        "spec": {"pytorchReplicaSpecs": replicas, "runPolicy": run_policy} | (spec or {}),
    }


def configured(plugin, **settings):
    """The plugin, as a manager with these settings has it."""
    plugin.apply_manager_settings(Settings(**settings))
    return plugin


class World(DryRun):
    """Plays the kubelet and the user. Set `last_write_error` to refuse every create."""

    def __init__(self, job, plugin=None, gang=None, absent=(), keep_tombstones=False):
        kind = FrameworkKind(plugin or PyTorch(), gang)
        job = job | {"metadata": job["metadata"] | {"uid": "job-uid"}}
        super().__init__(kind, job, START, absent=absent, keep_tombstones=keep_tombstones)
        self.events, self.milestones = self.recorded_events, self.recorded_milestones

    # The operator.

    def sync(self, writes=None):
        """Carries out one plan. With `writes`, the operator dies after that many."""
        plan = self.plan()
        assert plan.status or not (plan.events or plan.milestones or plan.restarts), plan
        # The executor would pass over these, but a planner with current caches must not ask.
        for delete in plan.deletes:
            assert self._find(delete.resource, delete.name)["metadata"]["uid"] == delete.uid
        self.wake_at = plan.wake_at
        changed = self.apply(plan, writes)
        if writes is None:
            check_skip_resync(self, plan)
        return changed

    def _create(self, create):
        assert create.shared or not self._find(create.resource, create.name), create
        if self.last_write_error:
            raise Refused(self.last_write_error.reason, self.last_write_error.message)
        return super()._create(create)

    def settle(self):
        for _ in range(60):
            if not self.sync():
                return self
        raise AssertionError(f"the planner does not go quiet: {self.plan()}")

    def wait(self, seconds):
        """Lets time pass. The planner runs only when it has asked to be woken."""
        end = self.now + timedelta(seconds=seconds)
        self.settle()
        while self.wake_at and self.wake_at <= end:
            assert self.wake_at > self.now
            self.now = self.wake_at
            self.settle()
        self.now = end
        return self

    # Everybody else.

    def add(self, obj):
        """Creates an object, with a new identity even if it is a copy of another."""
        meta = {k: v for k, v in obj["metadata"].items() if k not in ("uid", "creationTimestamp")}
        return self.put(obj | {"metadata": meta})

    def finish_terminations(self):
        for pod in self.pods.values():
            if "deletionTimestamp" in pod["metadata"]:
                self.finish_deletion(pod)
        return self.settle()

    def run(self, *names):
        for name in names or [n for n, pod in self.pods.items() if "status" not in pod]:
            containers = self.pods[name]["spec"]["containers"]
            self.pods[name]["spec"]["nodeName"] = "node"
            self.pods[name]["status"] = {
                "phase": "Running",
                "conditions": [{"type": "Ready", "status": "True"}],
                "containerStatuses": [{"name": c["name"], "restartCount": 0} for c in containers],
            }
        return self

    def start(self):
        """Runs pods as they appear."""
        while any("status" not in pod for pod in self.settle().pods.values()):
            self.run()
        return self

    def exit(self, name, code, *, container=0, phase=None, **terminated):
        status = self.pods[name]["status"]
        for each in status["containerStatuses"] if phase is None else ():
            each["state"] = {"terminated": {"exitCode": 0, "finishedAt": self.time()}}
        end = {"exitCode": code, "finishedAt": self.time()} | terminated
        status["containerStatuses"][container]["state"] = {"terminated": end}
        status["phase"] = phase or ("Failed" if code else "Succeeded")
        return self

    def crash(self, name, code=1):
        """The kubelet restarts the main container in place."""
        container = self.pods[name]["status"]["containerStatuses"][0]
        container["restartCount"] += 1
        container["lastState"] = {"terminated": {"exitCode": code, "finishedAt": self.time()}}
        return self

    def preempt(self, name, code=137):
        target = {"type": "DisruptionTarget", "status": "True", "reason": "PreemptionByScheduler"}
        self.pods[name]["status"]["conditions"].append(target | {"lastTransitionTime": self.time()})
        self.delete(self.pods[name])
        return self.exit(name, code)

    def edit(self, **run_policy):
        self.job["spec"].setdefault("runPolicy", {}).update(run_policy)
        return self.settle()

    def scale(self, workers):
        self.job["spec"][self.kind.plugin.replicas_field]["Worker"]["replicas"] = workers
        return self

    # What there is to see.

    def named(self, kind):
        return {name: obj for (_, name), obj in self.objects.items() if obj["kind"] == kind}

    @property
    def pods(self):
        return self.named("Pod")

    @property
    def state(self):
        """What `kubectl get` shows."""
        return (self.status.get("currentCondition") or self.status["conditions"])[-1]["type"]

    @property
    def waiting(self):
        return self.status.get("waiting", {}).get("reason")

    @property
    def retries(self):
        return self.status.get("restarts", 0), self.status.get("freeRestarts", 0)

    def uid(self, name):
        return self.pods[name]["metadata"]["uid"]

    def env(self, name, container=0):
        entries = self.pods[name]["spec"]["containers"][container]["env"]
        return {entry["name"]: entry["value"] for entry in entries}

    def reasons(self):
        return [event.reason for event in self.events]


def check_skip_resync(world, plan):
    """The controller runs no sync after such a plan, so the next one must hold nothing new."""
    if plan.skip_resync:
        after = world.plan()
        assert (after.status, after.builds, after.deletes) == (None, False, []), after
        assert (after.wake_at, after.directives) == (plan.wake_at, plan.directives)
