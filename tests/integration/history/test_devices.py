"""The metrics of held devices and of stuck pods, from what the real API server stores."""

from tests.integration.deploy.workloads import Workspace, pytorch
from training_operator.history.devices import RESOURCE_CLAIMS
from training_operator.kube.resources import PODS
from training_operator.operator import Settings
from training_operator.testing.running import running_operator
from training_operator.testing.waiting import eventually

DRIVER = "gpu.example.com"


async def allocated(client, namespace, name, *devices):
    request = {"name": "gpu", "exactly": {"deviceClassName": DRIVER, "count": len(devices)}}
    metadata, spec = {"name": name, "namespace": namespace}, {"devices": {"requests": [request]}}
    await client.create(RESOURCE_CLAIMS, {"metadata": metadata, "spec": spec})
    results = [{"request": "gpu", "driver": DRIVER, "pool": "p", "device": d} for d in devices]
    status = {"status": {"allocation": {"devices": {"results": results}}}}
    await client.patch(RESOURCE_CLAIMS, namespace, name, status, subresource="status")


async def test_limits_and_claims_are_counted_and_a_shared_claim_once(
    crds, client, namespace, kubelet
):
    main = {"name": "pytorch", "image": "none", "resources": {"limits": {"nvidia.com/gpu": 4}}}
    claims = [
        {"name": "shared", "resourceClaimName": "shared"},
        {"name": "own", "resourceClaimTemplateName": "template"},
    ]
    pod = {"containers": [main], "resourceClaims": claims}
    settings = Settings(namespaces=[namespace], kinds=["PyTorchJob"])
    async with running_operator(client, settings) as operator:

        def sample(name, **labels):
            return operator.manager.registry.get_sample_value(f"training_operator_{name}", labels)

        def held(resource):
            return sample(
                "devices_held", job_namespace=namespace, resource=resource, phase="running"
            )

        await allocated(client, namespace, "shared", "a")
        policy = {"recovery": {"restartScope": "Job"}}
        jobs = (pytorch(name, pod=pod, runPolicy=policy) for name in "xy")
        await Workspace(client, namespace).create(*jobs)
        for each in await kubelet.pods(count=2):
            name = each["metadata"]["name"]
            await allocated(client, namespace, name, f"{name}-0", f"{name}-1")
            made = {"resourceClaimStatuses": [{"name": "own", "resourceClaimName": name}]}
            await client.patch(PODS, namespace, name, {"status": made}, subresource="status")
            await kubelet.run(await kubelet.bind(each))
        await eventually(lambda: (held("nvidia.com/gpu"), held(DRIVER)) == (8, 5))

        await client.delete(PODS, namespace, name, grace_seconds=1)
        stuck = {"framework": "pytorch", "reason": "PodStuckTerminating"}
        await eventually(lambda: sample("jobs_waiting_by_reason", **stuck) == 1)
