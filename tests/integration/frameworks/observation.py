"""What an operator made of a job, in a form that holds across clusters and operators."""

import subprocess

from training_operator.kube import resources
from training_operator.kube.resources import Resource
from training_operator.testing.kubelet import Kubelet
from training_operator.testing.waiting import eventually

CHILDREN = (
    resources.PODS,
    resources.SERVICES,
    resources.CONFIG_MAPS,
    resources.SECRETS,
    resources.SERVICE_ACCOUNTS,
    resources.ROLES,
    resources.ROLE_BINDINGS,
    resources.BATCH_JOBS,
    resources.AUTOSCALERS,
)
# Filled in by the API server, in ways that depend on its version and on the moment.
SERVER_FIELDS = {
    "clusterIPs",
    "completionMode",
    "creationTimestamp",
    "enableServiceLinks",
    "generateName",
    "generation",
    "internalTrafficPolicy",
    "ipFamilies",
    "ipFamilyPolicy",
    "managedFields",
    "manualSelector",
    "preemptionPolicy",
    "priority",
    "resourceVersion",
    "serviceAccount",
    "sessionAffinity",
    "terminationGracePeriodSeconds",
    "terminationMessagePath",
    "terminationMessagePolicy",
    "tolerations",
    "uid",
}


def resource_of(manifest):
    group, version = manifest["apiVersion"].split("/")
    return Resource(group, version, manifest["kind"], manifest["kind"].lower() + "s")


class Observation:
    def __init__(self, client, namespace, manifest):
        self.client, self.namespace = client, namespace
        self.manifest = manifest | {"metadata": manifest["metadata"] | {"namespace": namespace}}
        self.name = manifest["metadata"]["name"]
        self.kubelet = Kubelet(client, namespace)

    async def start(self):
        """Creates the job, and runs its pods as they appear."""
        await self.client.create(resource_of(self.manifest), self.manifest, strict=True)
        (roles,) = (v for k, v in self.manifest["spec"].items() if k.endswith("ReplicaSpecs"))
        total = sum(role.get("replicas", 1) for role in roles.values())

        async def all_running():
            pods = await self.kubelet.pods(self.name)
            for pod in pods:
                if pod["status"]["phase"] == "Pending":
                    await self.kubelet.run(pod)
            return len(pods) == total

        await eventually(all_running)

    async def finish(self):
        """Lets every pod succeed but MPI's workers, which never end by themselves."""
        for pod in await self.kubelet.pods(self.name):
            if self.manifest["kind"] != "MPIJob" or "-launcher" in pod["metadata"]["name"]:
                await self.kubelet.succeed(pod)

    async def status(self):
        job = await self.client.get(resource_of(self.manifest), self.namespace, self.name)
        status = job.get("status", {})
        return {
            "conditions": [
                " ".join((c["type"], c["status"], c["reason"]))
                for c in status.get("conditions", ())
            ],
            "replicaStatuses": status.get("replicaStatuses"),
            "times": [name for name in ("startTime", "completionTime") if name in status],
        }

    async def children(self):
        found = {}
        for resource in CHILDREN:
            for child in await self.client.list(resource, self.namespace):
                owners = child["metadata"].get("ownerReferences", ())
                # A batch Job's pod is its template again, under a random name.
                if [(o["kind"], o["name"]) for o in owners] == [(self.manifest["kind"], self.name)]:
                    name = f"{resource.kind}/{child['metadata']['name']}"
                    found[name] = self._plain(child)
        return found

    def _plain(self, child):
        for key in ("apiVersion", "kind", "status"):
            child.pop(key, None)
        del child["metadata"]["name"], child["metadata"]["namespace"]
        if child.get("type") == "kubernetes.io/ssh-auth":
            child["data"] = sorted(child["data"])
        elif data := child.get("data"):
            # Scripts differ in their words. This one is run here, and the others in other tests.
            data["discover_hosts.sh"] = subprocess.check_output(
                ["sh"], input=data["discover_hosts.sh"], text=True
            )
            if "kubexec.sh" in data:
                data["kubexec.sh"] = "a script"
        for container in child.get("spec", {}).get("initContainers", ()):
            if container["name"] in ("init-pytorch", "kubectl-delivery"):
                container.pop("command", None)
                container.pop("args", None)
        return self._without_noise(child)

    def _without_noise(self, value):
        if isinstance(value, str):
            return value.replace(self.namespace, "NAMESPACE")
        if isinstance(value, list):
            kept = [entry for entry in value if not is_token(entry)]
            return [self._without_noise(v) for v in kept]
        if not isinstance(value, dict):
            return value
        entries = {
            key: self._without_noise(v)
            for key, v in value.items()
            if key not in SERVER_FIELDS and not key.endswith("controller-uid")
        }
        return {
            key: v for key, v in entries.items() if v not in ([], {}, None) or key == "emptyDir"
        }


def is_token(entry):
    return isinstance(entry, dict) and entry.get("name", "").startswith("kube-api-access")
