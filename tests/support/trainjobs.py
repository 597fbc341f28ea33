"""Manifests of TrainJobs and runtimes, and a cluster in memory for the TrainJob planner."""

import json
from datetime import UTC, datetime, timedelta
from pathlib import Path

import yaml

from tests.support.world import check_skip_resync
from training_operator.controller.dry_run import DryRun
from training_operator.kube.resources import CRDS
from training_operator.model.defaults import NO_DEFAULTS
from training_operator.trainjob.api.common import STEP_CONTAINERS, STEP_LABEL, TRAIN_JOBS
from training_operator.trainjob.job_kind import TrainJobKind

FIXTURES = Path(__file__).parents[1] / "fixtures" / "trainjob"
START = datetime(2030, 1, 1, tzinfo=UTC)


def manifests():
    return list(yaml.safe_load_all((FIXTURES / "manifests.yaml").read_text()))


def recording(name):
    return [json.loads(line) for line in (FIXTURES / f"{name}.jsonl").read_text().splitlines()]


def replicated(name="node", step="trainer", *, container=None, pod=None, job=None, **fields):
    main = {"name": STEP_CONTAINERS.get(step, "node"), "image": "example.com/i:1"}
    spec = {"containers": [main | (container or {})], **(pod or {})}
    template = {"spec": {"template": {"spec": spec}, **(job or {})}}
    if step:
        template["metadata"] = {"labels": {STEP_LABEL: step}}
    return {"name": name, "template": template, **fields}


def after(name, status):
    return [{"name": name, "status": status}]


def runtime(*jobs, name="runtime", policy=None, gang=None, metadata=None, **jobset):
    template = {"spec": {"replicatedJobs": list(jobs or [replicated()]), **jobset}}
    spec = {
        "mlPolicy": policy,
        "podGroupPolicy": gang,
        "template": template | ({"metadata": metadata} if metadata else {}),
    }
    return {
        "apiVersion": TRAIN_JOBS.api_version,
        "kind": "TrainingRuntime",
        "metadata": {"name": name},
        "spec": {key: value for key, value in spec.items() if value is not None},
    }


def mpi_runtime(**policy):
    return runtime(
        replicated("node", None),
        replicated("launcher", dependsOn=after("node", "Ready")),
        policy={"mpi": {"runLauncherAsNode": True} | policy},
        successPolicy={"operator": "All", "targetReplicatedJobs": ["launcher"]},
    )


def train_job(name="t", runtime="runtime", **spec):
    return {
        "apiVersion": TRAIN_JOBS.api_version,
        "kind": "TrainJob",
        "metadata": {"name": name},
        "spec": {"runtimeRef": {"kind": "TrainingRuntime", "name": runtime}, **spec},
    }


def pod_patch(target="node", manager="example.com/queue", **spec):
    job = {"name": target, "template": {"spec": {"template": {"spec": spec}}}}
    return {
        "manager": manager,
        "trainingRuntimeSpec": {"template": {"spec": {"replicatedJobs": [job]}}},
    }


def crd_without_schema(resource):
    anything = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
    version = {"name": resource.version, "served": True, "storage": True}
    version |= {"schema": {"openAPIV3Schema": anything}, "subresources": {"status": {}}}
    names = {"kind": resource.kind, "plural": resource.plural}
    return {
        "apiVersion": CRDS.api_version,
        "kind": CRDS.kind,
        "metadata": {"name": resource.name},
        "spec": {
            "group": resource.group,
            "scope": "Namespaced",
            "names": names,
            "versions": [version],
        },
    }


def within(namespace, manifest):
    return manifest | {"metadata": manifest["metadata"] | {"namespace": namespace}}


def pod_of(job):
    """The pod spec of a batch Job or of a replicated job."""
    return job.get("template", job)["spec"]["template"]["spec"]


def env_of(job):
    variables = pod_of(job)["containers"][0].get("env", ())
    return {each["name"]: each.get("value", each.get("valueFrom")) for each in variables}


def owner(parent):
    meta = parent["metadata"]
    reference = {"name": meta["name"], "uid": meta["uid"], "controller": True}
    return [{"apiVersion": parent["apiVersion"], "kind": parent["kind"], **reference}]


class World(DryRun):
    """Plays the Job controller, the garbage collector and the user for one TrainJob."""

    def __init__(
        self,
        job,
        *others,
        jobset=False,
        absent=(),
        endpoint=None,
        namespace="ns",
        keep_tombstones=False,
        defaults=NO_DEFAULTS,
    ):
        absent = absent if jobset else {"JobSet", *absent}
        kind = TrainJobKind(endpoint, defaults)
        super().__init__(kind, job, START, absent=absent, keep_tombstones=keep_tombstones)
        self.namespace = namespace
        self.job = self.put(self.job)
        for other in others:
            self.put(other)
        self.settle()

    @property
    def events(self):
        return [event.reason for event in self.recorded_events]

    @property
    def milestones(self):
        return [milestone.name for milestone in self.recorded_milestones]

    @property
    def conditions(self):
        return [(each["type"], each["reason"]) for each in self.status.get("conditions", ())]

    @property
    def waiting(self):
        return self.status.get("waiting", {}).get("reason")

    def put(self, manifest):
        metadata = {"namespace": self.namespace} | manifest["metadata"]
        return super().put(manifest | {"metadata": metadata})

    def all(self, kind):
        return {name: each for (_, name), each in self.objects.items() if each["kind"] == kind}

    def remove(self, kind, name):
        self.finish_deletion(self.all(kind)[name])
        self.settle()

    def edit(self, **spec):
        self.job["spec"].update(spec)
        self.settle()

    def wait(self, seconds):
        self.now += timedelta(seconds=seconds)
        self.settle()

    def report(self, name, condition=None, reason="", message="", **counts):
        """Plays the Job controller."""
        found = {"type": condition, "status": "True", "reason": reason, "message": message}
        self.objects["Job", name]["status"] = counts | {"conditions": [found] if condition else []}
        self.settle()

    def collect(self, *names):
        """Plays the garbage collector, for these Jobs or for all that are being deleted."""
        for name in names or self.terminating():
            self.finish_deletion(self.objects["Job", name])
        self.settle()

    def terminating(self):
        return [n for n, job in self.all("Job").items() if "deletionTimestamp" in job["metadata"]]

    def plan(self, tombstones=None):
        self.tombstones |= tombstones or {}
        return super().plan()

    def settle(self):
        for _ in range(8):
            self.last_plan = self.plan()
            if not self.apply(self.last_plan):
                return
            check_skip_resync(self, self.last_plan)
        raise AssertionError(f"the planner does not come to rest: {self.last_plan}")
