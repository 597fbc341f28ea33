"""Records the jobs of a namespace with all that they own, and stores them again elsewhere."""

import json
import re
from datetime import UTC, datetime, timedelta
from pathlib import Path

from tests.integration.frameworks.observation import CHILDREN, SERVER_FIELDS, is_token, resource_of
from training_operator.kube.resources import BATCH_JOBS, PODS
from training_operator.testing.kubelet import Kubelet
from training_operator.testing.running import running_operator
from training_operator.testing.waiting import eventually

FIXTURES = Path(__file__).parents[2] / "fixtures/migration"
RESOURCES = {resource.kind: resource for resource in CHILDREN}
NAMESPACE = "recorded"
"""Recordings are made in a namespace of this name."""
TIME = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(?:\.\d+)?Z")


def condition(obj, type):
    found = (c for c in obj.get("status", {}).get("conditions") or () if c["type"] == type)
    return next(found, {})


def holds(obj, type):
    return condition(obj, type).get("status") == "True"


def roles(job):
    (found,) = (value for key, value in job["spec"].items() if key.endswith("ReplicaSpecs"))
    return found


def read(path, namespace, age=60):
    """A recording's text, moved to this namespace, with its latest time `age` seconds ago."""
    text = path.read_text().replace(NAMESPACE, namespace)
    # `podsStopBy` can lie ten minutes ahead, which would make every job that much older.
    times = TIME.findall(re.sub(r'"podsStopBy":"[^"]*"', "", text))
    shift = datetime.now(UTC) - max(map(datetime.fromisoformat, times))
    shift = timedelta(seconds=int(shift.total_seconds()) - age)
    return TIME.sub(
        lambda time: f"{datetime.fromisoformat(time[0]) + shift:%Y-%m-%dT%H:%M:%SZ}", text
    )


def write(path, objects):
    path.write_text("".join(f"{json.dumps(obj, separators=(',', ':'))}\n" for obj in objects))


def uids(objects):
    return {obj["metadata"]["name"]: obj["metadata"]["uid"] for obj in objects}


class NamedJobs:
    """The jobs of one namespace, by name, with the test as their kubelet."""

    def __init__(self, client, namespace):
        self.client, self.namespace = client, namespace
        self.kubelet = Kubelet(client, namespace)
        self.resources = {}

    def operator(self, settings):
        return running_operator(self.client, settings)

    async def create(self, job):
        self.resources[job["metadata"]["name"]] = resource = resource_of(job)
        job = job | {"metadata": job["metadata"] | {"namespace": self.namespace}}
        return await self.client.create(resource, job, strict=True)

    async def get(self, name):
        return await self.client.get(self.resources[name], self.namespace, name)


