"""Reads the cluster's history from etcd, and checks each change against the invariants.

A watch on the API server would have gaps at each restart and compaction. etcd gives every write to
every resource, in the order in which they happened.

Each step of a job has one right outcome, which the run works out without the operator's code. The
invariants, of which tests/unit/chaos breaks each of the first six:

- A replica has one live pod. After a whole-job restart, no pod is created beside any old one.
- Two attempts never run together.
- No retry is counted twice.
- No retry is lost: a counter falls only by a retry that is given back, and a failed pod is deleted
  only after its retry is stored.
- No pod is created for a replica that succeeded, or after the verdict.
- No pod is deleted without a reason.
- A verdict never changes, in any field.
- Every job reaches the right end, with no step missing after 240 s without a kill.
- All this holds while another tenant attacks.
- The operator goes quiet: a new leader over settled jobs writes nothing but its Lease.
- No object but events outlives its job.
- No manager logs a traceback.

To see a run fail, make model/ledger.py store `retired={}`: a retry is then counted twice.
"""

import asyncio
import base64
from collections import Counter

import msgspec

API_SERVER_FLAGS = ["--storage-media-type=application/json"]
NAMESPACE = "chaos"
_REPLICA_LABELS = (
    "training.kubeflow.org/replica-type",
    "training.kubeflow.org/replica-index",
    "jobset.sigs.k8s.io/replicatedjob-name",
    "batch.kubernetes.io/job-completion-index",
)


class Violation(Exception):
    """An invariant does not hold."""


def uid(obj):
    return obj["metadata"]["uid"]


def name(obj):
    return obj["metadata"]["name"]


def phase(pod):
    return pod["status"]["phase"]


def terminating(obj):
    return "deletionTimestamp" in obj["metadata"]


def replica(pod):
    """The role and the index."""
    role, *index = filter(None, map(pod["metadata"]["labels"].get, _REPLICA_LABELS))
    return role, int(index[0]) if index else 0


class Record:
    """What is known of one job, and what its player has entitled it to so far."""

    def __init__(self, job):
        self.job, self.exists = job, True
        self.children = {}
        """By UID, with the children's children."""
        self.story = []
        self.changed = asyncio.Event()
        self.verdict = None
        self.earned = Counter()
        """The most that `restarts` and `freeRestarts` may be."""
        self.refunds = 0
        """How many retries may be given back."""
        self.finished = set()
        """Replicas that succeeded, and must not run again."""
        self.healthy = set()
        """UIDs of pods that nobody has a reason to delete."""
        self.must_go = set()
        """UIDs of pods that must be gone before any new one starts."""

    @property
    def status(self):
        return self.job.get("status", {})

    @property
    def pods(self):
        return self.owned("Pod")

    def owned(self, kind):
        return [child for child in self.children.values() if child["kind"] == kind]

    def holds(self, *types):
        conditions = self.status.get("conditions", ())
        return [c for c in conditions if c["type"] in types and c["status"] == "True"]

    def violation(self, invariant):
        title = f"{self.job['kind']} {name(self.job)}: {invariant}"
        return Violation("\n  ".join([title, *self.story]))

    def job_changed(self, job):
        before, self.job = self.status, job
        for counter in ("restarts", "freeRestarts"):
            if self.status.get(counter, 0) > self.earned[counter]:
                raise self.violation(f"a retry was counted twice in {counter}")
            lost = before.get(counter, 0) - self.status.get(counter, 0)
            if counter == "restarts" and 0 < lost <= self.refunds:
                self.refunds -= lost
            elif lost > 0:
                raise self.violation(f"a retry was lost from {counter}")
        verdict = self.holds("Succeeded", "Complete", "Failed")
        if len(verdict) > 1 or (self.verdict and verdict != [self.verdict]):
            raise self.violation("the verdict changed")
        self.verdict = verdict[0] if verdict else None

    def pod_created(self, pod):
        owner = pod["metadata"]["ownerReferences"][0]
        twins = [other for other in self.pods if replica(other) == replica(pod)]
        if owner["kind"] == "Job" and any(owner in t["metadata"]["ownerReferences"] for t in twins):
            # Kubernetes' Job controller repeats a create that an outage cut off, and tidies up.
            self.healthy -= set(map(uid, twins))
            return
        for other in self.pods:
            if other in twins and phase(other) in ("Pending", "Running"):
                raise self.violation(
                    f"{name(pod)} and {name(other)} are two live pods of a replica"
                )
            if uid(other) in self.must_go:
                raise self.violation(f"{name(pod)} started before the old {name(other)} was gone")
        if self.verdict or replica(pod) in self.finished:
            raise self.violation(f"finished work was run again, as {name(pod)}")


