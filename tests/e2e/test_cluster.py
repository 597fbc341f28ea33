"""The cluster itself works. If this fails, the operator is not the cause of other failures."""

from tests.e2e.jobs import Jobs


async def test_a_pod_finds_the_api_server_in_dns(cluster, namespace):
    lookup = ["nslookup", "-type=a", "kubernetes.default.svc.cluster.local"]
    jobs = Jobs(cluster, namespace, manager=None)

    jobs.kubectl("run", "dns", f"--image={cluster.busybox}", "--restart=Never", "--", *lookup)

    address = cluster.get("service", "kubernetes")["spec"]["clusterIP"]
    await jobs.prints("dns", f"Address: {address}")
