"""The Job controller, the JobSet controller and the garbage collector, each a little late."""

from itertools import count

from tests.simulation.world import finished, phase, terminating
from tests.support.trainjobs import owner

INDEX = "batch.kubernetes.io/job-completion-index"
DELAY = 1.0
BACK_OFF = 10.0


def _owned(world, kind, parent):
    uid = parent["metadata"]["uid"]
    return [o for o in world.all(kind) if o["metadata"]["ownerReferences"][0]["uid"] == uid]


def _condition(world, type):
    return {"type": type, "status": "True", "lastTransitionTime": world.time()}


class Controllers:
    """The operator asks for Indexed Jobs with no limit."""

    def __init__(self, world):
        self._world, self._due, self._names = world, False, count()
        self._ends, self._not_before = {}, {}
        """By Job: the phase in which each pod has ended, and when an index may be retried."""
        world.watchers.append(self._watch)

    def _watch(self, obj, deleted):
        world = self._world
        if obj["kind"] == "Pod" and (deleted or finished(obj) or self._is_given_up(obj)):
            # A finalizer shows the Job controller every pod's end, however soon the pod goes.
            meta = obj["metadata"]
            job, index = meta["ownerReferences"][0]["uid"], meta["labels"][INDEX]
            ends = self._ends.setdefault(job, {})
            if meta["uid"] not in ends:
                ends[meta["uid"]] = index, phase(obj) == "Succeeded"
                wait = world.delay(BACK_OFF)
                self._not_before[job, index] = world.clock + wait
                world.request(wait + 0.001, self._sync)
        if obj["kind"] in ("Pod", "Job", "JobSet") and not self._due:
            self._due = True
            world.request(world.delay(DELAY), self._sync)

    def _is_given_up(self, pod):
        """With `TerminatingOrFailed`, a pod fails when it is deleted, unless its Job did that."""
        uid = pod["metadata"]["ownerReferences"][0]["uid"]
        return terminating(pod) and any(
            job["spec"].get("podReplacementPolicy") == "TerminatingOrFailed"
            for job in self._world.all("Job")
            if job["metadata"]["uid"] == uid
        )

    def _sync(self):
        self._due, world = False, self._world
        for kind, children, sync in (("JobSet", "Job", self._jobset), ("Job", "Pod", self._job)):
            for parent in world.all(kind):
                owned = _owned(world, children, parent)
                if terminating(parent):
                    for child in owned:
                        world.delete(child, propagation="Foreground" if kind == "JobSet" else "")
                    if not owned:
                        world.finish_deletion(parent)
                elif (status := sync(parent, owned)) != parent.get("status"):
                    parent["status"] = status
                    world.changed(parent)
        world.changed()

    def _job(self, job, pods):
        world, spec, uid = self._world, job["spec"], job["metadata"]["uid"]
        ends = self._ends.get(uid, {}).values()
        done = {index for index, succeeded in ends if succeeded}
        staying = (pod for pod in pods if not (finished(pod) or self._is_given_up(pod)))
        taken = done | {pod["metadata"]["labels"][INDEX] for pod in staying}
        for pod in pods if spec["suspend"] else ():
            if not finished(pod):
                world.delete(pod)
        for index in () if spec["suspend"] else map(str, range(spec["completions"])):
            if index not in taken and world.clock >= self._not_before.get((uid, index), 0):
                name = f"{job['metadata']['name']}-{index}-{next(self._names)}"
                metadata = {"name": name, "labels": {INDEX: index}, "ownerReferences": owner(job)}
                head = {"apiVersion": "v1", "kind": "Pod", "metadata": metadata}
                pods.append(world.put(head | {"spec": spec["template"]["spec"]}))
        active = [pod for pod in pods if not (finished(pod) or terminating(pod))]
        conditions = job.get("status", {}).get("conditions", [])
        if len(done) == spec["completions"] and not conditions:
            conditions = [_condition(world, "Complete")]
        return {
            "active": len(active),
            "ready": sum(phase(pod) == "Running" for pod in active),
            "succeeded": len(done),
            "completedIndexes": ",".join(sorted(done)),
            "failed": sum(not succeeded for _, succeeded in ends),
            "conditions": conditions,
        }

    def _jobset(self, jobset, jobs):
        world, suspend = self._world, jobset["spec"]["suspend"]
        (role,) = jobset["spec"]["replicatedJobs"]
        if jobset.get("status", {}).get("conditions"):
            return jobset["status"]
        if not jobs:
            name = f"{jobset['metadata']['name']}-{role['name']}-0"
            metadata = {"name": name, "ownerReferences": owner(jobset)}
            spec = role["template"]["spec"] | {"suspend": suspend}
            head = {"apiVersion": "batch/v1", "kind": "Job", "metadata": metadata}
            jobs = [world.put(head | {"spec": spec})]
        (job,) = jobs
        if job["spec"]["suspend"] != suspend:
            job["spec"]["suspend"] = suspend
            world.changed(job)
        status = job.get("status", {})
        complete = bool(status.get("conditions"))
        counts = {"name": role["name"], "active": int(status.get("active", 0) > 0)}
        return {
            "replicatedJobsStatus": [counts | {"succeeded": int(complete)}],
            "conditions": [_condition(world, "Completed")] if complete else [],
        }