class Jobs(NamedJobs):
    """Jobs of the v1 kinds."""

    async def suspend(self, name, suspend=True):
        patch = {"spec": {"runPolicy": {"suspend": suspend}}}
        await self.client.patch(self.resources[name], self.namespace, name, patch)

    async def until(self, name, check):
        async def look():
            job = await self.get(name)
            assert check(job.get("status", {})), (name, job.get("status"))
            return job

        return await eventually(look)

    async def reaches(self, name, type):
        return await self.until(name, lambda status: holds({"status": status}, type))

    async def start(self, name):
        """Runs the job's pods as they appear."""
        total = sum(role.get("replicas", 1) for role in roles(await self.get(name)).values())

        async def all_started():
            pods = await self.kubelet.pods(name)
            for pod in pods:
                if pod["status"]["phase"] == "Pending":
                    await self.kubelet.run(pod)
            return len(pods) == total

        await eventually(all_started)
        return await self.reaches(name, "Running")

    async def launcher(self, name):
        (pod,) = await self.kubelet.pods(f"{name}-launcher", count=1)
        return pod

    async def exit(self, name):
        """Lets every pod succeed but MPI's workers, which never end by themselves."""
        for pod in await self.kubelet.pods(name):
            ends = self.resources[name].kind != "MPIJob" or "-launcher" in pod["metadata"]["name"]
            if ends and pod["status"]["phase"] == "Running":
                await self.kubelet.succeed(pod)

    async def finish(self, name):
        await self.exit(name)
        return await self.reaches(name, "Succeeded")

    async def children(self):
        """By kind and name."""
        return {
            (kind, child["metadata"]["name"]): child
            | {"apiVersion": resource.api_version, "kind": kind}
            for kind, resource in RESOURCES.items()
            for child in await self.client.list(resource, self.namespace)
            if child["metadata"].get("ownerReferences")
        }

    async def record(self, path):
        jobs = [await self.get(name) for name in self.resources]
        # A status is kept whole: the ledger's `generation` is not the server's field of that name.
        objects = [_without_noise(job) | {"status": job["status"]} for job in jobs]
        objects += (_without_noise(_portable(each)) for each in (await self.children()).values())
        write(path, objects)

    async def restore(self, path, *names, age=60):
        """Stores these jobs again (by default all). See `read` for `age`."""
        owners, launchers = {}, []
        objects = map(json.loads, read(path, self.namespace, age).splitlines())
        # A pod is refused until its service account exists.
        for obj in sorted(objects, key=lambda obj: obj["kind"] == PODS.kind):
            meta = obj["metadata"]
            (owner,) = meta.get("ownerReferences", [None])
            if owner is None:
                if not names or meta["name"] in names:
                    created = await self.create(obj)
                    owners[meta["name"]] = created["metadata"]["uid"]
                    await self._restore_status(resource_of(obj), created, obj)
            elif owner["kind"] == BATCH_JOBS.kind:
                launchers.append((owner["name"].removesuffix("-launcher"), obj["status"]["phase"]))
            elif owner["name"] in owners:
                owner["uid"] = owners[owner["name"]]
                if _holds_kept_logs(obj):
                    meta["name"] = f"{owner['name']}-logs-{owner['uid'][:8]}"
                await self._restore_child(obj)
        # A batch Job's pod is made anew by the real Job controller.
        for name, phase in launchers:
            if name in owners:
                pod = await self.kubelet.run(await self.launcher(name))
                if phase == "Succeeded":
                    await self.kubelet.succeed(pod)
        for name in owners:
            await self._allow_for_new_pods(name)

    async def _allow_for_new_pods(self, name):
        """A pod cannot be backdated, so the times that pods are compared with move up to it.

        A pod that is newer than its job's end is removed, and one that is newer than `newestPod`
        is taken for a replacement.
        """
        job = await self.get(name)
        created = [pod["metadata"]["creationTimestamp"] for pod in await self.kubelet.pods(name)]
        status = job["status"]
        for part, key in ((status, "completionTime"), (status.get("ledger", {}), "newestPod")):
            if part.get(key) and created:
                part[key] = max(created)
                job = await self.client.replace(
                    self.resources[name], job | {"status": status}, subresource="status"
                )

    async def _restore_child(self, child):
        resource, meta = RESOURCES[child["kind"]], child["metadata"]
        leaving = meta.pop("deletionTimestamp", None)
        created = await self.client.create(resource, child)
        if resource == PODS:
            await self._restore_status(PODS, created, child)
        if leaving:
            await self.client.delete(resource, self.namespace, meta["name"])

    async def _restore_status(self, resource, created, recorded):
        created["status"] = recorded["status"]
        await self.client.replace(resource, created, subresource="status", strict=resource != PODS)


def _holds_kept_logs(child):
    """The name of that Secret ends with the beginning of the job's UID."""
    return child["kind"] == "Secret" and re.search(r"-logs-\w{8}$", child["metadata"]["name"])


def _portable(child):
    """Leaves out keys, scripts, and what only one cluster could accept."""
    spec = child.get("spec", {})
    if child["kind"] != PODS.kind:
        child.pop("status", None)
    if child["kind"] == BATCH_JOBS.kind:
        del spec["selector"]
        spec = spec["template"]["spec"]
    if child["kind"] == "Secret" and not _holds_kept_logs(child):
        child["data"] = dict.fromkeys(child["data"], "a2V5")
    if "agent.py" in child.get("data", ()):
        child["data"] = dict.fromkeys(child["data"], "a script")
    if "ca.crt" in child.get("data", ()):
        child["data"]["ca.crt"] = "a certificate"
    if "kubexec.sh" in child.get("data", ()):
        child["data"]["kubexec.sh"] = "a script"
    for container in spec.get("initContainers", ()):
        container.pop("command", None)
    return child


def _without_noise(value):
    if isinstance(value, list):
        return [_without_noise(each) for each in value if not is_token(each)]
    if not isinstance(value, dict):
        return value
    return {
        key: _without_noise(each)
        for key, each in value.items()
        if key not in SERVER_FIELDS and not key.endswith("controller-uid")
    }
