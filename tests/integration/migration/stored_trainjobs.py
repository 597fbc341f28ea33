"""Records TrainJobs with their batch Jobs and pods, and stores them again elsewhere."""

import asyncio
import json

from tests.integration.migration.stored import NamedJobs, holds, read, write
from training_operator.kube.resources import BATCH_JOBS, CONFIG_MAPS, PODS, SERVICES
from training_operator.testing import eventually

ATTEMPT = "jobset.sigs.k8s.io/restart-attempt"
CHILDREN = {resource.kind: resource for resource in (CONFIG_MAPS, SERVICES, BATCH_JOBS, PODS)}
SIZES = {"prepare": 1, "node": 2, "peer": 1}
"""The pods of each replicated job in the recordings' runtime. `prepare` is the first step."""


class TrainJobs(NamedJobs):
    async def edit(self, name, patch):
        await self.client.patch(self.resources[name], self.namespace, name, patch)

    async def until(self, name, check):
        async def look():
            status = (await self.get(name)).get("status")
            assert status and check(status), (name, status)
            return status

        return await eventually(look)

    async def reaches(self, name, state):
        return await self.until(name, lambda status: status["state"] == state)

    async def batch_jobs(self):
        return await self.client.list(BATCH_JOBS, self.namespace)

    async def pods(self, batch_job, count, attempt=0):
        """Waits until the batch Job has this many pods of this attempt."""

        async def look():
            pods = await self.kubelet.pods(batch_job)
            found[:] = [pod for pod in pods if pod["metadata"]["labels"][ATTEMPT] == str(attempt)]
            assert len(found) == count, (batch_job, attempt, [pod["metadata"] for pod in pods])
            return True

        found = []
        await eventually(look)
        return found

    async def start(self, name, attempt=0):
        """Completes the first step of this attempt, and runs the rest."""
        await self.prepare(name, attempt)
        return await self.run(name, attempt)

    async def prepare(self, name, attempt):
        (pod,) = await self.pods(f"{name}-prepare-0", 1, attempt)
        await self.kubelet.succeed(await self.kubelet.run(pod))

    async def run(self, name, attempt):
        for job in ("node", "peer"):
            for pod in await self.pods(f"{name}-{job}-0", SIZES[job], attempt):
                await self.kubelet.run(pod)
        await self.until(name, lambda status: sum(j["ready"] for j in status["jobsStatus"]) == 2)
        return await self.reaches(name, "Running")

    async def fail(self, name, *how, **more):
        """Fails one of the trainer's pods, and returns its name."""
        pod, _ = await self.kubelet.pods(f"{name}-node-0", count=SIZES["node"])
        await self.kubelet.fail(pod, *how, **more)
        return pod["metadata"]["name"]

    async def finish(self, name):
        for pod in await self.kubelet.pods(name):
            if pod["status"]["phase"] == "Running":
                await self.kubelet.succeed(pod)
        return await self.reaches(name, "Complete")

    async def record(self, path):
        objects = [await self.get(name) for name in self.resources]
        for kind, resource in CHILDREN.items():
            head = {"apiVersion": resource.api_version, "kind": kind}
            children = await self.client.list(resource, self.namespace)
            objects += [head | each for each in children if "ownerReferences" in each["metadata"]]
        write(path, map(_portable, objects))

    async def restore(self, path, name):
        """Stores the runtime, and this job with all that it owns. Returns the job's status."""
        lines = read(path, self.namespace).splitlines()
        runtime, *objects = map(json.loads, lines)
        await self.create(_new(runtime))
        (job,) = (o for o in objects if (o["kind"], o["metadata"]["name"]) == ("TrainJob", name))
        created = await self.create(_new(job))
        await self.client.replace(
            self.resources[name],
            created | {"status": job["status"]},
            subresource="status",
            strict=True,
        )
        # The job's UID is in its children's labels too.
        uid = created["metadata"]["uid"]
        objects = [json.loads(line.replace(job["metadata"]["uid"], uid)) for line in lines]
        await asyncio.gather(*(self._restore(each, objects) for each in _owned(objects, uid)))
        return job["status"]

    async def _restore(self, child, objects):
        pods = _owned(objects, child["metadata"]["uid"])
        if child["kind"] != BATCH_JOBS.kind:
            await self.client.create(CHILDREN[child["kind"]], _new(child))
        elif holds(child, "Complete") or holds(child, "Failed"):
            await self._restore_finished(child, pods)
        else:
            await self._restore_unfinished(child, pods)

    async def _restore_finished(self, job, pods):
        """It is suspended until it has its status, or the Job controller would run it again."""
        suspended = _new(job) | {"spec": job["spec"] | {"suspend": True}}
        meta = (await self.client.create(BATCH_JOBS, suspended))["metadata"]
        where = BATCH_JOBS, self.namespace, meta["name"]
        await self.client.patch(*where, {"status": job["status"]}, subresource="status")
        await self.client.patch(*where, {"spec": {"suspend": False}})
        for pod in pods:
            pod = json.loads(json.dumps(pod).replace(job["metadata"]["uid"], meta["uid"]))
            await self._restore_finished_pod(pod)

    async def _restore_finished_pod(self, pod):
        """It joins its Job last: the Job controller deletes a suspended Job's pending pods."""
        name = pod["metadata"]["name"]
        alone = _new(pod) | {"metadata": {"namespace": self.namespace, "name": name}}
        created = await self.client.create(PODS, alone)
        await self.client.replace(PODS, created | {"status": pod["status"]}, subresource="status")
        await self.client.patch(PODS, self.namespace, name, {"metadata": _new(pod)["metadata"]})

    async def _restore_unfinished(self, job, pods):
        """The Job controller makes its pods anew, and they are brought to the recorded state."""
        name = job["metadata"]["name"]
        await self.client.create(BATCH_JOBS, _new(job))
        for new, pod in zip(await self.kubelet.pods(name, count=len(pods)), pods, strict=True):
            if "nodeName" in pod["spec"]:
                await self.kubelet.bind(new)
            if pod["status"]["phase"] == "Running":
                await self.kubelet.run(new)

        async def counted():
            status = (await self.client.get(BATCH_JOBS, self.namespace, name))["status"]
            running = sum(pod["status"]["phase"] == "Running" for pod in pods)
            return (status.get("active", 0), status.get("ready")) == (len(pods), running)

        await eventually(counted)
        if "deletionTimestamp" in job["metadata"]:
            await self.client.delete(BATCH_JOBS, self.namespace, name, propagation="Foreground")


def _owned(objects, uid):
    return [o for o in objects if o["metadata"].get("ownerReferences", [{}])[0].get("uid") == uid]


def _new(obj):
    """What its author sent to create it."""
    kept = ("name", "namespace", "labels", "annotations", "ownerReferences")
    metadata = {key: value for key, value in obj["metadata"].items() if key in kept}
    return {key: value for key, value in obj.items() if key != "status"} | {"metadata": metadata}


def _portable(obj):
    """Leaves out what only one cluster could accept."""
    for key in ("managedFields", "resourceVersion"):
        obj["metadata"].pop(key, None)
    if obj["kind"] == BATCH_JOBS.kind:
        del obj["spec"]["selector"]
        for labels in (obj["metadata"]["labels"], obj["spec"]["template"]["metadata"]["labels"]):
            for key in [key for key in labels if key.endswith("controller-uid")]:
                del labels[key]
    return obj