class Observer:
    def __init__(self, plane, job_kinds):
        self.objects = {}
        """All that is in the namespace but events, by etcd key."""
        self.records = {}
        """By the UID of the job, and of everything below it."""
        self.jobs = {}
        """The records of the jobs that exist, by name."""
        self.on_pod = lambda pod: None
        self.pods_created = 0
        self._plane, self._job_kinds = plane, job_kinds
        self._changed = asyncio.Event()

    @property
    def leader(self):
        lease = self.objects.get(f"/registry/leases/{NAMESPACE}/chaos", {})
        return lease.get("spec", {}).get("holderIdentity", "")

    async def until(self, check, changed, timeout):
        """The first truthy result of `check`, which is asked again after each change."""
        changed = changed or self._changed
        async with asyncio.timeout(timeout):
            while not (result := check()):
                changed.clear()
                await changed.wait()
        return result

    async def run(self):
        command = [*self._plane.etcdctl, "watch", "--prefix", "/registry/", "--rev=1", "-w=json"]
        process = await asyncio.create_subprocess_exec(
            *command, stdout=asyncio.subprocess.PIPE, limit=2**30
        )
        try:
            async for line in process.stdout:
                for event in msgspec.json.decode(line)["Events"] or ():
                    self.read(event["kv"])
                self._changed.set()
            raise RuntimeError("the watch of etcd has ended")
        finally:
            if process.returncode is None:
                process.kill()
            await process.communicate()

    def read(self, entry):
        """Takes in one write. An entry without a value is a delete."""
        key = base64.b64decode(entry["key"]).decode()
        if key.split("/")[-2] != NAMESPACE or key.startswith("/registry/events/"):
            return
        if exists := "value" in entry:
            obj = self.objects[key] = msgspec.json.decode(base64.b64decode(entry["value"]))
            obj["metadata"].pop("managedFields", None)
        else:
            obj = self.objects.pop(key)
        if record := self._record_of(obj):
            record.story.append(f"{entry['mod_revision']} {_summary(obj, exists)}")
            self._apply(record, obj, exists)
            record.changed.set()

    def _record_of(self, obj):
        if uid(obj) not in self.records:
            owners = [each["uid"] for each in obj["metadata"].get("ownerReferences", ())]
            if obj["kind"] in self._job_kinds:
                self.records[uid(obj)] = self.jobs[name(obj)] = Record(obj)
            elif owners:
                self.records[uid(obj)] = self.records[owners[0]]
        return self.records.get(uid(obj))

    def _apply(self, record, obj, exists):
        if uid(obj) in record.healthy and (terminating(obj) or not exists):
            raise record.violation(f"the healthy pod {name(obj)} was deleted")
        if obj["kind"] in self._job_kinds:
            record.exists = exists
            if not exists:
                del self.jobs[name(obj)]
            record.job_changed(obj)
        elif not exists:
            del record.children[uid(obj)]
        else:
            if obj["kind"] == "Pod":
                if uid(obj) not in record.children:
                    self.pods_created += 1
                    record.pod_created(obj)
                self.on_pod(obj)
            record.children[uid(obj)] = obj


def _summary(obj, exists):
    title, status = f"{obj['kind']} {name(obj)} {uid(obj)[:4]}", obj.get("status", {})
    if not exists:
        return f"{title} is gone"
    title += " terminating" * terminating(obj)
    if obj["kind"] == "Pod":
        return f"{title} {phase(obj)}"
    states = [c["type"] for c in status.get("conditions", ()) if c["status"] == "True"]
    rest = {key: value for key, value in status.items() if not key.endswith(("Time", "ions"))}
    return f"{title} {states} {msgspec.json.encode(rest).decode()}" if states else title
